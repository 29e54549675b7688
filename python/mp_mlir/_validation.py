"""Turns the options that callers pass into tokens and numbers.

A token that reaches the IR comes from a table here, never from the caller. Whether operands and
options fit together is for the verifier to say: see `_dispatch.py`.
"""

import math
import operator
import os
import sys
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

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


def list_choices(choices: Sequence[str]) -> str:
    return " or ".join(filter(None, [", ".join(choices[:-1]), choices[-1]]))


def as_choice(name: str, value: object, choices: Sequence[str]) -> str:
    """Returns the member of `choices` that equals `value`."""
    if isinstance(value, str) and value in choices:
        return choices[choices.index(value)]
    error = ValueError if isinstance(value, str) else TypeError
    raise error(f"{name} must be {list_choices([repr(c) for c in choices])}, but is {value!r}")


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
        raise TypeError(f"{name} must be {list_choices(choices)}, but is {dtype}")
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


def as_whole(name: str, value: object) -> int:
    """As for flags, what equals an integer must count as one."""
    if not isinstance(value, Real) or value % 1 != 0:
        raise TypeError(f"{name} must be an integer, but is {value!r}")
    whole = operator.index(math.floor(value))
    if abs(whole) >= 2**63:
        raise ValueError(f"{name} must fit 64 bits, but is {value!r}")
    return whole


def as_real(name: str, value: object) -> float:
    if not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, but is {value!r}")
    return float(value)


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
