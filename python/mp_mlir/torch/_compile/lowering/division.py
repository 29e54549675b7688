"""Rounded quotients and remainders."""

from typing import Any

from torch.fx import Node

from ...._ir.scalars import Scalar
from ...._ir.types import is_float, is_unsigned, widen
from ...._ir.values import Value
from .pointwise import apply_formula, is_number
from .region import RegionWriter, get_dtype, lowers

ZERO_DIVISOR = "ZeroDivisionError: an integer is divided by 0"


def _divide(a: Scalar, b: Scalar) -> tuple[Scalar, Scalar]:
    """The truncated quotient of integers, and the remainder. The least one over -1 wraps around."""
    a.builder.require(b.compare("ne", 0), ZERO_DIVISOR)
    if is_unsigned(a.dtype):
        quotient = a.quotient(b.maximum(1))
    else:
        is_trivial = b.compare("eq", 0) | b.compare("eq", -1)
        quotient = is_trivial.select(-a, a.quotient(is_trivial.select(b.lift(1), b)))
    return quotient, a - quotient * b


def _is_above_floor(remainder: Scalar, b: Scalar) -> Scalar:
    """Whether truncating the quotient has rounded it up."""
    return remainder.compare("ne", 0) & (remainder.compare("lt", 0) ^ b.compare("lt", 0))


def floor_divide(a: Scalar, b: Scalar, dtype: str) -> Scalar:
    """Python's algorithm, with each step on floats rounded to `dtype`."""
    if not is_float(dtype):
        quotient, remainder = _divide(a, b)
        return _is_above_floor(remainder, b).select(quotient - 1, quotient)

    def narrow(x: Scalar) -> Scalar:
        return x.to(dtype).to(a.dtype)

    remainder, plain = a.remainder(b), a / b
    near = narrow(narrow(a - remainder) / b)
    near = _is_above_floor(remainder, b).select(narrow(near - 1), near)
    whole = near.math("floor")
    whole = (near - whole).compare("gt", 0.5).select(whole + 1, whole)
    whole = near.compare("eq", 0).select(near.math("copysign", plain), whole)
    return b.compare("eq", 0).select(plain, whole)


def _trunc_divide(a: Scalar, b: Scalar, dtype: str) -> Scalar:
    return (a / b).to(dtype).to(a.dtype).math("trunc") if is_float(dtype) else _divide(a, b)[0]


def _fmod(a: Scalar, b: Scalar) -> Scalar:
    return a.remainder(b) if is_float(a.dtype) else _divide(a, b)[1]


def _remainder(a: Scalar, b: Scalar) -> Scalar:
    remainder = _fmod(a, b)
    return _is_above_floor(remainder, b).select(remainder + b, remainder)


_QUOTIENTS = {None: lambda a, b, _: a / b, "floor": floor_divide, "trunc": _trunc_divide}


@lowers("aten.floor_divide", "aten.div.Tensor_mode", "aten.div.Scalar_mode")
def _quotient(
    w: RegionWriter, node: Node, a: Any, b: Any, rounding_mode: str | None = "floor"
) -> Value:
    common = get_dtype(node)
    # PyTorch divides 16-bit floats by a scalar in f32, and rounds only the result.
    steps = widen(common) if is_number(b) else common
    divide = _QUOTIENTS[rounding_mode]
    return apply_formula(w, node, lambda a, b: divide(a, b, steps), [a, b], [common, steps])


@lowers("aten.remainder")
def _floored_remainder(w: RegionWriter, node: Node, a: Any, b: Any) -> Value:
    return apply_formula(w, node, _remainder, [a, b], [get_dtype(node)] * 2)


@lowers("aten.fmod")
def _truncated_remainder(w: RegionWriter, node: Node, a: Any, b: Any) -> Value:
    return apply_formula(w, node, _fmod, [a, b], [get_dtype(node)] * 2)
