"""The contraction kernels that every target is tested on.

Compiling is what takes time, so the tests share these and draw many shapes for each.
"""

from dataclasses import dataclass

import numpy as np

import mp_mlir as mp


def _unmoved(array):
    return array


@dataclass(frozen=True)
class Kernel:
    a: str
    b: str
    bias: str | None = None
    acc: str = "f32"
    out: str = "f32"
    transposes: str = ""
    """Which of "a" and "b" matmul is given transposed."""
    packed: bool = False
    """Whether it is linear, with `b` as the weights."""

    def __str__(self):
        name = "linear" if self.packed else "matmul"
        parts = [name, self.a, self.b, self.bias and f"bias_{self.bias}", f"acc_{self.acc}"]
        parts += [f"to_{self.out}", self.transposes and f"t_{self.transposes}"]
        return "-".join(filter(None, parts))

    def draw(self, rng, values, m, n, k):
        """Returns A as [M, K], B as [K, N] and the bias."""
        bias = values(rng, n, self.bias) if self.bias else None
        return values(rng, (m, k), self.a), values(rng, (k, n), self.b), bias

    def run(self, a, b, bias, target, *, place=_unmoved, out=None):
        """Returns `a @ b + bias`. `place` moves each row-major operand to where it is read."""
        options = {"acc": self.acc, "out_dtype": self.out, "target": target, "out": out}
        bias = None if bias is None else place(bias)
        if self.packed:
            return mp.linear(place(a), mp.pack_weights(b, self.b, transposed=True), bias, **options)
        flip_a, flip_b = "a" in self.transposes, "b" in self.transposes
        a = place(np.ascontiguousarray(a.mT if flip_a else a))
        b = place(np.ascontiguousarray(b.mT if flip_b else b))
        return mp.matmul(a, b, bias=bias, transpose_a=flip_a, transpose_b=flip_b, **options)


F16 = Kernel("f16", "f16")
F16_TRANSPOSED = Kernel("f16", "f16", "f16", out="f16", transposes="b")
F16_ACCUMULATOR = Kernel("f16", "f16", acc="f16", transposes="ab")
LINEAR = Kernel("f32", "f16", "f32", packed=True)
KERNELS = [
    F16,
    F16_TRANSPOSED,
    Kernel("f16", "f16", "f16", acc="f16", out="f16"),
    F16_ACCUMULATOR,
    Kernel("bf16", "bf16", out="bf16"),
    Kernel("bf16", "bf16", "f32", transposes="ab"),
    Kernel("bf16", "bf16", "bf16", acc="bf16", out="bf16", transposes="b"),
    Kernel("f32", "f32"),
    Kernel("f32", "bf16", "f16", out="f64", transposes="a"),
    Kernel("f16", "f32", "bf16", acc="f64", out="f16", transposes="b"),
    Kernel("f64", "f64", "f64", acc="f64", out="f64"),
    LINEAR,
    Kernel("bf16", "bf16", out="bf16", packed=True),
    Kernel("f16", "f16", "f16", acc="f16", out="f16", packed=True),
    Kernel("f64", "f32", "f32", acc="f64", out="f64", packed=True),
    Kernel("f8E5M2", "f8E4M3FN", out="bf16"),
    Kernel("f8E4M3FN", "f8E5M2", "f8E4M3FN", out="f8E5M2", transposes="ab"),
    Kernel("f32", "f8E4M3FN", packed=True),
]

_EDGES = [1, 2, 3, 5, 7, 8, 9, 13, 15, 16, 17, 23, 24, 25, 31, 32, 33, 47, 48, 49, 63, 64, 65, 97]


def small_shapes(rng):
    """(M, N, K): empty, then every count of rows around a microkernel tile."""
    yield from [(0, 5, 3), (5, 0, 3), (4, 4, 0), (19, 37, 0), (0, 0, 0), (1, 1, 1)]
    for m in [*range(1, 21), 29, 37]:
        yield m, int(rng.choice(_EDGES)), int(rng.choice(_EDGES))


# Each crosses the edge of a cache block in one dimension or two, and the last in all three.
BLOCK_SHAPES = [
    (241, 37, 257),
    (503, 19, 33),
    (1103, 35, 5),
    (3, 1103, 513),
    (17, 4211, 19),
    (1, 4211, 259),
    (23, 67, 1103),
    (2, 33, 2047),
    (1, 70, 4133),
    (3, 70, 4133),
    (64, 128, 512),
    (251, 263, 521),
]
