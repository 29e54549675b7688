"""cast."""

import os
from typing import Any, Literal, get_args

from .._dispatch import Parameter, op, write_function
from .._ir.syntax import keywords
from .._ir.types import tensor_type
from .._native import Kind, OperandType
from .._validation import STORAGE_FLOATS, as_choice, as_dtype, as_flag, as_seed

Rounding = Literal["nearest_even", "toward_zero", "stochastic"]


def cast(
    x: Any,
    dtype: object,
    *,
    rounding: Rounding = "nearest_even",
    saturate: bool = False,
    seed: int | None = None,
    out: Any = None,
    target: str = "host",
) -> Any:
    """Returns `x` as `dtype`, rounded once.

    Args:
        x: An array of f8E4M3FN, f8E5M2, f16, bf16, f32 or f64.
        dtype: Any of those types.
        rounding: "stochastic" picks one of the two neighbours so that the mean is `x`.
        saturate: Clamp overflow and infinities to the largest finite value. Without it overflow
            gives infinity, or NaN in f8E4M3FN; "toward_zero" never overflows.
        seed: An integer of 64 bits that, with an element's row-major position, decides its
            stochastic rounding. None draws a fresh one. The other roundings ignore it.
        out: An array of the result's type and shape, which is filled and returned.
        target: "host", an LLVM x86 CPU name such as "x86-64-v3", or a chip such as "sm_90".
    """
    if not isinstance(rounding, str) or rounding != "stochastic":
        seed = None
    else:
        seed = _draw_seed() if seed is None else as_seed(seed)
    return _cast((x, seed), (dtype, rounding, saturate), target, out)


def _draw_seed() -> int:
    # Not from a generator in this process, whose state a forked child would share.
    return int.from_bytes(os.urandom(8), signed=True)


@op(x=Kind.ARRAY, seed=Kind.PARAMETER)
def _cast(
    x: OperandType, seed: OperandType | None, dtype: object, rounding: object, saturate: object
) -> str:
    result = tensor_type(as_dtype("dtype", dtype, STORAGE_FLOATS), x.rank)
    clauses: list[str | Parameter] = [
        f"rounding {as_choice('rounding', rounding, get_args(Rounding))}",
        *([Parameter(seed, "i64", "seed")] if seed else []),
        *keywords(saturate=as_flag("saturate", saturate)),
    ]
    return write_function("cast", [x], clauses, result)
