"""What results must be, from float64 NumPy."""

import ml_dtypes
import numpy as np

DTYPES = {
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "f64": np.float64,
}
# Those that ops compute in. The 8-bit types only hold values.
FLOATS = ["f16", "bf16", "f32", "f64"]


def finfo(dtype):
    return ml_dtypes.finfo(DTYPES[dtype])


def widen(values):
    with np.errstate(invalid="ignore"):  # A signalling NaN.
        return np.asarray(values).astype(np.float64)


def narrow(values, dtype):
    """Rounds once, to nearest even. `astype` rounds twice on its way to bf16."""
    values, info = widen(values), finfo(dtype)
    with np.errstate(over="ignore", invalid="ignore"):
        unit = np.maximum(np.frexp(values)[1] - 1, info.minexp) - info.nmant
        return np.asarray(np.ldexp(np.rint(np.ldexp(values, -unit)), unit)).astype(DTYPES[dtype])


def normal(rng, shape, dtype):
    return rng.standard_normal(shape).astype(DTYPES[dtype])


def small_integers(rng, shape, dtype):
    """Sums of up to 2048 products of these are exact in any order, even in f16."""
    return rng.integers(-1, 2, shape, np.int8).astype(np.float32).astype(DTYPES[dtype])


def all_values(dtype):
    """Every bit pattern of a type of 8 or 16 bits."""
    bits = finfo(dtype).bits
    return np.arange(2**bits, dtype=f"u{bits // 8}").view(DTYPES[dtype])


def hard_roundings(source, dtype):
    """Every value of `dtype`, every tie between two, and the neighbours of each tie.

    Of f32, only the values next to each power of two.
    """
    if dtype == "f32":
        patterns = (np.arange(256)[:, None] << 23) + np.arange(-64, 64)
        values = widen(patterns.astype(np.uint32).view(np.float32))
    else:
        values = widen(all_values(dtype))
    grid = np.unique(np.abs(values[np.isfinite(values)]))
    grid = np.append(grid, 2 * grid[-1] - grid[-2])
    ties = ((grid[:-1] + grid[1:]) / 2).astype(DTYPES[source])
    extremes = [finfo(source).max, finfo(source).smallest_subnormal, np.inf, np.nan]
    magnitudes = np.concatenate(
        [grid[:-1], ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), extremes]
    ).astype(DTYPES[source])
    return np.concatenate([magnitudes, -magnitudes])


def product(a, b, bias=None):
    result = np.asarray(widen(a) @ widen(b))
    if bias is None:
        return result
    return result + (widen(bias) if b.ndim > 1 else widen(bias)[0])


def sum_in_a_tree(sums):
    while len(sums) > 1:
        sums = [sum(sums[i : i + 2]) for i in range(0, len(sums), 2)]
    return sums[0]


def sum_in_blocks(terms):
    """Adds along the first axis, in the type of `terms` and in the blocked order."""

    def chains(items, length):
        items = np.pad(items, [(0, -len(items) % length)] + [(0, 0)] * (items.ndim - 1))
        return items.reshape(-1, length, *items.shape[1:]).cumsum(1)[:, -1] + 0

    sums = list(chains(chains(terms, 64), 32))
    return sum_in_a_tree(sums) if sums else np.zeros(terms.shape[1:], terms.dtype)


def sum_in_row_order(terms):
    """Adds along the first axis, in the type of `terms`."""
    groups = [terms[first : first + 2048] for first in range(0, len(terms), 2048)]
    sums = [group[i::32].cumsum(0)[-1] for group in groups for i in range(min(len(group), 32))]
    return sum_in_a_tree(sums) if sums else np.zeros(terms.shape[1:], terms.dtype)


def multiply_as_tdpbf16ps(a, b):
    """Intel's manual: of each 32 k, the even and the odd are a chain each. Subnormals are zeros."""

    def add(x, y):
        total = (widen(x) + y).astype(np.float32)
        return np.where(np.abs(total) < 2.0**-126, 0, total)

    a, b = (np.where(np.abs(x) < 2.0**-126, 0, x) for x in (widen(a), widen(b)))
    zeros = total = np.zeros((a.shape[0], b.shape[1]), np.float32)
    for first in range(0, a.shape[1], 32):
        chains = [zeros, zeros]
        for k in range(first, min(first + 32, a.shape[1])):
            chains[k % 2] = add(chains[k % 2], np.outer(a[:, k], b[k]))
        total = add(total, add(*chains))
    return total


def assert_same_values(result, expected):
    """NaN equals NaN, and the two zeros are equal."""
    assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
    np.testing.assert_array_equal(widen(result), widen(expected))


def assert_same_bits(result, expected):
    assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
    bits = f"u{result.itemsize}"
    np.testing.assert_array_equal(result.view(bits), expected.view(bits))


def assert_same_numbers(result, expected):
    """The same bits, but for the sign and the payload of a NaN."""
    if result.dtype.kind == "c":
        result, expected = (np.stack([x.real, x.imag]) for x in (result, expected))
    with np.errstate(invalid="ignore"):  # A signalling NaN.
        counts = ~(np.isnan(result) & np.isnan(expected))
    assert_same_bits(result[counts], expected[counts])


def rounding_error(magnitude, dtype):
    """The most that one rounding moves a value of this magnitude."""
    info = finfo(dtype)
    return np.maximum(magnitude, float(info.smallest_normal)) * float(info.eps) / 2


def assert_near_product(result, a, b, bias=None, *, acc="f32", dtype="f32"):
    """The bound holds for any order of summation, fused or not."""
    exact = product(a, b, bias)
    assert (result.dtype, result.shape) == (DTYPES[dtype], exact.shape)
    magnitude = product(np.abs(a), np.abs(b), None if bias is None else np.abs(bias))
    # A term is rounded at most K + 1 times, in `acc` by the kernel and in f64 by NumPy.
    steps = a.shape[-1] + 1
    growth = np.expm1(steps * (float(finfo(acc).eps) + float(finfo("f64").eps)) / 2)
    bound = growth * magnitude + (1 + growth) * steps * rounding_error(0, acc)
    bound += rounding_error(np.abs(exact) + bound, dtype)
    wrong = ~(np.abs(widen(result) - exact) <= bound)
    assert not wrong.any(), f"{a.shape} x {b.shape} is wrong at {np.argwhere(wrong)[:5].tolist()}"
