"""The steps of generated graphs that are convolutions, or products of dequantized weights."""

import math

from generators.linalg_nests import Access, along, get_dims, whole
from generators.linalg_steps import LinalgSteps

_FLOATS = ["f32", "f32", "f16", "bf16", "bf16", "f64", "f8E4M3FN"]
# Channels on both sides of a vector and of a tile.
_CHANNELS = [1, 2, 3, 4, 8, 16, 17, 24, 33, 70]
# The interpreter affords about so many products.
_TERMS = 60000


class ContractionSteps(LinalgSteps):
    def _pick_size(self, sizes, most=math.inf):
        size = self._pick([n for n in sizes if n <= most] or [1])
        if self._flip(self._static_share):
            return size
        dim = f"d{len(self._choices)}"
        self._choices[dim] = [size, size, *(n for n in sizes if n < size)]
        return dim

    def _regroup(self, x, axis, count):
        """Joins `count` dimensions of x, from `axis` on."""
        size = x.dims[axis]
        for dim in x.dims[axis + 1 : axis + count]:
            size = self._derive("muli", size, dim)
        dims = [*x.dims[:axis], size, *x.dims[axis + count :]]
        groups = [[i] for i in range(axis)] + [list(range(axis, axis + count))]
        groups += [[i] for i in range(axis + count, len(x.dims))]
        text = f"tensor.collapse_shape {x.name} {groups} : {self._type(x)} into"
        return self._tensor_op(text, x.dtype, dims)

    def _pad_image(self, x, axes):
        low, high = (
            [self._pick([0, 1, 1, 2, 3]) * (i in axes) for i in range(len(x.dims))] for _ in "lh"
        )
        if self._flip(0.15):
            low[axes[-1]] = self._pick_size([0, 1, 2])
        dims = [
            self._derive("addi", self._derive("addi", dim, before), after)
            for dim, before, after in zip(x.dims, low, high, strict=True)
        ]
        head = f"tensor.pad {x.name} low{self._list_sizes(low)} high{self._list_sizes(high)} {{"
        filler = self._constant(x.dtype, 0) if self._flip(0.6) else self._term(x.dtype)
        lines = self._indexed_body(dims, lambda: filler)
        like = self._add_value(x.dtype, *dims)
        return self._define([like], head, *lines, f"}} : {self._type(x)} to {self._type(like)}")[0]

    def _follow(self, x):
        """Some of the elementwise ops that follow a layer."""
        while self._flip(0.4):
            x = self._elementwise(x)
        return x

    def _find_image(self, x, channels_last, rank):
        """x if it can be an image of that rank, and otherwise a new one."""
        if len(x.dims) == rank + 2 and x.dtype in (*_FLOATS, "i8") and self._flip(0.8):
            return x
        dims = [self._pick_size([1, 1, 2]), self._pick_size(_CHANNELS)]
        for _ in range(rank):
            dims.append(self._pick_size([1, 4, 5, 7, 9, 18], 600 // self._count_most(dims)))
        dims = [dims[0], *dims[2:], dims[1]] if channels_last else dims
        return self._source(self._pick([*_FLOATS, "i8", "i8", "i16"]), dims)

    def _convolve(self, x):
        """With any rank, channel order, groups, padding, order of the sum and zero points."""
        channels_last = self._flip()
        rank = len(x.dims) - 2 if 3 <= len(x.dims) <= 5 else self._pick([1, 2, 2, 2, 3])
        x = self._find_image(x, channels_last, rank)
        axis = rank + 1 if channels_last else 1
        spatial = [i for i in range(1, rank + 2) if i != axis]
        x = self._pad_image(x, spatial) if self._flip(0.7) else x
        if 0 in x.dims:
            return x

        nest, position, taps = list(x.dims), whole(x).position, []
        for i in spatial:
            size, stride, dilation, nest[i] = self._choose_window(nest[i])
            position[i] = f"l{i} * {stride} + l{len(nest)} * {dilation}"
            taps.append(len(nest))
            nest.append(size)
        kind = self._pick(["dense", "dense", "depthwise", "grouped"])
        channels, kept = nest[axis], [axis]
        if kind == "grouped" and isinstance(channels, int):
            nest[axis] = self._pick([n for n in range(1, 5) if channels % n == 0])
            nest.append(channels // nest[axis])
            x = self._expand(x, axis, [*x.dims[:axis], nest[axis], nest[-1], *x.dims[axis + 1 :]])
            position.insert(axis + 1, f"l{len(nest) - 1}")
            taps.insert(self._pick([0, rank]), len(nest) - 1)
        elif kind != "depthwise":
            taps.insert(self._pick([0, rank]), kept.pop())
        if kind != "depthwise" or self._flip(0.2):
            kept.append(len(nest))
            nest.append(self._pick_size(_CHANNELS, _TERMS // self._count_most(nest)))
        # Loops are numbered in the order of the sum.
        order = [i for i in range(len(nest)) if i not in taps] + taps
        nest = get_dims(nest, order)
        position = [_renumber(index, order) for index in position]
        kept, taps, spatial = ([order.index(i) for i in loops] for loops in (kept, taps, spatial))

        stored = self._shuffle(taps) if self._flip(0.2) else taps
        stored = kept + stored if self._flip(0.6) else stored + kept
        is_integer = x.dtype.startswith("i")
        acc = "i32" if is_integer else "f64" if x.dtype == "f64" else "f32"
        acc = x.dtype if x.dtype in ("f16", "bf16") and self._flip(0.1) else acc
        w = self._find(x.dtype, get_dims(nest, stored))
        if not is_integer and self._flip(0.15):
            w = self._dequantize(self._input("i8", w.dims), [0], x.dtype)
        inputs = [Access(x, position), Access(w, along(stored))]
        zeros = [self._term(acc) if is_integer and self._flip() else None for _ in inputs]

        def multiply_add(given, old):
            operands = [self._convert(element, acc) for element in given]
            operands = [
                self._apply("arith.subi", operand, zero) if zero else operand
                for operand, zero in zip(operands, zeros, strict=True)
            ]
            return self._multiply_add(operands, old)

        loops = [0, *spatial, *kept] if channels_last else [0, *kept, *spatial]
        total = Access(self._initial(acc, get_dims(nest, loops)), along(loops))
        y = self._follow(self._generic(nest, inputs, [total], multiply_add, taps)[0])
        if len(kept) == 2 and y.dims == total.tensor.dims and self._flip(0.7):
            y = self._follow(self._regroup(y, loops.index(kept[0]), 2))
        return y

    def _dequantize(self, codes, loops, dtype):
        """Each scale and zero point follows `loops`."""
        stored = [i if i in loops else None for i in range(len(codes.dims))]
        stored = stored if self._flip() else loops
        inputs = [whole(codes)] + [
            Access(self._input(given, get_dims(codes.dims, stored)), along(stored))
            for given in [self._pick([dtype, "f16"]), "i8"][: 1 + self._flip()]
        ]
        narrow = self._pick(["i4", "i8"]) if codes.dtype == "i8" else codes.dtype

        def compute(given, _):
            code, scale, *zero = given
            number = self._convert(self._convert(code, narrow), "f32")
            if zero:
                number = self._apply("arith.subf", number, self._convert(zero[0], "f32"))
            factors = self._shuffle([number, self._convert(scale, "f32")])
            return [self._convert(self._apply("arith.mulf", *factors), dtype)]

        return self._generic(codes.dims, inputs, [whole(self._empty(dtype, codes.dims))], compute)[
            0
        ]

    def _unpack(self, dtype, dims, count):
        """Codes of which `count` neighbours along the last of `dims` share an integer."""
        words = self._input(dtype, [*dims[:-1], dims[-1] // count])
        shifts = self._tensor_op(
            f"arith.constant dense<{list(range(0, 4 * count, 4))}> :", dtype, [count]
        )
        nest = [*words.dims, count]

        def compute(given, _):
            shifted = self._apply(self._pick(["arith.shrui", "arith.shrsi"]), *given)
            return [self._apply("arith.andi", shifted, self._constant(dtype, 15))]

        inputs = [whole(words), Access(shifts, along([len(dims)]))]
        codes = self._generic(nest, inputs, [whole(self._empty(dtype, nest))], compute)[0]
        return self._regroup(codes, len(dims) - 1, 2)

    def _dequantized_product(self, x):
        """Weights with a scale for each row or each group, in either order and on either side."""
        dtype = self._pick(["f32", "f32", "f16", "bf16"])
        size, count = self._pick([4, 8, 16, 32, 32, 48, 128]), self._pick([1, 2, 3, 5])
        k = size * count - self._pick([0, 0, 0, 3]) * (count == 1)
        n = self._pick_size([1, 5, 16, 33, 70], 8000 // k)
        if x.dims[-1:] != (k,) or x.dtype != dtype:
            m = self._pick_size([1, 1, 2, 5, 8, 9, 30], _TERMS // self._count_most([n, k]))
            x = self._source(dtype, [m, k])

        is_along_k, packing = self._flip(0.7), self._pick([None, None, ("i8", 2), ("i32", 8)])
        if packing and is_along_k and k % packing[1] == 0:
            codes = self._unpack(packing[0], [n, k], packing[1])
        else:
            codes = self._input("i8", [n, k] if is_along_k else [k, n])
        axis = int(is_along_k)
        if count == 1:
            w = self._dequantize(codes, [1 - axis], dtype)
        else:
            dims = [n, count, size] if is_along_k else [count, size, n]
            w = self._dequantize(self._expand(codes, axis, dims), [0, 2 - axis], dtype)
            w = self._regroup(w, axis, 2)

        rank = len(x.dims)
        nest, stored = [*x.dims, n], [rank, rank - 1] if is_along_k else [rank - 1, rank]
        if self._flip(0.3):
            dest = self._empty(dtype, w.dims[::-1])
            text = f"linalg.transpose {self._ins_outs([w], [dest])} permutation = [1, 0]"
            w, stored = self._define([dest], text)[0], stored[::-1]
        loops = [*range(rank - 1), rank] if self._flip(0.75) else [rank, *range(rank - 1)]
        total = Access(self._initial("f32", get_dims(nest, loops)), along(loops))
        inputs = [whole(x), Access(w, along(stored))]
        return self._follow(self._generic(nest, inputs, [total], self._multiply_add, [rank - 1])[0])


def _renumber(index, order):
    return " ".join(f"l{order.index(int(w[1:]))}" if w[0] == "l" else w for w in index.split())
