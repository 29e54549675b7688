"""Checks of operands and options.

Each message names the argument, what was expected and what came. A token that reaches the IR
comes from a table here, never from the caller.
"""

import math
import operator
import os
import sys
from collections.abc import Sequence
from numbers import Real
from typing import Any

import ml_dtypes
import numpy as np

from ._native import OperandType

FLOATS = ("f16", "bf16", "f32", "f64")
WIDE_FLOATS = ("f32", "f64")
# The 8-bit types hold values, but nothing is computed in them.
STORAGE_FLOATS = ("f8E4M3FN", "f8E5M2", *FLOATS)

# By the name that NumPy and PyTorch share.
_MLIR_NAMES = {
    "float8_e4m3fn": "f8E4M3FN",
    "float8_e5m2": "f8E5M2",
    "float16": "f16",
    "bfloat16": "bf16",
    "float32": "f32",
    "float64": "f64",
    "bool": "i1",
    **{f"int{bits}": f"i{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"u{bits}" for bits in (8, 16, 32, 64)},
}
_FORMATS = {
    dtype: ml_dtypes.finfo(name) for name, dtype in _MLIR_NAMES.items() if dtype in STORAGE_FLOATS
}


def _either(choices: Sequence[str]) -> str:
    return " or ".join(filter(None, [", ".join(choices[:-1]), choices[-1]]))


def as_choice(name: str, value: object, choices: Sequence[str]) -> str:
    """Returns the member of `choices` that equals `value`."""
    if isinstance(value, str) and value in choices:
        return choices[choices.index(value)]
    error = ValueError if isinstance(value, str) else TypeError
    raise error(f"{name} must be {_either([repr(c) for c in choices])}, but is {value!r}")


def as_dtype(name: str, value: object, choices: Sequence[str]) -> str:
    """Returns the MLIR name of a NumPy dtype, a PyTorch dtype or an MLIR name."""
    if isinstance(value, getattr(sys.modules.get("torch"), "dtype", ())):
        spelling = str(value).removeprefix("torch.")
    elif isinstance(value, np.dtype) or value is float or _is_scalar_type(value):
        spelling = np.dtype(value).name  # type: ignore[call-overload]
    else:
        return as_choice(name, value, choices)
    dtype = _MLIR_NAMES.get(spelling, spelling)
    if dtype not in choices:
        raise TypeError(f"{name} must be {_either(choices)}, but is {dtype}")
    return dtype


def _is_scalar_type(value: object) -> bool:
    # Abstract types such as np.floating have no dtype.
    return isinstance(value, type) and value in np.sctypeDict.values()


def as_flag(name: str, value: object) -> bool:
    if type(value) is bool:
        return value
    # Kernels are looked up by equality, so what equals a bool must count as one.
    if isinstance(value, Real | np.bool_) and value in (0, 1):
        return bool(value)
    raise TypeError(f"{name} must be True or False, but is {value!r}")


def as_axis(value: object, operand: OperandType) -> int:
    """Returns a dimension of `operand`, counted from the end."""
    require_min_rank(operand, 1)
    # As for flags, what equals an integer must count as one.
    if not isinstance(value, Real) or value % 1 != 0:
        raise TypeError(f"axis must be an integer, but is {value!r}")
    axis, rank = operator.index(math.floor(value)), operand.rank
    if not -rank <= axis < rank:
        raise ValueError(
            f"axis must be from {-rank} to {rank - 1}, as {operand.name} has rank {rank}, "
            f"but is {axis}"
        )
    return axis % rank - rank


def as_real(name: str, value: object) -> float:
    if not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, but is {value!r}")
    return float(value)


def as_nonnegative(name: str, value: object, acc: object) -> float:
    """Returns a number that is zero, or positive and finite in `acc`."""
    # Every call comes here, and the usual number suits any accumulator.
    if type(value) is float and 1e-38 < value < 1e38:
        return value
    number, dtype = as_real(name, value), as_dtype("acc", acc, WIDE_FLOATS)
    info = _FORMATS[dtype]
    if number != 0 and not float(info.smallest_subnormal) <= number <= float(info.max):
        raise ValueError(f"{name} must be 0, or positive and finite in {dtype}, but is {value!r}")
    return number


def as_finite(name: str, value: object, acc: object) -> float:
    """Returns a number that is finite in `acc`."""
    if type(value) is float and -1e38 < value < 1e38:
        return value
    number, dtype = as_real(name, value), as_dtype("acc", acc, WIDE_FLOATS)
    if not abs(number) <= float(_FORMATS[dtype].max):
        raise ValueError(f"{name} must be finite in {dtype}, but is {value!r}")
    return number


def as_integer(name: str, value: Any) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, but is {value!r}") from None


def as_seed(seed: object) -> int:
    """Returns the signed integer with the same 64 bits."""
    value = as_integer("seed", seed)
    if not -(2**63) <= value < 2**64:
        raise OverflowError(f"seed must fit 64 bits, but is {value}")
    return value - 2**64 if value >= 2**63 else value


def as_text(name: str, value: object) -> str:
    """Returns a string that C can hold."""
    if not isinstance(value, str):
        raise TypeError(f"{name} must be a string, but is {value!r}")
    if not value or not value.isprintable():
        raise ValueError(f"{name} must be a printable name, but is {value!r}")
    return value


FilePath = str | bytes | os.PathLike[str] | os.PathLike[bytes]


def as_path(value: FilePath) -> bytes:
    path = os.fsencode(value)
    if b"\0" in path:
        raise ValueError(f"path must not hold a null byte, but is {value!r}")
    return path


def holds(wide: str, narrow: str) -> bool:
    """Whether one float type has every value of another."""
    return bool(
        _FORMATS[wide].nmant >= _FORMATS[narrow].nmant
        and _FORMATS[wide].nexp >= _FORMATS[narrow].nexp
    )


def as_accumulator(
    value: object, operands: Sequence[OperandType], choices: Sequence[str] = FLOATS
) -> str:
    """Returns the MLIR name of a float type that holds every value of the operands."""
    acc = as_dtype("acc", value, choices)
    for operand in operands:
        if not holds(acc, operand.dtype):
            cure = "f64" if any(other.dtype == "f64" for other in operands) else "f32"
            raise TypeError(
                f"acc must hold every {operand.dtype} value of {operand.name}, but is {acc}: "
                f"pass acc={cure!r}"
            )
    return acc


def require_dtype(operand: OperandType, choices: Sequence[str], reason: str = "") -> None:
    if operand.dtype not in choices:
        raise TypeError(
            f"{operand.name} must have dtype {_either(choices)}{reason}, but has {operand.dtype}"
        )


def require_rank(operand: OperandType, rank: int, reason: str = "") -> None:
    if operand.rank != rank:
        raise ValueError(
            f"{operand.name} must have rank {rank}{reason}, but has rank {operand.rank}"
        )


def require_like(operand: OperandType, model: OperandType) -> None:
    require_dtype(operand, [model.dtype], f", as {model.name} has")
    require_rank(operand, model.rank, f", as {model.name} has")


def require_min_rank(operand: OperandType, rank: int, reason: str = "") -> None:
    if operand.rank < rank:
        raise ValueError(
            f"{operand.name} must have rank {rank} or more{reason}, but has rank {operand.rank}"
        )
