"""layer_norm, rms_norm and their gradients."""

import math
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple

from .._dispatch import Parameter, op, write_function
from .._ir.types import Type, tensor_type
from .._native import Kind, OperandType
from .._validation import WIDE_FLOATS, as_dtype, as_flag, as_whole
from .views import get_shape, merge_last

_PARAMETERS = ("weight", "bias")
# The default axis skips `_flatten` by identity. An equal object gets the same result, more slowly.
_LAST = -1


def layer_norm(
    x: Any,
    weight: Any = None,
    bias: Any = None,
    *,
    axis: int = -1,
    eps: float = 1e-5,
    acc: object = "f32",
    return_stats: bool = False,
    out: Any = None,
    target: str = "host",
) -> Any:
    """Returns `(x - mean) / sqrt(variance + eps) * weight + bias`, computed in `acc`.

    Args:
        x: An array of f16, bf16, f32 or f64. The result is rounded once to its type.
        weight, bias: Arrays of shape `x.shape[axis:]`, or flat, with the type of `x` or f32.
        axis: The first of the dimensions that are normalized together.
        return_stats: Return `(y, mean, variance)`. The last two have shape `x.shape[:axis]`
            and type `acc`, and the variance excludes `eps`.
        acc: The type of all arithmetic: f32 or f64.
        out, target: As in `matmul`.
    """
    if out is not None and as_flag("return_stats", return_stats):
        raise TypeError("out must be None with return_stats, which gives three results")
    if axis is not _LAST and (flat := _flatten(axis, (x, out), (weight, bias))):
        rows, rows_out = flat.data
        result = _layer_norm(
            (rows, *flat.parameters, eps), (-1, acc, return_stats), target, rows_out
        )
        if return_stats:
            return result[0].reshape(x.shape), *result[1:]
        return result.reshape(x.shape) if out is None else out
    return _layer_norm((x, weight, bias, eps), (axis, acc, return_stats), target, out)


def layer_norm_grad(
    dy: Any,
    x: Any,
    mean: Any,
    variance: Any,
    weight: Any = None,
    *,
    axis: int = -1,
    eps: float = 1e-5,
    acc: object = "f32",
    target: str = "host",
) -> Any:
    """Returns the gradients `(dx, dweight, dbias)` of `layer_norm`, computed in `acc`.

    `dweight` and `dbias` have the type and shape of `weight`. Without one, they have the type of
    `x` and the shape `x.shape[axis:]`.

    Args:
        dy: The gradient of the result, with the shape of `x`.
        mean, variance: What `layer_norm` gives with `return_stats`.
        x, weight, axis, eps, acc, target: As in `layer_norm`.
    """
    flat = axis is not _LAST and _flatten(axis, (x, dy), (weight,))
    if flat and get_shape(mean) == get_shape(variance) == x.shape[:axis]:
        rows, rows_dy = flat.data
        operands = (rows_dy, rows, mean, variance, *flat.parameters, eps)
        gradients = _layer_norm_grad(operands, (-1, acc), target, None)
        return _unflatten_gradients(gradients, x, weight, axis)
    return _layer_norm_grad((dy, x, mean, variance, weight, eps), (axis, acc), target, None)


def rms_norm(
    x: Any,
    weight: Any = None,
    *,
    axis: int = -1,
    eps: float = 1e-5,
    acc: object = "f32",
    out: Any = None,
    target: str = "host",
) -> Any:
    """Returns `x / sqrt(mean(x * x) + eps) * weight`, computed in `acc`.

    The arguments are as in `layer_norm`.
    """
    if axis is not _LAST and (flat := _flatten(axis, (x, out), (weight,))):
        rows, rows_out = flat.data
        y = _rms_norm((rows, *flat.parameters, eps), (-1, acc), target, rows_out)
        return y.reshape(x.shape) if out is None else out
    return _rms_norm((x, weight, eps), (axis, acc), target, out)


def rms_norm_grad(
    dy: Any,
    x: Any,
    weight: Any = None,
    *,
    axis: int = -1,
    eps: float = 1e-5,
    acc: object = "f32",
    target: str = "host",
) -> Any:
    """Returns the gradients `(dx, dweight)` of `rms_norm`, computed in `acc`.

    The arguments and `dweight` are as in `layer_norm_grad`.
    """
    if axis is not _LAST and (flat := _flatten(axis, (x, dy), (weight,))):
        rows, rows_dy = flat.data
        gradients = _rms_norm_grad((rows_dy, rows, *flat.parameters, eps), (-1, acc), target, None)
        return _unflatten_gradients(gradients, x, weight, axis)
    return _rms_norm_grad((dy, x, weight, eps), (axis, acc), target, None)


class _Flat(NamedTuple):
    data: list[Any]
    parameters: list[Any]


def _flatten(axis: Any, data: Sequence[Any], parameters: Sequence[Any]) -> _Flat | None:
    """Views the normalized dimensions as one, in `data`, which share a shape, and `parameters`.

    Returns None if there is nothing to merge, if it takes a copy, or if a shape is wrong: the
    kernel then reports the shapes that the caller knows.
    """
    if not isinstance(axis, Integral):
        return None
    shape = get_shape(data[0])
    if shape is None or not -len(shape) <= int(axis) < len(shape):
        return None
    row = shape[int(axis) :]
    if len(row) == 1:
        return None
    flat = _Flat([], [])
    groups = [(data, [shape], flat.data), (parameters, [row, (math.prod(row),)], flat.parameters)]
    for arrays, shapes, views in groups:
        for array in arrays:
            view = None
            if array is not None:
                if get_shape(array) not in shapes:
                    return None
                view = merge_last(array, min(array.ndim, len(row)))
                if view is None:
                    return None
            views.append(view)
    return flat


def _unflatten_gradients(gradients: Sequence[Any], x: Any, weight: Any, axis: int) -> Any:
    dx, *sums = gradients
    shape = x.shape[axis:] if weight is None else weight.shape
    return dx.reshape(x.shape), *(total.reshape(shape) for total in sums)


class _Norm:
    """The clauses and result types that every norm has."""

    def __init__(
        self,
        x: OperandType,
        parameters: Sequence[OperandType | None],
        eps: OperandType,
        axis: object,
        acc: object,
    ) -> None:
        axis = as_whole("axis", axis)
        self.parameters = parameters
        self.acc = as_dtype("acc", acc, WIDE_FLOATS)
        epsilon = Parameter(eps, "f64", "epsilon")
        self.clauses: list[str | Parameter] = [f"axis {axis}", epsilon, f"acc {self.acc}"]
        self.outer_rank = len(range(x.rank)[:axis])
        self.data_type = tensor_type(x.dtype, x.rank)
        self.sum_type = tensor_type(x.dtype, x.rank - self.outer_rank)
        if weight := parameters[0]:
            self.sum_type = tensor_type(weight.dtype, weight.rank)

    def write(
        self, name: str, data: list[OperandType], results: Mapping[str, Type], *returned: str
    ) -> str:
        operands = [*data, *self.parameters]
        return write_function(
            name, operands, self.clauses, results, introduced=_PARAMETERS, returned=returned
        )


@op(x=Kind.ARRAY, weight=Kind.OPTIONAL_ARRAY, bias=Kind.OPTIONAL_ARRAY, eps=Kind.SCALAR)
def _layer_norm(
    x: OperandType,
    weight: OperandType | None,
    bias: OperandType | None,
    eps: OperandType,
    axis: object,
    acc: object,
    return_stats: object,
) -> str:
    norm = _Norm(x, [weight, bias], eps, axis, acc)
    statistic = tensor_type(norm.acc, norm.outer_rank)
    results = {"out": norm.data_type, "mean": statistic, "variance": statistic}
    returned = list(results) if as_flag("return_stats", return_stats) else ["out"]
    return norm.write("layer_norm", [x], results, *returned)


@op(
    dy=Kind.ARRAY,
    x=Kind.ARRAY,
    mean=Kind.ARRAY,
    variance=Kind.ARRAY,
    weight=Kind.OPTIONAL_ARRAY,
    eps=Kind.SCALAR,
)
def _layer_norm_grad(
    dy: OperandType,
    x: OperandType,
    mean: OperandType,
    variance: OperandType,
    weight: OperandType | None,
    eps: OperandType,
    axis: object,
    acc: object,
) -> str:
    norm = _Norm(x, [weight], eps, axis, acc)
    results = {"dx": norm.data_type, "dweight": norm.sum_type, "dbias": norm.sum_type}
    return norm.write("layer_norm_grad", [dy, x, mean, variance], results)


@op(x=Kind.ARRAY, weight=Kind.OPTIONAL_ARRAY, eps=Kind.SCALAR)
def _rms_norm(
    x: OperandType, weight: OperandType | None, eps: OperandType, axis: object, acc: object
) -> str:
    norm = _Norm(x, [weight], eps, axis, acc)
    return norm.write("rms_norm", [x], {"out": norm.data_type})


@op(dy=Kind.ARRAY, x=Kind.ARRAY, weight=Kind.OPTIONAL_ARRAY, eps=Kind.SCALAR)
def _rms_norm_grad(
    dy: OperandType,
    x: OperandType,
    weight: OperandType | None,
    eps: OperandType,
    axis: object,
    acc: object,
) -> str:
    norm = _Norm(x, [weight], eps, axis, acc)
    return norm.write("rms_norm_grad", [dy, x], {"dx": norm.data_type, "dweight": norm.sum_type})
