"""Reductions and scans. 16-bit floats accumulate in f32."""

from collections.abc import Callable, Sequence
from typing import Any

from torch.fx import Node

from ...._ir.scalars import Number, Scalar, UnsupportedError, get_limits
from ...._ir.shapes import Shape, locate, product
from ...._ir.types import widen
from ...._ir.values import Value
from ...._validation import FLOATS
from .region import RegionWriter, get_dtype, lowers
from .sizes import get_shape

Dims = Sequence[int] | int | None


def _list_dims(dims: Dims, rank: int) -> list[int]:
    given = [dims] if isinstance(dims, int) else dims
    return sorted(dim % rank for dim in given) if given and rank else list(range(rank))


def make_accumulator(
    w: RegionWriter, loops: Shape, reduced: Sequence[int], start: Number, dtype: str
) -> Value:
    """An output of `generic` that stays the same along the loops in `reduced`."""
    kept = [loop for loop in range(len(loops)) if loop not in reduced]
    filled = w.full(tuple(loops[loop] for loop in kept), start, dtype)
    return filled.pick(locate(range(len(loops)), kept))


def _reduce(
    w: RegionWriter,
    value: Value,
    dims: Sequence[int],
    acc: str,
    combine: Callable[[Scalar, Scalar], Scalar] = Scalar.__add__,
    identity: Number = 0,
) -> Value:
    """The result has size 1 in `dims`."""
    rank = value.rank
    live = [dim for dim in value.order if value.shape[dim] != 1]
    value = w.map(lambda x: x, [value], acc).pick(live)
    reduced = [dim for dim in live if dim in dims]
    if combine is Scalar.__add__ and acc in FLOATS:
        # One reduction in the order of the dimensions, so that the layout cannot change the bits.
        ascending = iter(sorted(reduced))
        loops = [next(ascending) if dim in dims else dim for dim in live]
        value, live, steps = value.pick([live.index(dim) for dim in loops]), loops, [reduced]
    else:
        steps = [reduced] if reduced == live[:-1] else [[dim] for dim in reversed(reduced)]
    for step in filter(None, steps):
        kept = [loop for loop, dim in enumerate(live) if dim not in step]
        out = make_accumulator(w, value.shape, [live.index(dim) for dim in step], identity, acc)
        value = w.generic([value], [out], lambda x, total: [combine(total, x)])[0].pick(kept)
        live = [live[loop] for loop in kept]
    return value.pick(locate(range(rank), live))


def _finish(w: RegionWriter, node: Node, value: Value) -> Value:
    return w.reshape(w.cast(value, get_dtype(node)), get_shape(node))


def _average(w: RegionWriter, value: Value, dims: Sequence[int], correction: Number = 0) -> Value:
    acc = widen(value.dtype)
    count = w.size(product(value.shape[dim] for dim in dims)).to(acc)
    divisor = (count - correction).maximum(0) if correction else count
    return w.map(lambda total: total / divisor, [_reduce(w, value, dims, acc)], acc)


@lowers("aten.sum.default", "aten.sum.dim_IntList")
def _sum(
    w: RegionWriter, node: Node, x: Node, dim: Dims = None, keepdim: bool = False, dtype: Any = None
) -> Value:
    value = w.cast(w.value(x), get_dtype(node))
    if value.dtype == "i1":
        raise UnsupportedError("it sums in bool")
    return _finish(w, node, _reduce(w, value, _list_dims(dim, value.rank), widen(value.dtype)))


@lowers("aten.mean.default", "aten.mean.dim")
def _mean(
    w: RegionWriter, node: Node, x: Node, dim: Dims = None, keepdim: bool = False, dtype: Any = None
) -> Value:
    value = w.cast(w.value(x), get_dtype(node))
    return _finish(w, node, _average(w, value, _list_dims(dim, value.rank)))


def _register_moments(name: str, *, takes_root: bool, gives_mean: bool) -> None:
    @lowers(f"aten.{name}.correction")
    def lower(
        w: RegionWriter,
        node: Node,
        x: Node,
        dim: Dims = None,
        correction: object = None,
        keepdim: bool = False,
    ) -> Value | list[Value]:
        if not isinstance(correction, Number | None):
            raise UnsupportedError("its correction is dynamic")
        # As in PyTorch, it accumulates in f64, which cannot overflow if the variance fits f32.
        value = w.cast(w.value(x), "f64")
        dims = _list_dims(dim, value.rank)
        mean = _average(w, value, dims)
        value = w.map(Scalar.__sub__, [value, mean], "f64")
        if get_dtype(x) == "f64":
            # A second round removes the rounding error of the mean, as in mp.layer_norm.
            value = w.map(Scalar.__sub__, [value, _average(w, value, dims)], "f64")
        squares = w.map(lambda d: d * d, [value], "f64")
        spread = _average(w, squares, dims, 1 if correction is None else correction)
        if takes_root:
            spread = w.map(lambda variance: variance.math("sqrt"), [spread], "f64")
        if not gives_mean:
            return _finish(w, node, spread)
        shape = get_shape(node.meta["val"][0])
        return [w.reshape(w.cast(result, get_dtype(x)), shape) for result in (spread, mean)]


for _name in ("var", "std"):
    _register_moments(_name, takes_root=_name == "std", gives_mean=False)
    _register_moments(f"{_name}_mean", takes_root=_name == "std", gives_mean=True)


def _register_extremum(names: Sequence[str], sign: int, *, is_logical: bool = False) -> None:
    @lowers(*(f"aten.{name}" for name in names))
    def lower(
        w: RegionWriter, node: Node, x: Node, dim: Dims = None, keepdim: bool = False
    ) -> Value:
        value = w.cast(w.value(x), "i1" if is_logical else get_dtype(node))
        acc = "i32" if value.dtype == "i1" else widen(value.dtype)
        combine = Scalar.maximum if sign > 0 else Scalar.minimum
        dims, identity = _list_dims(dim, value.rank), get_limits(value.dtype)[sign < 0]
        return _finish(w, node, _reduce(w, value, dims, acc, combine, identity))


_register_extremum(["amax.default", "max.default"], 1)
_register_extremum(["amin.default", "min.default"], -1)
_register_extremum(["any.default", "any.dim"], 1, is_logical=True)
_register_extremum(["all.default", "all.dim"], -1, is_logical=True)


@lowers("aten.cumsum.default")
def _cumsum(w: RegionWriter, node: Node, x: Node, dim: int, dtype: Any = None) -> Value:
    """One chain that is rounded at each step for the result alone, so it has PyTorch's bits."""
    value = w.cast(w.value(x), get_dtype(node))
    if value.dtype == "i1":
        raise UnsupportedError("it sums in bool")
    if not value.rank:
        return value
    acc, order = "f64" if value.dtype == "f32" else widen(value.dtype), value.order
    terms = value.pick(order)
    totals = make_accumulator(w, terms.shape, [order.index(dim % value.rank)], 0, acc)
    outs = [w.empty(terms.shape, terms.dtype), totals]
    return w.generic([terms], outs, lambda x, _, total: [total + x.to(acc)] * 2)[0].unpick(order)
