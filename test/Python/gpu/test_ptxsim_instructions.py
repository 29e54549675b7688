"""The simulator's arithmetic: LLVM IR goes through the NVPTX back end, and NumPy is the oracle."""

import functools
import math
import operator
import re
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

import ptxsim
from cuda_tools import compile_llvm

COUNT = 256
FLOATS = {
    "half": np.float16,
    "bfloat": ml_dtypes.bfloat16,
    "float": np.float32,
    "double": np.float64,
}
INTEGERS = {f"i{bits}": np.dtype(f"i{bits // 8}") for bits in (8, 16, 32, 64)}
DTYPES = {name: np.dtype(dtype) for name, dtype in (FLOATS | INTEGERS).items()}


def round_exactly(value, dtype, mode="rn"):
    """Rounds a Fraction or an integer once."""
    if value == 0:
        return 0.0
    info, size = ml_dtypes.finfo(dtype), abs(Fraction(value))
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent -= size < Fraction(2) ** exponent
    unit = Fraction(2) ** (max(exponent, info.minexp) - info.nmant)
    to_integer = {"rn": round, "rz": math.trunc, "rm": math.floor, "rp": math.ceil}[mode]
    rounded, sign = abs(to_integer(value / unit) * unit), 1 if value > 0 else -1
    if rounded > Fraction(float(info.max)):
        outward = mode in ("rn", "rp" if value > 0 else "rm")
        return sign * (math.inf if outward else float(info.max))
    return sign * float(rounded)


def exactly(function, dtype, mode="rn"):
    """Lifts a function of Fractions. Python's floats settle infinities, NaN and zeros' signs."""

    def lifted(*values):
        if all(map(math.isfinite, values)) and (exact := function(*map(Fraction, values))):
            return round_exactly(exact, dtype, mode)
        if mode == "rm" and all(map(math.isfinite, values)):
            return None
        return float(function(*map(np.longdouble, values)))

    return lifted


def divide(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


# A case is an operand type, a result type, IR that computes %r from %a, %b and %c, and the same on
# Python's numbers. None stands for a result that is not defined.
def integer_cases(t, bits):
    mask, half = 2**bits - 1, 2 ** (bits - 1)

    def clamp(x):
        return min(max(x, -half), half - 1)

    def divisible(a, b):
        return b != 0 and (a, b) != (-half, -1)

    for op, function in {
        "add": operator.add,
        "sub": operator.sub,
        "mul": operator.mul,
        "xor": operator.xor,
        "shl": lambda a, b: a << b if 0 <= b < bits else None,
        "ashr": lambda a, b: a >> b if 0 <= b < bits else None,
        "lshr": lambda a, b: (a & mask) >> b if 0 <= b < bits else None,
        "sdiv": lambda a, b: divide(a, b) if divisible(a, b) else None,
        "srem": lambda a, b: a - divide(a, b) * b if divisible(a, b) else None,
        "udiv": lambda a, b: (a & mask) // (b & mask) if b else None,
        "urem": lambda a, b: (a & mask) % (b & mask) if b else None,
    }.items():
        yield t, t, f"%r = {op} T %a, %b", function
    for op, function in {
        "smin": min,
        "umax": lambda a, b: max(a & mask, b & mask),
        "sadd.sat": lambda a, b: clamp(a + b),
        "usub.sat": lambda a, b: max((a & mask) - (b & mask), 0),
    }.items():
        yield t, t, f"%r = call T @llvm.{op}(T %a, T %b)", function
    for call, function in {
        "ctpop(T %a)": lambda a: (a & mask).bit_count(),
        "ctlz(T %a, i1 0)": lambda a: bits - (a & mask).bit_length(),
        "abs(T %a, i1 0)": abs,
        "bitreverse(T %a)": lambda a: int(f"{a & mask:0{bits}b}"[::-1], 2),
        "fshl(T %a, T %b, T %c)": lambda a, b, c: (a << bits | b & mask) << c % bits >> bits,
    }.items():
        yield t, t, f"%r = call T @llvm.{call}", function
    by_bytes = "%s = shl T %c, K(3)\n%r = call T @llvm.fshr(T %a, T %b, T %s)"
    yield t, t, by_bytes, lambda a, b, c: (a << bits | b & mask) >> 8 * c % bits
    yield t, t, "%r = sdiv T %a, K(7)", lambda a: divide(a, 7)
    yield t, t, "%r = udiv T %a, K(7)", lambda a: (a & mask) // 7
    yield t, t, "%p = mul T %a, %b\n%r = add T %p, %c", lambda a, b, c: a * b + c
    yield t, t, "%s = lshr T %a, K(3)\n%r = and T %s, K(15)", lambda a: a >> 3 & 15
    yield t, t, "%p = icmp slt T %a, %b\n%r = sext P %p to T", lambda a, b: -(a < b)
    yield t, t, "%p = icmp uge T %a, %b\n%r = zext P %p to T", lambda a, b: a & mask >= b & mask
    if bits < 64:
        yield t, "i64", "%r = sext T %a to R", lambda a: a
        yield t, "i64", "%r = zext T %a to R", lambda a: a & mask
    for name, dtype in FLOATS.items():
        yield t, name, "%r = sitofp T %a to R", lambda a, d=dtype: round_exactly(a, d)
        yield t, name, "%r = uitofp T %a to R", lambda a, d=dtype: round_exactly(a & mask, d)


def float_cases(t, dtype):
    def finite(function):
        return lambda a: math.copysign(function(a), a) if math.isfinite(a) else a

    for op, function in {"fadd": operator.add, "fsub": operator.sub, "fmul": operator.mul}.items():
        yield t, t, f"%r = {op} T %a, %b", exactly(function, dtype)
    yield t, t, "%r = fdiv T %a, %b", lambda a, b: np.float64(a) / b
    yield t, t, "%r = fneg T %a", operator.neg
    for call, function in {
        "fma(T %a, T %b, T %c)": exactly(lambda a, b, c: a * b + c, dtype),
        "sqrt(T %a)": lambda a: np.sqrt(a),
        "fabs(T %a)": abs,
        "copysign(T %a, T %b)": math.copysign,
        "floor(T %a)": finite(math.floor),
        "ceil(T %a)": finite(math.ceil),
        "trunc(T %a)": finite(math.trunc),
        "roundeven(T %a)": finite(round),
        "maxnum(T %a, T %b)": lambda a, b: None if a == b == 0 else np.fmax(a, b),
        "minimum(T %a, T %b)": lambda a, b: -(-a + -b) if a == b == 0 else np.minimum(a, b),
    }.items():
        yield t, t, f"%r = call T @llvm.{call}", function
    for relation, function in {
        "olt": operator.lt,
        "une": operator.ne,
        "uge": lambda a, b: not a < b,
        "one": lambda a, b: a < b or a > b,
        "uno": lambda a, b: a != a or b != b,
    }.items():
        yield t, "i32", f"%p = fcmp {relation} T %a, %b\n%r = zext P %p to R", function
    yield t, "i32", "%r = fptosi T %a to R", lambda a: int(a) if abs(a) < 2**31 else None
    yield t, "i64", "%r = fptoui T %a to R", lambda a: int(a) if 0 <= a < 2**64 else None
    for other, to in FLOATS.items():
        if growth := DTYPES[other].itemsize - DTYPES[t].itemsize:
            op = "fpext" if growth > 0 else "fptrunc"
            yield t, other, f"%r = {op} T %a to R", exactly(operator.pos, to)


def nvvm_cases():
    for mode in ["rz", "rm", "rp"]:
        for t, letter in [("float", "f"), ("double", "d")]:
            text = f"%r = call T @llvm.nvvm.fma.{mode}.{letter}(T %a, T %b, T %c)"
            yield t, t, text, exactly(lambda a, b, c: a * b + c, FLOATS[t], mode)
        text = f"%r = call R @llvm.nvvm.d2f.{mode}(T %a)"
        yield "double", "float", text, exactly(operator.pos, np.float32, mode)
        text = f"%r = call R @llvm.nvvm.ll2f.{mode}(T %a)"
        yield "i64", "float", text, lambda a, mode=mode: round_exactly(a, np.float32, mode)
    text = "%r = call R @llvm.nvvm.f2bf16.rz(T %a)"
    yield "float", "bfloat", text, exactly(operator.pos, ml_dtypes.bfloat16, "rz")

    def dot(a, b, c):
        left, right = np.int32([a]).view(np.int8), np.int32([b]).view(np.uint8)
        return c + int(left.astype(int) @ right)

    yield "i32", "i32", "%r = call T @llvm.nvvm.idp4a.s.u(T %a, T %b, T %c)", dot


def write_kernel(index, case, lanes):
    """Spells out the types T, R and P of operands, result and predicates, and constants K(n)."""
    operand, result, text, _ = case
    text = re.sub(r"K\((\d+)\)", rf"splat ({operand} \1)" if lanes > 1 else r"\1", text)
    names = {"T": operand, "R": result, "P": "i1"}
    names = {key: f"<{lanes} x {t}>" if lanes > 1 else t for key, t in names.items()}
    lines = ["%i = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()"]
    for name in "abc":
        lines += [f"%at{name} = getelementptr T, ptr %p{name}, i32 %i"]
        lines += [f"%{name} = load T, ptr %at{name}"]
    lines += [text, "%atr = getelementptr R, ptr %pr, i32 %i", "store R %r, ptr %atr", "ret void"]
    body = "\n".join(lines).translate(str.maketrans(names))
    return f"define ptx_kernel void @k{index}(ptr %pa, ptr %pb, ptr %pc, ptr %pr) {{\n{body}\n}}\n"


@functools.cache
def draw(name):
    """Three rows of random bits, small numbers and edge cases."""
    rng, dtype = np.random.default_rng(0), DTYPES[name]
    values = np.frombuffer(rng.bytes(3 * COUNT * dtype.itemsize), dtype).reshape(3, -1).copy()
    if name in FLOATS:
        info = ml_dtypes.finfo(dtype)
        edges = [0, 1, 0.5, 2.5, np.inf, np.nan, info.max, info.smallest_subnormal, info.tiny]
        edges = [float(edge) * sign for edge in edges for sign in (1, -1)]
        values[values != values] = np.nan
        values[:, :96] = rng.normal(size=(3, 96)) * 4
    else:
        edges = [0, 1, -1, np.iinfo(dtype).min, np.iinfo(dtype).max]
        values[1, :96] = rng.integers(0, 8 * dtype.itemsize, 96)
    values[:, 96:192] = rng.choice(np.array(edges, dtype), (3, 96))
    return values


def check(case, actual):
    operand, result, text, function = case
    values = draw(operand).astype(np.float64 if operand in FLOATS else np.int64).tolist()
    used = [row for name, row in zip("abc", values, strict=True) if f"%{name}" in text]
    expected = [function(*operands) for operands in zip(*used, strict=True)]
    defined = [i for i, value in enumerate(expected) if value is not None]
    assert len(defined) >= 32, text
    expected, actual = [expected[i] for i in defined], actual[defined]
    if result in FLOATS:
        expected = np.array(expected, np.float64).astype(actual.dtype).astype(np.float64)
        expected, actual = ([x.hex() for x in row.astype(np.float64)] for row in (expected, actual))
    else:
        expected = np.array([int(x) % 2**64 for x in expected], np.uint64).astype(actual.dtype)
    np.testing.assert_array_equal(actual, expected, err_msg=f"{operand} to {result}: {text}")


CASES = {name: list(integer_cases(name, 8 * t.itemsize)) for name, t in INTEGERS.items()}
CASES |= {name: list(float_cases(name, dtype)) for name, dtype in FLOATS.items()}
CASES["nvvm"] = list(nvvm_cases())


@pytest.mark.parametrize(
    ("family", "lanes", "chip"),
    [(family, 1, "sm_80") for family in CASES]
    + [("i8", 4, "sm_80"), ("half", 2, "sm_80"), ("bfloat", 2, "sm_80"), ("float", 2, "sm_90")]
    + [("i16", 2, "sm_90"), ("bfloat", 1, "sm_90"), ("bfloat", 2, "sm_90")],
)
def test_arithmetic(family, lanes, chip):
    cases = CASES[family]
    source = "".join(write_kernel(i, case, lanes) for i, case in enumerate(cases))
    module = ptxsim.Module(compile_llvm(source, chip))
    for i, case in enumerate(cases):
        with np.errstate(all="ignore"):
            result = ptxsim.empty(COUNT, DTYPES[case[1]])
            operands = map(ptxsim.to_device, draw(case[0]))
            module.launch(f"k{i}", 1, COUNT // lanes, *operands, result)
            check(case, result.numpy())


@pytest.mark.parametrize(
    ("name", "dtype"), [("e4m3", ml_dtypes.float8_e4m3fn), ("e5m2", ml_dtypes.float8_e5m2)]
)
def test_eight_bit_floats(name, dtype):
    text = f"%n = call i16 @llvm.nvvm.ff.to.{name}x2.rn(float %b, float %a)\n"
    text += f"%h = call <2 x half> @llvm.nvvm.{name}x2.to.f16x2.rn(i16 %n)\n"
    text += "%r = bitcast <2 x half> %h to i32"
    module = ptxsim.Module(compile_llvm(write_kernel(0, ("float", "i32", text, None), 1), "sm_90"))
    with np.errstate(all="ignore"):
        values, result = draw("float"), ptxsim.empty((COUNT, 2), np.float16)
        module.launch("k0", 1, COUNT, *map(ptxsim.to_device, values), result)
        largest = float(ml_dtypes.finfo(dtype).max)
        expected = values[:2].T.clip(-largest, largest).astype(dtype).astype(np.float16)
    np.testing.assert_array_equal(result.numpy(), expected)
