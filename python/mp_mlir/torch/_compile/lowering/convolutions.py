"""Convolutions, with the channels first or last as the tensors have them."""

from collections.abc import Sequence

from torch.fx import Node

from ...._ir.scalars import UnsupportedError
from ...._ir.syntax import Typed, keywords
from ...._ir.types import tensor_type
from ...._ir.values import Value
from ...._validation import FLOATS
from .contractions import choose_acc, list_clauses
from .region import RegionWriter, as_constants, get_dtype, lowers
from .sizes import get_shape


def _has_channels_last(order: Sequence[int]) -> bool:
    return order[-1] == 1


def _list_dims(rank: int, channels_last: bool) -> list[int]:
    return [0, *range(2, rank), 1] if channels_last else list(range(rank))


def _convolve(
    w: RegionWriter,
    node: Node,
    x: Node,
    filters: Typed,
    dtype: str,
    bias: Node | None,
    options: Sequence[Sequence[object]],
    clauses: Sequence[str],
) -> Value:
    """`dtype` is that of the values of `filters`. `options` are stride, padding and dilation."""
    image, addend = w.value(x), w.tensor(bias) if bias else None
    is_last = _has_channels_last(image.order) or _has_channels_last(w.choose_order(node))
    order = _list_dims(image.rank, is_last)
    stride, padding, dilation = (as_constants(option, image.rank - 2) for option in options)
    acc = choose_acc(w, [dtype, *(value.dtype for value in (image, addend) if value)])
    clauses = [
        *list_clauses(w, acc, channels_last=is_last),
        f"stride {stride} padding {[width for width in padding for _ in range(2)]}",
        f"dilation {dilation}",
        *clauses,
    ]
    result = tensor_type(get_dtype(node), [get_shape(node)[dim] for dim in order])
    operands = [w.materialize(image.pick(order)), filters, addend]
    return w.apply("conv", operands, clauses, result)[0].unpick(order)


@lowers("aten.convolution.default")
def _convolution(
    w: RegionWriter,
    node: Node,
    x: Node,
    weight: Node,
    bias: Node | None,
    stride: Sequence[object],
    padding: Sequence[object],
    dilation: Sequence[object],
    transposed: bool,
    output_padding: object,
    groups: object,
) -> Value:
    if transposed or len(get_shape(x)) > 4:
        raise UnsupportedError("it is transposed, or has three dimensions")
    filters = w.value(weight)
    if filters.dtype not in FLOATS:
        raise UnsupportedError("it multiplies integers")
    is_last = _has_channels_last(filters.order)
    filters = w.materialize(filters.pick(_list_dims(filters.rank, is_last)))
    clauses = [f"groups {as_constants([groups], 1)[0]}", *keywords(filter_channels_last=is_last)]
    options = stride, padding, dilation
    return _convolve(w, node, x, filters, filters.dtype, bias, options, clauses)


@lowers("mp.packed_conv.default")
def _packed_conv(
    w: RegionWriter,
    node: Node,
    x: Node,
    bias: Node | None,
    handle: Node,
    format_: str,
    kernel: Sequence[int],
    stride: Sequence[object],
    padding: Sequence[object],
    dilation: Sequence[object],
    channels_last: bool,
) -> Value:
    filters, dtype = w.packed(handle, format_)
    options = stride, padding, dilation
    return _convolve(w, node, x, filters, dtype, bias, options, [f"kernel {list(kernel)}"])
