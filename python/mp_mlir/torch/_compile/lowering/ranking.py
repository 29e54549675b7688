"""The positions of the greatest or least elements. NaN is above all numbers, and of equal elements
the first wins."""

import functools
from collections.abc import Callable

from torch.fx import Node

from ...._ir.scalars import Scalar, get_limits
from ...._ir.shapes import Size, product
from ...._ir.types import is_float, widen
from ...._ir.values import Value
from .reductions import make_accumulator
from .region import RegionWriter, lowers, require_dimension
from .sizes import get_shape

Precedes = Callable[[Scalar, Scalar], Scalar]

# What `topk` spends on an element, in multiply-adds, and its guess at a dynamic length.
_ELEMENT_COST, _TYPICAL_LENGTH = 64, 1024


def _beats(relation: str, x: Scalar, best: Scalar) -> Scalar:
    """Whether `x` is in `relation` to `best`, or is NaN where that is not."""
    if not is_float(x.dtype):
        return x.compare(relation, best)
    text = f"arith.cmpf u{relation}, {x.name}, {best.name} : {x.type}"
    return x.builder.scalar(text, "i1") & best.compare("eq", best)


def _find_extreme(w: RegionWriter, value: Value, dim: int | None, relation: str) -> list[Value]:
    """The element and its position, with size 1 in `dim`. Even for a minimum, NaN wins."""
    if dim is None or not value.rank:
        value, dim = w.flatten(value), 0
    dim %= value.rank
    w.require_size(value.shape[dim], 1, "an empty dimension has no greatest or least element")
    order, acc = value.order, "i32" if value.dtype == "i1" else widen(value.dtype)
    loop, terms = order.index(dim), value.pick(order)

    def step(x: Scalar, best: Scalar, position: Scalar) -> list[Scalar]:
        x = x.to(acc)
        wins = _beats(relation, x, best)
        return [wins.select(x, best), wins.select(w.position(loop).to("i64"), position)]

    starts = [(get_limits(acc)[relation == "lt"], acc), (0, "i64")]
    outs = [make_accumulator(w, terms.shape, [loop], *start) for start in starts]
    best, position = (result.unpick(order) for result in w.generic([terms], outs, step))
    return [w.cast(best, value.dtype), position]


def _register_extreme(name: str, relation: str) -> None:
    @lowers(f"aten.arg{name}.default")
    def position(
        w: RegionWriter, node: Node, x: Node, dim: int | None = None, keepdim: bool = False
    ) -> Value:
        return w.reshape(_find_extreme(w, w.value(x), dim, relation)[1], get_shape(node))

    @lowers(f"aten.{name}.dim")
    def both(w: RegionWriter, node: Node, x: Node, dim: int, keepdim: bool = False) -> list[Value]:
        shape = get_shape(node.meta["val"][0])
        return [w.reshape(result, shape) for result in _find_extreme(w, w.value(x), dim, relation)]


_register_extreme("max", "gt")
_register_extreme("min", "lt")


def _sift(
    w: RegionWriter,
    precedes: Precedes,
    heap: Value,
    count: Scalar,
    hole: Scalar,
    item: Scalar,
    levels: Scalar,
) -> Value:
    """Puts `item` at or below `hole`, in a binary heap of `count` whose root comes last.

    It reads only slots from `hole` on, which must all hold positions.
    """

    def descend(_: Scalar, heap: Value, carried: Value) -> list[Value]:
        hole = w.extract(carried, [])
        first = hole * 2 + 1
        slots = [slot.minimum(count - 1) for slot in (first, first + 1)]
        left, right = (w.extract(heap, [slot]) for slot in slots)
        goes_right = precedes(left, right)
        child = goes_right.select(right, left)
        rises = first.compare("lt", count) & precedes(item, child)
        below = rises.select(goes_right.select(slots[1], slots[0]), hole)
        return [w.store(rises.select(child, item), heap, [hole]), Value.splat(below)]

    return w.loop(levels, descend, heap, Value.splat(hole))[0]


def _select_best(w: RegionWriter, rows: Value, k: Size, largest: bool) -> Value:
    """The positions of the `k` best in each row of a matrix, from the best on, in O(n log k)."""
    length, count = w.dim(rows, 1), w.size(k)
    w.require(count.compare("le", length), "topk needs a dimension of at least k elements")
    w.require(w.dim(rows, 0).compare("eq", w.size(rows.shape[0])), "the inputs' sizes must agree")
    levels = (w.constant(64, "i64") - count.to("i64").apply("- math.ctlz")).to("index")
    zero = w.size(0)

    def select(row: Scalar, heap: Value) -> Value:
        def is_better(p: Scalar, q: Scalar) -> Scalar:
            a, b = (w.extract(rows, [row, at.to("index")]).to(widen(rows.dtype)) for at in (p, q))
            return _beats("gt", a, b) if largest else _beats("gt", b, a)

        def precedes(p: Scalar, q: Scalar) -> Scalar:
            return is_better(p, q) | (p.compare("lt", q) & ~is_better(q, p))

        sift = functools.partial(_sift, w, precedes)

        def build(i: Scalar, heap: Value) -> list[Value]:
            hole = count - 1 - i
            item = hole.to("i64")
            return [sift(w.store(item, heap, [hole]), count, hole, item, levels)]

        def offer(i: Scalar, heap: Value) -> list[Value]:
            item = (count + i).to("i64")
            enters = is_better(item, w.extract(heap, [zero]))
            return [sift(heap, count, zero, item, enters.select(levels, 0))]

        def retire(i: Scalar, heap: Value) -> list[Value]:
            end = count - 1 - i
            item, worst = w.extract(heap, [end]), w.extract(heap, [zero])
            return [sift(w.store(worst, heap, [end]), end, zero, item, levels)]

        others = count.compare("gt", 0).select(length - count, 0)
        for steps, step in [(count, build), (others, offer), (count - 1, retire)]:
            (heap,) = w.loop(steps, step, heap)
        return heap

    cost = _ELEMENT_COST * int(rows.shape[1] if rows.shape[1].is_Integer else _TYPICAL_LENGTH)
    return w.compute_rows(w.empty((rows.shape[0], k), "i64"), cost, select)


@lowers("aten.topk.default")
def _topk(
    w: RegionWriter,
    node: Node,
    x: Node,
    k: object,
    dim: int = -1,
    largest: bool = True,
    sorted_: bool = True,
) -> list[Value]:
    require_dimension(x)
    value, shape = w.value(x), get_shape(node.meta["val"][0])
    dim %= value.rank
    order = sorted(value.order, key=lambda other: other == dim)
    *batch, length = value.pick(order).shape
    rows = w.materialize(w.reshape(value.pick(order), (product(batch), length)))
    best = _select_best(w, rows, shape[dim], largest)
    positions = w.reshape(best, (*batch, shape[dim])).unpick(order)
    return [w.gather(value, shape, lambda read, at: read({dim: at}), [positions]), positions]
