"""Embeddings and other ops that index. An index outside its tensor raises `IndexError`."""

from collections.abc import Callable, Sequence

import numpy as np
from torch.fx import Node

from ...._ir.scalars import Scalar, UnsupportedError
from ...._ir.shapes import ONE
from ...._ir.syntax import list_values
from ...._ir.types import tensor_type, widen
from ...._ir.values import Value
from ...._validation import FLOATS
from .region import RegionWriter, get_dtype, get_used_results, lowers, require_dimension
from .sizes import as_size, get_shape


def get_indices(w: RegionWriter, indices: Node) -> Value:
    value = w.value(indices)
    if value.dtype not in ("i32", "i64"):
        raise UnsupportedError(f"it indexes with {value.dtype}")
    return value


def _take_slices(w: RegionWriter, node: Node, table: Value, dim: int, indices: Value) -> Value:
    """Copies whole slices, which runs on vectors."""
    table, indices = w.materialize(table), w.flatten(indices)
    shape = (*table.shape[:dim], *indices.shape, *table.shape[dim + 1 :])

    def take(i: Scalar, partial: Value) -> list[Value]:
        row = w.check_index(w.extract(indices, [i]), w.size(table.shape[dim]), wraps=False)
        return [w.insert(w.slice(table, dim, row, ONE), partial, dim, i)]

    (result,) = w.loop(indices.shape[0], take, w.empty(shape, table.dtype))
    return w.reshape(result, get_shape(node))


@lowers("aten.embedding.default")
def _embedding(w: RegionWriter, node: Node, weight: Node, indices: Node, *_: object) -> Value:
    return _take_slices(w, node, w.value(weight), 0, get_indices(w, indices))


@lowers("aten.index_select.default")
def _index_select(w: RegionWriter, node: Node, x: Node, dim: int, index: Node) -> Value:
    table = w.value(x)
    require_dimension(x)
    return _take_slices(w, node, table, dim % table.rank, get_indices(w, index))


@lowers("mp.packed_rows.default")
def _packed_rows(
    w: RegionWriter, node: Node, indices: Node, handle: Node, format_: str, dtype: object
) -> Value:
    rows = w.materialize(get_indices(w, indices))
    weights, _ = w.packed(handle, format_)
    result = tensor_type(get_dtype(node), get_shape(node))
    return w.apply("lookup_weights", [weights, rows], [f"index {rows.dtype}"], result)[0]


@lowers("mp.unpack.default")
def _unpack(w: RegionWriter, node: Node, handle: Node, format_: str, dtype: object) -> Value:
    weights, stored = w.packed(handle, format_)
    if stored not in FLOATS:
        raise UnsupportedError(f"it has a tensor of {stored}")
    (matrix,) = w.apply("unpack_weights", [weights], [], tensor_type(stored, get_shape(node)))
    return w.cast(matrix, get_dtype(node))


def _gather(
    w: RegionWriter,
    node: Node,
    x: Node,
    indices: dict[int, Value],
    get_loop: Callable[[int], int],
    *,
    wraps: bool,
) -> Value:
    """`indices` give the position in some dimensions of `x`, and loops that in the others."""
    table = w.tensor(x)

    def read(*elements: Scalar) -> Scalar:
        given = dict(zip(indices, elements, strict=True))
        position = [
            w.check_index(given[dim], w.size(size), wraps=wraps)
            if dim in given
            else w.position(get_loop(dim))
            for dim, size in enumerate(table.shape)
        ]
        return w.extract(table, position)

    return w.map(read, list(indices.values()), table.dtype, get_shape(node))


@lowers("aten.gather.default")
def _gather_along(
    w: RegionWriter, node: Node, x: Node, dim: int, index: Node, sparse_grad: bool = False
) -> Value:
    if not get_shape(x) or not get_shape(index):
        raise UnsupportedError("an operand has no dimension")
    indices = {dim % len(get_shape(x)): get_indices(w, index)}
    return _gather(w, node, x, indices, lambda other: other, wraps=False)


@lowers("aten.index.Tensor")
def _index(w: RegionWriter, node: Node, x: Node, indices: Sequence[Node | None]) -> Value:
    given = {dim: get_indices(w, index) for dim, index in enumerate(indices) if index is not None}
    first, last = min(given), max(given)
    if last - first + 1 != len(given):
        raise UnsupportedError("its indices are not neighbours")
    trailing = len(get_shape(x)) - last - 1
    shift = len(get_shape(node)) - len(get_shape(x))
    aligned = {dim: v.pick([*range(v.rank), *[None] * trailing]) for dim, v in given.items()}
    return _gather(w, node, x, aligned, lambda dim: dim + shift * (dim > last), wraps=True)


@lowers("aten._embedding_bag.default", "aten._embedding_bag_forward_only.default")
def _embedding_bag(
    w: RegionWriter,
    node: Node,
    weight: Node,
    indices: Node,
    offsets: Node,
    scale_grad_by_freq: bool = False,
    mode: int = 0,
    sparse: bool = False,
    per_sample_weights: Node | None = None,
    include_last_offset: bool = False,
    padding_idx: int = -1,
) -> list[Value]:
    if get_used_results(node) - {0}:
        raise UnsupportedError("PyTorch's backward pass needs its other results")
    if mode not in (0, 1) or padding_idx >= 0:
        raise UnsupportedError("it takes the maximum, or has a padding index")
    table = w.flat(weight)
    rows, width = get_shape(weight)
    positions, starts = (w.materialize(get_indices(w, given)) for given in (indices, offsets))
    if not include_last_offset:
        last = w.size(positions.shape[0]).to(starts.dtype)
        starts = w.insert(starts, Value.splat(last, (starts.shape[0] + 1,)), 0, as_size(0))
    entries = ", ".join(w.size(size).to("i64").name for size in (0, rows, width))
    layout = w.define(f"tensor.from_elements {entries} :", (ONE, as_size(3)), "i64")
    features = w.dense(np.zeros(1, np.int64), "i64")
    clauses = [
        f"columns {w.size(width).name}",
        f"bags({list_values([layout, features, positions, starts])})",
    ]
    if per_sample_weights is not None:
        clauses.append(f"weights({list_values([w.tensor(per_sample_weights)])})")
    clauses += [f"pooling {('sum', 'mean')[mode]}", "bounds error", f"index {positions.dtype}"]
    result = tensor_type(table.dtype, get_shape(node.meta["val"][0]))
    return w.apply("embedding_bag", [table], [*clauses, f"acc {widen(table.dtype)}"], result)
