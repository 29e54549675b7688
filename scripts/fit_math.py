"""Fits the polynomials of mp-expand-math, and prints lib/Codegen/Math/Format.cpp.

    .venv/bin/python scripts/fit_math.py | clang-format-22 > lib/Codegen/Math/Format.cpp

Each polynomial has the lowest degree that meets its goal. Goals and the errors in the output are
relative to the whole function, in units of u, the largest relative error of one rounding.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from mpmath import mp, mpf

Real = Any  # mpmath has no annotations.
NODES = 400
mp.prec = 200


@dataclass(frozen=True)
class Format:
    name: str
    width: int
    digits: int
    erf_limit: int
    erfc_center: int
    log2_angle_limit: int

    @property
    def bias(self) -> int:
        return (1 << (self.width - self.digits - 1)) - 1


FORMATS = [Format("kF32", 32, 24, 4, 3, 18), Format("kF64", 64, 53, 6, 4, 30)]


@dataclass(frozen=True)
class Problem:
    """`sample(t)` gives the variable, the value wanted there, and the weight of an error."""

    formula: str
    low: Real
    high: Real
    sample: Callable[[Real], tuple[Real, Real, Real]]
    goal: float = 0.25


def problems(f: Format) -> dict[str, Problem]:
    def exp(r: Real) -> tuple[Real, Real, Real]:
        return r, (mp.expm1(r) - r) / r**2, r**2 / abs(mp.expm1(r))

    def erf_near(a: Real) -> tuple[Real, Real, Real]:
        return a**2, mp.erf(a) / a - 1, a / mp.erf(a)

    def erf_far(a: Real) -> tuple[Real, Real, Real]:
        # The floor keeps the fit close where erfc is too small to count, so that erf reaches 1.
        return a - 1, mp.log(mp.erfc(a), 2), mp.ln2 * max(mp.erfc(a), mp.ldexp(4, -f.digits))

    def erfc(u: Real) -> tuple[Real, Real, Real]:
        a = f.erfc_center * u / (1 - u)
        divisor = mp.exp(-(a**2)) / mp.erfc(a)
        return u - 0.5, (divisor - 1) / a, a / divisor

    def log(s: Real) -> tuple[Real, Real, Real]:
        return s**2, 2 * (mp.atanh(s) - s) / s**3, s**2 / 2

    def precise_log(s: Real) -> tuple[Real, Real, Real]:
        return s**2, 2 * (mp.atanh(s) - s - s**3 / 3) / s**5, s**4 / 2

    def sin(r: Real) -> tuple[Real, Real, Real]:
        return r**2, (mp.sin(r) - r) / r**3, r**3 / mp.sin(r)

    def cos(r: Real) -> tuple[Real, Real, Real]:
        return r**2, (mp.cos(r) - 1) / r**2, r**2 / mp.cos(r)

    def atan(t: Real) -> tuple[Real, Real, Real]:
        return t**2, (mp.atan(t) - t) / t**3, t**3 / mp.atan(t)

    # The reductions round, so their results may be a little over ln 2 / 2 and pi / 4.
    octave, angle, atanh = mpf("0.347"), mpf("0.815"), mpf("0.1716")
    underflow = mp.sqrt((f.bias + f.digits) * mp.ln2)
    return {
        "exp": Problem("exp(r) = 1 + r + r^2 P(r)", -octave, octave, exp, 0.3),
        "erfNear": Problem("erf(a) = a + a P(a^2)", 0, 1, erf_near),
        "erfFar": Problem("erf(a) = 1 - 2^P(a - 1)", 1, f.erf_limit, erf_far),
        "erfc": Problem(
            "erfc(a) = exp(-a^2) / (1 + a P(a / (a + erfcCenter) - 1/2))",
            0,
            underflow / (underflow + f.erfc_center),
            erfc,
            0.5,
        ),
        "log": Problem("2 atanh(s) = 2 s + s^3 P(s^2)", 0, atanh, log),
        # pow multiplies this error by the logarithm of its result, which is about the bias at most.
        "preciseLog": Problem(
            "2 atanh(s) = 2 s + 2/3 s^3 + s^5 P(s^2)", 0, atanh, precise_log, 0.05 / f.bias
        ),
        "sin": Problem("sin(r) = r + r^3 P(r^2)", 0, angle, sin),
        "cos": Problem("cos(r) = 1 + r^2 P(r^2)", 0, angle, cos),
        "atan": Problem("atan(t) = t + t^3 P(t^2)", 0, 1, atan),
    }


def round_to(x: Real, digits: int) -> Real:
    with mp.workprec(digits):
        return +x


def minimax(basis: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Lawson's method: least squares, with more weight each time where the error was largest."""
    q, r = np.linalg.qr(basis)
    weights = np.ones_like(wanted)
    for _ in range(40):
        root = np.sqrt(weights)
        solution = np.linalg.lstsq(q * root[:, None], wanted * root)[0]
        weights *= np.abs(q @ solution - wanted)
        weights = weights / weights.max() + 1e-9
    return np.linalg.solve(r, solution)


def fit(problem: Problem, digits: int) -> tuple[list[Real], float]:
    """Solves in float64 for corrections to residuals that mpmath computes."""
    nodes = ((1 - mp.cospi(mpf(2 * i + 1) / (2 * NODES))) / 2 for i in range(NODES))
    samples = [problem.sample(problem.low + (problem.high - problem.low) * t) for t in nodes]
    x, _, weight = np.array(samples, float).T

    def residuals(p: list[Real]) -> np.ndarray:
        return np.array([w * (y - mp.polyval(p[::-1], t)) for t, y, w in samples], float)

    def error(p: list[Real]) -> float:
        return float(np.abs(residuals(p)).max()) * 2.0**digits

    def improve(p: list[Real], first: int) -> None:
        basis = np.vander(x, len(p), increasing=True)[:, first:] * weight[:, None]
        for i, correction in enumerate(minimax(basis, residuals(p)), first):
            p[i] += correction

    p: list[Real] = [mpf(0)]
    for _ in range(40):
        p.append(mpf(0))
        improve(p, 0)
        if error(p) > problem.goal:
            continue
        # The later coefficients make up for the rounding of each earlier one.
        rounded = list(p)
        for i in range(len(p)):
            improve(rounded, i)
            rounded[i] = round_to(rounded[i], digits)
        return rounded, error(rounded)
    raise ArithmeticError(f"no polynomial fits {problem.formula}")


def split(x: Real, *digits: int) -> list[Real]:
    parts: list[Real] = []
    for count in digits:
        parts.append(round_to(x - sum(parts), count))
    return parts


def two_over_pi(f: Format) -> list[str]:
    """The word that the largest exponent starts in, those before it, and three more."""
    count = (f.width + f.bias - f.digits) // f.width + 4
    with mp.workprec(count * f.width + 64):
        bits = int(mp.ldexp(2 / mp.pi, (count - 1) * f.width))
    return [hex((bits >> (i * f.width)) % (1 << f.width)) for i in reversed(range(count))]


def literals(values: Iterable[Real]) -> str:
    parts = (float(value).hex().split("p") for value in values)
    return ", ".join(f"{digits.rstrip('0').rstrip('.')}p{exponent}" for digits, exponent in parts)


def print_format(f: Format) -> None:
    d = f.digits
    print(f"\nconstexpr Format {f.name} = {{")
    print(f".width = {f.width}, .fractionBits = {d - 1}, .bias = {f.bias},")
    for name, parts in {
        "ln2": split(mp.ln2, d - (f.width - d), d),
        "log2e": split(1 / mp.ln2, d, d),
        "log10e": split(1 / mp.ln10, d, d),
        "twoThirds": split(mpf(2) / 3, d, d),
        "halfPi": split(mp.pi / 2, d, d, d),
    }.items():
        print(f".{name} = {{{literals(parts)}}},")
    print(f".twoOverPi = {{{', '.join(two_over_pi(f))}}},")
    print(f".erfLimit = {f.erf_limit}, .erfcCenter = {f.erfc_center},")
    print(f".angleLimit = 0x1p{f.log2_angle_limit},")
    for name, problem in problems(f).items():
        coefficients, error = fit(problem, d)
        print(f"// {problem.formula}: {error:.2g} u")
        print(f".{name} = {{{literals(coefficients)}}},")
    print("};")


def main() -> None:
    print("// Written by scripts/fit_math.py. Do not edit.\n")
    print('#include "Format.h"\n\nnamespace mlir::mp::approx {')
    for f in FORMATS:
        print_format(f)
    print("\n} // namespace mlir::mp::approx")


if __name__ == "__main__":
    main()
