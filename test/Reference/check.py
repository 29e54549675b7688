# RUN: %run_python
"""mpCheck: its exact comparison, its reading of descriptors, and its errors."""

import numpy as np
from capi import COMPILE, UNSUPPORTED, accept, describe, reject
from harness import function, identity

MATRIX = "tensor<?x?xf32>"
MATMUL = function(
    {"a": MATRIX, "b": MATRIX},
    [MATRIX],
    f"%0 = mp.matmul %a, %b acc f32 : {MATRIX}, {MATRIX} -> {MATRIX}",
)
a = np.arange(6, dtype=np.float32).reshape(2, 3)
b = np.arange(12, dtype=np.float32).reshape(3, 4)

# One ulp is a mismatch.
accept(MATMUL, [a, b], [a @ b])
wrong = a @ b
wrong[1, 2:] = np.nextafter(wrong[1, 2:], np.inf)
reject(
    "<source>:2:6: error: result 0 differs from the reference in 2 of 8 elements, "
    "first at [1, 2]: got 80.00001, expected 80, allowance 0",
    MATMUL,
    [a, b],
    [wrong],
)

# So is the sign of a zero, but not the payload of a NaN.
same = identity("tensor<?xf32>")
reject("got -0, expected 0", same, [np.float32([0.0])], [np.float32([-0.0])])
reject("got 1, expected nan", same, [np.float32([np.nan])], [np.float32([1])])
reject("got nan, expected 1", same, [np.float32([1])], [np.float32([np.nan])])
accept(same, [np.float32([np.nan])], [np.uint32([0xFFC00001]).view(np.float32)])
reject("got 2, expected 1", identity("index"), [np.array(1)], [np.array(2)])

# The target decides whether 8193^2 is rounded before it is added.
operands = [np.float32([[-8194, 8193]]), np.float32([[8192], [8193]])]
accept(MATMUL, operands, [np.float32([[1]])], target="x86-64-v3")
accept(MATMUL, operands, [np.float32([[0]])], target="x86-64")
reject("got 1, expected 0", MATMUL, operands, [np.float32([[1]])], target="x86-64")

# Any strides, or none.
for view in (b[::-1, :3], b[:, 1:].T, np.broadcast_to(b[0, :3], (3, 3))):
    accept(MATMUL, [a, view], [np.asfortranarray(a @ view)])
dense = describe(a)
dense.strides = None
accept(MATMUL, [dense, b], [a @ b])

# Packed weights are [ceil(N / 16), K, 16] panels, and then N.
PACKED = "!mp.packed<?x?xf16, panel16_v1>"
PACK = function({"w": MATRIX}, [PACKED], f"%0 = mp.pack_weights %w : {MATRIX} -> {PACKED}")
UNPACK = function(
    {"p": PACKED}, ["tensor<?x?xf16>"], f"%0 = mp.unpack_weights %p : {PACKED} -> tensor<?x?xf16>"
)
weights = np.arange(1, 52, dtype=np.float32).reshape(17, 3)
panels = np.pad(weights, [(0, 15), (0, 0)]).reshape(2, 16, 3).mT.astype(np.float16)
accept(PACK, [weights], [panels, np.array(17)])
accept(UNPACK, [panels, np.array(17)], [weights.astype(np.float16)])
reject("must have shape [17, 3], but has shape [18, 3]", PACK, [weights], [panels, np.array(18)])
for rows in (16, 33, -1, 2**63 - 1, -(2**63)):
    reject(f"has N = {rows}, which does not fit", PACK, [weights], [panels, np.array(rows)])
reject(
    "argument 0 must have N = 18, but has N = 17",
    identity("!mp.packed<18x3xf16, panel16_v1>"),
    *[[panels, np.array(17)]] * 2,
)
panels[1, 2, 0] = 7
reject("first at [16, 2]: got 7, expected 51", PACK, [weights], [panels, np.array(17)])
panels[1, 2, 1] = 7
reject("zeros as padding, but has 7 at [1, 2, 1]", PACK, [weights], [panels, np.array(17)])

# Scales have a row for each group.
GROUPED = identity("!mp.packed<?x?xi8, word16_v1, group 16>")
parts = [np.zeros((1, 8, 16), np.int32), np.array(3), np.array(32), np.zeros((1, 2, 16), "f")]
accept(GROUPED, parts, parts)
reject(
    "scales of shape [1, 2, 16], but has [1, 1, 16]", GROUPED, parts, [*parts[:3], parts[3][:, :1]]
)

# Bad calls.
reject("argument 1 (b) must have type f32, but has f64", MATMUL, [a, b.astype(float)], [a @ b])
reject("argument 0 (a) must have rank 2, but has rank 1", MATMUL, [a[0], b], [a @ b])
reject("must have shape [3], but has shape [4]", identity("tensor<3xf32>"), [b[0]], [b[0]])
reject("result 0 must have shape [2, 4], but has shape [2, 3]", MATMUL, [a, b], [a])
reject("operands disagree on K", MATMUL, [a, a], [a])
for field, value, message in [
    ("data", None, "has elements, but a null data pointer"),
    ("shape", None, "has a null shape"),
    ("device_type", 2, "must be on the CPU"),
    ("lanes", 4, "must have type f32, but has f32x4"),
]:
    broken = describe(a)
    setattr(broken, field, value)
    reject(f"argument 0 (a) {message}", MATMUL, [broken, b], [a @ b])
for size in (-1, 2**62):
    broken = describe(a)
    broken.shape[0] = size
    reject("has the impossible shape", MATMUL, [broken, b], [a @ b])
reject("there is no function @g", MATMUL, [a, b], [a @ b], name="g")
reject("unknown target 'z80'", MATMUL, [a, b], [a @ b], target="z80")
reject("error", "not MLIR", [], [], status=COMPILE)
negate = function({"a": "f32"}, ["f32"], "%0 = llvm.fneg %a : f32")
reject("does not cover 'llvm.fneg'", negate, [a[0, 1, ...]], [a[0, 1, ...]], status=UNSUPPORTED)
