"""The math functions that mp-expand-math expands, held to the bounds that it states."""

import functools
import math

import mpmath
import numpy as np
import pytest

import mp_mlir as mp
from oracle import DTYPES, FLOATS, all_values, assert_same_bits, finfo, narrow, widen
from tables.math_bounds import AS_PRODUCTS, BOUNDS

# x87's extended format has 11 more bits than f64, and more range.
EXACT = {"f32": np.float64, "f64": np.longdouble}
ANGULAR = ["sin", "cos", "tan", "sinh", "cosh", "tanh"]
PRODUCTS = [-2, -1, -0.5, 0, 0.5, 1, 2, 3, 4]

each_dtype = pytest.mark.parametrize("dtype", EXACT)
each_level = pytest.mark.parametrize("target", ["x86-64", "host"])


def _from_mpmath(name):
    """NumPy has no error functions, and `math` has them in f64 only."""

    @functools.cache
    def precisely(x):
        with mpmath.workprec(70):
            return np.longdouble(mpmath.nstr(getattr(mpmath, name)(x), 22))

    def oracle(x):
        y = np.vectorize(getattr(math, name))(widen(x)).astype(x.dtype)
        if x.dtype == np.longdouble:
            inexact = (x != 0) & (np.abs(x) < 30)
            y[inexact] = [precisely(float(value)) for value in x[inexact]]
        return y

    return oracle


ORACLES = {
    **{name: getattr(np, name) for name in ["exp", "exp2", "expm1", "cbrt"]},
    **{name: getattr(np, name) for name in ["log", "log1p", "log2", "log10"]},
    **{name: getattr(np, name) for name in ANGULAR},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ANGULAR},
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "erf": _from_mpmath("erf"),
    "erfc": _from_mpmath("erfc"),
}


def _bound(name, target):
    fused, separate = BOUNDS[name]
    has_fma = target != "x86-64" and mp.target_runs_here("x86-64-v3")
    return fused if has_fma else separate


def _pointwise(name, body, *types):
    """A function that computes %r from %x and %y, element by element."""
    tensors = [f"tensor<?x{t}>" for t in types]
    arguments = ", ".join(f"%in{i}: {t}" for i, t in enumerate(tensors))
    inputs = ", ".join(f"%in{i}" for i in range(len(types)))
    elements = ", ".join(f"%{v}: {t}" for v, t in zip("xy", types, strict=False))
    maps = ", ".join(["affine_map<(i) -> (i)>"] * (len(types) + 1))
    return f"""
        func.func @{name}({arguments}) -> {tensors[0]} {{
          %0 = linalg.generic {{indexing_maps = [{maps}], iterator_types = ["parallel"]}}
              ins({inputs} : {", ".join(tensors)}) outs(%in0 : {tensors[0]}) {{
          ^bb0({elements}, %unused: {types[0]}):
            {body}
            linalg.yield %r : {types[0]}
          }} -> {tensors[0]}
          return %0 : {tensors[0]}
        }}"""


@functools.cache
def _unary(name, dtype, target):
    return mp.compile(_pointwise("f", f"%r = math.{name} %x : {dtype}", dtype), target).f


def _specials(dtype):
    info = finfo(dtype)
    ends = [info.smallest_subnormal, info.smallest_normal, info.max, np.inf, np.nan]
    near_one = [1 - info.epsneg, 1 + info.eps, 2 / info.eps - 1, 2 / info.eps]
    magnitudes = narrow([0, 0.5, 1, 1.5, 2, 3, 10, *ends, *near_one], dtype)
    return np.concatenate([magnitudes, -magnitudes])


@functools.cache
def _sample(dtype, count):
    """Every binade, the ranges that matter most, and the floats around each seam."""
    info, rng = finfo(dtype), np.random.default_rng(0)
    lowest = info.minexp - info.nmant - 1
    limits = np.array([lowest, info.minexp, info.maxexp, info.maxexp + 1, info.nmant + 2, 0.5, 1.5])
    seams = [*np.abs(limits), *np.abs(limits) * math.log(2), 1, 4, 6, 2**18, 2**30, 2.0**info.bits]
    seams += [math.sqrt(0.5), math.sqrt(2), math.sqrt(-lowest * math.log(2))]
    # The floats of each type that are nearest to a multiple of pi/2.
    seams += [16367173 * 2.0**72 if dtype == "f32" else 6381956970095103 * 2.0**797]
    unsigned = f"u{info.bits // 8}"
    around = narrow(seams, dtype).view(unsigned)[:, None] + np.arange(17, dtype=unsigned) - 8
    magnitudes = [
        np.exp2(rng.uniform(lowest, info.maxexp - 1e-3, count)),
        np.exp2(rng.uniform(-info.nmant - 3, 32, count)),
        *(rng.uniform(0, end, count) for end in [1, 4, 30, -lowest]),
        np.rint(np.exp2(rng.uniform(0, 32, count))) * (math.pi / 2),
        around.view(DTYPES[dtype]).ravel(),
    ]
    x = narrow(np.concatenate(magnitudes), dtype)
    return np.concatenate([x, -x, _specials(dtype)])


def _ulps(y, exact, dtype):
    """Infinity counts as the number after the largest."""
    info = finfo(dtype)
    top = np.ldexp(exact.dtype.type(1), info.maxexp)
    y, exact = np.clip(y.astype(exact.dtype), -top, top), np.clip(exact, -top, top)
    exponent = np.where(exact == 0, info.minexp, np.frexp(exact)[1] - 1)
    return np.ldexp(np.abs(y - exact), info.nmant - np.clip(exponent, info.minexp, info.maxexp - 1))


def _assert_within(bound, y, oracle, dtype, *inputs):
    with np.errstate(all="ignore"):
        exact = oracle(*(x.astype(EXACT[dtype]) for x in inputs))
        is_nan = np.isnan(exact)
        errors = np.where(is_nan, 0, _ulps(y, exact, dtype))
    wrong = ~(errors <= bound) | (np.isnan(y) != is_nan)
    wrong |= ~is_nan & (np.signbit(y) != np.signbit(exact))
    # What C defines as a special case is exact, or a rounded multiple of pi.
    is_special = np.any([np.isinf(x) | (x == 0) for x in inputs], axis=0)
    wrong |= (is_special | (exact == 0) | np.isinf(exact)) & (errors >= 0.5)
    assert not wrong.any(), (
        f"{[x[wrong][:4] for x in inputs]} gave {y[wrong][:4]}, not {exact[wrong][:4]}; "
        f"the worst error is {np.nanmax(errors):.3f} ulp"
    )


@each_level
@each_dtype
@pytest.mark.parametrize("name", ORACLES)
def test_whole_range(name, dtype, target):
    x = _sample(dtype, 600 if "erf" in name and dtype == "f64" else 8000)
    y = _unary(name, dtype, target)(x)
    _assert_within(_bound(name, target), y, ORACLES[name], dtype, x)


@each_level
@each_dtype
def test_exact_results(dtype, target):
    def assert_gives(name, x, y):
        assert_same_bits(_unary(name, dtype, target)(narrow(x, dtype)), narrow(y, dtype))

    info = finfo(dtype)
    exponents = np.arange(info.minexp - info.nmant, info.maxexp)
    assert_gives("exp2", exponents, np.ldexp(1.0, exponents))
    assert_gives("log2", np.ldexp(1.0, exponents), exponents)
    assert_gives("log10", [10**k for k in range(11)], range(11))
    assert_gives("exp", [0, -1e4, -1e9, info.min, -np.inf, 1e4], [1, 0, 0, 0, 0, np.inf])
    for name in ["tanh", "erf"]:
        assert_gives(name, [-1e4, -20, 20, 1e4], [-1, -1, 1, 1])


@each_level
@each_dtype
def test_powf(dtype, target, rng):
    f = mp.compile(_pointwise("f", f"%r = math.powf %x, %y : {dtype}", dtype, dtype), target).f
    info = finfo(dtype)
    x = _sample(dtype, 4000)
    # Exponents that spread the results over the whole range.
    with np.errstate(all="ignore"):
        spread = rng.uniform(info.minexp - info.nmant - 3, info.maxexp + 2, x.size)
        y = spread / np.log2(np.abs(widen(x)))
    y = narrow(np.where(x < 0, np.rint(y), y), dtype)
    grid = [a.ravel() for a in np.meshgrid(_specials(dtype), _specials(dtype))]
    for a, b in [(x, y), (x, rng.permutation(x)), grid]:
        _assert_within(_bound("powf", target), f(a, b), np.power, dtype, a, b)

    a, b = (narrow(v.ravel(), dtype) for v in np.meshgrid(np.arange(-15, 16), np.arange(7)))
    assert_same_bits(f(a, b), narrow(a.astype(int) ** b.astype(int), dtype))


@each_level
@each_dtype
def test_atan2(dtype, target, rng):
    f = mp.compile(_pointwise("f", f"%r = math.atan2 %x, %y : {dtype}", dtype, dtype), target).f
    x = _sample(dtype, 4000)
    similar = narrow(widen(x) * rng.uniform(-1, 1, x.size), dtype)
    grid = [a.ravel() for a in np.meshgrid(_specials(dtype), _specials(dtype))]
    for a, b in [(x, similar), (similar, x), (x, rng.permutation(x)), grid]:
        _assert_within(_bound("atan2", target), f(a, b), np.arctan2, dtype, a, b)


@each_level
@pytest.mark.parametrize(("dtype", "integer"), [("f32", "i32"), ("f64", "i64")])
def test_fpowi(dtype, integer, target, rng):
    body = f"%r = math.fpowi %x, %y : {dtype}, {integer}"
    f = mp.compile(_pointwise("f", body, dtype, integer), target).f
    kind = np.iinfo(integer.replace("i", "int"))
    x = _sample(dtype, 2000)
    large = [kind.min + 1, kind.min + 2, kind.max, kind.max - 1, 2**24 + 1, -(2**27) - 3, 0, 1, -1]
    grid = [a.ravel() for a in np.meshgrid(_specials(dtype), large)]
    for a, n in [(x, rng.integers(-40, 41, x.size)), grid]:
        _assert_within(_bound("fpowi", target), f(a, n.astype(kind.dtype)), np.power, dtype, a, n)


@each_level
@each_dtype
def test_constant_exponents(dtype, target):
    bodies = [
        (y, f"%y = arith.constant {y:.2f} : {dtype} %r = math.powf %x, %y : {dtype}")
        for y in [*PRODUCTS, 1.75]
    ] + [
        (n, f"%n = arith.constant {n} : i32 %r = math.fpowi %x, %n : {dtype}, i32") for n in [3, -5]
    ]
    functions = (_pointwise(f"f{i}", body, dtype) for i, (_, body) in enumerate(bodies))
    module = mp.compile("".join(functions), target)
    x = _sample(dtype, 1000)
    for i, (y, _) in enumerate(bodies):
        bound = _bound(AS_PRODUCTS if y in PRODUCTS else "powf", target)
        result = getattr(module, f"f{i}")(x)
        _assert_within(bound, result, np.power, dtype, x, np.full_like(x, y))


@pytest.mark.parametrize("dtype", FLOATS)
def test_comparisons(dtype):
    def run(body):
        return widen(mp.compile(_pointwise("f", body, dtype)).f(x))

    x = _specials(dtype)
    wide = widen(x)
    is_normal = np.isfinite(wide) & (np.abs(wide) >= float(finfo(dtype).smallest_normal))
    for name, expected in [("isinf", np.isinf(wide)), ("isnormal", is_normal)]:
        found = run(f"%b = math.{name} %x : {dtype} %r = arith.uitofp %b : i1 to {dtype}")
        np.testing.assert_array_equal(found, expected)
    clamped = run(f"""%low = arith.constant -1.0 : {dtype} %high = arith.constant 2.0 : {dtype}
                      %r = math.clampf %x to [%low, %high] : {dtype}""")
    np.testing.assert_array_equal(clamped, np.clip(wide, -1, 2))


def _assert_same_numbers(result, expected):
    """No NaN is promised a payload."""
    is_nan = np.isnan(widen(expected))
    np.testing.assert_array_equal(np.isnan(widen(result)), is_nan)
    assert_same_bits(result[~is_nan], expected[~is_nan])


@each_dtype
@pytest.mark.parametrize("name", ["exp", "erf", "erfc", "tanh", "rsqrt", "log1p", "sin"])
def test_scalars_and_vectors_get_the_same_bits(name, dtype, rng):
    # Shuffled, so that small angles share vectors with large ones.
    x = rng.permutation(_sample(dtype, 1000))
    t = f"tensor<{x.size}x{dtype}>"
    one_by_one = mp.compile(f"""
        func.func @f(%in: {t}) -> {t} {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %n = tensor.dim %in, %c0 : {t}
          %empty = tensor.empty() : {t}
          %0 = scf.for %i = %c0 to %n step %c1 iter_args(%out = %empty) -> {t} {{
            %x = tensor.extract %in[%i] : {t}
            %r = math.{name} %x : {dtype}
            %next = tensor.insert %r into %out[%i] : {t}
            scf.yield %next : {t}
          }}
          return %0 : {t}
        }}""").f
    _assert_same_numbers(_unary(name, dtype, "host")(x), one_by_one(x))


@each_dtype
@pytest.mark.parametrize("name", ["exp", "log", "tanh", "sin"])
def test_a_constant_gets_the_bits_of_run_time_data(name, dtype, rng):
    x = (5 * rng.random(40)).astype(DTYPES[dtype])
    lines = [f"%x{i} = arith.constant {float(v)!r} : {dtype}" for i, v in enumerate(x)]
    lines += [f"%y{i} = math.{name} %x{i} : {dtype}" for i in range(len(x))]
    body, names = "\n".join(lines), ", ".join(f"%y{i}" for i in range(len(x)))
    of_data, of_constants = mp.compile(f"""
        !t = tensor<{len(x)}x{dtype}>
        func.func @f(%x: !t) -> (!t, !t) {{
          {body}
          %of_data = math.{name} %x : !t
          %of_constants = tensor.from_elements {names} : !t
          return %of_data, %of_constants : !t, !t
        }}""").f(x)
    assert_same_bits(of_constants, of_data)


def test_sincos_gives_sin_and_cos():
    body = "%s, %c = math.sincos %x : f32 %r = arith.divf %s, %c : f32"
    x = _sample("f32", 1000)
    with np.errstate(all="ignore"):
        expected = _unary("sin", "f32", "host")(x) / _unary("cos", "f32", "host")(x)
    _assert_same_numbers(mp.compile(_pointwise("f", body, "f32")).f(x), expected)


@each_level
@pytest.mark.parametrize("dtype", ["f16", "bf16"])
def test_16_bit_floats_round_the_f32_result(dtype, target):
    x = all_values(dtype)
    for name in ["exp", "tanh"]:
        wide = _unary(name, "f32", target)(narrow(x, "f32"))
        _assert_same_numbers(_unary(name, dtype, target)(x), narrow(wide, dtype))
