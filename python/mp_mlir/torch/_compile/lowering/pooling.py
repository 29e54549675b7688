"""Max and average pooling, in the layout of the input."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch.fx import Node
from torch.utils._sympy.functions import FloorDiv, Min, PythonMod

from ...._ir.scalars import Number, Scalar, get_limits
from ...._ir.shapes import Shape, Size
from ...._ir.types import widen
from ...._ir.values import Value, Windows
from .reductions import make_accumulator
from .region import RegionWriter, as_constants, get_used_results, lowers
from .sizes import as_size, get_shape

Step = Callable[..., Sequence[Scalar]]
"""Takes a function that gives an element's coordinates, the element, and the accumulators."""


@dataclass(frozen=True)
class _Window:
    """How a window moves along one dimension."""

    length: int
    stride: int
    padding: int = 0
    dilation: int = 1
    may_overhang: bool = False
    """Whether the last window may end beyond the padding, as with `ceil_mode`."""


class _Pooling:
    """The windows of the last dimensions of `value`, one for each element of a result of `shape`.

    Without `windows` they are adaptive: window i of n covers the part from i / n to (i + 1) / n.
    """

    def __init__(
        self, w: RegionWriter, value: Value, shape: Shape, rank: int, windows: Sequence[_Window]
    ) -> None:
        self.w, self.value, self.shape = w, value, shape
        self.dims = range(value.rank - rank, value.rank)
        sizes = [(value.shape[dim], shape[dim]) for dim in self.dims]
        if not windows and all(PythonMod(*pair) == 0 and pair[0].is_Integer for pair in sizes):
            windows = [_Window(int(old // new), int(old // new)) for old, new in sizes]
        self.windows = dict(zip(self.dims, windows, strict=False))
        for old, _ in sizes:
            w.require_size(old, 1, "an empty dimension cannot be pooled")

    def _find_span(self, dim: int, i: Scalar) -> tuple[Scalar, Scalar]:
        """Where window `i` starts and ends, which may be outside the input."""
        if window := self.windows.get(dim):
            start = i * window.stride - window.padding
            return start, start + window.length
        old, new = (self.w.size(shape[dim]).to("i64") for shape in (self.value.shape, self.shape))
        return (i * old).quotient(new), ((i + 1) * old + new - 1).quotient(new)

    def count(self, dim: int, with_padding: bool) -> Value:
        """How many elements each window has along `dim`."""
        w, window = self.w, self.windows.get(dim)
        if window and not window.may_overhang and (with_padding or not window.padding):
            return Value.splat(w.constant(window.length, "i64"))
        margin = window.padding if window and with_padding else 0
        limit = w.size(self.value.shape[dim] + margin).to("i64")

        def measure(i: Scalar) -> Scalar:
            start, end = self._find_span(dim, i)
            return end.minimum(limit) - start.maximum(-margin)

        return w.tabulate(self.shape[dim], measure, "i64").along(dim, len(self.shape))

    def reduce(self, starts: Sequence[tuple[Number, str]], step: Step) -> list[Value]:
        """Visits each window in row-major order. The first of `starts` is also the padding."""
        order, rank = self.value.order, self.value.rank
        loops = (*(self.shape[dim] for dim in order), *map(self._get_length, self.dims))
        inner = range(rank, len(loops))
        outs = [make_accumulator(self.w, loops, inner, *start) for start in starts]
        # Nothing else gives the linalg op the lengths of the inner loops.
        extent = self.w.empty(loops[rank:], self.value.dtype).broadcast(loops)
        visit = self._slide if self.windows else self._gather
        results = visit(extent, outs, starts[0][0], step)
        return [result.pick(range(rank)).unpick(order) for result in results]

    def _get_length(self, dim: int) -> Size:
        if window := self.windows.get(dim):
            return as_size(window.length)
        # Static and dynamic sizes take the same length, and so sum in the same order.
        old, new = self.value.shape[dim], self.shape[dim]
        return FloorDiv(old, new) + 2 * Min(PythonMod(old, new), 1)

    def _get_offset(self, dim: int) -> Scalar:
        """The position in the window."""
        return self.w.position(self.value.rank + self.dims.index(dim)).to("i64")

    def _slide(self, extent: Value, outs: Sequence[Value], fill: Number, step: Step) -> list[Value]:
        w, order, windows = self.w, self.value.order, self.windows
        widths = {dim: self._find_widths(dim) for dim in self.dims}
        padded = w.pad(self.value, widths, w.constant(fill, self.value.dtype))
        padded = w.materialize(padded.pick(order))
        axes = (*range(len(order)), *map(order.index, self.dims))
        steps = [windows[dim].stride if dim in windows else 1 for dim in order]
        steps += [window.dilation for window in windows.values()]
        view = Windows(padded.name, padded.dtype, padded.shape, extent.shape, axes, steps=(*steps,))

        def locate(dim: int) -> Scalar:
            start, _ = self._find_span(dim, w.position(order.index(dim)).to("i64"))
            return start + self._get_offset(dim) * windows[dim].dilation

        return w.generic([view, extent], outs, lambda x, _, *totals: step(locate, x, *totals))

    def _find_widths(self, dim: int) -> tuple[Size, Size]:
        window, size = self.windows[dim], self.value.shape[dim]
        reach = (self.shape[dim] - 1) * window.stride + (window.length - 1) * window.dilation + 1
        beyond = reach - window.padding - size
        most = window.padding + (window.stride - 1) * window.may_overhang
        return window.padding, max(beyond, 0) if beyond.is_Integer else most

    def _gather(
        self, extent: Value, outs: Sequence[Value], fill: Number, step: Step
    ) -> list[Value]:
        w, order = self.w, self.value.order

        def tabulate(dim: int, end: int) -> Value:
            table = w.tabulate(self.shape[dim], lambda i: self._find_span(dim, i)[end], "i64")
            return table.along(order.index(dim), extent.rank)

        def visit(_: Scalar, *elements: Scalar) -> Sequence[Scalar]:
            rest = iter(elements)
            spans = {dim: (next(rest) + self._get_offset(dim), next(rest)) for dim in self.dims}
            at = {dim: position.minimum(end - 1) for dim, (position, end) in spans.items()}
            inside = [position.compare("lt", end) for position, end in spans.values()]
            outer = [w.position(order.index(dim)) for dim in range(self.dims[0])]
            x = w.extract(self.value, [*outer, *(p.to("index") for p in at.values())])
            x = functools.reduce(Scalar.__and__, inside).select(x, fill)
            return step(at.__getitem__, x, *rest)

        tables = [tabulate(dim, end) for dim in self.dims for end in (0, 1)]
        return w.generic([extent, *tables], outs, visit)


def _pool_maximum(pooling: _Pooling, node: Node) -> list[Value]:
    """As in PyTorch, the first of equal elements wins, but the last NaN."""
    w, value = pooling.w, pooling.value
    acc = widen(value.dtype)

    def step(locate: Callable[[int], Scalar], x: Scalar, *totals: Scalar) -> list[Scalar]:
        x, (best, *index) = x.to(acc), totals
        wins = x.compare("gt", best) | x.is_nan()
        if not index:
            return [wins.select(x, best)]
        flat, least = w.constant(0, "i64"), w.constant(0, "i64")
        for dim in pooling.dims:
            at = locate(dim)
            flat, least = flat * w.size(value.shape[dim]).to("i64") + at, least.minimum(at)
        # In a window of nothing but the least value, the first element after the padding wins.
        moves = wins | (index[0].compare("lt", 0) & least.compare("eq", 0))
        return [wins.select(x, best), moves.select(flat, index[0])]

    starts = [(get_limits(acc)[0], acc), *[(-1, "i64")] * (1 in get_used_results(node))]
    best, *indices = pooling.reduce(starts, step)
    return [w.cast(best, value.dtype), *indices]


def _pool_average(
    pooling: _Pooling, with_padding: bool = True, divisor: int | None = None
) -> Value:
    w, dtype = pooling.w, pooling.value.dtype
    acc = widen(dtype)
    (sums,) = pooling.reduce([(0, acc)], lambda _, x, total: [total + x.to(acc)])
    if divisor is not None:
        return w.map(lambda total: total / divisor, [sums], dtype)

    def divide(total: Scalar, *counts: Scalar) -> Scalar:
        return total / functools.reduce(Scalar.__mul__, counts).to(acc)

    return w.map(divide, [sums, *(pooling.count(dim, with_padding) for dim in pooling.dims)], dtype)


def _register(rank: int) -> None:
    def make_pooling(w: RegionWriter, node: Node, x: Node, *windows: _Window) -> _Pooling:
        example = node.meta["val"]
        shape = get_shape(example[0] if isinstance(example, tuple | list) else example)
        return _Pooling(w, w.value(x), shape, rank, windows)

    def list_windows(ceil_mode: bool, *options: Sequence[object]) -> list[_Window]:
        columns = (as_constants(option, rank) for option in options)
        return [_Window(a, b, c, d, ceil_mode) for a, b, c, d in zip(*columns, strict=True)]

    @lowers(f"aten.max_pool{rank}d_with_indices.default")
    def max_pool(
        w: RegionWriter,
        node: Node,
        x: Node,
        kernel_size: Sequence[object],
        stride: Sequence[object] = (),
        padding: Sequence[object] = (0,),
        dilation: Sequence[object] = (1,),
        ceil_mode: bool = False,
    ) -> list[Value]:
        windows = list_windows(ceil_mode, kernel_size, stride or kernel_size, padding, dilation)
        return _pool_maximum(make_pooling(w, node, x, *windows), node)

    @lowers(f"aten.avg_pool{rank}d.default")
    def average_pool(
        w: RegionWriter,
        node: Node,
        x: Node,
        kernel_size: Sequence[object],
        stride: Sequence[object] = (),
        padding: Sequence[object] = (0,),
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> Value:
        windows = list_windows(ceil_mode, kernel_size, stride or kernel_size, padding, (1,))
        divisor = divisor_override and as_constants([divisor_override], 1)[0]
        return _pool_average(make_pooling(w, node, x, *windows), count_include_pad, divisor)

    @lowers(f"aten.adaptive_max_pool{rank}d.default")
    def adaptive_max_pool(w: RegionWriter, node: Node, x: Node, sizes: object) -> list[Value]:
        return _pool_maximum(make_pooling(w, node, x), node)

    @lowers(f"aten._adaptive_avg_pool{rank}d.default")
    def adaptive_average_pool(w: RegionWriter, node: Node, x: Node, sizes: object) -> Value:
        return _pool_average(make_pooling(w, node, x))


# PyTorch pools one dimension as two.
_register(2)
_register(3)
