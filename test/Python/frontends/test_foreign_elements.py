"""Element types and scalar functions that only other front ends bring, on both targets."""

import ml_dtypes
import numpy as np
import pytest

import gpu
import mp_mlir as mp
from oracle import assert_same_bits, assert_same_numbers, hard_roundings, narrow, widen
from programs import call
from tables.small_types import SMALL_FLOATS, SMALL_INTEGERS

on_both = pytest.mark.parametrize("device", ["host", gpu.TARGET])


def _compile_map(device, sources, result, body):
    """`body` takes %x0, %x1 and so on, and gives %y."""
    names = ", ".join(f"%in{i}" for i in range(len(sources)))
    types = [f"tensor<?x{source}>" for source in sources]
    text = f"""
        !r = tensor<?x{result}>
        func.func @f({", ".join(f"%in{i}: {t}" for i, t in enumerate(types))}) -> !r {{
          %c0 = arith.constant 0 : index
          %n = tensor.dim %in0, %c0 : {types[0]}
          %empty = tensor.empty(%n) : !r
          %r = linalg.map ins({names} : {", ".join(types)}) outs(%empty : !r)
              ({", ".join(f"%x{i}: {t}" for i, t in enumerate(sources))}, %old: {result}) {{
            {body}
            linalg.yield %y : {result}
          }}
          return %r : !r
        }}"""
    return mp.compile(text, device)


def _every(dtype):
    return np.arange(2 ** ml_dtypes.finfo(dtype).bits).astype(np.uint8).view(dtype)


@on_both
@pytest.mark.parametrize("name", SMALL_FLOATS)
def test_small_floats_convert_as_in_ml_dtypes(device, name):
    dtype = SMALL_FLOATS[name]
    extend = _compile_map(device, [name], "f32", f"%y = arith.extf %x0 : {name} to f32").f
    values = _every(dtype).astype(np.float32)
    assert_same_numbers(extend.check(_every(dtype)), values)

    body = f"%y = arith.truncf %x0 : f32 to {name}"
    if name == "f8E8M0FNU":
        with pytest.raises(mp.CompileError, match="cannot round to 'f8E8M0FNU'"):
            _compile_map(device, ["f32"], name, body)
        return
    grid = np.unique(np.abs(values[np.isfinite(values)]))
    grid = np.append(grid, 2 * grid[-1] - grid[-2])
    ties = (grid[:-1] + grid[1:]) / 2
    x = [grid, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), [1e-40, 1e30, np.inf]]
    x = np.concatenate([*x, *map(np.negative, x), [np.nan]]).astype(np.float32)
    expected = x.astype(dtype)
    if not np.isnan(values).any():
        expected[-1] = ml_dtypes.finfo(dtype).max
    got = _compile_map(device, ["f32"], name, body).f.check(x)
    assert got.dtype == dtype
    assert_same_numbers(got.astype(np.float32), expected.astype(np.float32))


@on_both
@pytest.mark.parametrize("name", ["f8E4M3FNUZ", "f4E2M1FN"])
def test_arithmetic_on_small_floats_rounds_once(device, name):
    dtype = SMALL_FLOATS[name]
    a, b = (x.ravel() for x in np.meshgrid(_every(dtype)[::3], _every(dtype)[::5]))
    f = _compile_map(device, [name] * 2, name, f"%y = arith.divf %x0, %x1 : {name}").f
    with np.errstate(all="ignore"):
        exact = widen(a) / widen(b)
    expected = (np.nan_to_num(exact, nan=6) if name == "f4E2M1FN" else exact).clip(-1e9, 1e9)
    assert_same_numbers(widen(f.check(a, b)), widen(expected.astype(dtype)))


@on_both
def test_small_scalars(device):
    types = "f4E2M1FN, f8E5M2FNUZ, f8E8M0FNU, i4, ui4"
    f = mp.compile(
        f"""
        func.func @f(%a: f4E2M1FN, %b: f8E5M2FNUZ, %c: f8E8M0FNU, %d: i4, %e: ui4) -> ({types}) {{
          return %a, %b, %c, %d, %e : {types}
        }}""",
        device,
    ).f
    assert f.check(-2.5, -1e-30, 0.25, ml_dtypes.int4(-8), 15) == (-2, 0, 0.25, -8, 15)
    for position, wrong in enumerate([np.nan, np.inf, -1, 8, 16]):
        with pytest.raises(OverflowError, match="must fit"):
            f(*(wrong if i == position else 1 for i in range(5)))


@on_both
@pytest.mark.parametrize("name", [*SMALL_INTEGERS, "ui8", "ui64", "si16"])
def test_integers_with_a_sign_and_below_a_byte(device, name):
    signless = name.lstrip("su")
    dtype = SMALL_INTEGERS.get(name) or np.dtype(name.lstrip("s").replace("i", "int"))
    body = f"""
        %a = builtin.unrealized_conversion_cast %x0 : {name} to {signless}
        %b = arith.addi %a, %a : {signless}
        %y = builtin.unrealized_conversion_cast %b : {signless} to {name}"""
    x = np.arange(-20, 20)
    y = _compile_map(device, [name], name, body).f.check(x.astype(dtype))
    assert_same_bits(y, (2 * x).astype(dtype))


def test_mp_run_reads_and_writes_small_types(tmp_path):
    types = {name: (SMALL_FLOATS | SMALL_INTEGERS)[name] for name in ["f4E2M1FN", "ui4"]}
    for name, dtype in (types | {"f8E5M2FNUZ": ml_dtypes.float8_e5m2fnuz}).items():
        t, x = f"tensor<3x{name}>", np.array([1, 2, 6]).astype(dtype)
        text = f"func.func @f(%x: {t}) -> {t} {{ return %x : {t} }}"
        np.save(tmp_path / "x.npy", x)
        flags = ["--input", tmp_path / "x.npy", "--output", tmp_path / "y.npy"]
        assert "check passed" in call("mp-run", "-", "--check", *flags, text=text).stdout
        assert_same_bits(np.load(tmp_path / "y.npy").view(dtype), x)


@on_both
@pytest.mark.parametrize("count", [1, 9, 70])
@pytest.mark.parametrize("is_packed", [False, True])
def test_resources_of_narrow_elements(device, count, is_packed, rng):
    bits, nibbles = rng.integers(2, size=count, dtype=np.uint8), rng.integers(16, size=count)

    def write(values, width):
        if is_packed:
            values = np.packbits((values[:, None] >> np.arange(width)) & 1, bitorder="little")
        return '"0x01000000' + values.astype(np.uint8).tobytes().hex() + '"'

    types = [f"tensor<{count}x{name}>" for name in ("i1", "i4", "f4E2M1FN")]
    f = mp.compile(
        f"""
        func.func @f() -> ({", ".join(types)}) {{
          %a = arith.constant dense_resource<bits> : {types[0]}
          %b = arith.constant dense_resource<nibbles> : {types[1]}
          %c = arith.constant dense_resource<nibbles> : {types[2]}
          return %a, %b, %c : {", ".join(types)}
        }}
        {{-# dialect_resources: {{
          builtin: {{ bits: {write(bits, 1)}, nibbles: {write(nibbles, 4)} }} }} #-}}""",
        device,
    ).f
    got = [result.view(np.uint8).tolist() for result in f.check()]
    assert got == [bits.tolist(), nibbles.tolist(), nibbles.tolist()]


@on_both
@pytest.mark.parametrize("width", [8, 64])
def test_integer_powers(device, width):
    name, dtype = f"i{width}", np.dtype(f"int{width}")
    module = _compile_map(device, [name] * 2, name, f"%y = math.ipowi %x0, %x1 : {name}")
    assert module.remarks == []
    numbers = [-128, -3, -2, -1, 0, 1, 2, 3, 7, 64, np.iinfo(dtype).max]
    pairs = [(a, b) for a in numbers for b in numbers if a or b >= 0]
    expected = [pow(a, abs(b), 2**width) if b >= 0 or abs(a) == 1 else 0 for a, b in pairs]
    got = module.f.check(*np.array(pairs, dtype).T)
    assert got.view(f"uint{width}").tolist() == expected
    with pytest.raises(ValueError, match="zero has no negative power"):
        module.f(np.arange(40, dtype=dtype), np.full(40, -1, dtype))


@pytest.mark.parametrize("device", ["host", "x86-64", gpu.TARGET])
@pytest.mark.parametrize("dtype", ["bf16", "f32", "f64"])
def test_remainders_are_exact(device, dtype, rng):
    hard = rng.choice(hard_roundings(dtype, "f8E5M2"), 20)
    bits = rng.integers(256, size=20 * hard.itemsize, dtype=np.uint8).view(hard.dtype)
    info = ml_dtypes.finfo(hard.dtype)
    ends = [0, -0.0, 1, -3, 0.1, np.inf, np.nan, info.max, 3 * info.smallest_subnormal]
    values = np.concatenate([hard, bits, narrow(ends, dtype)])
    a, b = (x.ravel() for x in np.meshgrid(values, values))
    f = _compile_map(device, [dtype] * 2, dtype, f"%y = arith.remf %x0, %x1 : {dtype}").f
    with np.errstate(all="ignore"):
        assert_same_numbers(f(a, b), narrow(np.fmod(widen(a), widen(b)), dtype))


@on_both
@pytest.mark.parametrize("part", ["f32", "f64"])
def test_complex_functions(device, part, rng):
    functions = ["exp", "log", "sqrt", "sin", "cos", "tanh", "log1p"]
    body = f"%z0 = complex.create %x0, %x1 : complex<{part}>\n"
    for i, function in enumerate(functions):
        body += f"%f{i} = complex.{function} %z0 : complex<{part}>\n"
        body += f"%z{i + 1} = complex.add %z{i}, %f{i} : complex<{part}>\n"
    body += f"%y = complex.im %z{len(functions)} : complex<{part}>"
    module = _compile_map(device, [part] * 2, part, body)
    assert module.remarks == []
    re, im = narrow(rng.uniform(0.25, 1, (2, 50)), part)
    z = widen(re) + 1j * widen(im)
    terms = np.array([z, *(getattr(np, function)(z) for function in functions)])
    # A few functions of 4 units each make a term, and each sum rounds.
    bound = 24 * np.finfo(re.dtype).eps * np.abs(terms).sum(0)
    assert (np.abs(module.f.check(re, im) - terms.sum(0).imag) <= bound).all()
