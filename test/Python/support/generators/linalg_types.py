"""The element types of generated linalg graphs, and random constants and arrays of them."""

import numpy as np

import oracle
from tables.small_types import SMALL_FLOATS, SMALL_INTEGERS

INTEGERS = {f"i{n}": n for n in (1, 2, 4, 8, 16, 24, 32, 48, 64)} | {"index": 64}
FLOATS = {"f8E4M3FN": 8, "f8E5M2": 8, "f16": 16, "bf16": 16, "f32": 32, "f64": 64, "f80": 80}
FLOATS |= {"f8E4M3FNUZ": 8, "f8E5M2FNUZ": 8, "f4E2M1FN": 4}
COMPLEX = {"complex<f32>": "f32", "complex<f64>": "f64"}
WIDTHS = INTEGERS | FLOATS
# What an argument or a result may have.
BOUNDARY = oracle.DTYPES | {"i1": np.bool_, "index": np.int64}
BOUNDARY |= {f"i{n}": np.dtype(f"int{n}") for n in (8, 16, 32, 64)}
BOUNDARY |= {name: dtype for name, dtype in SMALL_FLOATS.items() if name in FLOATS}
BOUNDARY |= {"i4": SMALL_INTEGERS["i4"]}
# These are only ever cast, from or to the signless type.
UNSIGNED = {f"ui{n}": np.dtype(f"uint{n}") for n in (8, 16, 32, 64)} | {
    "ui4": SMALL_INTEGERS["ui4"]
}

_HARD_FLOATS = [-0.0, 0.1, 1e-6, 1e-40, 300.0, 7e4, 2.0**31, -3e9, 1e19, -1e30]
_HARD_FLOATS += [np.inf, -np.inf, np.nan]
_F80_BITS = {"inf": "0x7FFF8", "-inf": "0xFFFF8", "nan": "0x7FFFC"}


def narrow(values, dtype):
    if dtype in oracle.DTYPES:
        return oracle.narrow(values, dtype)
    return oracle.narrow(values, "f32").astype(SMALL_FLOATS[dtype])


def get_boundary_type(dtype):
    """One that holds the values of `dtype`, or comes nearest."""
    if dtype in BOUNDARY:
        return dtype
    if dtype in INTEGERS:
        return next(f"i{n}" for n in (8, 32, 64) if n > INTEGERS[dtype])
    return COMPLEX.get(dtype, "f64")


def _draw_integers(rng, width, shape):
    """Small ones, any at all, or those at which a shift or a sum goes out of range."""
    least, most = -(2 ** (width - 1)), 2 ** (width - 1) - 1
    style = rng.random()
    if style < 0.25 or width < 4:
        return rng.integers(least, most, shape, endpoint=True)
    small = rng.integers(-4, 8, shape)
    if style < 0.7:
        return small
    edges = np.clip([least, most, -1, width - 1, width, width + 1], least, most)
    return np.where(rng.random(shape) < 0.4, rng.choice(edges, shape), small)


def _draw_floats(rng, shape, hard_share):
    """Mostly halves, whose sums and products are exact in any order."""
    style = rng.random()
    numbers = rng.integers(-4, 7, shape) / 2 if style < 0.75 else rng.standard_normal(shape)
    return np.where(rng.random(shape) < hard_share, rng.choice(_HARD_FLOATS, shape), numbers)


def draw_array(rng, dtype, shape):
    if dtype in UNSIGNED:
        return draw_array(rng, dtype[1:], shape).view(UNSIGNED[dtype])
    if dtype == "i1":
        truth = rng.integers(1, rng.choice([2, 256]), shape)
        return np.where(rng.random(shape) < 0.6, truth, 0).astype(np.uint8).view(np.bool_)
    if dtype in INTEGERS:
        return np.asarray(_draw_integers(rng, INTEGERS[dtype], shape)).astype(BOUNDARY[dtype])
    return narrow(_draw_floats(rng, shape, rng.choice([0, 0.1], p=[0.85, 0.15])), dtype)


def write_number(number, dtype):
    if dtype == "i1":
        return "true" if number else "false"
    if dtype in INTEGERS:
        return str(int(number))
    if dtype == "f80":
        special = _F80_BITS.get(str(float(number)))
        return special + 15 * "0" if special else f"{number:.17e}"
    rounded = narrow(number, dtype)
    if np.isfinite(rounded):
        return np.format_float_scientific(float(rounded), trim="0")
    return f"0x{int(rounded.view(f'u{rounded.itemsize}')):X}"


def draw_literals(rng, dtype, count):
    if dtype in COMPLEX:
        parts = [draw_literals(rng, COMPLEX[dtype], count) for _ in range(2)]
        return [f"({real}, {imaginary})" for real, imaginary in zip(*parts, strict=True)]
    if dtype in INTEGERS:
        numbers = _draw_integers(rng, INTEGERS[dtype], count)
    else:
        numbers = _draw_floats(rng, count, 0.15 if count == 1 else rng.choice([0, 0, 0, 0.1]))
    return [write_number(number, dtype) for number in numbers]
