"""Scatters. They apply their updates one after another, in row-major order of the indices.

So the last of several writes to one element stays. 16-bit floats are summed and multiplied in f32.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from torch.fx import Node

from ...._ir.scalars import Number, Scalar, UnsupportedError, get_limits
from ...._ir.shapes import ONE, Shape
from ...._ir.types import is_float, widen
from ...._ir.values import Value
from .division import floor_divide
from .lookups import get_indices
from .pointwise import as_scalar
from .region import RegionWriter, lowers, require_dimension
from .sizes import as_size, get_shape

Combine = Callable[[Scalar, Scalar], Scalar]

_COMBINERS: dict[str, Combine] = {
    **dict.fromkeys(("sum", "add", "mean"), operator.add),
    **dict.fromkeys(("prod", "multiply"), operator.mul),
    "amax": Scalar.maximum,
    "amin": Scalar.minimum,
}


@dataclass(frozen=True)
class _Places:
    """Where each element of a source of `shape` goes."""

    shape: Shape
    indices: Mapping[int, Value]
    """The position in some dimensions of the target. Each broadcasts to `shape`."""
    followed: Mapping[int, int]
    """For each other dimension of the target, the one of the source that gives the position."""
    wraps: bool = False


def _scatter(
    w: RegionWriter, target: Value, places: _Places, source: Value, combine: Combine | None = None
) -> Value:
    """Loops over the dimensions along which an index varies, and updates slices of the rest."""
    order, source = target.order, source.broadcast(places.shape)
    indices = {dim: index.broadcast(places.shape) for dim, index in places.indices.items()}
    wide = [dim for dim, size in enumerate(places.shape) if size != 1]
    sliced = [
        dim
        for dim in places.followed.values()
        if dim in wide and all(index.axes[dim] is None for index in indices.values())
    ]
    loops = [dim for dim in wide if dim not in sliced]

    def update(at: Mapping[int, Scalar], tensor: Value) -> Value:
        position = [at.get(dim) or w.size(0) for dim in range(source.rank)]
        starts = {dim: position[along] for dim, along in places.followed.items()}
        for dim, index in indices.items():
            size = w.size(target.shape[dim])
            starts[dim] = w.check_index(w.extract(index, position), size, wraps=places.wraps)
        if not sliced:
            where = [starts[dim] for dim in order]
            new = w.extract(source, position).to(tensor.dtype)
            return w.store(
                combine(w.extract(tensor, where), new) if combine else new, tensor, where
            )
        part = source
        for dim, i in at.items():
            part = w.slice(part, dim, i, ONE)
        part = part.pick(
            [d if (d := places.followed.get(dim)) in sliced else None for dim in order]
        )
        window = w.window(part.shape, {axis: starts[dim] for axis, dim in enumerate(order)})
        text = f"tensor.extract_slice {tensor.name}{window} : {tensor.type} to"
        old = w.define(text, part.shape, tensor.dtype)
        (slice_,) = w.generic(
            [part], [old], lambda x, total: [combine(total, x.to(total.dtype)) if combine else x]
        )
        text = f"tensor.insert_slice {slice_.name} into {tensor.name}{window} : {slice_.type} into"
        return w.define(text, tensor.shape, tensor.dtype)

    def visit(at: Mapping[int, Scalar], tensor: Value) -> Value:
        if len(at) == len(loops):
            return update(at, tensor)
        dim = loops[len(at)]
        return w.loop(places.shape[dim], lambda i, t: [visit({**at, dim: i}, t)], tensor)[0]

    return visit({}, w.materialize(target.pick(order))).unpick(order)


def _reduce(
    w: RegionWriter,
    target: Value,
    places: _Places,
    source: Value,
    reduce: str | None,
    include_self: bool = True,
) -> Value:
    """`reduce` is one of PyTorch's names for a combiner, or None to overwrite."""
    if reduce is None:
        return _scatter(w, target, places, source)
    dtype, acc = target.dtype, widen(target.dtype)
    total = w.cast(target, acc)
    if not include_self:
        least, greatest = get_limits(acc)
        identity = {"prod": 1, "amax": least, "amin": greatest}.get(reduce, 0)
        total = _scatter(w, total, places, Value.splat(w.constant(identity, acc)))
    total = _scatter(w, total, places, source, _COMBINERS[reduce])
    if reduce != "mean":
        return w.cast(total, dtype)

    def average(x: Scalar, count: Scalar) -> Scalar:
        count = count.maximum(1)
        return x / count.to(acc) if is_float(acc) else floor_divide(x.to("i64"), count, "i64")

    counts = Value.splat(w.constant(include_self, "i64"), target.shape)
    counts = _scatter(w, counts, places, Value.splat(w.constant(1, "i64")), operator.add)
    return w.map(average, [total, counts], dtype)


def _get_source(w: RegionWriter, source: Any, dtype: str) -> Value:
    """A tensor, or a number for all elements."""
    if isinstance(source, Node) and hasattr(source.meta["val"], "shape"):
        return w.cast(w.value(source), dtype)
    return Value.splat(as_scalar(w, source, widen(dtype)).to(dtype))


@lowers("aten.scatter", "aten.scatter_reduce.two")
def _scatter_elements(
    w: RegionWriter,
    node: Node,
    x: Node,
    dim: int,
    index: Node,
    source: object,
    reduce: str | None = None,
    include_self: bool = True,
) -> Value:
    require_dimension(x)
    require_dimension(index)
    target, positions = w.value(x), get_indices(w, index)
    updates, dim = _get_source(w, source, target.dtype), dim % target.rank
    # The source may be larger than the index.
    for other in range(updates.rank):
        updates = w.slice(updates, other, as_size(0), positions.shape[other])
    followed = {other: other for other in range(target.rank) if other != dim}
    places = _Places(positions.shape, {dim: positions}, followed)
    return _reduce(w, target, places, updates, reduce, include_self)


@lowers("aten.scatter_add.default")
def _scatter_add(
    w: RegionWriter, node: Node, x: Node, dim: int, index: Node, source: Node
) -> Value:
    return _scatter_elements(w, node, x, dim, index, source, "sum")


def _place_slices(w: RegionWriter, x: Node, dim: int, index: Node, wraps: bool = False) -> _Places:
    require_dimension(x)
    shape, positions = list(get_shape(x)), w.flatten(get_indices(w, index))
    dim %= len(shape)
    shape[dim] = positions.shape[0]
    followed = {other: other for other in range(len(shape)) if other != dim}
    return _Places(tuple(shape), {dim: positions.along(dim, len(shape))}, followed, wraps)


@lowers("aten.index_copy.default", "aten.index_reduce.default")
def _index_reduce(
    w: RegionWriter,
    node: Node,
    x: Node,
    dim: int,
    index: Node,
    source: Node,
    reduce: str | None = None,
    include_self: bool = True,
) -> Value:
    places = _place_slices(w, x, dim, index)
    return _reduce(w, w.value(x), places, w.value(source), reduce, include_self)


@lowers("aten.index_add.default")
def _index_add(
    w: RegionWriter, node: Node, x: Node, dim: int, index: Node, source: Node, alpha: object = 1
) -> Value:
    terms = w.value(source)
    if not isinstance(alpha, Number) or alpha != 1:
        factor = as_scalar(w, alpha, widen(terms.dtype))
        terms = w.map(lambda term: term.to(factor.dtype) * factor, [terms], factor.dtype)
    return _reduce(w, w.value(x), _place_slices(w, x, dim, index), terms, "sum")


@lowers("aten.index_fill")
def _index_fill(w: RegionWriter, node: Node, x: Node, dim: int, index: Node, value: Any) -> Value:
    target, places = w.value(x), _place_slices(w, x, dim, index, wraps=True)
    return _scatter(w, target, places, _get_source(w, value, target.dtype))


def _put_masked(w: RegionWriter, target: Value, mask: Value, values: Value, adds: bool) -> Value:
    """`mask` has the rank of `target`."""
    if any(size != 1 for size in values.shape):
        raise UnsupportedError("it assigns several values under a mask")
    acc = widen(target.dtype)

    def put(x: Scalar, is_chosen: Scalar, value: Scalar) -> Scalar:
        return is_chosen.select((x.to(acc) + value.to(acc)).to(x.dtype) if adds else value, x)

    return w.map(put, [target, mask, values.pick([])], target.dtype)


@lowers("aten.index_put.default")
def _index_put(
    w: RegionWriter,
    node: Node,
    x: Node,
    indices: Sequence[Node | None],
    values: Node,
    accumulate: bool = False,
) -> Value:
    target = w.value(x)
    source = _get_source(w, values, target.dtype)
    given = {dim: index for dim, index in enumerate(indices) if index is not None}
    first, last = min(given), max(given)
    if first == last and (mask := w.value(given[first])).dtype == "i1":
        mask = mask.pick([*range(mask.rank), *[None] * (target.rank - first - mask.rank)])
        return _put_masked(w, target, mask, source, accumulate)

    positions = {dim: get_indices(w, index) for dim, index in given.items()}
    rank = max(index.rank for index in positions.values())
    columns = zip(*((ONE,) * (rank - p.rank) + p.shape for p in positions.values()), strict=True)
    common = [next((size for size in sizes if size != 1), ONE) for sizes in columns]
    # As in NumPy, the dimensions of the indices come first unless those are neighbours.
    others = [dim for dim in range(target.rank) if dim not in given]
    before = first if last - first + 1 == len(given) else 0
    shape = [target.shape[dim] for dim in others]
    shape[before:before] = common
    trailing = [None] * (len(others) - before)
    places = _Places(
        tuple(shape),
        {dim: index.pick([*range(index.rank), *trailing]) for dim, index in positions.items()},
        {dim: i + rank * (i >= before) for i, dim in enumerate(others)},
        wraps=True,
    )
    source = source.pick(range(max(source.rank - len(shape), 0), source.rank))
    return _reduce(w, target, places, source, "sum" if accumulate else None)
