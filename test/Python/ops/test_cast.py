"""cast, against float64 NumPy, ml_dtypes and the interpreter."""

import functools
import itertools

import numpy as np
import pytest
import torch

import mp_mlir as mp
from oracle import (
    DTYPES,
    all_values,
    assert_same_bits,
    assert_same_values,
    finfo,
    hard_roundings,
    narrow,
    normal,
    widen,
)

ROUNDINGS = ["nearest_even", "toward_zero", "stochastic"]
MODES = list(itertools.product(ROUNDINGS, [False, True]))
SEED = 0x0123456789ABCDEF


def _draws(seed, count):
    """The generator, from the description of the op."""
    z = (seed + 0x9E3779B97F4A7C15) % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    counter = np.arange(count, dtype=np.uint64) ^ np.uint64(z ^ z >> 31)

    def mix(h):
        h = (h ^ h >> 16) * np.uint32(0x85EBCA6B)
        h = (h ^ h >> 13) * np.uint32(0xC2B2AE35)
        return h ^ h >> 16

    return mix(mix(counter.astype(np.uint32)) ^ (counter >> 32).astype(np.uint32))


def _expect(x, dtype, rounding, saturate, seed=SEED):
    info, x = finfo(dtype), widen(x)
    largest = float(info.max)
    if saturate:
        x = np.clip(x, -largest, largest)
    if rounding == "nearest_even":
        return narrow(x, dtype)
    with np.errstate(over="ignore", invalid="ignore"):
        unit = np.maximum(np.frexp(x)[1] - 1, info.minexp) - info.nmant
        fraction, steps = np.modf(np.ldexp(np.abs(x), -unit))
        if rounding == "stochastic":
            steps += _draws(seed, x.size).reshape(x.shape) < np.floor(fraction * 2.0**32)
        magnitude = np.ldexp(steps, unit)
        if rounding == "toward_zero":
            magnitude = np.where(np.isfinite(x), np.minimum(magnitude, largest), magnitude)
    return narrow(np.copysign(magnitude, x), dtype)


def _assert_same(result, expected):
    """The same bits, but any NaN for a NaN."""
    assert_same_values(result, expected)
    numbers = ~np.isnan(widen(expected))
    assert_same_bits(result[numbers], expected[numbers])


def _hard_values(source, dtype, rng):
    if finfo(source).bits <= 16:
        return all_values(source)
    # Every exponent, and NaN with a payload in only its lowest bit.
    bits = f"u{finfo(source).bits // 8}"
    anything = rng.integers(0, np.iinfo(bits).max, 20_000, bits)
    nan = np.array([np.inf, -np.inf], DTYPES[source]).view(bits) + 1
    parts = [anything.view(DTYPES[source]), nan.view(DTYPES[source])]
    if finfo(dtype).bits < finfo(source).bits:
        # So far below the subnormals that the bits of the draw run out.
        tiny = float(finfo(dtype).smallest_subnormal) * 2.0 ** rng.uniform(-70, 4, 20_000)
        parts += [hard_roundings(source, dtype), tiny.astype(DTYPES[source])]
    else:
        parts.append(hard_roundings(source, "f8E5M2"))
    return np.concatenate(parts)


@functools.cache
def _compile_casts(source, target):
    """A function for each result type, which casts in every mode."""
    text = ""
    for dtype in DTYPES:
        given, result = f"tensor<?x{source}>", f"tensor<?x{dtype}>"
        types = ", ".join([result] * len(MODES))
        text += f"func.func @{dtype}(%x: {given}, %seed: i64) -> ({types}) {{\n"
        for i, (rounding, saturate) in enumerate(MODES):
            clauses = "seed %seed " * (rounding == "stochastic") + "saturate" * saturate
            text += f"%{i} = mp.cast %x rounding {rounding} {clauses} : {given} -> {result}\n"
        text += f"return {', '.join(f'%{i}' for i in range(len(MODES)))} : {types}\n}}\n"
    return mp.compile(text, target)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("source", DTYPES)
@pytest.mark.parametrize("cpu", ["x86-64", "host"])
def test_every_hard_value_in_every_mode(cpu, source, dtype, rng):
    function, x = _compile_casts(source, cpu)[dtype], _hard_values(source, dtype, rng)
    results = function(x, SEED)
    for result, mode in zip(results, MODES, strict=True):
        _assert_same(result, _expect(x, dtype, *mode))
    # ml_dtypes rounds f64 twice.
    if source != "f64" or dtype in ("f16", "f32"):
        with np.errstate(over="ignore", invalid="ignore"):
            _assert_same(results[0], x.astype(DTYPES[dtype]))
    if cpu == "host":
        function.check(x, SEED)


@pytest.mark.parametrize(("source", "dtype"), [("f32", "bf16"), ("f64", "f8E4M3FN")])
def test_stochastic_rounding_is_unbiased(source, dtype, rng):
    """Each value is rounded many times: at many positions, then with many seeds."""
    info, count = finfo(dtype), 4096
    tiny = float(info.smallest_subnormal)
    values = np.array([1.001, 1.06, -1.9, 300.1, 0.3 * tiny, -2.9 * tiny], DTYPES[source])
    lo = widen(_expect(values, dtype, "toward_zero", False))
    hi = widen((narrow(lo, dtype).view(f"u{info.bits // 8}") + 1).view(DTYPES[dtype]))
    chance = (values - lo) / (hi - lo)

    at_positions = mp.cast(np.tile(values, (count, 1)), dtype, rounding="stochastic", seed=1)
    with_seeds = [mp.cast(values, dtype, rounding="stochastic", seed=s) for s in range(count)]
    for results in map(widen, (at_positions, with_seeds)):
        assert ((results == lo) | (results == hi)).all()
        # Five standard deviations, of a mean and then of a correlation.
        away = (results == hi) - chance
        spread = np.sqrt(chance * (1 - chance))
        assert (np.abs(away.mean(0)) < 5 * spread / np.sqrt(count)).all()
        assert (np.abs((away[1:] * away[:-1]).mean(0)) < 5 * spread**2 / np.sqrt(count)).all()


def test_draws_depend_on_neither_threads_nor_strides(target, rng):
    x = normal(rng, (3, 67, 1103), "f32")
    expected = _expect(x, "f8E5M2", "stochastic", False)
    cast = functools.partial(mp.cast, dtype="f8E5M2", rounding="stochastic", target=target)
    for threads in (1, 2, 7):
        mp.set_num_threads(threads)
        assert_same_bits(cast(x, seed=SEED), expected)
    padded = np.pad(x, 2)[2:-2, 2:-2, 2:-2]
    for view in (padded, np.asfortranarray(x), x[::-1].copy()[::-1]):
        out = np.empty((3, 70, 1111), expected.dtype)[:, :67, :1103]
        assert cast(view, seed=SEED, out=out) is out
        assert_same_bits(out, expected)


def test_seeds(rng):
    x = normal(rng, 1000, "f32")
    cast = functools.partial(mp.cast, x, "f16", rounding="stochastic")
    for seed in (0, np.int32(7), -1, 2**63, 2**64 - 1):
        assert_same_bits(cast(seed=seed), _expect(x, "f16", "stochastic", False, int(seed)))
    assert (cast() != cast()).any()
    assert_same_bits(mp.cast(x, "f16", seed=3), narrow(x, "f16"))


@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (2, 1, 3, 5)], ids=str)
@pytest.mark.parametrize("rounding", ["toward_zero", "stochastic"])
def test_shapes(shape, rounding, rng):
    x = np.asarray(normal(rng, shape, "f32"))
    with mp.testing.checked():
        result = mp.cast(x, "f8E4M3FN", rounding=rounding, saturate=True, seed=SEED)
    assert_same_bits(result, _expect(x, "f8E4M3FN", rounding, True))


def test_the_same_type_gives_a_copy(rng):
    x = normal(rng, (4, 5), "bf16")
    result = mp.cast(x, x.dtype)
    assert_same_bits(result, x)
    assert not np.shares_memory(result, x)


@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.float8_e5m2], ids=str)
def test_torch(dtype, rng):
    x = torch.from_numpy(normal(rng, (5, 19), "f32"))
    result = mp.cast(x, dtype)
    assert result.dtype == dtype
    assert torch.equal(result.view(torch.uint8), x.to(dtype).view(torch.uint8))
    assert torch.equal(mp.cast(result, torch.float32), result.float())


def test_a_result_that_is_more_static_is_guarded():
    module = mp.compile("""
        func.func @f(%x: tensor<?xf32>) -> tensor<3xf16> {
          %y = mp.cast %x rounding toward_zero : tensor<?xf32> -> tensor<3xf16>
          return %y : tensor<3xf16>
        }""")
    assert module.f.check(np.float32([1, 2049, 1e9])).tolist() == [1, 2048, 65504]
    with pytest.raises(ValueError, match=r"mp\.cast: .* declared shape \[3\]"):
        module.f(np.ones(4, np.float32))


def test_casts_around_a_product(target, rng):
    """The cast becomes an epilogue, and the product's own rounding stays."""
    module = mp.compile(
        """
        !h = tensor<?x?xbf16>
        !q = tensor<?x?xf8E4M3FN>
        func.func @f(%x: tensor<?x?xf32>, %w: !q) -> !q {
          %q = mp.cast %x rounding nearest_even saturate : tensor<?x?xf32> -> !q
          %h = mp.matmul %q, %w acc f16 : !q, !q -> !h
          %y = mp.cast %h rounding toward_zero saturate : !h -> !q
          return %y : !q
        }""",
        target,
    )
    module.f.check(30 * normal(rng, (19, 70), "f32"), normal(rng, (70, 37), "f8E4M3FN"))


def test_rounding_to_bf16_beside_f64(target, rng):
    """f64 halves the lanes, so the pairs of bf16 fill less than a register."""
    module = mp.compile(
        """
        !x = tensor<?x?xbf16>
        func.func @f(%x: !x) -> !x {
          %y = linalg.map ins(%x : !x) outs(%x : !x) (%a: bf16, %unused: bf16) {
            %wide = arith.extf %a : bf16 to f64
            %square = arith.mulf %wide, %wide : f64
            %single = arith.truncf %square : f64 to f32
            %twice = arith.addf %single, %single : f32
            %rounded = arith.truncf %twice : f32 to bf16
            linalg.yield %rounded : bf16
          }
          return %y : !x
        }""",
        target,
    )
    x = normal(rng, (5, 77), "bf16")
    assert_same_bits(module.f(x), narrow(2 * widen(x) ** 2, "bf16"))


def test_constant_fp8_weights():
    module = mp.compile("""
        !w = !mp.packed<2x2xf8E4M3FN, panel16_v1>
        func.func @f(%x: tensor<2xf32>) -> tensor<2xf32> {
          %w = arith.constant dense<[[17.5, 1.0e3], [-0.002, 0.0]]> : tensor<2x2xf32>
          %p = mp.pack_weights %w : tensor<2x2xf32> -> !w
          %y = mp.linear %x, %p acc f32 : tensor<2xf32>, !w -> tensor<2xf32>
          return %y : tensor<2xf32>
        }""")
    with pytest.warns(RuntimeWarning, match="clamped 1 weight"):
        assert module.f.check(np.float32([1, 2])).tolist() == [18 + 2 * 448, -(2.0**-9)]


def test_foreign_linalg_on_fp8(target):
    module = mp.compile(
        """
        !in = tensor<256xf8E5M2>
        !out = tensor<256xf8E4M3FN>
        func.func @f(%x: !in) -> !out {
          %empty = tensor.empty() : !out
          %y = linalg.map ins(%x : !in) outs(%empty : !out) (%a: f8E5M2, %_: f8E4M3FN) {
            %c = arith.constant 1.25 : f8E5M2
            %product = arith.mulf %a, %c : f8E5M2
            %wide = arith.extf %product : f8E5M2 to f64
            %b = arith.truncf %wide toward_zero : f64 to f8E4M3FN
            linalg.yield %b : f8E4M3FN
          }
          return %y : !out
        }""",
        target,
    )
    x = all_values("f8E5M2")
    product = narrow(widen(x) * 1.25, "f8E5M2")
    _assert_same(module.f(x), _expect(product, "f8E4M3FN", "toward_zero", False))
