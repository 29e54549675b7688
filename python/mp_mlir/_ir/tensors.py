"""Writes the ops on tensors: linalg, reshapes, slices and loops."""

import contextlib
import dataclasses
import functools
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import sympy
from numpy.typing import NDArray

from .builder import Builder
from .scalars import Scalar, UnsupportedError
from .shapes import Shape, Size, group_reshape, product
from .syntax import Typed, list_names, list_types, list_values
from .types import ShapedType, tensor_type
from .values import Value

_SIZE_OPS = {
    "Add": "arith.addi",
    "Mul": "arith.muli",
    "FloorDiv": "arith.floordivsi",
    "CleanDiv": "arith.floordivsi",
    "Max": "arith.maxsi",
    "Min": "arith.minsi",
}


class TensorBuilder(Builder):
    def __init__(self) -> None:
        super().__init__()
        self._dims: dict[Size, tuple[str, ShapedType, int]] = {}
        self._sizes: dict[Size, Scalar] = {}

    def find_size(self, size: Size) -> Scalar:
        """Supplies a size that cannot be computed from the function's tensors."""
        raise NotImplementedError

    def learn_sizes(self, name: str, type_: ShapedType) -> None:
        """Lets `size` read the dynamic sizes of the value `name`."""
        for dim, size in enumerate(type_.shape):
            self._dims.setdefault(size, (name, type_, dim))

    @contextlib.contextmanager
    def block(self, opening: str, closing: str = "") -> Iterator[None]:
        outside = dict(self._sizes)
        with super().block(opening, closing):
            yield
        self._sizes = outside

    def size(self, size: Any) -> Scalar:
        size = sympy.sympify(size)
        if size not in self._sizes:
            self._sizes[size] = self._compute_size(size)
        return self._sizes[size]

    def _compute_size(self, size: Size) -> Scalar:
        if size.is_Integer:
            return self.constant(int(size), "index")
        if size in self._dims:
            name, type_, dim = self._dims[size]
            return self.scalar(f"{type_.kind}.dim {name}, {self.size(dim).name} : {type_}", "index")
        if size.is_Pow and size.exp.is_Integer and size.exp > 0:
            return functools.reduce(Scalar.__mul__, [self.size(size.base)] * int(size.exp))
        if size.func.__name__ in ("Mod", "PythonMod"):
            a, b = map(self.size, size.args)
            return a - a.apply("- arith.floordivsi", b) * b
        if op := _SIZE_OPS.get(size.func.__name__):
            return functools.reduce(lambda a, b: a.apply(f"- {op}", b), map(self.size, size.args))
        return self.find_size(size)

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

    def position(self, loop: int) -> Scalar:
        return self.scalar(f"linalg.index {loop} : index", "index")

    def generic(self, inputs: Sequence[Value], out: Value, compute: Callable[..., Scalar]) -> Value:
        """A `linalg.generic`. The dimensions along which `out` is broadcast are reductions.

        `compute` gets an element of each input, and then that of `out`.
        """
        tensors = [value for value in inputs if value.stored is not None]
        loops = ", ".join(f"d{loop}" for loop in range(out.rank))

        def write_map(value: Value) -> str:
            axes = range(len(value.stored or ()))
            where = (f"d{value.axes.index(axis)}" if axis in value.axes else "0" for axis in axes)
            return f"affine_map<({loops}) -> ({', '.join(where)})>"

        maps = ", ".join(map(write_map, [*tensors, out]))
        kinds = ", ".join('"reduction"' if axis is None else '"parallel"' for axis in out.axes)
        ins = f"ins({list_values(tensors)}) " if tensors else ""
        name = self.new_name()
        self.line(
            f"{name} = linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}"
        )
        with self.block(f"    {ins}outs({list_values([out])})", f" -> {out.type}"):
            operands = [*inputs, out]
            elements = [
                Scalar(self, value.name if value.stored is None else self.new_name(), value.dtype)
                for value in operands
            ]
            read = [e for e, v in zip(elements, operands, strict=True) if v.stored is not None]
            self.line(f"^bb0({', '.join(f'{e.name}: {e.dtype}' for e in read)}):")
            self.line(f"linalg.yield {compute(*elements).to(out.dtype).name} : {out.dtype}")
        return dataclasses.replace(out, name=name)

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
        return self.generic(aligned, out, lambda *all_: compute(*all_[:-1])).unpick(order)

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
            groups = group_reshape(value.shape, wide)
            joined = tuple(product(value.shape[dim] for dim in old) for old, _ in groups)
            for size, (_, new) in zip(joined, groups, strict=True):
                if size.is_Integer != product(wide[dim] for dim in new).is_Integer:
                    raise UnsupportedError("it reshapes between a static and a dynamic size")
            value = self._collapse(self.materialize(value), [old for old, _ in groups], joined)
            value = self._expand(value, [new for _, new in groups], wide)
        dims = iter(range(len(wide)))
        return dataclasses.replace(
            value.pick([None if size == 1 else next(dims) for size in shape]), shape=shape
        )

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

    def extract(self, tensor: Value, position: Sequence[Scalar]) -> Scalar:
        """`tensor` has been materialized."""
        text = f"tensor.extract {tensor.name}[{self._format_sizes(position)}] : {tensor.type}"
        return self.scalar(text, tensor.dtype)

    def loop(
        self, count: Size, step: Callable[..., Sequence[Value] | None], *starts: Value
    ) -> list[Value]:
        """An `scf.for`. `step` gets the index and the loop-carried values, initially `starts`."""
        results, carried = (
            [dataclasses.replace(start, name=self.new_name()) for start in starts] for _ in range(2)
        )
        index = Scalar(self, self.new_name(), "index")
        zero, end, one = (self.size(bound).name for bound in (0, count, 1))
        head = f"scf.for {index.name} = {zero} to {end} step {one}"
        if starts:
            pairs = ", ".join(f"{c.name} = {s.name}" for c, s in zip(carried, starts, strict=True))
            head = f"{list_names(results)} = {head} iter_args({pairs}) -> ({list_types(starts)})"
        with self.block(head):
            if values := step(index, *carried):
                self.line(f"scf.yield {list_values(values)}")
        return results


def _attach_units(shape: Shape) -> list[list[int]]:
    """Groups each dimension of size 1 with a neighbour that is larger, if there is any."""
    wide = [dim for dim, size in enumerate(shape) if size != 1]
    cuts = [0, *wide[1:], len(shape)]
    return [list(range(cuts[i], cuts[i + 1])) for i in range(len(wide))]
