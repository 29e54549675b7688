# RUN: %run_python
"""An allowance admits what a correct kernel may compute, and not much more."""

import numpy as np
from capi import accept, reject
from harness import function

rng = np.random.default_rng(0)
MATRIX = "tensor<?x?xf32>"
DIFFERS = "differs from the reference"


def matmul(clauses, result="f32"):
    result_type = f"tensor<?x?x{result}>"
    body = f"%0 = mp.matmul %a, %b acc f32 {clauses} : {MATRIX}, {MATRIX} -> {result_type}"
    return function({"a": MATRIX, "b": MATRIX}, [result_type], body)


def chain(a, b, order):
    total = np.zeros((len(a), b.shape[1]), np.float32)
    for k in order:
        total += a[:, k, None] * b[k]
    return total


# `reassociate` admits any order, but not a lost term or a narrower operand.
a, b = rng.standard_normal((5, 64), np.float32), rng.standard_normal((64, 6), np.float32)
backwards = chain(a, b, reversed(range(64)))
reject(DIFFERS, matmul(""), [a, b], [backwards])
for result in (backwards, a @ b, chain(a, b, rng.permutation(64))):
    accept(matmul("reassociate"), [a, b], [result])
    accept(matmul("reassociate", "f16"), [a, b], [result.astype(np.float16)])
reject(DIFFERS, matmul("reassociate"), [a, b], [chain(a, b, range(63))])
reject(DIFFERS, matmul("reassociate"), [a, b], [a.astype(np.float16) @ b])

# 64 ones have one sum in any order. With terms that round, it is the contract's 64 * 2^-24 * 64,
# or 32 ulps. Rounding to f16 absorbs that.
ones = [np.ones((1, 64), np.float32), np.ones((64, 1), np.float32)]
reject("allowance 0\n", matmul("reassociate"), ones, [np.float32([[64 + 2**-17]])])
ones[0] += 2**-20
accept(matmul("reassociate"), ones, [np.float32([[64 + 40 * 2**-17]])])
reject("allowance 0.000244", matmul("reassociate"), ones, [np.float32([[64 + 41 * 2**-17]])])
# One row takes 16 lanes and a tree, which round each of 4096 terms at most 133 times: 67 ulps.
ROW, CLAUSES = "tensor<1x?xf32>", "acc f32 transpose_b reassociate"
DOTS = function(
    {"a": ROW, "b": MATRIX}, [ROW], f"%0 = mp.matmul %a, %b {CLAUSES} : {ROW}, {MATRIX} -> {ROW}"
)
rows = [np.full((1, 4096), 1 + 2**-20, np.float32), np.ones((1, 4096), np.float32)]
accept(DOTS, rows, [np.float32([[4096 + (8 + 67) * 2**-11]])])
reject("allowance 0.0327", DOTS, rows, [np.float32([[4096 + (8 + 68) * 2**-11]])])
reject("expected 64, allowance 0\n", matmul("reassociate", "f16"), ones, [np.float16([[64.0625]])])

# Whether this sum overflows depends on the order. An infinity or a NaN among the terms does not.
column = np.ones((3, 1), np.float32)
for result in (np.inf, 3e38):
    accept(
        matmul("reassociate"), [np.float32([[3e38, 3e38, -3e38]]), column], [np.float32([[result]])]
    )
for special in (np.inf, np.nan):
    operands = [np.float32([[1, special, 1]]), column]
    accept(matmul("reassociate"), operands, [np.float32([[special]])])
    reject(DIFFERS, matmul("reassociate"), operands, [np.float32([[2]])])

# `flush_subnormals` admits zero for a subnormal operand, product or result.
for x, y in [(2.0**-130, 2.0**100), (2.0**-65, 2.0**-65)]:
    operands = [np.float32([[x]]), np.float32([[y]])]
    reject(DIFFERS, matmul(""), operands, [np.float32([[0]])])
    accept(matmul("flush_subnormals"), operands, [np.float32([[0]])])
    accept(matmul("flush_subnormals"), operands, [np.float32([[x * y]])])
one = np.float32([[1]])
accept(matmul("flush_subnormals", "f16"), [one, one / 2**20], [np.float16([[0]])])
reject(DIFFERS, matmul("flush_subnormals"), [one, one / 2**120], [np.float32([[0]])])

# An allowance passes through packing and through an op that is otherwise exact, to the
# elements that depend on it and to no other result.
PACKED = "!mp.packed<?x?xf32, panel16_v1>"
TWO_STEPS = function(
    {"a": MATRIX, "b": MATRIX, "c": MATRIX},
    [MATRIX, MATRIX],
    f"""%w = mp.matmul %a, %b acc f32 reassociate : {MATRIX}, {MATRIX} -> {MATRIX}
    %p = mp.pack_weights %w transposed : {MATRIX} -> {PACKED}
    %0 = mp.linear %c, %p acc f32 activation relu : {MATRIX}, {PACKED} -> {MATRIX}
    %1 = mp.matmul %c, %c acc f32 transpose_b : {MATRIX}, {MATRIX} -> {MATRIX}""",
)
c = rng.integers(-4, 5, (3, 5)).astype(np.float32)
activated, square = np.maximum(c @ backwards, 0), c @ c.T
accept(TWO_STEPS, [a, b, c], [activated, square])
reject(f"result 0 {DIFFERS}", TWO_STEPS, [a, b, c], [activated * 1.01, square])
reject("expected 0, allowance 0\n", TWO_STEPS, [a, b, c], [activated + 1e-30, square])
reject(f"result 1 {DIFFERS}", TWO_STEPS, [a, b, c], [activated, np.nextafter(square, np.inf)])


def activation(name):
    packed = "!mp.packed<1x1xf16, panel16_v1>"
    body = f"""%w = mp.packed_constant dense<1.0> : tensor<1x1xf16> -> {packed}
    %0 = mp.linear %x, %w acc f32 activation {name} : {MATRIX}, {packed} -> {MATRIX}"""
    return function({"x": MATRIX}, [MATRIX], body)


# The smooth activations admit f32 arithmetic, if it does not cancel, and not each other.
x = np.linspace(-110, 110, 4001, dtype=np.float32)[:, None]
inner = np.float32(np.sqrt(2 / np.pi)) * (x + np.float32(0.044715) * x * x * x)
with np.errstate(over="ignore"):
    silu, gelu_tanh = x / (1 + np.exp(-x)), x / (1 + np.exp(-2 * inner))
accept(activation("silu"), [x], [silu])
accept(activation("gelu_tanh"), [x], [gelu_tanh])
reject(DIFFERS, activation("gelu_tanh"), [x], [x / 2 * (1 + np.tanh(inner))])
reject(DIFFERS, activation("gelu"), [x[x > 1, None]], [gelu_tanh[x > 1, None]])
reject(DIFFERS, activation("silu"), [x], [silu * np.float32(1 + 2**-17)])
reject(DIFFERS, activation("silu"), [np.float32([[-3e38]])], [np.float32([[-1e-30]])])
reject("allowance 0\n", activation("relu"), [one], [np.nextafter(one, 2)])
