"""Writes a function of upstream ops: its dimensions, its regions and the values in scope.

A dimension is an int if it is static. A dynamic one is a name, or a formula such as
`("addi", "d0", 2)`, which gives both its size and the ops that compute it. One that changes from
one iteration to the next is the name of an index, such as "%v7".
"""

import contextlib
import math
import operator

import numpy as np

from generators.generator_writer import SIZES, Value, Writer
from generators.linalg_types import (
    COMPLEX,
    FLOATS,
    INTEGERS,
    draw_array,
    draw_literals,
    write_number,
)

_ARITHMETIC = {
    "addi": operator.add,
    "subi": operator.sub,
    "muli": operator.mul,
    "divui": operator.floordiv,
    "minsi": min,
    "maxsi": max,
}
_COMMON_TYPES = ["f32", "f32", "f32", "f32", "f16", "bf16", "i32", "i64", "i8", "i1"]
_LARGE_SIZES = [96, 130, 257, 600, 2100, 6200]


def _lay_out(rng, array):
    """Gives the outer dimensions any order, gaps and repeats, as a kernel must take them."""
    if array.ndim < 2 or rng.random() < 0.6:
        return array
    order = [*rng.permutation(array.ndim - 1), array.ndim - 1]
    raw = array.view(f"u{array.itemsize}").transpose(order)
    memory = ~np.zeros(raw.shape + rng.integers(3, size=raw.ndim), raw.dtype)
    view = memory[tuple(map(slice, raw.shape))]
    view[...] = raw
    if rng.random() < 0.15:
        view = np.broadcast_to(view[:1], view.shape)
    return view.transpose(np.argsort(order)).view(array.dtype)


class GraphWriter(Writer):
    def __init__(self, rng):
        super().__init__(rng)
        # The values that an op may use here, and the lines of the enclosing regions.
        self._tensors, self._scalars, self._outer_lines = [], [], []
        # Each program has a few types of its own, so that rare ones meet each other often.
        every = [*INTEGERS, *FLOATS, *COMPLEX]
        self._palette = [self._pick(_COMMON_TYPES) for _ in range(3)]
        self._palette += [self._pick(every) for _ in range(rng.integers(4))]
        self._static_share = self._pick([1, 1, 1, 0.6, 0.4, 0])
        # A few are large enough to be divided among threads.
        self._is_large = self._flip(0.04)
        self._budget = 40000 if self._is_large else 1200

    @staticmethod
    def _draw(rng, dtype, shape):
        return _lay_out(rng, draw_array(rng, dtype, shape))

    def _shuffle(self, items):
        return [items[i] for i in self._rng.permutation(len(items))]

    def _pick_type(self, among=None):
        fitting = [dtype for dtype in self._palette if among is None or dtype in among]
        return self._pick(fitting or list(among))

    # Dimensions

    def _measure(self, dim, sizes):
        if isinstance(dim, tuple):
            return _ARITHMETIC[dim[0]](*(self._measure(d, sizes) for d in dim[1:]))
        return dim if isinstance(dim, int) else sizes[dim]

    def _count_most(self, dims):
        """About the most elements that a tensor of these dimensions gets."""
        most = {dim: max(choices) for dim, choices in self._choices.items()}
        return math.prod(max(self._measure(dim, most), 1) for dim in dims)

    def _new_dim(self, beside=(), most=math.inf):
        """One that a tensor of the dimensions `beside` has room for."""
        room = min(most, self._budget // self._count_most(beside))
        sizes = [n for n in SIZES + 3 * _LARGE_SIZES * self._is_large if n <= room] or [1]
        size = self._pick(sizes)
        if self._flip(self._static_share):
            return 0 if self._flip(0.015) else size
        dim = f"d{len(self._choices)}"
        self._choices[dim] = [n for n in sizes if n < size] + [size] * 3
        return dim

    @staticmethod
    def _derive(op, a, b):
        if isinstance(a, int) and isinstance(b, int):
            return _ARITHMETIC[op](a, b)
        return a if (op, b) in {("addi", 0), ("subi", 0), ("muli", 1), ("divui", 1)} else (op, a, b)

    def _less(self, dim, count):
        """`dim - count`, or 0."""
        return self._derive("maxsi", self._derive("subi", dim, count), 0) if count else dim

    def _count_steps(self, dim, span, stride):
        """How many windows of `span` elements lie in `dim`, `stride` apart."""
        starts = self._less(dim, span - 1)
        return self._derive("divui", self._derive("addi", starts, stride - 1), stride)

    def _size(self, dim):
        """Returns the name of an index that holds it."""
        if isinstance(dim, int):
            return self._add_constant("index", dim)
        if dim[0] == "%":
            return dim
        holders = [v for v in (*self._arguments, *self._tensors) if dim in v.dims]
        if holders and (isinstance(dim, str) or self._flip(0.7)):
            holder = self._pick(holders)
            axis = self._size(holder.dims.index(dim))
            size = self._op(f"tensor.dim {holder.name}, {axis} : {self._type(holder)}", "index")
            return self._pass_through_shape(size) if self._flip(0.02) else size.name
        if isinstance(dim, str):
            return self._add_size(dim)
        a, b = self._size(dim[1]), self._size(dim[2])
        return self._op(f"arith.{dim[0]} {a}, {b} : index", "index").name

    def _pass_through_shape(self, size):
        """As ONNX has it, where a shape is a tensor."""
        number = self._op(f"arith.index_cast {size.name} : index to i64", "i64").name
        one = "tensor<1xi64>"
        shape = self._op(f"tensor.from_elements {number} : {one}", "i64").name
        shape = self._op(
            f"tensor.concat dim(0) {shape}, {shape} : ({one}, {one}) -> tensor<2xi64>", "i64"
        ).name
        number = self._op(f"tensor.extract {shape}[{self._size(1)}] : tensor<2xi64>", "i64").name
        return self._op(f"arith.index_cast {number} : i64 to index", "index").name

    def _list_sizes(self, dims):
        """Static ones as numbers."""
        known = [dim if isinstance(dim, int) else self._size(dim) for dim in dims]
        return f"[{', '.join(map(str, known))}]"

    def _list_dynamic_sizes(self, dims):
        return ", ".join(self._size(dim) for dim in dims if not isinstance(dim, int))

    # Ops and regions

    @staticmethod
    def _names(values):
        return ", ".join(value.name for value in values)

    def _declare(self, values):
        return ", ".join(f"{value.name}: {self._type(value)}" for value in values)

    def _operands(self, values):
        return f"{self._names(values)} : {self._types(values)}"

    def _add_scalar(self, dtype):
        return self._add_value(dtype, kind="scalar")

    @staticmethod
    def _as_index(name):
        return Value(name, "index", (), "scalar")

    def _op(self, text, dtype):
        """An op that gives a scalar."""
        value = self._add_scalar(dtype)
        self._lines.append(f"{value.name} = {text}")
        return value

    def _define(self, likes, *lines):
        """An op that gives tensors of the types of `likes`, which later ops may use."""
        results = [self._add_value(like.dtype, *like.dims) for like in likes]
        self._lines += [f"{self._names(results)} = {lines[0]}", *lines[1:]]
        self._tensors += results
        return results

    def _tensor_op(self, text, dtype, dims):
        """`text` lacks the result's type, which ends it."""
        like = self._add_value(dtype, *dims)
        return self._define([like], f"{text} {self._type(like)}")[0]

    def _constant(self, dtype, number=None):
        if dtype in COMPLEX:
            part = COMPLEX[dtype]
            parts = [self._literal(part, number), self._literal(part, number and 0)]
            return self._op(
                f"complex.constant [{parts[0]} : {part}, {parts[1]} : {part}] : {dtype}", dtype
            )
        suffix = "" if dtype == "i1" else f" : {dtype}"
        return self._op(f"arith.constant {self._literal(dtype, number)}{suffix}", dtype)

    def _literal(self, dtype, number=None):
        if number is None:
            return draw_literals(self._rng, dtype, 1)[0]
        return write_number(number, dtype)

    @contextlib.contextmanager
    def _region(self):
        """Gives the list that gets its lines. Its values go out of scope after it."""
        lines, scope = [], (self._tensors[:], self._scalars[:])
        self._outer_lines.append(self._lines)
        self._lines = lines
        yield lines
        lines[:] = [f"  {line}" for line in lines]
        self._lines, (self._tensors, self._scalars) = self._outer_lines.pop(), scope

    @contextlib.contextmanager
    def _hoisted(self):
        """Writes before the op whose region is open, if there is one."""
        lines = self._lines
        self._lines = self._outer_lines[-1] if self._outer_lines else lines
        yield
        self._lines = lines
