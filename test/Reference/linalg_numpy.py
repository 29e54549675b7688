# RUN: %run_python
"""The ops of linalg and tensor, against NumPy. Sums of small integers must be exact."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from upstream import admits, generic, gives, refuses

rng = np.random.default_rng(0)


def draw(*shape, dtype=np.float32):
    return rng.integers(1, 9, shape).astype(dtype)


def named(op, *, attributes=""):
    return f"%0 = linalg.{op} {attributes} ins(%a, %b : !a, !b) outs(%c : !c) -> !c"


for dtype in (np.float32, np.float16, np.int32):
    a, b, c = draw(3, 5, dtype=dtype), draw(5, 4, dtype=dtype), draw(3, 4, dtype=dtype)
    gives(named("matmul"), a @ b + c, a=a, b=b, c=c)
a, b, c = draw(2, 3, 5, dtype=np.int8), -draw(2, 5, 4, dtype=np.int8), draw(2, 3, 4, dtype=np.int32)
gives(named("batch_matmul"), np.int32(a) @ b + c, a=a, b=b, c=c)
gives(named("batch_reduce_matmul"), np.int32((np.int32(a) @ b).sum(0) + c[0]), a=a, b=b, c=c[0])
gives(named("sub"), c - c[::-1], a=c, b=c[::-1].copy(), c=c)
gives(named("matmul"), draw(3, 4) * 0 + 7, a=draw(3, 0), b=draw(0, 4), c=draw(3, 4) * 0 + 7)

# Strided and dilated windows.
a, b, c = draw(2, 3, 9, 8), draw(4, 3, 2, 3), draw(2, 4, 4, 4)
windows = sliding_window_view(a, (2, 5), (2, 3))[:, :, ::2, :, :, ::2]
steps = "{strides = dense<[2, 1]> : vector<2xi64>, dilations = dense<[1, 2]> : vector<2xi64>}"
expected = np.einsum("nchwij,fcij->nfhw", windows, b) + c
gives(named("conv_2d_nchw_fchw", attributes=steps), expected, a=a, b=b, c=c)
b, c = b[0, 0], c[:, :3].copy()
gives(named("pooling_nchw_sum", attributes=steps), windows.sum((4, 5)) + c, a=a, b=b, c=c)
gives(named("pooling_nchw_max", attributes=steps), windows.max((4, 5)), a=a, b=b, c=c * 0)

a, c = draw(2, 3, 4), draw(3)
into = "%e = tensor.empty() : !r0\n%0 = linalg.{} ins(%a : !a) outs(%e : !r0) {}"
gives(into.format("transpose", "permutation = [2, 0, 1]"), a.transpose(2, 0, 1), a=a)
gives(into.format("broadcast", "dimensions = [0, 2]"), c[:, None] + 0 * a, a=c)
gives(into.format("map { arith.negf }", ""), -a, a=a)
gives(into.format("fill", "-> !r0"), 0 * a + 3, a=np.float32(3))
gives(into.format("copy", "-> !r0"), np.int8(a), a=a)
y = np.exp(np.float64(a))
y = np.float32(y / y.sum(1, keepdims=True))
gives(into.format("softmax dimension(1)", "-> !r0"), y, a=a, slack=40)
for op, y in {"addf": a.sum((0, 2)) + c, "minnumf": np.minimum(a.min((0, 2)), c)}.items():
    body = f"%0 = linalg.reduce {{ arith.{op} }} ins(%a : !a) outs(%c : !c) dimensions = [0, 2]"
    gives(body, y, a=a, c=c)

# Two results, and linalg.index.
ARGMAX = """^bb0(%x: f32, %best: f32, %at: i64):
    %j = linalg.index 1 : index
    %here = arith.index_cast %j : index to i64
    %wins = arith.cmpf ogt, %x, %best : f32
    %m = arith.select %wins, %x, %best : f32
    %where = arith.select %wins, %here, %at : i64
    linalg.yield %m, %where : f32, i64"""
a = draw(5, 9)
body = generic(["i, j", "i", "i"], "pr", {"%a": "!a"}, {"%c": "!c", "%n": "!n"}, ARGMAX, "%0, %1")
gives(body, a.max(1), a.argmax(1), a=a, c=np.zeros(5, np.float32), n=np.zeros(5, np.int64))

# What an op does not write stays, and a map may divide.
COPY = "^bb0(%x: f32, %old: f32):\nlinalg.yield %x : f32"
a, c = draw(3), -draw(3, 3)
body = generic(["i", "i, i"], "p", {"%a": "!a"}, {"%c": "!c"}, COPY)
gives(body, np.where(np.eye(3), a, c), a=a, c=c)
a, c = draw(3, 2), draw(6)
body = generic(["i floordiv 2, (i + 1) mod 2", "i"], "p", {"%a": "!a"}, {"%c": "!c"}, COPY)
gives(body, a[:, ::-1].ravel(), a=a, c=c)

GATHER = """^bb0(%at: i32, %old: f32):
    %i = arith.index_cast %at : i32 to index
    %x = tensor.extract %a[%i] : !a
    linalg.yield %x : f32"""
a, n = draw(6), np.int32([5, 0, 3])
body = "%e = tensor.empty() : !r0\n" + generic(["i", "i"], "p", {"%n": "!n"}, {"%e": "!r0"}, GATHER)
gives(body, a[n], a=a, n=n)
refuses(body, a[n], a=a, n=n + 1, message="'tensor.extract' op index 6 is out of bounds")
refuses(body, a[n], a=a, n=n - 1, message="'tensor.extract' op index -1 is out of bounds")

# Dynamic sizes must agree.
DYNAMIC = "tensor<?xf32>"
casts = f"%x = tensor.cast %a : !a to {DYNAMIC}\n%y = tensor.cast %c : !c to {DYNAMIC}\n"
copy = COPY.replace("%x", "%v")
for index, message in {"i": "must be 6, but is 7", "i + 1": "is too small"}.items():
    body = generic([index, "i"], "p", {"%x": DYNAMIC}, {"%y": DYNAMIC}, copy, "%z")
    body = f"{casts}{body}%0 = tensor.cast %z : {DYNAMIC} to !c"
    refuses(body, draw(7), a=a, c=draw(7), message=message)

# Elements of odd types lie in tensors as any others do.
for type_, widen, narrow in (
    ("i4", "arith.trunci %v : i8 to i4", "arith.extui %v : i4 to i8"),
    ("i48", "arith.extsi %v : i8 to i48", "arith.trunci %v : i48 to i8"),
    ("i128", "arith.extsi %v : i8 to i128", "arith.trunci %v : i128 to i8"),
    ("index", "arith.index_cast %v : i8 to index", "arith.index_cast %v : index to i8"),
    ("f80", "arith.sitofp %v : i8 to f80", "arith.fptosi %v : f80 to i8"),
    ("f8E4M3FN", "arith.sitofp %v : i8 to f8E4M3FN", "arith.fptosi %v : f8E4M3FN to i8"),
):
    a, odd = draw(2, 3, dtype=np.int8), f"tensor<2x3x{type_}>"
    there = f"^bb0(%v: i8, %o: {type_}):\n%w = {widen}\nlinalg.yield %w : {type_}"
    back = f"^bb0(%v: {type_}, %o: i8):\n%w = {narrow}\nlinalg.yield %w : i8"
    body = f"%e = tensor.empty() : {odd}\n%f = tensor.empty() : !r0\n"
    body += generic(["i, j"] * 2, "pp", {"%a": "!a"}, {"%e": odd}, there, "%x")
    body += generic(["j, i", "i, j"], "pp", {"%x": odd}, {"%f": "!r0"}, back)
    gives(body, a.T, a=a)
gives(
    """%z = arith.constant dense<[(1.0, 2.0), (3.0, 4.0)]> : tensor<2xcomplex<f32>>
    %e = tensor.empty() : !r0
    %0 = linalg.map { complex.im } ins(%z : tensor<2xcomplex<f32>>) outs(%e : !r0)""",
    np.float32([2, 4]),
)

a, b = draw(4, 6), -draw(2)
gives("%0 = tensor.extract_slice %a[3, 1] [1, 3] [1, 2] : !a to !r0", a[3, 1::2], a=a)
gives("%0 = tensor.collapse_shape %a [[0, 1]] : !a into !r0", a.ravel(), a=a)
body = "%0 = tensor.expand_shape %a [[0], [1, 2]] output_shape [4, 2, 3] : !a into !r0"
gives(body, a.reshape(4, 2, 3), a=a)
gives("%0 = tensor.concat dim(1) %a, %c : (!a, !c) -> !r0", np.c_[a, -a[:, :2]], a=a, c=-a[:, :2])
gives("%0 = tensor.splat %x : !r0", 0 * a + b[0], x=b[0])
gives("%0 = tensor.from_elements %x, %y : !r0", b, x=b[0], y=b[1])
changed = a.copy()
changed[1::2, 5] = b
body = "%0 = tensor.insert_slice %b into %a[1, 5] [2, 1] [2, 1] : !b into !a"
gives(f"{body}\n%1 = tensor.cast %a : !a to !a", changed, a, a=a, b=b)
gives(
    """%0 = tensor.pad %a low[1, 0] high[0, 2] {
    ^bb0(%i: index, %j: index):
      tensor.yield %x : f32
    } : !a to !r0""",
    np.pad(a, ((1, 0), (0, 2)), constant_values=b[0]),
    a=a,
    x=b[0],
)
gives(
    """%0 = tensor.generate {
    ^bb0(%i: index, %j: index):
      %d = arith.subi %i, %j : index
      %x = arith.index_cast %d : index to i64
      tensor.yield %x : i64
    } : !r0""",
    np.arange(3)[:, None] - np.arange(4),
)
body = """%i = arith.index_cast %n : i64 to index
    %0 = tensor.extract_slice %a[0, %i] [1, 3] [1, 2] : !a to !r0"""
admits(body, a[0, 1::2], a=a, n=np.int64(1))
refuses(body, a[0, 1::2], a=a, n=np.int64(2), message="the slice is out of bounds in dimension 1")
