"""Padding. The circular kind arrives as a concatenation."""

from collections.abc import Callable, Sequence

from torch.fx import Node
from torch.utils._sympy.functions import Max

from ...._ir.scalars import Scalar
from ...._ir.shapes import Size
from ...._ir.types import widen
from ...._ir.values import Value
from .pointwise import as_scalar
from .region import RegionWriter, lowers
from .sizes import as_size, get_shape


def _list_widths(pad: Sequence[object], rank: int) -> dict[int, tuple[Size, Size]]:
    """The padding before and after, by dimension. A negative one crops."""
    pairs = zip(map(as_size, pad[::2]), map(as_size, pad[1::2]), strict=True)
    return {rank - 1 - i: pair for i, pair in enumerate(pairs) if pair != (0, 0)}


@lowers("aten.constant_pad_nd.default")
def _pad_constant(
    w: RegionWriter, node: Node, x: Node, pad: Sequence[object], value: object = 0
) -> Value:
    tensor, shape = w.value(x), get_shape(node)
    widths = _list_widths(pad, tensor.rank)
    added = {dim: (Max(low, 0), Max(high, 0)) for dim, (low, high) in widths.items()}
    tensor = w.pad(tensor, added, as_scalar(w, value, widen(tensor.dtype)).to(tensor.dtype))
    for dim, (low, _) in widths.items():
        tensor = w.slice(tensor, dim, Max(-low, 0), shape[dim])
    return tensor


def _reflect(position: Scalar, last: Scalar) -> Scalar:
    forward = position.maximum(-position)
    return forward.minimum(last + last - forward)


def _replicate(position: Scalar, last: Scalar) -> Scalar:
    return position.minimum(last).maximum(0)


def _register(kind: str, fold: Callable[[Scalar, Scalar], Scalar]) -> None:
    """`fold` takes a position outside the input to one inside, given the last of those."""

    @lowers(*(f"aten.{kind}_pad{rank}d.default" for rank in (1, 2, 3)))
    def lower(w: RegionWriter, node: Node, x: Node, padding: Sequence[object]) -> Value:
        value = w.value(x)
        ends = {
            dim: (w.size(low), w.size(value.shape[dim] - 1))
            for dim, (low, _) in _list_widths(padding, value.rank).items()
        }

        def find(dim: int) -> Scalar:
            low, last = ends[dim]
            return fold(w.position(value.order.index(dim)) - low, last)

        return w.gather(value, get_shape(node), lambda read: read({dim: find(dim) for dim in ends}))


_register("reflection", _reflect)
_register("replication", _replicate)
