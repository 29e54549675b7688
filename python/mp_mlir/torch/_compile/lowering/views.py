"""Views, constants, and the ops that only move elements."""

from collections.abc import Callable, Sequence
from typing import Any

import sympy
from torch.fx import Node
from torch.utils._sympy.functions import PythonMod

from ...._ir.scalars import Scalar, UnsupportedError
from ...._ir.shapes import ONE, Size
from ...._ir.values import Value
from .pointwise import as_scalar
from .region import RegionWriter, get_dtype, lowers
from .sizes import as_size, get_shape


@lowers("aten.alias.default", "aten.detach.default", free=True)
def _alias(w: RegionWriter, node: Node, x: Node) -> Value:
    return w.value(x)


@lowers("aten.as_strided.default", free=True)
def _restride(w: RegionWriter, node: Node, x: Node, *_: object) -> Value:
    """Global pooling uses it to set the strides of dimensions of size 1."""

    def describe(tensor: Node) -> list[Any]:
        example, shape = tensor.meta["val"], get_shape(tensor)
        strides = [as_size(example.stride(dim)) for dim, size in enumerate(shape) if size != 1]
        return [shape, strides, as_size(example.storage_offset())]

    if describe(node) != describe(x):
        raise UnsupportedError("it moves elements")
    return w.value(x)


@lowers("aten.clone.default", "aten.lift_fresh_copy.default")
def _clone(w: RegionWriter, node: Node, x: Node, memory_format: object = None) -> Value:
    return w.value(x)


@lowers(
    "aten.view.default",
    "aten._unsafe_view.default",
    "aten.squeeze",
    "aten.unsqueeze.default",
    free=True,
)
def _reshape(w: RegionWriter, node: Node, x: Node, *_: object) -> Value:
    old, new = (sum(size != 1 for size in get_shape(tensor)) for tensor in (x, node))
    # A kernel would copy an argument to join its dimensions, as it does not know its strides.
    if new < old and w.is_outside(x):
        return w.receive(node)
    return w.reshape(w.value(x), get_shape(node))


@lowers("aten.permute.default", free=True)
def _permute(w: RegionWriter, node: Node, x: Node, dims: Sequence[int]) -> Value:
    return w.value(x).pick(dims)


@lowers("aten.t.default", "aten.transpose.int", free=True)
def _transpose(w: RegionWriter, node: Node, x: Node, dim0: int = 0, dim1: int = -1) -> Value:
    value = w.value(x)
    dims = list(range(value.rank))
    if dims:
        dims[dim0], dims[dim1] = dims[dim1], dims[dim0]
    return value.pick(dims)


@lowers("aten.expand.default", free=True)
def _expand(w: RegionWriter, node: Node, x: Node, size: object, implicit: bool = False) -> Value:
    return w.value(x).broadcast(get_shape(node))


def find_start(w: RegionWriter, start: Any, size: Size, *, clamps: bool) -> Size | Scalar:
    """Where a slice, which `clamps`, or a selection starts in a dimension of `size`."""
    start = as_size(0 if start is None else start)
    if start == 0 or (start.is_Integer and size.is_Integer):
        return sympy.Integer(slice(int(start), None).indices(int(size))[0] if start else 0)
    given, end = w.size(start), w.size(size)
    if not clamps:
        return w.check_index(given, end, wraps=True)
    return given.compare("lt", 0).select(given + end, given).maximum(0).minimum(end)


def _as_step(step: object) -> int:
    if not isinstance(step, int):
        raise UnsupportedError("its step is dynamic")
    return step


@lowers("aten.slice.Tensor", free=True)
def _slice(
    w: RegionWriter,
    node: Node,
    x: Node,
    dim: int = 0,
    start: object = None,
    end: object = None,
    step: object = 1,
) -> Value:
    value = w.value(x)
    first = find_start(w, start, value.shape[dim], clamps=True)
    return w.slice(value, dim % value.rank, first, get_shape(node)[dim], _as_step(step))


def _take(w: RegionWriter, value: Value, dim: int, index: object) -> Value:
    dim %= value.rank
    row = w.slice(value, dim, find_start(w, index, value.shape[dim], clamps=False), ONE)
    return row.pick([other for other in range(value.rank) if other != dim])


@lowers("aten.select.int", free=True)
def _select(w: RegionWriter, node: Node, x: Node, dim: int, index: object) -> Value:
    return _take(w, w.value(x), dim, index)


@lowers("aten.unbind.int", free=True)
def _unbind(w: RegionWriter, node: Node, x: Node, dim: int = 0) -> list[Value]:
    return [_take(w, w.value(x), dim, index) for index in range(len(node.meta["val"]))]


@lowers("aten.split.Tensor", "aten.split_with_sizes.default", free=True)
def _split(w: RegionWriter, node: Node, x: Node, sizes: object, dim: int = 0) -> list[Value]:
    value, parts, start = w.value(x), [], as_size(0)
    for part in node.meta["val"]:
        length = get_shape(part)[dim]
        parts.append(w.slice(value, dim % value.rank, start, length))
        start += length
    return parts


@lowers("aten.slice_scatter.default")
def _slice_scatter(
    w: RegionWriter,
    node: Node,
    x: Node,
    source: Node,
    dim: int = 0,
    start: object = None,
    end: object = None,
    step: object = 1,
) -> Value:
    whole = w.value(x)
    first = find_start(w, start, whole.shape[dim], clamps=True)
    part = w.cast(w.value(source), whole.dtype)
    return w.insert(part, whole, dim % whole.rank, first, _as_step(step))


@lowers("aten.select_scatter.default")
def _select_scatter(
    w: RegionWriter, node: Node, x: Node, source: Node, dim: int, index: object
) -> Value:
    whole = w.value(x)
    dim %= whole.rank
    part = w.cast(w.value(source), whole.dtype)
    part = part.pick([*range(dim), None, *range(dim, part.rank)])
    return w.insert(part, whole, dim, find_start(w, index, whole.shape[dim], clamps=False))


@lowers("aten.cat.default")
def _cat(w: RegionWriter, node: Node, tensors: Sequence[Node], dim: int = 0) -> Value:
    shape = get_shape(node)
    parts = [w.cast(w.value(part), get_dtype(node)) for part in tensors]
    return w.concat(parts, dim % len(shape), shape[dim], w.choose_order(node))


@lowers("aten.repeat.default")
def _repeat(w: RegionWriter, node: Node, x: Node, repeats: Sequence[object]) -> Value:
    value = w.value(x)
    dims = [*[None] * (len(repeats) - value.rank), *range(value.rank)]
    value = value.pick([dim for inner in dims for dim in (None, inner)])
    shape = list(value.shape)
    shape[::2] = map(as_size, repeats)
    return w.reshape(value.broadcast(tuple(shape)), get_shape(node))


@lowers("aten.flip.default")
def _flip(w: RegionWriter, node: Node, x: Node, dims: Sequence[int]) -> Value:
    value = w.value(x)
    flipped = [dim % value.rank for dim in dims if value.rank and value.shape[dim] != 1]
    lasts = {dim: w.size(value.shape[dim] - 1) for dim in flipped}

    def read_backward(read: Callable[..., Scalar]) -> Scalar:
        return read({d: last - w.position(value.order.index(d)) for d, last in lasts.items()})

    return w.gather(value, value.shape, read_backward) if flipped else value


@lowers("aten.roll.default")
def _roll(
    w: RegionWriter, node: Node, x: Node, shifts: Sequence[object], dims: Sequence[int] = ()
) -> Value:
    value = w.value(x) if dims else w.flatten(w.value(x))
    for shift, dim in zip(shifts, dims or [0], strict=True):
        dim %= value.rank
        size = value.shape[dim]
        # An exported function may be called with a size of 0, though its symbol is positive.
        divisor = size if size.is_Integer else sympy.Max(size, 1, evaluate=False)
        wrapped = PythonMod(as_size(shift), divisor)
        if wrapped != 0:
            rest = size - wrapped
            parts = [w.slice(value, dim, rest, wrapped), w.slice(value, dim, as_size(0), rest)]
            value = w.concat(parts, dim, size, value.order)
    return w.reshape(value, get_shape(node))


def _fill(w: RegionWriter, node: Node, number: object) -> Value:
    return Value.splat(as_scalar(w, number, get_dtype(node)), get_shape(node))


def _list_factories(word: str) -> list[str]:
    return [f"aten.{name}.default" for name in (word, f"{word}_like", f"new_{word}")]


@lowers(*_list_factories("zeros"), free=True)
def _zeros(w: RegionWriter, node: Node, *_: object, **options: object) -> Value:
    return _fill(w, node, 0)


@lowers(*_list_factories("ones"), free=True)
def _ones(w: RegionWriter, node: Node, *_: object, **options: object) -> Value:
    return _fill(w, node, 1)


@lowers(*_list_factories("full"), "aten.fill.Scalar", "aten.scalar_tensor.default", free=True)
def _full(w: RegionWriter, node: Node, *arguments: object, **options: object) -> Value:
    return _fill(w, node, arguments[-1])


@lowers("aten.arange", free=True)
def _arange(w: RegionWriter, node: Node, *bounds: object, **options: object) -> Value:
    if any(isinstance(bound, float) for bound in bounds):
        raise UnsupportedError("it counts in floats")
    start, _, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    first, stride = as_scalar(w, start, "i64"), as_scalar(w, step, "i64")
    return w.map(
        lambda: w.position(0).to("i64") * stride + first, [], get_dtype(node), get_shape(node)
    )
