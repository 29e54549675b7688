"""Updates of an input in place, such as a cache of keys and values."""

from typing import Any

import torch
from torch.fx import Node

from ...._ir.scalars import Scalar, UnsupportedError
from ...._ir.values import Value
from .lookups import get_indices
from .region import RegionWriter, get_dtype, lowers, memref_type
from .sizes import ONE, as_size, get_shape, locate
from .views import find_start


def _open_window(w: RegionWriter, state: Node, window: Node) -> tuple[Value, list[int]]:
    """Returns a memref of the rank of `state`, and its axis for each dimension of `window`."""
    if window is state:
        whole = Value.of(w.memref(state), get_dtype(state), get_shape(state))
        return whole, list(range(whole.rank))
    arguments: Any = window.args
    source, dim, start, *rest = arguments
    outer, axes = _open_window(w, state, source)
    is_slice = window.target is torch.ops.aten.slice.Tensor
    if rest[1:] not in ([], [1]):
        raise UnsupportedError("it writes with a step")
    axis = axes[dim]
    first = find_start(w, start, outer.shape[axis], clamps=is_slice)
    length = get_shape(window)[dim] if is_slice else ONE
    shape = (*outer.shape[:axis], length, *outer.shape[axis + 1 :])
    name = w.op(
        f"memref.subview {outer.name}{w.window(shape, {axis: first})}"
        f" : {memref_type(outer.shape, outer.dtype)} to {memref_type(shape, outer.dtype)}"
    )
    return Value.of(name, outer.dtype, shape), [a for a in axes if is_slice or a != axis]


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
    memory, axes = _open_window(w, state, window)
    shape = list(get_shape(window))
    if index is not None and dim is not None:
        indices = w.realize(get_indices(w, index))
        shape[dim] = indices.shape[0]
    part = w.cast(w.value(source), memory.dtype).broadcast(tuple(shape))
    part = w.realize(part.pick(locate(range(memory.rank), axes)))

    def write(value: Value, axis: int, start: str) -> None:
        w.line(
            f"mp.write_slice {value.name} into {memory.name} axis {axis} start {start}"
            f" : {value.type}, {memref_type(memory.shape, memory.dtype)}"
        )

    def find_row(i: Scalar) -> Scalar:
        return w.check_index(w.extract(indices, [i]), w.size(memory.shape[axis]), wraps=wraps)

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
