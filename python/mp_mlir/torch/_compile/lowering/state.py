"""Updates of an input in place, such as a KV cache."""

from typing import Any

import torch
from torch.fx import Node

from ...._ir.scalars import Scalar, UnsupportedError
from ...._ir.shapes import ONE, Shape, locate
from ...._ir.syntax import SsaValue
from ...._ir.types import strided_memref_type
from ...._ir.values import Value
from .lookups import get_indices
from .region import RegionWriter, get_dtype, lowers
from .sizes import as_size, get_shape
from .views import find_start


def _open_window(w: RegionWriter, state: Node, window: Node) -> tuple[SsaValue, Shape, list[int]]:
    """Returns a memref of the rank of `state`, its shape, and the axes that `window` keeps."""
    if window is state:
        return w.memref(state), get_shape(state), list(range(len(get_shape(state))))
    arguments: Any = window.args
    source, dim, start, *rest = arguments
    outer, sizes, axes = _open_window(w, state, source)
    is_slice = window.target is torch.ops.aten.slice.Tensor
    if rest[1:] not in ([], [1]):
        raise UnsupportedError("it writes with a step")
    axis = axes[dim]
    first = find_start(w, start, sizes[axis], clamps=is_slice)
    length = get_shape(window)[dim] if is_slice else ONE
    shape = (*sizes[:axis], length, *sizes[axis + 1 :])
    type_ = strided_memref_type(get_dtype(state), shape)
    text = f"memref.subview {outer.name}{w.window(shape, {axis: first})} : {outer.type} to {type_}"
    return SsaValue(w.op(text), type_), shape, [a for a in axes if is_slice or a != axis]


@lowers("update_in_place")
def _update(
    w: RegionWriter,
    node: Node,
    state: Node,
    window: Node,
    source: Node,
    dim: int | None = None,
    index: Node | None = None,
    wraps: bool = False,
) -> Value:
    example = state.meta["val"]
    if as_size(example.stride(-1)) != 1 or node.meta["shares_memory"]:
        raise UnsupportedError("its tensor has a stride in its rows, or shares memory with another")
    memory, sizes, axes = _open_window(w, state, window)
    shape = list(get_shape(window))
    if index is not None and dim is not None:
        indices = w.materialize(get_indices(w, index))
        shape[dim] = indices.shape[0]
    part = w.cast(w.value(source), get_dtype(state)).broadcast(tuple(shape))
    part = w.materialize(part.pick(locate(range(len(sizes)), axes)))

    def write(value: Value, axis: int, start: str) -> None:
        w.mp_op("write_slice", [value], [f"axis {axis}", f"start {start}"], into=memory)

    def find_row(i: Scalar) -> Scalar:
        return w.check_index(w.extract(indices, [i]), w.size(sizes[axis]), wraps=wraps)

    def check(i: Scalar) -> None:
        find_row(i)

    if index is None or dim is None:
        write(part, 0, w.size(0).name)
    else:
        axis = axes[dim]
        # Every index is checked before the first is written to.
        w.loop(shape[dim], check)
        w.loop(shape[dim], lambda i: write(w.slice(part, axis, i, ONE), axis, find_row(i).name))
    return w.read_state(state, node)
