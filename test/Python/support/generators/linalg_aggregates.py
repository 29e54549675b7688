"""The steps of generated graphs that are one op for a whole loop nest, or that change signedness.

Each takes a tensor and gives one.
"""

import math

import numpy as np

from generators.linalg_scalars import get_kind
from generators.linalg_steps import LinalgSteps
from generators.linalg_types import BOUNDARY, COMPLEX, INTEGERS, UNSIGNED, WIDTHS


class AggregateSteps(LinalgSteps):
    def __init__(self, rng):
        super().__init__(rng)
        self._resources = []

    def __str__(self):
        resources = f"{{-# dialect_resources: {{builtin: {{{', '.join(self._resources)}}}}} #-}}\n"
        return super().__str__() + resources * bool(self._resources)

    def _pack(self, x):
        """Packs x, and perhaps computes on the tiles and unpacks them."""
        x = self._raise_rank(x, 1)
        rank = len(x.dims)
        inner = self._shuffle(range(rank))[: 1 + self._flip(0.4)]
        tiles = [self._pick([1, 2, 3, 4, 8]) for _ in inner]
        if self._flip(0.2):
            tiles[0] = ("addi", self._new_dim(most=3), 1)
        dims, divides = list(x.dims), True
        for axis, tile in zip(inner, tiles, strict=True):
            size = dims[axis]
            divides &= isinstance(size, int) and isinstance(tile, int) and size % tile == 0
            reach = self._derive("addi", size, self._derive("subi", tile, 1))
            dims[axis] = self._derive("divui", reach, tile)
        outer = self._shuffle(range(rank)) if self._flip(0.4) else list(range(rank))
        dest = self._empty(x.dtype, [dims[axis] for axis in outer] + tiles)
        layout = f"outer_dims_perm = {outer} inner_dims_pos = {inner}"
        layout += f" inner_tiles = {self._list_sizes(tiles)}"
        padding = "" if divides else f"padding_value({self._operands([self._term(x.dtype)])})"
        text = f"linalg.pack {x.name} {padding} {layout} into {dest.name} : {self._type(x)} ->"
        y = self._tensor_op(text, x.dtype, dest.dims)
        if self._flip(0.4):
            return y
        y = self._map([y], x.dtype, lambda element: self._compute([element], x.dtype))
        dest = self._dest(x.dtype, x.dims)
        text = f"linalg.unpack {y.name} {layout} into {dest.name} : {self._type(y)} ->"
        return self._tensor_op(text, x.dtype, x.dims)

    def _reshape_by_tensor(self, x):
        """The same sizes in another order, with some joined or a 1 added."""
        dims = self._shuffle([*x.dims, 1] if self._flip(0.3) or not x.dims else x.dims)
        if len(dims) > 1 and self._flip():
            dims[:2] = [self._derive("muli", *dims[:2])]
        dtype, sizes = self._pick(["index", "i64", "i32"]), [self._size(dim) for dim in dims]
        if dtype != "index":
            sizes = [
                self._op(f"arith.index_cast {n} : index to {dtype}", dtype).name for n in sizes
            ]
        shape = self._tensor_op(f"tensor.from_elements {', '.join(sizes)} :", dtype, [len(dims)])
        text = f"tensor.reshape {x.name}({shape.name}) : ({self._types([x, shape])}) ->"
        return self._tensor_op(text, x.dtype, dims)

    def _bitcast(self, x):
        if x.dtype in COMPLEX or x.dtype == "index":
            return self._elementwise(x)
        dtype = self._pick([t for t in WIDTHS if WIDTHS[t] == WIDTHS[x.dtype] and t != "index"])
        return self._tensor_op(f"tensor.bitcast {x.name} : {self._type(x)} to", dtype, x.dims)

    def _change_sign(self, x, dtype):
        """No other step takes a tensor of unsigned integers."""
        op = self._pick(["tensor.bitcast", "builtin.unrealized_conversion_cast"])
        y = self._tensor_op(f"{op} {x.name} : {self._type(x)} to", dtype, x.dims)
        return self._tensors.pop() if dtype in UNSIGNED else y

    def _meet_unsigned(self, x):
        """Takes an unsigned argument, and gives an unsigned result."""
        unsigned = self._pick(list(UNSIGNED))
        given = self._change_sign(self._add_argument(unsigned, *x.dims), unsigned[1:])
        y = self._map([x, given], given.dtype, lambda *xs: self._compute(list(xs), given.dtype))
        if not self._outer_lines:
            self.results.append(self._change_sign(y, unsigned))
        return y

    def _add_coordinates(self, limits, beside, *, batch_rank):
        """An argument with a position below `limits` in each row. They may repeat."""
        batch = []
        for _ in range(batch_rank):
            batch.append(self._new_dim([*beside, *batch], most=9) or 1)
        for limit in limits:
            if not isinstance(limit, int):
                batch[0] = self._derive("muli", batch[0], self._derive("minsi", limit, 1))
        indices = self._add_argument(self._pick(["i32", "i64", "index"]), *batch, len(limits))

        def draw(rng, sizes):
            ends, shape = ([self._measure(d, sizes) for d in ds] for ds in (limits, indices.dims))
            drawn = rng.integers(np.maximum(ends, 1), size=shape)
            return {indices: drawn.astype(BOUNDARY[indices.dtype])}

        self._drawers.append(draw)
        return indices

    def _choose_slices(self, x):
        """The dimensions of x that are indexed, their indices, and the shape of the slices."""
        axes = sorted(self._shuffle(range(len(x.dims)))[: 1 + self._flip(0.3)])
        ones = [1] * self._flip()
        rest = [n for i, dim in enumerate(x.dims) for n in (ones if i in axes else [dim])]
        limits = [x.dims[axis] for axis in axes]
        indices = self._add_coordinates(limits, rest, batch_rank=1 + self._flip(0.3))
        return axes, indices, [*indices.dims[:-1], *rest]

    def _gather_slices(self, x):
        x = self._raise_rank(x, 1)
        axes, indices, dims = self._choose_slices(x)
        text = f"tensor.gather {x.name}[{indices.name}] gather_dims({axes})"
        return self._tensor_op(f"{text} : ({self._types([x, indices])}) ->", x.dtype, dims)

    def _scatter_slices(self, x):
        x = self._raise_rank(x, 1)
        axes, indices, dims = self._choose_slices(x)
        new = self._find(x.dtype, dims)
        text = (
            f"tensor.scatter {new.name} into {x.name}[{indices.name}] scatter_dims({axes}) unique"
        )
        return self._tensor_op(f"{text} : ({self._types([new, x, indices])}) ->", x.dtype, x.dims)

    def _tm_tensor(self, head, inputs, outputs, dtypes, compute):
        """An op of torch-mlir, whose region takes scalars of `dtypes`."""
        elements = [self._add_scalar(dtype) for dtype in dtypes]
        with self._body(elements, []) as lines:
            yielded = compute(*elements)
            self._lines.append(f"tm_tensor.yield {self._operands([yielded])}")
        return self._define(
            outputs,
            f"tm_tensor.{head} {self._ins_outs(inputs, outputs)} {{",
            f"^bb0({self._declare(elements)}):",
            *lines,
            f"}} -> {self._types(outputs)}",
        )

    def _scatter_combining(self, x):
        x = self._raise_rank(x, 1)
        depth = int(self._rng.integers(len(x.dims))) + 1
        axes, window = self._shuffle(range(depth)), x.dims[depth:]
        indices = self._add_coordinates([x.dims[axis] for axis in axes], window, batch_rank=1)
        new = self._find(x.dtype, [indices.dims[0], *window])
        head = f"scatter {{dimension_map = array<i64: {str(axes)[1:-1]}>}} unique_indices(false)"
        return self._tm_tensor(head, [new, indices], [x], [x.dtype] * 2, self._combine_into)[0]

    def _sort(self, x):
        # The interpreter compares all pairs.
        axes = [i for i, dim in enumerate(x.dims) if self._count_most([*x.dims, dim]) < 20000]
        if not axes or x.dtype in COMPLEX:
            return self._elementwise(x)
        outputs = [x, *(self._find(self._pick_type(), x.dims) for _ in range(self._flip()))]
        orders = {"float": "oge ole ogt ult", "integer": "sge sle sgt ult"}[get_kind(x.dtype)]

        def compare(a, b, *_):
            return self._compare(a, b, self._pick(orders.split()))

        dtypes = [output.dtype for output in outputs for _ in range(2)]
        head = f"sort dimension({self._pick(axes)})"
        return self._pick(self._tm_tensor(head, [], outputs, dtypes, compare))

    def _scan_along(self, x):
        x = self._raise_rank(x, 1)
        axis = int(self._rng.integers(len(x.dims)))
        first = self._initial(x.dtype, x.dims[:axis] + x.dims[axis + 1 :])
        head = f"scan dimension({axis}) inclusive({self._pick(['true', 'false'])})"
        outputs = [self._dest(x.dtype, x.dims), first]
        y, last = self._tm_tensor(head, [x], outputs, [x.dtype] * 2, self._combine_into)
        return y if self._flip(0.8) else last

    def _dense(self, dtype, dims):
        """Narrow integers may lie in a resource, with one or several in a byte."""
        count, width = math.prod(dims), INTEGERS.get(dtype, 64)
        if width > 4 or not 0 < count <= 300 or self._flip():
            return super()._dense(dtype, dims)
        is_packed = count > 1 and self._flip()
        size = -(-count * width // 8) if is_packed else count
        data = self._rng.integers(256 if is_packed else 2**width, size=size, dtype=np.uint8)
        name = f"r{len(self._resources)}"
        self._resources.append(f'{name}: "0x01000000{data.tobytes().hex()}"')
        return self._tensor_op(f"arith.constant dense_resource<{name}> :", dtype, dims)


# How often each is drawn.
AGGREGATE_STEPS = {
    AggregateSteps._pack: 2,
    AggregateSteps._reshape_by_tensor: 1.5,
    AggregateSteps._bitcast: 0.7,
    AggregateSteps._meet_unsigned: 1,
    AggregateSteps._gather_slices: 1.5,
    AggregateSteps._scatter_slices: 1,
    AggregateSteps._scatter_combining: 1,
    AggregateSteps._sort: 1,
    AggregateSteps._scan_along: 1,
}
