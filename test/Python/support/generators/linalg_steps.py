"""The steps of generated graphs that are linalg ops. Each takes a tensor and gives one."""

from generators.linalg_nests import Access, Nests, along, get_dims, whole, write_maps
from generators.linalg_scalars import get_kind
from generators.linalg_types import BOUNDARY, FLOATS, INTEGERS, WIDTHS
from oracle import DTYPES

# The dimensions of the two inputs and the result. A capital is read through a window: H through
# the one of size t that moves with h, and W through u and w.
_PRODUCTS = {
    "dot": "k,k,",
    "matvec": "mk,k,m",
    "vecmat": "k,kn,n",
    "matmul": "mk,kn,mn",
    "quantized_matmul": "mk,kn,mn",
    "batch_matvec": "bmk,bk,bm",
    "batch_vecmat": "bk,bkn,bn",
    "batch_matmul": "bmk,bkn,bmn",
    "batch_reduce_matmul": "bmk,bkn,mn",
    "mmt4d": "mkij,nklj,mnil",
}
_WINDOWS = {
    "conv_1d": "W,u,w",
    "conv_2d": "HW,tu,hw",
    "conv_1d_ncw_fcw": "ncW,fcu,nfw",
    "conv_1d_nwc_wcf": "nWc,ucf,nwf",
    "conv_2d_nchw_fchw": "ncHW,fctu,nfhw",
    "conv_2d_nhwc_hwcf": "nHWc,tucf,nhwf",
    "depthwise_conv_1d_nwc_wc": "nWc,uc,nwc",
    "depthwise_conv_2d_nchw_chw": "ncHW,ctu,nchw",
    "pooling_ncw_sum": "ncW,u,ncw",
    "pooling_ncw_max": "ncW,u,ncw",
    "pooling_nwc_sum": "nWc,u,nwc",
    "pooling_nwc_min": "nWc,u,nwc",
    "pooling_nchw_sum": "ncHW,tu,nchw",
    "pooling_nchw_max": "ncHW,tu,nchw",
    "pooling_nhwc_max": "nHWc,tu,nhwc",
}
_NAMED_BINARY = {"float": "add sub mul div max min", "integer": "add mul", "complex": "add sub mul"}
_TENSOR_BINARY = {"float": "addf subf mulf maximumf", "integer": "addi muli xori shli shrsi minui"}
_WIDER = {"i1": "i32", "i2": "i8", "i4": "i32", "i8": "i32", "i16": "i32", "i32": "i64"}
_WIDER |= {dtype: "f32" for dtype, width in FLOATS.items() if width < 32}


class LinalgSteps(Nests):
    def _vary_type(self, dtype):
        return dtype if self._flip(0.65) else self._pick_type()

    def _elementwise(self, x, nest=None, inputs=None):
        """With broadcasts, permutations, several results, or an update of the destination."""
        nest = list(x.dims if nest is None else nest)
        inputs = inputs or [whole(x)]
        if len(nest) < 4 and self._flip(0.12):
            nest.append(self._new_dim(nest))
        for _ in range(self._pick([0, 0, 1, 1, 1, 2])):
            inputs.append(self._operand(nest, x.dtype if self._flip() else None))
        updates, outputs = self._flip(0.1), []
        for _ in range(1 + self._flip(0.12)):
            loops = list(range(len(nest)))
            loops = self._shuffle(loops) if self._flip(0.15) else loops
            make = self._find if updates else self._dest
            outputs.append(
                Access(make(self._vary_type(x.dtype), get_dims(nest, loops)), along(loops))
            )

        def compute(given, old):
            return [self._compute(given + [o] * updates, o.dtype) for o in old]

        return self._pick(self._generic(nest, self._shuffle(inputs), outputs, compute))

    def _mask(self, x):
        mask = self._operand(x.dims, "i1")

        def compute(given, _):
            return [self._select(given[0], *self._shuffle([given[1], self._term(x.dtype)]))]

        dest = self._dest(x.dtype, x.dims)
        return self._generic(x.dims, [mask, whole(x)], [whole(dest)], compute)[0]

    def _named_elementwise(self, x):
        kind, choice = get_kind(x.dtype), self._rng.random()
        if choice < 0.15:
            return self._named("copy", [x], self._dest(self._pick_named_cast(x.dtype), x.dims))
        y = self._find(x.dtype, x.dims)
        if choice < 0.3:
            mask = self._find("i1", x.dims)
            return self._named("select", [mask, x, y], self._dest(x.dtype, x.dims))
        if choice < 0.5 and kind in _TENSOR_BINARY:
            op = self._pick(_TENSOR_BINARY[kind].split())
            return self._tensor_op(f"arith.{op} {x.name}, {y.name} :", x.dtype, x.dims)
        if choice < 0.75 and x.dtype != "index":
            op = self._pick(_NAMED_BINARY[kind].split())
            op = (
                op
                if self._flip(0.7) or op in ("max", "min")
                else (f"elementwise kind=#linalg.elementwise_kind<{op}>")
            )
            return self._named(op, [x, y], self._dest(x.dtype, x.dims))
        updates = self._flip(0.15)
        dest = (self._find if updates else self._dest)(self._vary_type(x.dtype), x.dims)

        def compute(given, old):
            return [self._compute(given + old * updates, dest.dtype)]

        block, lines = self._linalg_body(x.dims, range(len(x.dims)), [x, y], [dest], compute)
        head = f"linalg.map {self._ins_outs([x, y], [dest])} ({block}) {{"
        return self._define([dest], head, *lines, "}")[0]

    def _pick_named_cast(self, dtype):
        """A type that named ops can convert `dtype` to."""
        other = self._pick_type()
        if not {dtype, other} <= WIDTHS.keys() - {"index"}:
            return dtype
        return (
            dtype
            if get_kind(dtype) == get_kind(other) and WIDTHS[dtype] == WIDTHS[other]
            else other
        )

    def _transpose(self, x):
        x = self._raise_rank(x, 2)
        order = [int(i) for i in self._rng.permutation(len(x.dims))]
        dest = self._dest(x.dtype, get_dims(x.dims, order))
        text = f"linalg.transpose {self._ins_outs([x], [dest])} permutation = {order}"
        return self._define([dest], text)[0]

    def _broadcast(self, x):
        axis = int(self._rng.integers(len(x.dims) + 1))
        dest = self._dest(x.dtype, [*x.dims[:axis], self._new_dim(x.dims) or 1, *x.dims[axis:]])
        text = f"linalg.broadcast {self._ins_outs([x], [dest])} dimensions = [{axis}]"
        return self._define([dest], text)[0]

    # Reductions

    def _initial(self, dtype, dims):
        if self._flip(0.2):
            return self._find(dtype, dims)
        return self._filled(self._constant(dtype, 0 if self._flip(0.7) else None), dims)

    def _total(self, dtype, nest, reduced):
        """The destination of a reduction."""
        absent = [None] if self._flip(0.25) else []
        loops = [kept for i in range(len(nest)) for kept in (absent if i in reduced else [i])]
        loops = self._shuffle(loops) if self._flip(0.12) else loops
        return Access(self._initial(dtype, get_dims(nest, loops)), along(loops))

    def _pick_acc(self, dtype):
        return _WIDER.get(dtype, dtype) if self._flip(0.6) else dtype

    def _reduce_nest(self, nest, inputs, reduced):
        dtype = self._pick_acc(inputs[0].tensor.dtype)
        outputs = [self._total(dtype, nest, reduced)]
        finds_index = self._flip(0.12)
        if finds_index or self._flip(0.08):
            other = self._pick(["i32", "i64", "index"]) if finds_index else self._vary_type(dtype)
            outputs.append(
                Access(self._initial(other, outputs[0].tensor.dims), outputs[0].position)
            )

        def compute(given, old):
            is_plain = len(given) == 1 and self._flip(0.7)
            x = self._convert(given[0], dtype) if is_plain else self._compute(given, dtype)
            if not finds_index:
                return [self._combine_into(o, self._convert(x, o.dtype)) for o in old]
            wins = self._compare(x, old[0])
            index = self._convert(self._positions[max(reduced)][1](), old[1].dtype)
            return [self._select(wins, x, old[0]), self._select(wins, index, old[1])]

        return self._pick(self._generic(nest, inputs, outputs, compute, reduced))

    def _reduce(self, x, reduced=None):
        rank = len(x.dims)
        if not rank:
            return self._broadcast(x)
        if reduced is None:
            some = [i for i in range(rank) if self._flip()]
            reduced = some if some and self._flip(0.6) else [rank - 1]
        if self._flip(0.75):
            others = [self._operand(x.dims) for _ in range(self._flip(0.2))]
            return self._reduce_nest(x.dims, [whole(x), *others], reduced)
        dest = self._initial(x.dtype, [d for i, d in enumerate(x.dims) if i not in reduced])
        block, lines = self._linalg_body(
            x.dims, range(rank), [x], [dest], lambda xs, old: [self._combine_into(old[0], xs[0])]
        )
        head = f"linalg.reduce {self._ins_outs([x], [dest])} dimensions = {reduced} ({block}) {{"
        return self._define([dest], head, *lines, "}")[0]

    def _merge(self, x, y):
        """A tensor of the type of x that depends on both."""
        while tuple(get_dims(x.dims, loops := self._match(y, x.dims))) != y.dims:
            y = self._reduce(y, [i for i, loop in enumerate(loops) if loop is None])
        inputs, dest = [whole(x), Access(y, along(loops))], whole(self._dest(x.dtype, x.dims))
        return self._generic(x.dims, inputs, [dest], lambda xs, _: [self._compute(xs, x.dtype)])[0]

    def _normalize(self, x):
        """A reduction whose result meets its input again."""
        if x.dtype in ("f16", "bf16", "f32", "f64") and x.dims and self._flip(0.15):
            axis, dest = self._rng.integers(len(x.dims)), self._empty(x.dtype, x.dims)
            return self._named(f"softmax dimension({axis})", [x], dest)
        return self._merge(x, self._reduce(x))

    # Products

    def _pick_operand_type(self, dtype, acc):
        """That of the other operand, which `acc` holds too."""
        narrower = [t for t in self._palette if t in (acc, dtype) or _WIDER.get(t) == acc]
        return self._pick(narrower) if narrower and self._flip(0.3) else dtype

    def _multiply_add(self, given, old):
        """Any inputs after the two operands go into the first."""
        total, (a, b, *others) = old[0], given
        if others or self._flip(0.1):
            a = self._compute([a, *others], a.dtype)
        operands = self._shuffle([self._convert(operand, total.dtype) for operand in (a, b)])
        form = {"float": "arith.{}f", "integer": "arith.{}i", "complex": "complex.{}"}
        op = form[get_kind(total.dtype)].format
        product = self._apply(op("mul"), *operands)
        return [self._apply(op("add"), *self._shuffle([total, product]))]

    def _product(self, x):
        """Each loop of x is summed over, shared with the other operand, or its own."""
        x = x if x.dims else self._broadcast(x)
        nest, loops = list(x.dims), range(len(x.dims))
        reduced = self._shuffle(loops)[: 1 + self._flip(0.15)] if self._flip(0.4) else [loops[-1]]
        kept = [nest[i] for i in loops if i not in reduced]
        other = [i for i in loops if i in reduced or self._flip(0.2)]
        for _ in range(self._pick([0, 1, 1, 1, 1, 1, 2])):
            beside = max(kept, get_dims(nest, other), key=self._count_most)
            kept.append(self._new_dim(beside))
            other.append(len(nest))
            nest.append(kept[-1])
        other, acc = self._shuffle(other), self._pick_acc(x.dtype)
        y = self._find(self._pick_operand_type(x.dtype, acc), get_dims(nest, other))
        y = self._pick([self._mask, self._shift])(y) if self._flip(0.12) else y
        inputs, total = [whole(x), Access(y, along(other))], self._total(acc, nest, reduced)
        if "0" not in total.position and acc != "index" and self._flip(0.15):
            maps = write_maps(range(len(nest)), [*inputs, total])
            return self._named(f"contract {maps}", [x, y], total.tensor)
        inputs += [self._operand(nest) for _ in range(self._flip(0.1))]
        return self._generic(nest, inputs, [total], self._multiply_add, reduced)[0]

    def _mp_matmul(self, x):
        x = self._raise_rank(self._cast(x, x.dtype if x.dtype in DTYPES else "f32"), 2)
        *batch, m, k = x.dims
        flags = [flag for flag in ("transpose_a", "transpose_b") if self._flip(0.3)]
        m, k = (k, m) if "transpose_a" in flags else (m, k)
        n, own = self._new_dim(max([*batch, m], [*batch, k], key=self._count_most)), batch[:]
        own = own if self._flip() else []
        y = self._find(x.dtype, [*own, *((n, k) if "transpose_b" in flags else (k, n))])
        acc = "f64" if x.dtype == "f64" else "f32"
        operands = [x, y, *(self._find(acc, [n]) for _ in range(self._flip(0.3)))]
        text = f"mp.matmul {self._names(operands)} acc {acc} {' '.join(flags)}"
        dtype = acc if self._flip(0.7) else self._pick(["f16", "bf16"])
        return self._tensor_op(f"{text} : {self._types(operands)} ->", dtype, [*batch, m, n])

    def _raise_rank(self, x, rank):
        while len(x.dims) < rank:
            x = self._broadcast(x) if self._flip(0.3) else self._unsqueeze(x)
        return x

    def _unsqueeze(self, x):
        axis = 0 if self._flip() else int(self._rng.integers(len(x.dims) + 1))
        return self._expand(x, min(axis, len(x.dims) - 1), [*x.dims[:axis], 1, *x.dims[axis:]])

    def _expand(self, x, axis, dims):
        """Dimension `axis` of x becomes two."""
        text = f"{self._group(axis, len(dims))} output_shape {self._list_sizes(dims)}"
        return self._tensor_op(
            f"tensor.expand_shape {x.name} {text} : {self._type(x)} into", x.dtype, dims
        )

    @staticmethod
    def _group(axis, rank):
        """The reassociation that joins `axis` and the next."""
        return [[i, i + 1] if i == axis else [i + (i > axis)] for i in range(rank - 1)]

    def _choose_window(self, dim):
        """Its size, its stride, its dilation, and how many there are in `dim`."""
        size, stride, dilation = (
            self._pick(c) for c in ([1, 2, 2, 3, 3, 5], [1, 1, 2, 3], [1, 1, 2])
        )
        if isinstance(dim, int) and self._flip(0.35):
            # Windows that do not overlap, of any size up to all of it.
            size = stride = int(self._rng.integers(1, dim + 1))
            dilation = 1
        while isinstance(dim, int) and (size - 1) * dilation >= dim:
            size -= 1
        return size, stride, dilation, self._count_steps(dim, (size - 1) * dilation + 1, stride)

    def _named_reduction(self, x, ops):
        fitting = [op for op in ops if ops[op].index(",") >= len(x.dims)]
        if not fitting or x.dtype not in WIDTHS.keys() - {"index"}:
            return self._product(x)
        op = min(self._shuffle(fitting)[:2], key=lambda op: ops[op].index(","))
        first, second, result = ops[op].split(",")
        x, acc = self._raise_rank(x, len(first)), self._pick_acc(x.dtype)
        if op == "quantized_matmul" and (x.dtype in FLOATS or acc == "i1"):
            return self._product(x)
        dims, strides, dilations = dict(zip(first, x.dims, strict=True)), [], []
        has_attributes = op.count("_") > 1
        for name, size, count in ("Hth", "Wuw"):
            if name in dims:
                dims[size], stride, dilation, dims[count] = self._choose_window(dims[name])
                if not has_attributes:
                    dims[count] = self._count_steps(dims[name], dims[size], 1)
                strides.append(stride)
                dilations.append(dilation)
        for name in result:
            if name not in dims:
                known = ([dims[n] for n in names if n in dims] for names in (second, result))
                dims[name] = self._new_dim(max(known, key=self._count_most)) or 1
        make = self._empty if op.startswith("pooling") else self._find
        inputs = [x, make(self._pick_operand_type(x.dtype, acc), [dims[n] for n in second])]
        if op == "quantized_matmul":
            inputs += [self._term(acc), self._term(acc)]
        if strides and has_attributes:
            vector = f"vector<{len(strides)}xi64>"
            op += f" {{strides = dense<{strides}> : {vector},"
            op += f" dilations = dense<{dilations}> : {vector}}}"
        return self._named(op, inputs, self._initial(acc, [dims[n] for n in result]))

    def _named_product(self, x):
        return self._named_reduction(x, _PRODUCTS)

    def _named_window(self, x):
        return self._named_reduction(x, _WINDOWS)

    # Maps that are no permutations

    def _window(self, x):
        """A pooling, a convolution, or the windows themselves as a tensor."""
        x = self._raise_rank(x, 1)
        nest, position, inner = list(x.dims), whole(x).position, []
        for axis in {self._pick([len(nest) - 1, *range(len(nest))]) for _ in range(2)}:
            size, stride, dilation, nest[axis] = self._choose_window(nest[axis])
            position[axis] = f"l{axis} * {stride} + l{len(nest)} * {dilation}"
            inner.append(len(nest))
            nest.append(size)
            if self._flip(0.6):
                break
        inputs, choice = [Access(x, position)], self._rng.random()
        if choice < 0.3 and self._count_most(nest) < 4 * self._budget:
            return self._elementwise(x, nest, inputs)
        if choice < 0.5:
            inputs.append(Access(self._find(x.dtype, get_dims(nest, inner)), along(inner)))
            total = self._total(self._pick_acc(x.dtype), nest, inner)
            return self._generic(nest, inputs, [total], self._multiply_add, inner)[0]
        # An operand that is never read gives the windows their size.
        inputs.append(Access(self._empty(x.dtype, get_dims(nest, inner)), along(inner)))
        total = self._total(self._pick_acc(x.dtype), nest, inner)

        def compute(given, old):
            return [self._combine_into(old[0], self._convert(given[0], old[0].dtype))]

        return self._generic(nest, inputs, [total], compute, inner)[0]

    def _choose_part(self, x, is_written):
        """A nest, and a position that visits part of x, each element once if it `is_written`."""
        nest, position = [], []
        for dim in x.dims:
            loop, choice = f"l{len(nest)}", self._rng.random()
            is_static = isinstance(dim, int)
            if is_static and choice < 0.15:
                position.append(str(self._rng.integers(dim)))
                continue
            plain = [i for i in range(len(nest)) if f"l{i}" in position]
            earlier = [i for i in plain if nest[i] == dim]
            if earlier and choice > 0.4:
                position.append(f"l{self._pick(earlier)}")
                continue
            if 0.15 < choice < 0.45:
                first = int(self._rng.integers(min(dim, 3) if is_static else 3))
                stride = self._pick([1, 2, 3] if first else [2, 3])
                size = self._count_steps(dim, first + 1, stride)
                size = int(self._rng.integers(1, size + 1)) if is_static and self._flip() else size
                loop, dim = f"{loop} * {stride} + {first}", size
            elif is_static and 0.45 < choice < 0.52:
                loop = f"{dim - 1} - {loop}"
            elif (
                not is_written and 0.52 < choice < 0.62 and self._count_most(x.dims) < self._budget
            ):
                wraps = is_static and self._flip()
                loop, dim = (
                    f"{loop} {f'mod {dim}' if wraps else 'floordiv 2'}",
                    self._derive("muli", dim, 2),
                )
            nest.append(dim)
            position.append(loop)
        return nest, position

    def _read_part(self, x):
        """Strided, reversed, repeated, at a constant position or along a diagonal."""
        nest, position = self._choose_part(x, is_written=False)
        return self._elementwise(x, nest, [Access(x, position)])

    def _write_part(self, x):
        """Writes to part of x, or x to part of a larger tensor. The rest is kept."""
        x = self._raise_rank(x, 1)
        if self._flip():
            nest, position = self._choose_part(x, is_written=True)
            dest, source = Access(x, position), self._find(self._vary_type(x.dtype), nest)
        else:
            nest, source, position = x.dims, x, whole(x).position
            axis, place = (int(self._rng.integers(len(nest) + n)) for n in (0, 1))
            is_diagonal = self._count_most([*nest, nest[axis]]) < 2 * self._budget
            position.insert(place, position[axis] if is_diagonal else str(self._rng.integers(2)))
            dims = [*nest[:place], nest[axis] if is_diagonal else 2, *nest[place:]]
            dest = Access(
                self._initial(x.dtype, dims) if self._flip(0.3) else self._find(x.dtype, dims),
                position,
            )
        updates = self._flip(0.25)

        def compute(given, old):
            return [self._compute(given + old * updates, x.dtype)]

        return self._generic(nest, [whole(source)], [dest], compute)[0]

    # Gathers

    def _shift(self, x):
        """Each element comes from a position that is computed: a flip, a roll or a lookup."""
        inputs = [self._operand(x.dims, self._pick_type(INTEGERS)) for _ in range(self._flip())]
        dest = whole(self._empty(x.dtype, x.dims))
        return self._generic(x.dims, inputs, [dest], lambda *_: [self._extract(x)])[0]

    def _add_indices(self, dim, beside):
        """An argument of positions in `dim`, which has none if that is empty."""
        count = self._new_dim(beside)
        if not isinstance(dim, int) or dim == 0:
            count = self._derive("muli", count, self._derive("minsi", dim, 1))
        indices = self._add_argument(self._pick(["i32", "i64", "index"]), count)

        def draw(rng, sizes):
            limit, length = (self._measure(d, sizes) for d in (dim, count))
            return {
                indices: rng.integers(max(limit, 1), size=length).astype(BOUNDARY[indices.dtype])
            }

        self._drawers.append(draw)
        return indices

    def _gather(self, x):
        """Takes slices of x at indices that only a guard checks."""
        x = self._raise_rank(x, 1)
        axis = int(self._rng.integers(len(x.dims)))
        before, after = x.dims[:axis], x.dims[axis + 1 :]
        indices = self._add_indices(x.dims[axis], before + after)
        dest = self._empty(x.dtype, [*before, *indices.dims, *after])

        def compute(given, _):
            position = [get() for _, get in self._positions]
            position[axis] = self._convert(given[0], "index")
            return [self._extract(x, position)]

        return self._generic(dest.dims, [Access(indices, [f"l{axis}"])], [whole(dest)], compute)[0]
