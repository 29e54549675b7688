"""Writes the ops on tensors: linalg, reshapes, slices and loops."""

import dataclasses
import itertools
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import sympy
from numpy.typing import NDArray

from .scalars import Number, Scalar, UnsupportedError
from .shapes import ONE, Shape, Size, group_reshape, product
from .sizes import SizeBuilder
from .syntax import Typed, list_names, list_types, list_values
from .types import ShapedType, tensor_type
from .values import Value


class TensorBuilder(SizeBuilder):
    def _format_sizes(self, sizes: Sequence[Size | Scalar]) -> str:
        return ", ".join(
            s.name if isinstance(s, Scalar) else str(s) if s.is_Integer else self.size(s).name
            for s in sizes
        )

    def define(self, text: str, shape: Shape, dtype: str, *, is_strided: bool = False) -> Value:
        """Adds an op whose text ends with the type of its result."""
        name = self.op(f"{text} {tensor_type(dtype, shape)}")
        return Value.of(name, dtype, shape, is_strided=is_strided)

    def apply(
        self,
        name: str,
        operands: Sequence[Typed | None],
        clauses: Sequence[str],
        *results: ShapedType,
        **introduced: Typed | None,
    ) -> list[Value]:
        """As `mp_op`, for an op on tensors that have been materialized."""
        made = self.mp_op(name, operands, clauses, *results, **introduced)
        return [Value.of(v.name, t.dtype, t.shape) for v, t in zip(made, results, strict=True)]

    def dense(self, array: NDArray[Any], dtype: str) -> Value:
        """A constant. `array` has the elements of `dtype`, in native byte order."""
        is_bool = dtype == "i1"
        elements = json.dumps(array.tolist()) if is_bool else f'"0x{array.tobytes().hex().upper()}"'
        shape = tuple(map(sympy.Integer, array.shape))
        return self.define(f"arith.constant dense<{elements}> :", shape, dtype)

    def empty(self, shape: Shape, dtype: str) -> Value:
        dynamic = self._format_sizes([size for size in shape if not size.is_Integer])
        return self.define(f"tensor.empty({dynamic}) :", shape, dtype)

    def full(self, shape: Shape, number: Number, dtype: str) -> Value:
        return self.materialize(Value.splat(self.constant(number, dtype), shape))

    def position(self, loop: int) -> Scalar:
        return self.scalar(f"linalg.index {loop} : index", "index")

    def generic(
        self,
        inputs: Sequence[Value],
        outs: Sequence[Value],
        compute: Callable[..., Sequence[Scalar]],
    ) -> list[Value]:
        """A `linalg.generic`. The dimensions along which any of `outs` is broadcast are reductions.

        `compute` gets an element of each input, and then of each of `outs`.
        """
        tensors = [value for value in inputs if value.stored is not None]
        loops = range(outs[0].rank)
        dims = ", ".join(f"d{loop}" for loop in loops)
        maps = ", ".join(
            f"affine_map<({dims}) -> ({', '.join(value.subscripts)})>"
            for value in [*tensors, *outs]
        )
        kinds = ", ".join(
            '"reduction"' if any(out.axes[loop] is None for out in outs) else '"parallel"'
            for loop in loops
        )
        ins = f"ins({list_values(tensors)}) " if tensors else ""
        results = [dataclasses.replace(out, name=self.new_name()) for out in outs]
        self.line(
            f"{list_names(results)} = linalg.generic "
            f"{{indexing_maps = [{maps}], iterator_types = [{kinds}]}}"
        )
        with self.block(f"    {ins}outs({list_values(outs)})", f" -> ({list_types(outs)})"):
            operands = [*inputs, *outs]
            elements = [
                Scalar(self, value.name if value.stored is None else self.new_name(), value.dtype)
                for value in operands
            ]
            read = [e for e, v in zip(elements, operands, strict=True) if v.stored is not None]
            self.line(f"^bb0({', '.join(f'{e.name}: {e.type}' for e in read)}):")
            yielded = [e.to(out.dtype) for e, out in zip(compute(*elements), outs, strict=True)]
            self.line(f"linalg.yield {list_values(yielded)}")
        return results

    def map(
        self,
        compute: Callable[..., Scalar],
        inputs: Sequence[Value],
        dtype: str,
        shape: Shape | None = None,
        order: Sequence[int] | None = None,
    ) -> Value:
        """An elementwise op, rounded to `dtype`. By default it is laid out as the first input."""
        if shape is None:
            shape, order = inputs[0].shape, inputs[0].order
        order = range(len(shape)) if order is None else order
        out = self.empty(tuple(shape[dim] for dim in order), dtype)
        aligned = [value.broadcast(shape).pick(order) for value in inputs]
        return self.generic(aligned, [out], lambda *all_: [compute(*all_[:-1])])[0].unpick(order)

    def tabulate(self, length: Size, compute: Callable[[Scalar], Scalar], dtype: str) -> Value:
        """A vector of `compute` at each position, which it gets as an i64."""
        return self.map(lambda: compute(self.position(0).to("i64")), [], dtype, (length,))

    def gather(
        self,
        table: Value,
        shape: Shape,
        compute: Callable[..., Scalar],
        inputs: Sequence[Value] = (),
        dtype: str | None = None,
    ) -> Value:
        """As `map`, but `compute` first gets a function that reads `table`.

        That takes the positions, by dimension, at which the element differs from the result's.
        """
        order = table.order

        def read(moved: Mapping[int, Scalar]) -> Scalar:
            dims = range(table.rank)
            at = [
                moved[d].to("index") if d in moved else self.position(order.index(d)) for d in dims
            ]
            return self.extract(table, at)

        dtype = dtype or table.dtype
        return self.map(lambda *elements: compute(read, *elements), inputs, dtype, shape, order)

    def cast(self, value: Value, dtype: str) -> Value:
        return value if value.dtype == dtype else self.map(lambda x: x, [value], dtype)

    def materialize(self, value: Value) -> Value:
        """Returns a tensor of the IR that has the shape of `value`."""
        wide = [axis for axis, size in zip(value.axes, value.shape, strict=True) if size != 1]
        stored = value.stored
        if stored is None or wide != [axis for axis, size in enumerate(stored) if size != 1]:
            return self.map(lambda x: x, [value], value.dtype, value.shape)
        whole = Value.of(value.name, value.dtype, stored, is_strided=value.is_strided)
        if len(stored) == value.rank and all(
            (old == 1) == (new == 1) for old, new in zip(stored, value.shape, strict=True)
        ):
            return whole
        return self._expand(self._drop_units(whole), _attach_units(value.shape), value.shape)

    def _drop_units(self, value: Value) -> Value:
        shape = tuple(size for size in value.shape if size != 1)
        if len(shape) == value.rank or not value.is_strided:
            return self._collapse(value, _attach_units(value.shape), shape)
        text = f"tensor.extract_slice {value.name}{self.window(value.shape, {})} : {value.type} to"
        return self.define(text, shape, value.dtype, is_strided=True)

    def _collapse(self, value: Value, groups: list[list[int]], shape: Shape) -> Value:
        if len(shape) == value.rank:
            return value
        text = f"tensor.collapse_shape {value.name} {groups} : {value.type} into"
        return self.define(text, shape, value.dtype)

    def _expand(self, value: Value, groups: list[list[int]], shape: Shape) -> Value:
        if len(shape) == value.rank:
            return value
        text = (
            f"tensor.expand_shape {value.name} {groups} "
            f"output_shape [{self._format_sizes(shape)}] : {value.type} into"
        )
        return self.define(text, shape, value.dtype, is_strided=value.is_strided)

    def reshape(self, value: Value, shape: Shape) -> Value:
        if value.shape == shape:
            return value
        if value.stored is None:
            return dataclasses.replace(value, shape=shape, axes=(None,) * len(shape))
        value = value.pick([dim for dim, size in enumerate(value.shape) if size != 1])
        wide = tuple(size for size in shape if size != 1)
        if value.shape != wide:
            value = self._regroup(value, wide)
        dims = iter(range(len(wide)))
        return dataclasses.replace(
            value.pick([None if size == 1 else next(dims) for size in shape]), shape=shape
        )

    def _regroup(self, value: Value, shape: Shape) -> Value:
        """Reshapes in the order of memory, if the dimensions that it joins lie together there."""
        groups, order = group_reshape(value.shape, shape), value.order
        stored = sorted(groups, key=lambda group: [order.index(dim) for dim in group[0]])
        if [dim for old, _ in stored for dim in old] == order:
            groups = stored
        joined = tuple(product(value.shape[dim] for dim in old) for old, _ in groups)
        for size, (_, new) in zip(joined, groups, strict=True):
            if size.is_Integer != product(shape[dim] for dim in new).is_Integer:
                raise UnsupportedError("it reshapes between a static and a dynamic size")
        olds, news = [old for old, _ in groups], [new for _, new in groups]
        value = self.materialize(value.pick([dim for old in olds for dim in old]))
        value = self._collapse(value, _renumber(olds), joined)
        order = [dim for new in news for dim in new]
        return self._expand(value, _renumber(news), tuple(shape[d] for d in order)).unpick(order)

    def flatten(self, value: Value) -> Value:
        return self.materialize(self.reshape(value, (product(value.shape),)))

    def window(self, sizes: Shape, starts: Mapping[int, Size | Scalar], step: int = 1) -> str:
        """The offsets, sizes and strides of a slice. `step` is that of the axes in `starts`."""
        axes = range(len(sizes))
        offsets = self._format_sizes([starts.get(axis, sympy.Integer(0)) for axis in axes])
        steps = [step if axis in starts else 1 for axis in axes]
        return f"[{offsets}] [{self._format_sizes(sizes)}] {steps}"

    def slice(
        self, value: Value, dim: int, start: Size | Scalar, length: Size, step: int = 1
    ) -> Value:
        shape = (*value.shape[:dim], length, *value.shape[dim + 1 :])
        axis = value.axes[dim]
        if axis is None or value.stored is None or (length == value.shape[dim] and step == 1):
            return dataclasses.replace(value, shape=shape)
        stored = (*value.stored[:axis], length, *value.stored[axis + 1 :])
        window = self.window(stored, {axis: start}, step)
        text = f"tensor.extract_slice {value.name}{window} : {value.type} to"
        part = self.define(text, stored, value.dtype)
        return Value(part.name, value.dtype, stored, shape, value.axes, is_strided=True)

    def insert(
        self, part: Value, whole: Value, dim: int, start: Size | Scalar, step: int = 1
    ) -> Value:
        part, whole = self.materialize(part), self.materialize(whole)
        window = self.window(part.shape, {dim: start}, step)
        text = f"tensor.insert_slice {part.name} into {whole.name}{window} : {part.type} into"
        return self.define(text, whole.shape, whole.dtype)

    def concat(self, parts: Sequence[Value], dim: int, length: Size, order: Sequence[int]) -> Value:
        """`length` is the sum of the sizes in `dim`, and `order` the layout of the result."""
        shape = (*parts[0].shape[:dim], length, *parts[0].shape[dim + 1 :])
        parts = [self.materialize(part.pick(order)) for part in parts]
        names, types = list_names(parts), list_types(parts)
        text = f"tensor.concat dim({order.index(dim)}) {names} : ({types}) ->"
        return self.define(text, tuple(shape[axis] for axis in order), parts[0].dtype).unpick(order)

    def pad(self, value: Value, widths: Mapping[int, tuple[Size, Size]], fill: Scalar) -> Value:
        """`widths` has the padding before and after, by dimension. The layout stays."""
        if all(pair == (0, 0) for pair in widths.values()):
            return value
        order = value.order
        tensor = self.materialize(value.pick(order))
        low, high = ([sympy.sympify(widths.get(d, (0, 0))[end]) for d in order] for end in (0, 1))
        shape = tuple(map(sum, zip(low, tensor.shape, high, strict=True)))
        head = f"tensor.pad {tensor.name} low[{self._format_sizes(low)}]"
        head += f" high[{self._format_sizes(high)}]"
        result = Value.of(self.new_name(), value.dtype, shape)
        with self.block(f"{result.name} = {head}", f" : {tensor.type} to {result.type}"):
            self.line(f"^bb0({', '.join(f'{self.new_name()}: index' for _ in order)}):")
            self.line(f"tensor.yield {list_values([fill])}")
        return result.unpick(order)

    def extract(self, value: Value, position: Sequence[Scalar]) -> Scalar:
        if value.stored is None:
            return Scalar(self, value.name, value.dtype)
        at = dict(zip(value.axes, position, strict=True))
        indices = [at.get(axis) or self.size(0) for axis in range(len(value.stored))]
        text = f"tensor.extract {value.name}[{list_names(indices)}] : {value.type}"
        return self.scalar(text, value.dtype)

    def store(self, element: Scalar, tensor: Value, position: Sequence[Scalar]) -> Value:
        """`tensor` has been materialized."""
        text = f"tensor.insert {element.name} into {tensor.name}[{list_names(position)}] :"
        return self.define(text, tensor.shape, tensor.dtype)

    def dim(self, tensor: Value, axis: int) -> Scalar:
        """The size that a materialized `tensor` has, even in a call whose sizes disagree."""
        text = f"tensor.dim {tensor.name}, {self.size(axis).name} : {tensor.type}"
        return self.scalar(text, "index")

    def compute_rows(
        self, out: Value, cost: int, compute: Callable[[Scalar, Value], Value]
    ) -> Value:
        """Threads replace each row of the matrix `out`, given its index and its old contents.

        Nothing in `compute` is guarded, so it must stay in bounds whatever the data. `cost` is
        roughly that of a row, in multiply-adds.
        """
        result, shared = (dataclasses.replace(out, name=self.new_name()) for _ in range(2))
        index = Scalar(self, self.new_name(), "index")
        count, width = self.size(out.shape[0]), out.shape[1]
        window = self.window((ONE, width), {0: index})
        head = f"{result.name} = scf.forall ({index.name}) in ({count.name})"
        head += f" shared_outs({shared.name} = {out.name}) -> ({out.type})"
        with self.block(head, f" {{mp.in_bounds, mp.cost = {cost} : i64}}"):
            text = f"tensor.extract_slice {shared.name}{window} : {out.type} to"
            row = compute(index, self.define(text, (width,), out.dtype))
            with self.block("scf.forall.in_parallel"):
                text = f"tensor.parallel_insert_slice {row.name} into {shared.name}{window}"
                self.line(f"{text} : {row.type} into {out.type}")
        return result

    def loop(
        self, count: Size | Scalar, step: Callable[..., Sequence[Value] | None], *starts: Value
    ) -> list[Value]:
        """An `scf.for`. `step` gets the index and the loop-carried values, initially `starts`."""
        results, carried = (
            [dataclasses.replace(start, name=self.new_name()) for start in starts] for _ in range(2)
        )
        index = Scalar(self, self.new_name(), "index")
        zero, one = self.size(0), self.size(1)
        end = count if isinstance(count, Scalar) else self.size(count)
        head = f"scf.for {index.name} = {zero.name} to {end.name} step {one.name}"
        if starts:
            pairs = ", ".join(f"{c.name} = {s.name}" for c, s in zip(carried, starts, strict=True))
            head = f"{list_names(results)} = {head} iter_args({pairs}) -> ({list_types(starts)})"
        with self.block(head):
            if values := step(index, *carried):
                self.line(f"scf.yield {list_values(values)}")
        return results


def _renumber(groups: Sequence[Sequence[int]]) -> list[list[int]]:
    """Groups of the same lengths, which count up from 0."""
    numbers = itertools.count()
    return [[next(numbers) for _ in group] for group in groups]


def _attach_units(shape: Shape) -> list[list[int]]:
    """Groups each dimension of size 1 with a neighbour that is larger, if there is any."""
    wide = [dim for dim, size in enumerate(shape) if size != 1]
    cuts = [0, *wide[1:], len(shape)]
    return [list(range(cuts[i], cuts[i + 1])) for i in range(len(wide))]
