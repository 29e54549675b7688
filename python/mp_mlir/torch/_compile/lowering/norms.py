"""Reductions, norms and softmax. 16-bit floats accumulate in f32."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from torch.fx import Node

from ...._ir.scalars import Number, Scalar, UnsupportedError
from ...._ir.shapes import locate, product
from ...._ir.syntax import format_float
from ...._ir.types import ShapedType, tensor_type, widen
from ...._ir.values import Value
from ...._validation import FLOATS
from .region import RegionWriter, get_dtype, get_used_results, lowers, require_dimension
from .sizes import get_shape

Dims = Sequence[int] | int | None


def _list_dims(dims: Dims, rank: int) -> list[int]:
    given = [dims] if isinstance(dims, int) else dims
    return sorted(dim % rank for dim in given) if given and rank else list(range(rank))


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
        start = w.materialize(Value.splat(w.constant(identity, acc), value.pick(kept).shape))
        out = start.pick(locate(range(len(live)), kept))
        value = w.generic([value], out, lambda x, total: combine(total, x)).pick(kept)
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


@lowers("aten.var.correction")
def _variance(
    w: RegionWriter,
    node: Node,
    x: Node,
    dim: Dims = None,
    correction: object = None,
    keepdim: bool = False,
) -> Value:
    if not isinstance(correction, Number | None):
        raise UnsupportedError("its correction is dynamic")
    # As in PyTorch, it accumulates in f64, which cannot overflow if the variance fits f32.
    value = w.cast(w.value(x), "f64")
    dims = _list_dims(dim, value.rank)
    # A second round removes the rounding error of the mean, as in mp.layer_norm.
    for _ in range(2 if get_dtype(x) == "f64" else 1):
        value = w.map(Scalar.__sub__, [value, _average(w, value, dims)], value.dtype)
    squares = w.map(lambda d: d * d, [value], value.dtype)
    return _finish(w, node, _average(w, squares, dims, 1 if correction is None else correction))


def _register_extremum(names: Sequence[str], sign: int) -> None:
    @lowers(*(f"aten.{name}" for name in names))
    def lower(
        w: RegionWriter, node: Node, x: Node, dim: Dims = None, keepdim: bool = False
    ) -> Value:
        value = w.cast(w.value(x), get_dtype(node))
        acc = "i32" if value.dtype == "i1" else widen(value.dtype)
        if value.dtype == "i1":
            identity: Number = sign < 0
        elif acc in FLOATS:
            identity = -sign * math.inf
        else:
            identity = -sign * 2 ** (int(acc[1:]) - 1) - (sign < 0)
        combine = Scalar.maximum if sign > 0 else Scalar.minimum
        dims = _list_dims(dim, value.rank)
        return _finish(w, node, _reduce(w, value, dims, acc, combine, identity))


_register_extremum(["amax.default", "max.default", "any.default", "any.dim"], 1)
_register_extremum(["amin.default", "min.default", "all.default", "all.dim"], -1)


@lowers("aten.cumsum.default")
def _cumsum(w: RegionWriter, node: Node, x: Node, dim: int, dtype: Any = None) -> Value:
    """Models find positions and masks with this."""
    require_dimension(x)
    if get_dtype(node) not in ("i32", "i64"):
        raise UnsupportedError("it sums in neither i32 nor i64")
    value = w.cast(w.value(x), get_dtype(node))
    order = sorted(range(value.rank), key=lambda other: other == dim % value.rank)
    rows = value.pick(order)
    terms, length = w.flatten(rows), w.size(rows.shape[-1])

    def add(i: Scalar, sums: Value, before: Value) -> list[Value]:
        continues = i.apply("- arith.remui", length).compare("ne", 0)
        total = continues.select(Scalar(w, before.name, before.dtype), 0) + w.extract(terms, [i])
        text = f"tensor.insert {total.name} into {sums.name}[{i.name}] :"
        return [w.define(text, sums.shape, sums.dtype), Value.splat(total)]

    zero = Value.splat(w.constant(0, terms.dtype))
    sums, _ = w.loop(terms.shape[0], add, w.empty(terms.shape, terms.dtype), zero)
    return w.reshape(sums, rows.shape).unpick(order)


@lowers("aten._softmax.default")
def _softmax(w: RegionWriter, node: Node, x: Node, dim: int, half_to_float: bool) -> Value:
    require_dimension(x)
    value = w.materialize(w.cast(w.value(x), get_dtype(node)))
    clauses = [f"axis {dim}", f"acc {widen(value.dtype)}"]
    return w.apply("softmax", [value], clauses, tensor_type(value.dtype, value.shape))[0]


def _write_norm(
    w: RegionWriter,
    op: str,
    operands: Sequence[Node],
    parameters: dict[str, Node | None],
    rank: int,
    eps: object,
    results: Sequence[ShapedType],
) -> list[Value]:
    if not isinstance(eps, Number) or not 0 <= eps < math.inf:
        raise UnsupportedError("its epsilon is not a constant of 0 or more")
    values = [w.tensor(operand) for operand in operands]
    named = {key: w.tensor(given) for key, given in parameters.items() if given is not None}
    clauses = [f"axis {-rank}", f"epsilon {format_float(eps)}", f"acc {widen(values[0].dtype)}"]
    return w.apply(op, values, clauses, *results, **named)


@lowers("mp.layer_norm.default")
def _layer_norm(
    w: RegionWriter,
    node: Node,
    x: Node,
    weight: Node | None,
    bias: Node | None,
    eps: float,
    rank: int = 1,
) -> list[Value]:
    shape, dtype = get_shape(x), get_dtype(x)
    results = [tensor_type(dtype, shape), *[tensor_type(widen(dtype), shape[:-rank])] * 2]
    return _write_norm(w, "layer_norm", [x], {"weight": weight, "bias": bias}, rank, eps, results)


@lowers("mp.layer_norm_backward.default")
def _layer_norm_backward(
    w: RegionWriter,
    node: Node,
    grad: Node,
    x: Node,
    mean: Node,
    variance: Node,
    weight: Node | None,
    eps: float,
) -> list[Value]:
    results = [tensor_type(get_dtype(t.dtype), get_shape(t)) for t in node.meta["val"]]
    operands = [grad, x, mean, variance]
    return _write_norm(w, "layer_norm_grad", operands, {"weight": weight}, 1, eps, results)


@lowers("aten.native_layer_norm.default")
def _native_layer_norm(
    w: RegionWriter,
    node: Node,
    x: Node,
    normalized_shape: Sequence[object],
    weight: Node | None,
    bias: Node | None,
    eps: float,
) -> list[Value]:
    rank = len(normalized_shape)
    y, mean, variance = _layer_norm(w, node, x, weight, bias, eps, rank)
    if get_used_results(node) <= {0}:
        return [y]
    dtype = get_dtype(node.meta["val"][1].dtype)
    rstd = w.map(lambda v: (v + eps).math("rsqrt"), [variance], dtype)
    dims = [*range(mean.rank), *[None] * rank]
    return [y, w.cast(mean, dtype).pick(dims), rstd.pick(dims)]
