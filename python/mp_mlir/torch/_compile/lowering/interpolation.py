"""`interpolate`. Positions and weights follow the formulas of PyTorch's CPU kernels.

All modes but the nearest filter one dimension at a time, from the last on, and round at the end.
"""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from torch.fx import Node
from torch.utils._sympy.functions import FloorDiv, Max, Min

from ...._ir.scalars import Scalar, UnsupportedError
from ...._ir.shapes import ONE, Shape, Size
from ...._ir.types import is_float, widen
from ...._ir.values import Value
from .reductions import make_accumulator
from .region import RegionWriter, lowers
from .sizes import get_shape

Taps = list[tuple[Scalar, Scalar]]
"""Positions in the input, each with its weight."""


@dataclass(frozen=True)
class _Axis:
    """A dimension that goes from the size `old` to `new`. `real` is the type of positions."""

    w: RegionWriter
    dim: int
    old: Size
    new: Size
    factor: float | None
    aligns_corners: bool
    real: str

    def measure(self, size: Size) -> Scalar:
        return self.w.size(size).to("i64")

    def clamp(self, position: Scalar) -> Scalar:
        return position.minimum(self.measure(self.old - 1)).maximum(0)

    def grows_by(self, ratio: int) -> Scalar:
        return self.measure(self.new).compare("eq", self.measure(ratio * self.old))

    def find_scale(self) -> Scalar:
        """The distance in the input between two elements of the result."""
        old, new = self.measure(self.old), self.measure(self.new)
        if self.aligns_corners:
            ratio = (old - 1).to(self.real) / (new - 1).to(self.real)
            return new.compare("gt", 1).select(ratio, 0)
        if self.factor:
            return self.w.constant(1 / self.factor, self.real)
        return old.to(self.real) / new.to(self.real)

    def find_source(self, i: Scalar) -> Scalar:
        scale, i = self.find_scale(), i.to(self.real)
        return scale * i if self.aligns_corners else scale.math("fma", i + 0.5, -0.5)

    def split(self, source: Scalar) -> tuple[Scalar, Scalar]:
        """The position below `source`, and the distance from there."""
        below = source.math("floor").to("i64").minimum(self.measure(self.old - 1))
        return below, (source - below.to(self.real)).maximum(0).minimum(1)

    def tabulate(self, compute: Callable[[Scalar], Scalar], dtype: str, rank: int) -> Value:
        return self.w.tabulate(self.new, compute, dtype).along(self.dim, rank)

    def resize(self, shape: Shape) -> Shape:
        return (*shape[: self.dim], self.new, *shape[self.dim + 1 :])


def _list_axes(
    w: RegionWriter, node: Node, x: Node, factors: Sequence[Any], aligns_corners: bool, real: str
) -> list[_Axis]:
    if any(isinstance(factor, Node) for factor in factors):
        raise UnsupportedError("its scale factor is dynamic")
    old, new = get_shape(x), get_shape(node)
    given = dict(enumerate(factors, 2))
    axes = [
        _Axis(w, dim, old[dim], new[dim], max(given.get(dim) or 0, 0), aligns_corners, real)
        for dim in range(2, len(old))
    ]
    for axis in axes:
        w.require_size(axis.old, 1, "an empty dimension cannot be interpolated")
    return axes


def _register_nearest(name: str, rank: int, *, is_exact: bool) -> None:
    def find(axis: _Axis, i: Scalar) -> Scalar:
        centre = i.to("f32") + 0.5 if is_exact else i.to("f32")
        position = axis.clamp((centre * axis.find_scale()).to("i64"))
        if is_exact or rank == 1:
            return position
        return axis.grows_by(1).select(i, axis.grows_by(2).select(i.quotient(2), position))

    @lowers(f"aten.{name}{rank}d.default")
    def lower(w: RegionWriter, node: Node, x: Node, sizes: object, *factors: object) -> Value:
        value, axes = w.value(x), _list_axes(w, node, x, factors, False, "f32")
        tables = [axis.tabulate(functools.partial(find, axis), "i64", value.rank) for axis in axes]
        shape = get_shape(node)
        return w.gather(value, shape, lambda read, *at: read(dict(enumerate(at, 2))), tables)


for _rank in (1, 2, 3):
    _register_nearest("upsample_nearest", _rank, is_exact=False)
    _register_nearest("_upsample_nearest_exact", _rank, is_exact=True)


def _list_linear_taps(axis: _Axis, i: Scalar) -> Taps:
    keeps = axis.grows_by(1)
    below, t = axis.split(keeps.select(i.to(axis.real), axis.find_source(i).maximum(0)))
    return [(below, -t + 1), (keeps.select(below, below + 1), t)]


def _weigh_cubic(distance: Scalar, a: float, *, is_near: bool) -> Scalar:
    """Keys's filter, at a distance up to 1 or from there to 2."""
    if is_near:
        return (distance * (a + 2) - (a + 3)) * distance * distance + 1
    return ((distance * a - 5 * a) * distance + 8 * a) * distance - 4 * a


def _list_cubic_taps(axis: _Axis, i: Scalar) -> Taps:
    below, t = axis.split(axis.find_source(i))
    distances = {-1: t + 1, 0: t, 1: -t + 1, 2: -t + 1 + 1}
    return [
        (below + step, _weigh_cubic(distance, -0.75, is_near=step in (0, 1)))
        for step, distance in distances.items()
    ]


def _filter(list_taps: Callable[..., Taps], count: int, axis: _Axis, value: Value) -> Value:
    w = axis.w

    def describe(*_: Scalar) -> list[Scalar]:
        taps = list_taps(axis, w.position(0).to("i64"))
        return [entry for position, weight in taps for entry in (axis.clamp(position), weight)]

    def blend(read: Callable[..., Scalar], *entries: Scalar) -> Scalar:
        taps = zip(entries[::2], entries[1::2], strict=True)
        terms = [read({axis.dim: at}).to(axis.real) * weight for at, weight in taps]
        return functools.reduce(Scalar.__add__, terms)

    outs = [w.empty((axis.new,), dtype) for dtype in ("i64", axis.real) * count]
    tables = [table.along(axis.dim, value.rank) for table in w.generic([], outs, describe)]
    return w.gather(value, axis.resize(value.shape), blend, tables, axis.real)


def _weigh_triangle(distance: Scalar) -> Scalar:
    return (-distance + 1).maximum(0)


def _weigh_pillow_cubic(distance: Scalar) -> Scalar:
    near, far = (_weigh_cubic(distance, -0.5, is_near=flag) for flag in (True, False))
    return distance.compare("lt", 1).select(near, distance.compare("lt", 2).select(far, 0))


def _antialias(weigh: Callable[[Scalar], Scalar], radius: int, axis: _Axis, value: Value) -> Value:
    """Widens the filter by as much as the dimension shrinks, so the number of taps varies."""
    w, order, rank = axis.w, value.order, value.rank
    scale = axis.find_scale()
    stretch = scale.maximum(1)
    if axis.factor and not axis.aligns_corners:
        most = math.ceil(1 / axis.factor) * ONE
    else:
        most = FloorDiv(axis.old, Max(axis.new - 1, 1)) + 1
    taps = Min(2 * radius * most + 1, axis.old)

    def find_centre(i: Scalar) -> Scalar:
        return scale * (i.to(axis.real) + 0.5)

    def find_edge(side: int, i: Scalar) -> Scalar:
        edge = (find_centre(i) + stretch * (side * radius) + 0.5).to("i64")
        return edge.maximum(0).minimum(axis.measure(axis.old))

    def weigh_tap(first: Scalar, end: Scalar) -> Scalar:
        position = first + w.position(1).to("i64")
        offset = position.to(axis.real) - find_centre(w.position(0)) + 0.5
        return position.compare("lt", end).select(weigh(abs(offset * (1 / stretch))), 0)

    edges = [w.tabulate(axis.new, functools.partial(find_edge, side), "i64") for side in (-1, 1)]
    weights = w.map(weigh_tap, [edge.along(0, 2) for edge in edges], axis.real, (axis.new, taps))
    zeros = make_accumulator(w, weights.shape, [1], 0, axis.real)
    (totals,) = w.generic([weights], [zeros], lambda weight, total: [total + weight])
    weights = w.map(
        lambda x, total: total.compare("ne", 0).select(x / total, x), [weights, totals], axis.real
    )

    def add(weight: Scalar, first: Scalar, end: Scalar, total: Scalar) -> list[Scalar]:
        position = first + w.position(rank).to("i64")
        at = [w.position(order.index(dim)) for dim in range(rank)]
        at[axis.dim] = axis.clamp(position).to("index")
        term = w.extract(value, at).to(axis.real) * weight
        return [total + position.compare("lt", end).select(term, 0)]

    loop, shape = order.index(axis.dim), axis.resize(value.shape)
    out = make_accumulator(w, (*(shape[dim] for dim in order), taps), [rank], 0, axis.real)
    weights = weights.pick([*(0 if other == loop else None for other in range(rank)), 1])
    inputs = [weights, *(edge.along(loop, rank + 1) for edge in edges)]
    return w.generic(inputs, [out], add)[0].pick(range(rank)).unpick(order)


def _register_filter(names: Sequence[str], resample: Callable[[_Axis, Value], Value]) -> None:
    @lowers(*(f"aten.{name}.default" for name in names))
    def lower(
        w: RegionWriter, node: Node, x: Node, sizes: object, align_corners: bool, *factors: object
    ) -> Value:
        value = w.value(x)
        dtype = value.dtype
        if not is_float(dtype):
            raise UnsupportedError("it interpolates integers")
        for axis in reversed(_list_axes(w, node, x, factors, align_corners, widen(dtype))):
            value = resample(axis, value)
        return w.cast(value, dtype)


_register_filter(
    ["upsample_linear1d", "upsample_bilinear2d", "upsample_trilinear3d"],
    functools.partial(_filter, _list_linear_taps, 2),
)
_register_filter(["upsample_bicubic2d"], functools.partial(_filter, _list_cubic_taps, 4))
_register_filter(["_upsample_bilinear2d_aa"], functools.partial(_antialias, _weigh_triangle, 1))
_register_filter(["_upsample_bicubic2d_aa"], functools.partial(_antialias, _weigh_pillow_cubic, 2))
