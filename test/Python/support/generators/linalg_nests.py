"""Writes linalg.generic and its operands.

A nest is a list of dimensions, one for each loop. An access is a tensor, and for each of its
dimensions an affine expression in the loops, which are called l0, l1 and so on.
"""

import contextlib
import math
from typing import NamedTuple

from generators.generator_writer import Value
from generators.linalg_scalars import Scalars
from generators.linalg_types import BOUNDARY, draw_literals, get_boundary_type


class Access(NamedTuple):
    tensor: Value
    position: list[str]


def along(loops):
    """The position that follows these loops. None stands for a dimension of size 1."""
    return ["0" if loop is None else f"l{loop}" for loop in loops]


def whole(tensor):
    return Access(tensor, along(range(len(tensor.dims))))


def get_dims(nest, loops):
    return [1 if loop is None else nest[loop] for loop in loops]


def write_maps(order, accesses):
    loops = ", ".join(along(order))
    maps = (f"affine_map<({loops}) -> ({', '.join(a.position)})>" for a in accesses)
    return f"indexing_maps = [{', '.join(maps)}]"


def _nest_literals(literals, dims):
    if not dims:
        return literals[0]
    step = len(literals) // dims[0]
    rows = (literals[i : i + step] for i in range(0, len(literals), step))
    return f"[{', '.join(_nest_literals(row, dims[1:]) for row in rows)}]"


class Nests(Scalars):
    @contextlib.contextmanager
    def _body(self, elements, positions):
        """A region of scalar code. `positions` has a dimension and a function for each loop."""
        outer, self._positions = self._positions, positions
        with self._region() as lines:
            self._scalars += elements
            yield lines
        self._positions = outer

    def _linalg_body(self, nest, order, inputs, outputs, compute):
        """Returns the block's arguments and its lines.

        `compute` takes the elements of the inputs and those of the outputs, and gives the latter.
        """

        def position(loop):
            return lambda: self._op(f"linalg.index {order.index(loop)} : index", "index")

        given, old = ([self._add_scalar(t.dtype) for t in group] for group in (inputs, outputs))
        with self._body(given, [(dim, position(i)) for i, dim in enumerate(nest)]) as lines:
            yielded = compute(given, old)
            self._lines.append(f"linalg.yield {self._operands(yielded)}")
        return self._declare(given + old), lines

    def _ins_outs(self, inputs, outputs):
        ins = f"ins({self._operands(inputs)}) " if inputs else ""
        return f"{ins}outs({self._operands(outputs)})"

    def _generic(self, nest, inputs, outputs, compute, reduced=()):
        order = list(range(len(nest)))
        if self._flip(0.25):
            order = self._shuffle(order)
        elif self._flip():
            order.sort(key=lambda loop: loop in reduced)
        kinds = ", ".join('"reduction"' if loop in reduced else '"parallel"' for loop in order)
        ins, outs = [self._blur(a.tensor) for a in inputs], [a.tensor for a in outputs]
        block, lines = self._linalg_body(nest, order, ins, outs, compute)
        return self._define(
            outs,
            f"linalg.generic {{{write_maps(order, inputs + outputs)}, iterator_types = [{kinds}]}}"
            f" {self._ins_outs(ins, outs)} {{",
            f"^bb0({block}):",
            *lines,
            f"}} -> ({self._types(outs)})",
        )

    def _named(self, op, inputs, dest):
        text = f"linalg.{op} {self._ins_outs(inputs, [dest])} ->"
        return self._tensor_op(text, dest.dtype, dest.dims)

    def _map(self, tensors, dtype, compute):
        """An elementwise op on tensors of one shape. `compute` takes their elements."""
        dest = self._empty(dtype, tensors[0].dims)
        inputs, outputs = list(map(whole, tensors)), [whole(dest)]
        return self._generic(dest.dims, inputs, outputs, lambda xs, _: [compute(*xs)])[0]

    def _cast(self, x, dtype):
        if x.dtype == dtype:
            return x
        return self._map([x], dtype, lambda element: self._convert(element, dtype))

    def _blur(self, x, chance=0.04):
        """Perhaps x with static sizes hidden, as importers leave them."""
        dims = [("addi", d, 0) if isinstance(d, int) and self._flip() else d for d in x.dims]
        if tuple(dims) == x.dims or not self._flip(chance):
            return x
        return self._tensor_op(f"tensor.cast {x.name} : {self._type(x)} to", x.dtype, dims)

    # Operands

    def _empty(self, dtype, dims):
        """Its elements are unspecified, so it stays out of scope."""
        self._tensor_op(f"tensor.empty({self._list_dynamic_sizes(dims)}) :", dtype, dims)
        return self._tensors.pop()

    def _filled(self, scalar, dims):
        if self._flip(0.85) or scalar.dtype.startswith("complex"):
            return self._named("fill", [scalar], self._empty(scalar.dtype, dims))
        sizes = self._list_dynamic_sizes(dims)
        operands = scalar.name + (sizes and f"[{sizes}]")
        return self._tensor_op(f"tensor.splat {operands} :", scalar.dtype, dims)

    def _dense(self, dtype, dims):
        count = math.prod(dims)
        if not 0 < count <= 300 or self._flip(0.2):
            count, dims_written = 1, ()
        else:
            dims_written = dims
        literals = _nest_literals(draw_literals(self._rng, dtype, count), dims_written)
        return self._tensor_op(f"arith.constant dense<{literals}> :", dtype, dims)

    def _input(self, dtype, dims):
        argument = self._add_argument(dtype, *dims)
        self._tensors.append(argument)
        return argument

    def _iota(self, dtype, dims):
        """A function of the position alone, such as a causal mask."""

        def compute():
            positions = [get() for _, get in self._shuffle(self._positions)[:2]]
            return self._compute(positions, dtype)

        if self._flip(0.8):
            dest = whole(self._empty(dtype, dims))
            return self._generic(dims, [], [dest], lambda *_: [compute()])[0]
        sizes, like = self._list_dynamic_sizes(dims), self._add_value(dtype, *dims)
        lines = self._indexed_body(dims, compute)
        return self._define(
            [like], f"tensor.generate {sizes} {{", *lines, f"}} : {self._type(like)}"
        )[0]

    def _indexed_body(self, dims, compute):
        """The region of tensor.generate or tensor.pad."""
        indices = [self._add_scalar("index") for _ in dims]
        positions = [(dim, lambda i=i: i) for dim, i in zip(dims, indices, strict=True)]
        with self._body([], positions) as lines:
            element = compute()
            self._lines.append(f"tensor.yield {self._operands([element])}")
        return [f"^bb0({self._declare(indices)}):", *lines]

    def _source(self, dtype, dims):
        """A new tensor: an argument, a constant, or what one op makes of an argument."""
        choice = self._rng.random()
        if choice < 0.15 and all(isinstance(dim, int) for dim in dims):
            return self._dense(dtype, dims)
        if 0.15 < choice < 0.19:
            return self._filled(self._term(dtype), dims)
        if 0.19 < choice < 0.27 or (dtype == "i1" and 0.27 < choice < 0.4):
            return self._iota(dtype, dims)
        if dtype in BOUNDARY and choice < (0.6 if dtype == "i1" else 0.88):
            return self._input(dtype, dims)
        given = self._pick_type(BOUNDARY) if dtype in BOUNDARY else get_boundary_type(dtype)
        return self._map([self._input(given, dims)], dtype, lambda e: self._compute([e], dtype))

    def _find(self, dtype, dims):
        """A tensor of just this type, which may have other uses."""
        found = [t for t in self._tensors if (t.dtype, t.dims) == (dtype, tuple(dims))]
        return self._pick(found) if found and self._flip(0.4) else self._source(dtype, dims)

    def _dest(self, dtype, dims):
        """For an op that writes all of it and reads none."""
        return self._empty(dtype, dims) if self._flip(0.88) else self._find(dtype, dims)

    def _match(self, tensor, nest):
        """A loop of its own for each dimension of `tensor`, or None where there is none."""
        loops = []
        for dim in reversed(tensor.dims):
            free = [i for i, size in enumerate(nest) if size == dim and i not in loops]
            loops.insert(0, (free[-1] if self._flip(0.8) else self._pick(free)) if free else None)
        return loops

    def _choose_loops(self, loops):
        """Those that an operand follows: all in order, or else a broadcast or a permutation."""
        loops = list(loops)
        if self._flip(0.45):
            absent = self._pick([[], [None]])
            loops = [kept for loop in loops for kept in ([loop] if self._flip() else absent)]
        return self._shuffle(loops) if self._flip(0.15) else loops

    def _operand(self, nest, dtype=None):
        """Any tensor that a nest can read, whether it is in scope or new."""
        if self._flip(0.45):
            for tensor in self._shuffle(self._tensors):
                loops = self._match(tensor, nest)
                if dtype in (None, tensor.dtype) and tuple(get_dims(nest, loops)) == tensor.dims:
                    return Access(tensor, along(loops))
        loops = self._choose_loops(range(len(nest)))
        while self._count_most(get_dims(nest, loops)) > 2 * self._budget:
            loops.pop(0)
        tensor = self._source(dtype or self._pick_type(), get_dims(nest, loops))
        return Access(tensor, along(loops))
