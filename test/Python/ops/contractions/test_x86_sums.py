"""Every path of an x86 contraction gives the bits of the blocked order.

The operands have at most half the digits of the accumulator. So their products are exact, and
one oracle serves CPUs with and without FMA.
"""

import numpy as np
import pytest

import mp_mlir as mp
from contractions import Kernel
from guard_pages import fence
from oracle import DTYPES, assert_same_bits, normal, sum_in_blocks

# (batch..., M, N, K), by the kernel that takes them.
SHAPES = {
    "tiles": [(40, 40, 0), (7, 33, 65), (13, 64, 2049), (150, 70, 600), (20, 37, 5 * 2048 + 1)],
    "GEMV": [(1, 70, 4097), (3, 130, 2111), (4, 40, 6145), (33, 1, 4500)],
    "pairs of groups": [(1, 40, 4 * 2048 + 3), (1, 19, 5 * 2048 + 3), (1, 20, 35 * 2048 + 1)],
    "few columns": [(1, 16, 700), (3, 29, 2400), (5, 17, 130), (9, 7, 4200)],
    "few columns, from memory": [(1, 31, 70_001)],
    "short": [(5, 16, 16, 16), (3, 32, 9, 64), (1, 1, 1), (2, 11, 13, 0), (7, 5, 33)],
    "lanes along K": [(1, 1, 256), (1, 1, 1000), (1, 1, 3001), (2, 3, 12345), (3, 1, 1, 5000)],
    "lanes along the batch": [
        (37, 1, 1, 64),
        (37, 1, 1, 0),
        (19, 1, 1, 7),
        (50, 3, 3, 3),
        (33, 8, 8, 8),
        (17, 2, 1, 2500),
        (21, 1, 16, 130),
        (2, 17, 16, 2, 70),
    ],
    "split K": [(1, 1, 300_001), (1, 16, 65536), (8, 8, 40001), (3, 9, 18, 8 * 2048 + 5)],
}


def short(rng, shape, dtype):
    source = {"f32": "f16", "f64": "f32"}.get(dtype, dtype)
    return normal(rng, shape, source).astype(DTYPES[dtype])


def multiply(a, b, acc):
    a, b = (x.astype(DTYPES[acc]) for x in (a, b))
    return sum_in_blocks(np.moveaxis(a, -1, 0)[..., None] * np.moveaxis(b, -2, 0)[..., None, :])


def check(kernel, rng, target):
    for *batch, m, n, k in (shape for shapes in SHAPES.values() for shape in shapes):
        if batch and kernel.packed:
            continue
        a, b = short(rng, (*batch, m, k), kernel.a), short(rng, (*batch, k, n), kernel.b)
        bias = short(rng, n, kernel.bias) if kernel.bias else None
        expected = multiply(a, b, kernel.acc)
        if kernel.bias:
            expected += bias.astype(expected.dtype)
        for threads in (1, 2, 7):
            mp.set_num_threads(threads)
            result = kernel.run(a, b, bias, target, place=lambda x: fence(x, at_end=True))
            assert_same_bits(result, expected)


@pytest.mark.parametrize(
    "kernel",
    [
        Kernel("f16", "f16"),
        Kernel("bf16", "bf16", "f32", transposes="ab"),
        Kernel("bf16", "bf16", out="f32", packed=True),
        Kernel("f32", "bf16", "f16", transposes="b"),
        Kernel("f8E5M2", "f8E4M3FN"),
        Kernel("f16", "f32", "bf16", acc="f64", out="f64", transposes="b"),
        Kernel("f64", "f64", "f64", acc="f64", out="f64"),
        Kernel("f32", "f16", "f32", packed=True),
    ],
    ids=str,
)
def test_types_and_layouts(kernel, rng):
    check(kernel, rng, "host")


@pytest.mark.parametrize(
    "kernel", [Kernel("f32", "f32"), Kernel("f16", "f16", "f16", transposes="b")], ids=str
)
def test_each_width_of_vectors(kernel, row_target, rng):
    check(kernel, rng, row_target)


@pytest.mark.parametrize("transposes", ["", "b"])
def test_drawn_shapes_of_a_gemv(transposes, rng):
    """K lies around the ends of blocks and of groups, in odd and even numbers of groups."""
    kernel = Kernel("f32", "f32", transposes=transposes)
    for _ in range(150):
        m, n = rng.choice([1, 1, 1, 2, 5]), rng.integers(1, 72)
        k = max(2048 * rng.integers(10) + 64 * rng.choice([0, 1, 31]) + rng.integers(-9, 10), 0)
        a, b = short(rng, (m, k), "f32"), short(rng, (k, n), "f32")
        mp.set_num_threads(int(rng.integers(1, 4)))
        result = kernel.run(a, b, None, "host", place=lambda x: fence(x, at_end=True))
        assert_same_bits(result, multiply(a, b, "f32"))


def test_small_products_that_broadcast_or_have_gaps(rng):
    a, b = short(rng, (2, 40, 6, 90), "f32"), short(rng, (2, 40, 90, 6), "f32")
    for x, y in [
        (a[:, :1, :2], b[..., :2]),
        (a[:, ::2, ::3, :70], b[:1, :1, :70, :3]),
        (a[:, :, :1], b[..., :1]),
        (a[:, :, :1], b[..., :1].copy()),
    ]:
        assert_same_bits(mp.matmul(x, y), multiply(x, y, "f32"))


@pytest.mark.parametrize("schedule", ["block_k = 16, few_block_k = 48", "block_k = 8192"])
def test_no_block_of_a_schedule_shows(schedule, rng):
    f = mp.compile(f"""
        !t = tensor<?x?xf32>
        func.func @f(%a: !t, %b: !t) -> !t {{
          %c = mp.matmul %a, %b acc f32 {{mp.schedule = {{{schedule}}}}} : !t, !t -> !t
          return %c : !t
        }}""").f
    for m in (2, 30):
        a, b = short(rng, (m, 7000), "f32"), short(rng, (7000, 40), "f32")
        assert_same_bits(f(a, b), multiply(a, b, "f32"))


def test_a_count_beyond_the_digits_of_f32():
    ones = np.ones(3 << 24, np.float32)
    assert mp.matmul(ones, ones) == 3 << 24
