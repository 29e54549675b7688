# RUN: %run_python
"""The elementwise ops of arith, math, index and complex, against NumPy and Python's integers."""

import math
import operator

import numpy as np
from upstream import admits, gives, refuses

np.seterr(all="ignore")
rng = np.random.default_rng(0)


def signed(value, bits):
    return (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def toward_zero(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


# Each takes the operands as signed and as unsigned, and the width.
INTEGER_OPS = {
    "addi": lambda a, b, u, v, n: a + b,
    "subi": lambda a, b, u, v, n: a - b,
    "muli": lambda a, b, u, v, n: a * b,
    "andi": lambda a, b, u, v, n: a & b,
    "ori": lambda a, b, u, v, n: a | b,
    "xori": lambda a, b, u, v, n: a ^ b,
    "maxsi": lambda a, b, u, v, n: max(a, b),
    "minsi": lambda a, b, u, v, n: min(a, b),
    "maxui": lambda a, b, u, v, n: max(u, v),
    "minui": lambda a, b, u, v, n: min(u, v),
    "shli": lambda a, b, u, v, n: a << min(v, n),
    "shrsi": lambda a, b, u, v, n: a >> min(v, n),
    "shrui": lambda a, b, u, v, n: u >> min(v, n),
    "divsi": lambda a, b, u, v, n: toward_zero(a, b),
    "remsi": lambda a, b, u, v, n: a - b * toward_zero(a, b),
    "floordivsi": lambda a, b, u, v, n: a // b,
    "ceildivsi": lambda a, b, u, v, n: -(-a // b),
    "divui": lambda a, b, u, v, n: u // v,
    "remui": lambda a, b, u, v, n: u % v,
    "ceildivui": lambda a, b, u, v, n: -(-u // v),
}
COUNTS = {
    "absi": lambda a, u, n: abs(a),
    "ctlz": lambda a, u, n: n - u.bit_length(),
    "cttz": lambda a, u, n: (u & -u).bit_length() - 1 if u else n,
    "ctpop": lambda a, u, n: u.bit_count(),
}

for bits in (1, 2, 4, 8, 24, 48, 64, 128):
    edges = [0, 1, -1, 2, 5, bits - 1, bits, 1 << bits - 1, (1 << bits - 1) - 1, 3**79, -(7**41)]
    edges = sorted({signed(edge, bits) for edge in edges})

    def check(op, rows, expected, bits=bits):
        """The operands are constants, and the result comes back in parts of 64 bits."""
        type_, parts = f"tensor<{len(rows)}xi{bits}>", f"tensor<{len(rows)}xi144>"
        columns = [[x % (1 << bits) for x in column] for column in zip(*rows, strict=True)]
        body = "".join(
            f"%x{i} = arith.constant dense<{column}> : {type_}\n"
            for i, column in enumerate(columns)
        )
        body += f"%y = {op} {', '.join(f'%x{i}' for i in range(len(columns)))} : {type_}\n"
        body += f"%wide = arith.extsi %y : {type_} to {parts}\n"
        results = []
        for i in range(math.ceil(bits / 64)):
            body += f"""%by{i} = arith.constant dense<{64 * i}> : {parts}
                %part{i} = arith.shrsi %wide, %by{i} : {parts}
                %{i} = arith.trunci %part{i} : {parts} to !r0\n"""
            results.append(np.int64([signed(signed(y, bits) >> 64 * i, 64) for y in expected]))
        gives(body, *results)

    for name, rule in INTEGER_OPS.items():
        pairs = [(a, b) for a in edges for b in edges]
        if "div" in name or "rem" in name:
            pairs = [(a, b) for a, b in pairs if b and (a, b) != (edges[0], -1)]
        values = [rule(a, b, a % (1 << bits), b % (1 << bits), bits) for a, b in pairs]
        check(f"arith.{name}", pairs, values)
    for name, rule in COUNTS.items():
        check(
            f"math.{name}", [(a,) for a in edges], [rule(a, a % (1 << bits), bits) for a in edges]
        )

# Flags promise nothing, and poison is zero.
least, one = np.int32(-(2**31)), np.int32(1)
gives("%0 = arith.subi %a, %b overflow<nsw> : i32", np.int32(2**31 - 1), a=least, b=one)
gives("%0 = arith.divsi %a, %b exact : i32", np.int32(2), a=np.int32(7), b=np.int32(3))
gives("%0 = arith.addf %a, %a fastmath<nnan,ninf> : f32", np.float32("inf"), a=np.float32(3e38))
gives("%0 = ub.poison : f32\n%1 = ub.poison : !r1", np.float32(0), np.zeros(3, np.int8))
for op in ("divsi", "divui", "remsi", "remui", "floordivsi", "ceildivsi", "ceildivui"):
    body = f"%0 = arith.{op} %a, %b : i32"
    refuses(body, one, a=one, b=np.int32(0), message="the divisor must not be zero")
    if op.endswith("si"):
        refuses(body, one, a=least, b=-one, message="the quotient must fit its type")

a, b = rng.integers(-128, 128, (2, 50), np.int8)
wide, u, v = a.astype(np.int64), a.view(np.uint8), b.view(np.uint8)
high = [(wide * b >> 8).astype(np.int8), (u.astype(np.int64) * v >> 8).astype(np.int8)]
gives("%0, %1 = arith.mulsi_extended %a, %b : !a", a * b, high[0], a=a, b=b)
gives("%0, %1 = arith.mului_extended %a, %b : !a", a * b, high[1], a=a, b=b)
gives("%0, %1 = arith.addui_extended %a, %b : !a, !r1", a + b, u + v < u, a=a, b=b)
gives("%0 = arith.extui %a : !a to !r0", u.astype(np.int32), a=a)
gives("%0 = math.ipowi %a, %b : !a", a ** (b & 7), a=a, b=b & 7)
for name in ("eq", "ne", "lt", "le", "gt", "ge"):
    holds = getattr(operator, name)
    for prefix, x, y in [("", a, b)] if name in ("eq", "ne") else [("s", a, b), ("u", u, v)]:
        gives(f"%0 = arith.cmpi {prefix}{name}, %a, %b : !a", holds(x, y), a=a, b=b)
        body = f"""%x = index.casts %a : i8 to index
            %y = index.casts %b : i8 to index
            %0 = index.cmp {prefix}{name}(%x, %y)"""
        for i in range(4):
            admits(body, holds(x[i], y[i]), a=a[i], b=b[i])

for dtype in (np.float16, np.float32, np.float64):
    info = np.finfo(dtype)
    edges = [0, 0.5, 1, 1.5, 2.5, 300, info.max, info.smallest_subnormal, np.inf, np.nan]
    edges = np.array([*edges, *rng.random(6)], dtype)
    edges = np.concatenate([edges, -edges])
    a, b = (np.ascontiguousarray(x.ravel()) for x in np.meshgrid(edges, edges))
    zeros = (a == 0) & (b == 0)
    for op, expected in {
        "arith.addf": a + b,
        "arith.subf": a - b,
        "arith.mulf": a * b,
        "arith.divf": a / b,
        "arith.remf": np.fmod(a, b),
        "arith.maximumf": np.where(zeros, a + b, np.maximum(a, b)),
        "arith.minimumf": np.where(zeros, -(-a - b), np.minimum(a, b)),
        "arith.maxnumf": np.fmax(a, b),
        "arith.minnumf": np.fmin(a, b),
        "math.copysign": np.copysign(a, b),
    }.items():
        gives(f"%0 = {op} %a, %b : !a", expected, a=a, b=b)
    gives("%0 = arith.cmpf olt, %a, %b : !a", a < b, a=a, b=b)
    gives("%0 = arith.cmpf ule, %a, %b : !a", ~(a > b), a=a, b=b)
    gives("%0 = arith.cmpf une, %a, %b : !a", a != b, a=a, b=b)

    a = edges
    halves = np.abs(a - np.trunc(a)) == 0.5
    for op, expected in {
        "arith.negf": -a,
        "math.absf": np.abs(a),
        "math.sqrt": np.sqrt(a),
        "math.floor": np.floor(a),
        "math.ceil": np.ceil(a),
        "math.trunc": np.trunc(a),
        "math.roundeven": np.rint(a),
        "math.round": np.where(halves, np.trunc(a) + np.sign(a), np.rint(a)),
        "math.isnan": np.isnan(a),
        "math.isinf": np.isinf(a),
        "math.isfinite": np.isfinite(a),
        "math.isnormal": np.isfinite(a) & (np.abs(a) >= info.smallest_normal),
    }.items():
        gives(f"%0 = {op} %a : !a", expected, a=a)

    # Casts saturate, and NaN gives 0. A narrow type takes the low bits of an i32.
    for op, range_of, result in (
        ("fptosi", np.int32, np.int32),
        ("fptoui", np.uint32, np.int32),
        ("fptosi", np.int32, np.int8),
        ("fptoui", np.int32, np.int8),
    ):
        ends = np.iinfo(range_of)
        expected = np.clip(np.nan_to_num(a.astype(np.float64)), ends.min, ends.max)
        expected = expected.astype(np.int64).astype(result)
        gives(f"%0 = arith.{op} %a : !a to !r0", expected, a=a)

    a = np.concatenate([np.array([0.3], dtype), edges, np.array([0.7], dtype)])
    x = a.astype(np.longdouble)
    functions = {
        name: getattr(np, f"arc{name[1:]}" if name[0] == "a" else name)(x)
        for name in (
            *("exp", "exp2", "expm1", "log", "log1p", "log2", "log10", "cbrt"),
            *("sin", "cos", "tan", "sinh", "cosh", "tanh"),
            *("asin", "acos", "atan", "asinh", "acosh", "atanh"),
        )
    }
    functions["rsqrt"] = 1 / np.sqrt(x)
    for name in ("erf", "erfc"):
        functions[name] = np.array([getattr(math, name)(value) for value in a])
    for name, y in functions.items():
        gives(f"%0 = math.{name} %a : !a", y.astype(dtype), a=a, slack=5)
    b, n = a[::-1].copy(), rng.integers(-3, 4, a.size, np.int32) | 1
    gives("%0 = math.powf %a, %b : !a", (x**b).astype(dtype), a=a, b=b, slack=5)
    gives("%0 = math.atan2 %a, %b : !a", np.arctan2(x, b).astype(dtype), a=a, b=b, slack=5)
    gives("%0 = math.fpowi %a, %n : !a, !n", (x**n).astype(dtype), a=a, n=n, slack=5)
    waves = functions["sin"].astype(dtype), functions["cos"].astype(dtype)
    gives("%0, %1 = math.sincos %a : !a", *waves, a=a, slack=5)

# One root in 2,000 has the digits at which rounding twice goes wrong.
a = rng.random(20000)
gives("%0 = math.sqrt %a : !a", np.sqrt(a), a=a)

a, b, c = rng.standard_normal((3, 100), np.float32)
gives("%0 = math.fma %a, %b, %c : !a", np.float32(np.longdouble(a) * b + c), a=a, b=b, c=c)
gives("%0 = math.clampf %a to [%b, %c] : !a", np.maximum(np.minimum(a, c), b), a=a, b=b, c=c)
gives("%0 = arith.truncf %a : !a to !r0", np.float16(a), a=a)
gives("%0 = arith.bitcast %a : !a to !r0", a.view(np.int32), a=a)
gives("%0 = arith.select %m, %a, %b : !m, !a", np.where(c > 0, a, b), m=c > 0, a=a, b=b)
n = rng.integers(-(2**63), 2**63, 100)
gives("%0 = arith.sitofp %n : !n to !r0", np.float32(n), n=n)
gives("%0 = arith.uitofp %n : !n to !r0", np.float64(n.view(np.uint64)), n=n)

# f80 keeps 11 digits more than f64.
gives(
    """%x = arith.extf %a : f64 to f80
    %y = arith.extf %b : f64 to f80
    %sum = arith.addf %x, %y : f80
    %rest = arith.subf %sum, %x : f80
    %0 = arith.truncf %rest : f80 to f64""",
    np.float64(2.0**-63),
    a=np.float64(1),
    b=np.float64(2.0**-63 + 2.0**-66),
)

z, w = 3 + 4j, -2 + 2j
for op, y in {"add": z + w, "sub": z - w, "mul": z * w, "div": z / w}.items():
    gives(
        f"""%z = complex.create %a, %b : complex<f32>
        %w = complex.constant [-2.0 : f32, 2.0 : f32] : complex<f32>
        %y = complex.{op} %z, %w : complex<f32>
        %0 = complex.re %y : complex<f32>
        %1 = complex.im %y : complex<f32>
        %2 = complex.abs %z : complex<f32>""",
        *np.float32([y.real, y.imag, abs(z)]),
        a=np.float32(z.real),
        b=np.float32(z.imag),
    )
# Neither squares the parts, which would overflow.
gives(
    """%z = complex.create %a, %b : complex<f32>
    %one = complex.div %z, %z : complex<f32>
    %0 = complex.re %one : complex<f32>
    %1 = complex.abs %z : complex<f32>""",
    *np.float32([1, 5 * 2.0**100]),
    a=np.float32(3 * 2.0**100),
    b=np.float32(4 * 2.0**100),
)
