"""softmax and its gradient."""

from typing import Any

from .._dispatch import op, write_function
from .._ir.types import tensor_type
from .._native import Kind, OperandType
from .._validation import WIDE_FLOATS, as_dtype, as_whole


def softmax(
    x: Any, *, axis: int = -1, acc: object = "f32", out: Any = None, target: str = "host"
) -> Any:
    """Returns `exp(x - max) / sum(exp(x - max))` along `axis`, computed in `acc`.

    A logit of -inf gives 0, unless its whole row is -inf, which gives NaN.

    Args:
        x: An array of f16, bf16, f32 or f64. The result is rounded once to its type.
        acc: The type of all arithmetic: f32 or f64.
        out, target: As in `matmul`.
    """
    return _softmax((x,), (axis, acc), target, out)


def softmax_grad(
    dy: Any, y: Any, *, axis: int = -1, acc: object = "f32", out: Any = None, target: str = "host"
) -> Any:
    """Returns `y * (dy - sum(dy * y))` along `axis`: the gradient of the logits.

    Args:
        dy: The gradient of `y`, with its shape.
        y: The result of `softmax`.
        acc: The type of all arithmetic: f32 or f64.
        out, target: As in `matmul`.
    """
    return _softmax_grad((dy, y), (axis, acc), target, out)


def _clauses(axis: object, acc: object) -> list[str]:
    return [f"axis {as_whole('axis', axis)}", f"acc {as_dtype('acc', acc, WIDE_FLOATS)}"]


@op(x=Kind.ARRAY)
def _softmax(x: OperandType, axis: object, acc: object) -> str:
    return write_function("softmax", [x], _clauses(axis, acc), tensor_type(x.dtype, x.rank))


@op(dy=Kind.ARRAY, y=Kind.ARRAY)
def _softmax_grad(dy: OperandType, y: OperandType, axis: object, acc: object) -> str:
    return write_function(
        "softmax_grad", [dy, y], _clauses(axis, acc), tensor_type(y.dtype, y.rank)
    )
