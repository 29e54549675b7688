"""Draws the graphs that other front ends bring: linalg, tensor and scf ops, and arguments."""

import math
import re
from typing import ClassVar

from generators.linalg_aggregates import AGGREGATE_STEPS, AggregateSteps
from generators.linalg_contractions import ContractionSteps
from generators.linalg_nests import Access, along, whole
from generators.linalg_ordered import OrderedSteps
from generators.linalg_steps import LinalgSteps
from generators.linalg_types import BOUNDARY, COMPLEX, get_boundary_type


class TensorSteps(AggregateSteps):
    def _choose_slice(self, x):
        """Returns its dimensions, and its offsets, sizes and strides as text."""
        offsets, sizes, strides = [], [], []
        for dim in x.dims:
            is_static, is_whole = isinstance(dim, int), self._flip(0.45)
            first = 0 if is_whole else int(self._rng.integers(dim if is_static else 3))
            stride = 1 if is_whole else self._pick([1, 1, 1, 2, 3])
            size = self._count_steps(dim, first + 1, stride)
            if is_static and not is_whole and self._flip():
                size = self._pick([1, int(self._rng.integers(1, size + 1))])
            offset = self._derive("minsi", dim, first) if first else 0
            if is_static and first and self._flip(0.2):
                offset = self._add_argument("index", kind="scalar")
                self._drawers.append(
                    lambda rng, _, v=offset, n=first: {v: int(rng.integers(n + 1))}
                )
                offset = offset.name
            offsets.append(offset)
            sizes.append(size)
            strides.append(stride)
        dims = [n for n in sizes if n != 1 or self._flip(0.3)] if self._flip() else sizes
        return dims, " ".join(map(self._list_sizes, (offsets, sizes, strides)))

    def _extract_slice(self, x, dims, where):
        text = f"tensor.extract_slice {x.name}{where} : {self._type(x)} to"
        return self._tensor_op(text, x.dtype, dims)

    def _insert_slice(self, part, x, where):
        text = f"tensor.insert_slice {part.name} into {x.name}{where} : {self._type(part)} into"
        return self._tensor_op(text, x.dtype, x.dims)

    def _slice(self, x):
        return self._extract_slice(x, *self._choose_slice(x))

    def _update_slice(self, x):
        dims, where = self._choose_slice(x)
        if self._flip():
            return self._insert_slice(self._find(x.dtype, dims), x, where)
        part = self._keep_type(self._extract_slice(x, dims, where))
        return self._insert_slice(
            part, x if self._flip(0.7) else self._find(x.dtype, x.dims), where
        )

    def _pad(self, x):
        x = self._raise_rank(x, 1)
        low, high = ([self._pick([0, 0, 1, 2]) for _ in x.dims] for _ in range(2))
        if self._flip(0.2):
            high[-1] = self._new_dim(x.dims[:-1], most=9)
        dims = [
            self._derive("addi", self._derive("addi", dim, before), after)
            for dim, before, after in zip(x.dims, low, high, strict=True)
        ]
        head = f"tensor.pad {x.name} low{self._list_sizes(low)} high{self._list_sizes(high)} {{"
        filler = self._term(x.dtype) if self._flip(0.85) else None
        lines = self._indexed_body(dims, lambda: filler or self._term(x.dtype))
        like = self._add_value(x.dtype, *dims)
        return self._define([like], head, *lines, f"}} : {self._type(x)} to {self._type(like)}")[0]

    def _concat(self, x):
        x = self._raise_rank(x, 1)
        axis = int(self._rng.integers(len(x.dims)))
        before, after, parts, total = x.dims[:axis], x.dims[axis + 1 :], [x], x.dims[axis]
        for _ in range(1 + self._flip(0.25)):
            dim = x.dims[axis] if self._flip(0.4) else self._new_dim(before + after)
            parts.append(self._find(x.dtype, [*before, dim, *after]))
            total = self._derive("addi", total, dim)
        parts = self._shuffle(parts)
        text = f"tensor.concat dim({axis}) {self._names(parts)} : ({self._types(parts)}) ->"
        return self._tensor_op(text, x.dtype, [*before, total, *after])

    def _reshape(self, x):
        if not x.dims or self._flip(0.2):
            return self._unsqueeze(x)
        axis = int(self._rng.integers(len(x.dims)))
        before, dim, after = x.dims[:axis], x.dims[axis], x.dims[axis + 1 :]
        if after and self._flip(0.7):
            text = f"{x.name} {self._group(axis, len(x.dims))} : {self._type(x)} into"
            dims = [*before, self._derive("muli", dim, after[0]), *after[1:]]
            return self._tensor_op(f"tensor.collapse_shape {text}", x.dtype, dims)
        if isinstance(dim, int) and dim:
            outer = self._pick([n for n in range(1, dim + 1) if dim % n == 0])
            return self._expand(x, axis, [*before, outer, dim // outer, *after])
        if isinstance(dim, tuple) and dim[0] == "muli":
            return self._expand(x, axis, [*before, *self._shuffle(dim[1:]), *after])
        return self._unsqueeze(x)

    def _recast(self, x):
        """Hides static sizes for one step, or for good."""
        y = self._blur(x, chance=1)
        if y is x or self._flip():
            return y
        y = self._keep_type(y)
        return self._tensor_op(f"tensor.cast {y.name} : {self._type(y)} to", x.dtype, x.dims)

    def _insert(self, element, x, position):
        text = f"tensor.insert {element.name} into {x.name}[{self._names(position)}] :"
        return self._tensor_op(text, x.dtype, x.dims)

    def _through_scalars(self, x):
        """Takes elements out of a tensor, where later bodies may use them too."""
        if not self._has_elements(x):
            return self._through_scalars(self._reduce(x, list(range(len(x.dims)))))
        element = self._compute([self._extract(x)], x.dtype)
        self._scalars.append(element)
        if self._flip():
            return self._insert(element, x, [self._index_into(dim) for dim in x.dims])
        dims = self._pick([[], [1], [3], [2, 2]])
        elements = [element] + [self._term(x.dtype) for _ in range(math.prod(dims) - 1)]
        return self._tensor_op(f"tensor.from_elements {self._names(elements)} :", x.dtype, dims)

    def _keep_type(self, x):
        """Any step, and what brings its result back to the type of x."""
        y = self._step(x)
        return y if (y.dtype, y.dims) == (x.dtype, x.dims) else self._merge(x, y)


class Graph(OrderedSteps, TensorSteps, ContractionSteps):
    """A function `f` of a few steps, each of which takes the result of an earlier one."""

    def __init__(self, rng):
        super().__init__(rng)
        # Each program prefers a few steps, so that rare ones meet each other often.
        self._weights = rng.exponential(size=len(self._STEPS)) * list(self._STEPS.values())
        self._depth, dims = 0, []
        for _ in range(self._pick([0, 1, 1, 1, 2, 2, 2, 2, 2, 2, 2, 3, 3, 3, 3, 4])):
            dims.insert(0, self._new_dim(dims))
        values = [self._source(self._pick_type(), dims)]
        for _ in range(rng.integers(2, 6)):
            values.append(self._step(values[-1] if self._flip(0.8) else self._pick(values)))
        uses = re.findall(r"%\w+", "\n".join(self._lines))
        unused = [v for v in values[1:-1] if uses.count(v.name) == 1]
        others = [self._pick(self._tensors) for _ in range(self._pick([0, 0, 0, 1, 2]))]
        for value in values[-1:] + unused + others:
            self._add_results(value)
        self.results += [s for s in self._scalars if s.dtype in ("i64", "index", "f64")]

    def _add_results(self, x):
        if x.dtype in BOUNDARY:
            self.results.append(x)
        elif x.dtype in COMPLEX:
            part = COMPLEX[x.dtype]
            self.results += [
                self._map([x], part, lambda z, op=op: self._op(f"{op} {self._operands([z])}", part))
                for op in ("complex.re", "complex.im")
            ]
        else:
            self.results.append(self._cast(x, get_boundary_type(x.dtype)))

    def _step(self, x):
        if self._count_most(x.dims) > 4 * self._budget or len(x.dims) > 5:
            return self._reduce(x)
        if 0 in x.dims:
            # Upstream's verifiers take a slice or a window of it for an access out of bounds.
            steps = [self._elementwise, self._reduce, self._product, self._mp_matmul, self._pad]
            return self._pick([*steps, self._concat, self._reshape, self._gather])(x)
        if self._depth > 1:
            return self._elementwise(x)
        steps = list(self._STEPS)
        self._depth += 1
        y = steps[self._rng.choice(len(steps), p=self._weights / self._weights.sum())](self, x)
        self._depth -= 1
        return y

    def _layer(self, x):
        """A product, and some of the elementwise ops that follow one."""
        x = self._pick([self._product, self._named_product, self._mp_matmul])(x)
        while self._flip():
            x = self._pick([self._elementwise, self._mask])(x)
        return x

    # Control flow

    def _for(self, end, stride, initial, compute):
        """`compute` takes the position and the carried tensors, and gives the latter."""
        bounds = f"{self._size(0)} to {self._size(end)} step {self._size(stride)}"
        index, carried = (
            self._add_scalar("index"),
            [self._add_value(t.dtype, *t.dims) for t in initial],
        )
        with self._region() as lines:
            self._scalars.append(index)
            self._tensors += carried
            self._yield(compute(index, *carried))
        pairs = ", ".join(f"{a.name} = {b.name}" for a, b in zip(carried, initial, strict=True))
        head = f"scf.for {index.name} = {bounds} iter_args({pairs}) -> ({self._types(initial)}) {{"
        return self._define(initial, head, *lines, "}")

    def _repeat(self, x):
        count = self._new_dim(most=3)
        if self._flip(0.7):
            return self._for(count, 1, [x], lambda _, y: [self._keep_type(y)])[0]

        def rotate(_, a, b):
            return [b, self._merge(a, self._step(b)) if self._flip(0.8) else a]

        return self._pick(self._for(count, 1, [x, self._find(x.dtype, x.dims)], rotate))

    def _while(self, x):
        first, end = self._size(0), self._as_index(self._size(self._new_dim(most=3)))
        before, after = (
            [self._add_scalar("index"), self._add_value(x.dtype, *x.dims)] for _ in range(2)
        )
        with self._region() as condition:
            goes_on = self._compare(before[0], end, "slt")
            self._lines.append(f"scf.condition({goes_on.name}) {self._operands(before)}")
        with self._region() as body:
            self._tensors.append(after[1])
            count = self._apply("arith.addi", after[0], self._constant("index", 1))
            self._yield([count, self._keep_type(after[1])])
        types, results = (
            self._types(before),
            [self._add_scalar("index"), self._add_value(x.dtype, *x.dims)],
        )
        self._lines += [
            f"{self._names(results)} = scf.while ({before[0].name} = {first},"
            f" {before[1].name} = {x.name}) : ({types}) -> ({types}) {{",
            *condition,
            "} do {",
            f"^bb0({self._declare(after)}):",
            *body,
            "}",
        ]
        self._tensors.append(results[1])
        return results[1]

    def _branch(self, x):
        if self._has_elements(x) and self._flip(0.4):
            condition = self._convert(self._extract(x), "i1")
        elif x.dims and self._flip(0.3):
            condition = self._test(self._as_index(self._size(self._pick(x.dims))))
        else:
            condition = self._add_argument("i1", kind="scalar")
        with self._region() as taken:
            self._yield([self._keep_type(x)])
        with self._region() as other:
            self._yield([self._keep_type(x) if self._flip(0.4) else self._find(x.dtype, x.dims)])
        head = f"scf.if {condition.name} -> ({self._type(x)}) {{"
        return self._define([x], head, *taken, "} else {", *other, "}")[0]

    def _locate_tile(self, x, axis, index, size):
        offsets = [index.name if i == axis else 0 for i in range(len(x.dims))]
        sizes = [*x.dims[:axis], size, *x.dims[axis + 1 :]]
        return " ".join(map(self._list_sizes, (offsets, sizes, [1] * len(x.dims))))

    def _for_each_slice(self, x):
        """A loop along one dimension, which may be parallel."""
        x = self._raise_rank(x, 1)
        axis, is_parallel = int(self._rng.integers(len(x.dims))), self._flip(0.3)
        dims = x.dims[:axis] + x.dims[axis + 1 :]
        dest = self._dest(x.dtype, x.dims) if self._flip() else x

        def compute(index, carried):
            where = self._locate_tile(x, axis, index, 1)
            source = carried if dest is x and self._flip() else x
            return self._keep_type(self._extract_slice(source, dims, where)), where

        def advance(index, carried):
            self._tensors.remove(carried)  # Part of it may be unspecified.
            part, where = compute(index, carried)
            return [self._insert_slice(part, carried, where)]

        if not is_parallel:
            return self._for(x.dims[axis], 1, [dest], advance)[0]
        index, shared = self._add_scalar("index"), self._add_value(x.dtype, *x.dims)
        end = self._list_sizes([x.dims[axis]])[1:-1]
        with self._region() as lines:
            part, where = compute(index, shared)
            self._lines.append(
                f"scf.forall.in_parallel {{ tensor.parallel_insert_slice {part.name} into"
                f" {shared.name}{where} : {self._type(part)} into {self._type(x)} }}"
            )
        head = f"scf.forall ({index.name}) in ({end}) shared_outs({shared.name} = {dest.name})"
        return self._define([x], f"{head} -> ({self._type(x)}) {{", *lines, "}")[0]

    def _for_each_tile(self, x):
        """An elementwise op or a reduction as tiling leaves it, with a shorter last tile."""
        x = self._raise_rank(x, 1)
        axis, step = int(self._rng.integers(len(x.dims))), self._pick([2, 3, 8, 16])
        before, after, reduces = x.dims[:axis], x.dims[axis + 1 :], self._flip(0.4)

        def advance(index, carried):
            limit = (
                f"affine_map<(i)[n] -> ({step}, n - i)>({index.name})[{self._size(x.dims[axis])}]"
            )
            size = self._op(f"affine.min {limit}", "index").name
            where = self._locate_tile(x, axis, index, size)
            tile = self._extract_slice(x, [*before, size, *after], where)
            self._tensors.remove(carried)  # Part of it may be unspecified.
            part = self._map([tile], x.dtype, lambda e: self._compute([e], x.dtype))
            if not reduces:
                return [self._insert_slice(part, carried, where)]
            total = Access(carried, along(i for i in range(len(x.dims)) if i != axis))

            def combine(given, old):
                return [self._combine_into(old[0], given[0])]

            return self._generic(part.dims, [whole(part)], [total], combine, [axis])

        dest = self._initial(x.dtype, before + after) if reduces else self._dest(x.dtype, x.dims)
        return self._for(x.dims[axis], step, [dest], advance)[0]

    def _scatter(self, x):
        """Updates slices of x at indices that may repeat."""
        x = self._raise_rank(x, 1)
        indices = self._add_indices(x.dims[0], x.dims[1:])
        if 0 in indices.dims:
            return x
        updates = self._find(x.dtype, indices.dims + x.dims[1:])

        def advance(step, carried):
            index = self._convert(self._extract(indices, [step]), "index")
            if len(x.dims) == 1:
                old, new = self._extract(carried, [index]), self._extract(updates, [step])
                return [self._insert(self._combine_into(old, new), carried, [index])]
            where = self._locate_tile(x, 0, index, 1)
            old = self._extract_slice(carried, x.dims[1:], where)
            new = self._extract_slice(updates, x.dims[1:], self._locate_tile(updates, 0, step, 1))
            part = self._map([old, new], x.dtype, self._combine_into) if self._flip(0.7) else new
            return [self._insert_slice(part, carried, where)]

        return self._for(indices.dims[0], 1, [x], advance)[0]

    # How often each is drawn.
    _STEPS: ClassVar = {
        LinalgSteps._elementwise: 10,
        LinalgSteps._named_elementwise: 3,
        LinalgSteps._mask: 2,
        LinalgSteps._transpose: 2,
        LinalgSteps._broadcast: 1,
        LinalgSteps._reduce: 5,
        LinalgSteps._normalize: 4,
        _layer: 8,
        LinalgSteps._window: 4,
        LinalgSteps._named_window: 3,
        ContractionSteps._convolve: 1.5,
        ContractionSteps._dequantized_product: 1,
        LinalgSteps._read_part: 3,
        LinalgSteps._write_part: 2,
        LinalgSteps._shift: 1,
        LinalgSteps._gather: 2,
        OrderedSteps._scan: 2,
        OrderedSteps._fold: 2,
        OrderedSteps._reduce_gathered: 2,
        OrderedSteps._read_where_inside: 1.5,
        OrderedSteps._normalize_blocks: 1.5,
        TensorSteps._slice: 3,
        TensorSteps._update_slice: 2,
        TensorSteps._pad: 2,
        TensorSteps._concat: 2,
        TensorSteps._reshape: 4,
        TensorSteps._recast: 1,
        TensorSteps._through_scalars: 1,
        _repeat: 1.5,
        _while: 0.5,
        _branch: 1.5,
        _for_each_slice: 1.5,
        _for_each_tile: 1,
        _scatter: 1,
        **AGGREGATE_STEPS,
    }
