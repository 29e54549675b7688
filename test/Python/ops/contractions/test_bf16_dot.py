"""Products of bf16 have the bits of fused multiply-adds, though `vdpbf16ps` flushes subnormals.

The instruction is right if the least exponents of the operands add up to -112 or more. The data
lie on both sides of that edge. On a CPU without it, the same tests hold the other paths.
"""

import numpy as np
import pytest

import mp_mlir as mp
from contractions import Kernel
from oracle import DTYPES, assert_same_bits, normal, widen

BF16 = DTYPES["bf16"]
pytestmark = pytest.mark.parametrize(
    "kernel",
    [
        Kernel("bf16", "bf16"),
        Kernel("bf16", "bf16", "f32", transposes="ab"),
        Kernel("bf16", "bf16", packed=True),
    ],
    ids=str,
)


def fuse(a, b):
    """f64 holds each product, and has digits enough that rounding a sum twice does no harm."""
    assert a.shape[1] <= 2048
    a, b = widen(a), widen(b)
    total = np.zeros((len(a), b.shape[1]), np.float32)
    with np.errstate(all="ignore"):
        for first in range(0, len(b), 64):
            block = np.zeros_like(total)
            for k in range(first, min(first + 64, len(b))):
                block = (block + np.outer(a[:, k], b[k])).astype(np.float32)
            total += block
    return total


def draw(rng, shape, exponent, spread=1):
    """Random signs and fractions, with exponents from `exponent` up, and a tenth of zeros."""
    exponents = np.clip(exponent + 127 + rng.integers(spread, size=shape), 0, 254)
    bits = rng.integers(2, size=shape) << 15 | exponents << 7 | rng.integers(128, size=shape)
    return np.where(rng.random(shape) < 0.1, bits & 0x8000, bits).astype(np.uint16).view(BF16)


def check(kernel, a, b):
    bias = np.zeros(b.shape[1], np.float32) if kernel.bias else None
    if kernel.packed:  # Packing would clamp an infinity, and warn.
        b = np.where(np.isinf(widen(b)), BF16(np.nan), b)
    expected = fuse(a, b)
    is_nan = np.isnan(expected)
    for target in ("host", "host:-avx512bf16"):
        result = kernel.run(a, b, bias, target)
        np.testing.assert_array_equal(np.isnan(result), is_nan)
        assert_same_bits(result[~is_nan], expected[~is_nan])


def draw_least_sums(rng, left, right):
    """Each sum is the product of the operands' last places: (1 + u)(1 + u) - (1 + 2u)."""
    a, b = np.zeros((24, 70)), np.zeros((70, 48))
    k, u = rng.integers(63), 2.0**-7
    a[:, k], a[:, k + 1], b[k], b[k + 1] = 1 + u, -1 - 2 * u, 1 + u, 1
    return (a * 2.0**left).astype(BF16), (b * 2.0**right).astype(BF16)


def test_the_least_sum_on_each_side_of_the_edge(kernel, rng):
    for total in range(-116, -108):
        for left in (-126, -100, -56, -1, 5):
            a, b = draw_least_sums(rng, left, total - left)
            assert np.all(fuse(a, b) == 2.0 ** (total - 14))
            check(kernel, a, b)


def test_random_sums_around_the_edge(kernel, rng):
    for total in [*range(-140, -104, 3), -113, -112]:
        left = int(rng.integers(-126, total + 127))
        m, n, k = rng.integers([7, 17, 1], [40, 100, 200])
        spread = int(rng.choice([1, 3, 30]))
        check(kernel, draw(rng, (m, k), left, spread), draw(rng, (k, n), total - left, spread))


def test_every_exponent_and_overflow(kernel, rng):
    for left, right, spread in [(-127, -127, 255), (-56, -56, 184), (61, 61, 4), (127, -2, 3)]:
        for k in (2, 5, 65):
            check(kernel, draw(rng, (30, k), left, spread), draw(rng, (k, 70), right, spread))


@pytest.mark.parametrize("shape", [(25, 70, 131), (19, 700, 1100), (300, 600, 33)])
def test_one_special_value_anywhere(kernel, shape, rng):
    """All else in its row or column is zero, so the result shows whether it was flushed."""
    m, n, k = shape
    specials = [2.0**-133, -(2.0**-127), 2.0**-126, 2.0**-120, np.inf, -np.inf, np.nan, -0.0]
    for i, special in enumerate(specials):
        mp.set_num_threads(1 + i % 2)
        a, b = normal(rng, (m, k), "bf16"), normal(rng, (k, n), "bf16")
        lines, others = (a, b.T) if rng.integers(2) else (b.T, a)
        line, step = rng.choice([0, -1, rng.integers(len(lines))]), rng.choice([0, -1, k // 2])
        lines[line], lines[line, step], others[0, step] = 0, special, np.inf
        check(kernel, a, b)
