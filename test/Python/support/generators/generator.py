"""Draws valid programs of several mp ops, and arguments for them."""

import numpy as np

from generators.generator_convolutions import ConvolutionSteps
from generators.generator_state import StateSteps
from generators.generator_writer import LAYOUTS, SIZES
from oracle import DTYPES, FLOATS

_BATCH_SIZES = [1, 2, 3]
# Past the ends of a sum's blocks, of a group, and of a tree's subtrees.
_LONG_SIZES = [129, 2049, 2 * 2048 + 65, 3 * 2048 + 1]
_SCHEDULES = [
    '#mp.schedule<"x86", block_k = 16, few_block_k = 48, unroll = 1>',
    '#mp.schedule<"x86-64-v3", tile_m = 2, block_m = 4>',
    '{target = "nvvm", few_rows = 0}',
]


class Program(ConvolutionSteps, StateSteps):
    """A function `f` of `length` steps, each of which takes a float result of an earlier one.

    With `is_long`, it starts from a product of a few long rows.
    """

    def __init__(self, rng, length, is_long=False):
        super().__init__(rng)
        batch = [self._add_dim(_BATCH_SIZES) for _ in range(rng.integers(2 if is_long else 3))]
        dtype = self._pick(FLOATS)
        sizes = ([1, 2, 5, 9], _LONG_SIZES) if is_long else (SIZES, SIZES)
        values = [self._add_argument(dtype, *batch, *map(self._add_dim, sizes))]
        if is_long:
            first = self._linear(values[0]) if self._flip() else self._matmul(values[0], False)
            self.results.append(first)
            values = [first]
        for _ in range(length):
            source = values[-1] if self._flip(0.75) else self._pick(values)
            values.append(self._pick(self._STEPS)(self, source))
        self.results += [v for v in values[1:-1] if self._flip(0.25)] + values[-1:]

    def _add_parameter(self, x, dims):
        return self._add_argument(self._pick([x.dtype, "f32"]), *dims) if self._flip() else None

    def _add_number(self, *choices):
        """Spells an epsilon or a scale: as a number, a constant or an argument."""
        number = self._pick(choices)
        if self._flip(0.6):
            return f"{number:e}" if self._flip() else self._add_constant("f64", f"{number:e}")
        argument = self._add_argument("f64", kind="scalar")
        self._drawers.append(lambda rng, _: {argument: float(rng.choice(choices))})
        return argument.name

    def _spoil_hidden(self, mask, causal, queries, *operands):
        """Has some keys hidden from all queries, and puts infinities and NaN in their rows."""

        def draw(rng, sizes):
            drawn = {v: self._draw(rng, v.dtype, [sizes[d] for d in v.dims]) for v in operands}
            shape = sizes[queries], sizes[operands[0].dims[-2]]
            seen = np.tri(*shape, dtype=bool) if causal else np.ones(shape, bool)
            if mask and mask.dtype == "i1":
                drawn[mask] = self._draw(rng, "i1", shape) & self._draw(rng, "i1", shape[1])
                seen &= drawn[mask]
            for v in operands:
                spoiled = ~seen.any(0)[:, None] & (rng.random(drawn[v].shape) < 0.3)
                drawn[v][spoiled] = rng.choice([np.nan, np.inf, -np.inf], spoiled.sum())
            return drawn

        self._drawers.append(draw)

    def _cast(self, x):
        def cast(value, dtype):
            clauses = f"rounding {self._pick(['nearest_even', 'toward_zero'])} saturate"
            return self._emit("cast", [value], clauses, [self._add_value(dtype, *value.dims)])

        y = cast(x, self._pick(list(DTYPES)))
        return y if y.dtype in FLOATS else cast(y, self._pick(FLOATS))

    def _matmul(self, x, may_transpose=True):
        *batch, m, k = x.dims
        transpose_a, transpose_b = self._flip(0.25) and may_transpose, self._flip()
        m, k = (k, m) if transpose_a else (m, k)
        if self._flip(0.15):
            b, n, transpose_b = x, m, not transpose_a
        else:
            n, own = self._add_dim(), batch[self._rng.integers(len(batch) + 1) :]
            dtype = x.dtype if self._flip(0.4) else self._pick(list(DTYPES))
            b = self._add_argument(dtype, *own, *((n, k) if transpose_b else (k, n)))
        operands = [x, b, self._add_argument("f32", n)][: 2 + self._flip()]
        flags = ["transpose_a"] * transpose_a + ["transpose_b"] * transpose_b
        flags += [flag for flag in ("reassociate", "flush_subnormals") if self._flip(0.15)]
        # A sum may be as narrow as its operands.
        is_narrow = len({value.dtype for value in operands}) == 1 and self._flip()
        clauses = f"acc {x.dtype if is_narrow else self._choose_acc(*operands)} {' '.join(flags)}"
        if schedules := [schedule for schedule in _SCHEDULES if self._flip(0.2)]:
            clauses += f" {{mp.schedule = [{', '.join(schedules)}]}}"
        return self._emit("matmul", operands, clauses, [self._add_result(*batch, m, n)])

    def _pack(self, n, k):
        transposed = self._maybe("transposed")
        w = self._add_argument(self._pick(FLOATS), *((k, n) if transposed else (n, k)))
        packed = self._add_value(self._pick(LAYOUTS), n, k, kind="!mp.packed")
        return self._emit("pack_weights", [w], transposed, [packed])

    def _lookup_weights(self, x):
        n, count, index = self._add_derived_dim(), self._add_dim(), self._pick(["i32", "i64"])
        dims = (*x.dims[: -2 if self._flip() else 0], count)
        packed, indices = self._pack(n, x.dims[-1]), self._add_argument(index, *dims)

        def draw(rng, sizes):
            sizes[n] = int(rng.integers(1, 50))
            return {
                indices: rng.integers(
                    sizes[n], size=[sizes[d] for d in dims], dtype=f"int{index[1:]}"
                )
            }

        self._drawers.append(draw)
        rows = self._add_result(*dims, x.dims[-1])
        return self._combine(
            x, self._emit("lookup_weights", [packed, indices], f"index {index}", [rows])
        )

    def _linear(self, x):
        n = self._add_dim()
        packed = self._pack(n, x.dims[-1])
        if self._flip(0.2):
            dtype = "f32" if "word" in packed.dtype else packed.dtype.split(",")[0]
            self.results.append(
                self._emit("unpack_weights", [packed], "", [self._add_value(dtype, *packed.dims)])
            )
        operands = [x, packed, self._add_argument("f32", n)][: 2 + self._flip()]
        activation = self._maybe(f"activation {self._pick(['relu', 'gelu', 'gelu_tanh', 'silu'])}")
        clauses = f"acc {self._choose_acc(x)} {activation}"
        return self._emit("linear", operands, clauses, [self._add_result(*x.dims[:-1], n)])

    def _layer_norm(self, x):
        axis, acc = self._pick([-1, -1, -2]), self._choose_acc(x)
        row, clauses = x.dims[axis:], f"axis {axis} epsilon {self._add_number(0.01, 0.3)} acc {acc}"
        weight, bias = self._add_parameter(x, row), self._add_parameter(x, row)
        stats = [self._add_value(acc, *x.dims[:axis]) for _ in range(2)]
        results = [self._add_value(x.dtype, *x.dims), *stats]
        y = self._emit("layer_norm", [x], clauses, results, weight=weight, bias=bias)
        if self._flip(0.7):
            return y
        sums = [self._add_value((weight or x).dtype, *row) for _ in range(2)]
        results = [self._add_value(x.dtype, *x.dims), *sums]
        return self._emit("layer_norm_grad", [y, x, *stats], clauses, results, weight=weight)

    def _rms_norm(self, x):
        weight = self._add_parameter(x, x.dims[-1:])
        clauses = f"axis -1 epsilon {self._add_number(0.01, 0.3)} acc {self._choose_acc(x)}"
        results = [self._add_value(x.dtype, *x.dims)]
        if self._flip(0.7):
            return self._emit("rms_norm", [x], clauses, results, weight=weight)
        results.append(self._add_value((weight or x).dtype, x.dims[-1]))
        dy = self._add_argument(x.dtype, *x.dims)
        return self._emit("rms_norm_grad", [dy, x], clauses, results, weight=weight)

    def _softmax(self, x):
        clauses = f"axis {self._rng.integers(len(x.dims))} acc {self._choose_acc(x)}"
        y = self._emit("softmax", [x], clauses, [self._add_value(x.dtype, *x.dims)])
        if self._flip(0.7):
            return y
        return self._emit("softmax_grad", [x, y], clauses, [self._add_value(x.dtype, *x.dims)])

    def _attention(self, x):
        *heads, queries, width = x.dims
        keys, columns = self._add_dim(), self._add_dim()
        k = self._add_argument(self._pick(FLOATS), *heads, keys, width)
        v = self._add_argument(self._pick(FLOATS), *heads, keys, columns)
        mask = (
            self._add_argument(self._pick(["i1", "f16"]), queries, keys) if self._flip() else None
        )
        causal, scale = self._maybe("causal"), self._add_number(0.25, -0.1)
        self._spoil_hidden(mask, causal, queries, k, v)
        clauses = f"{causal} scale {scale} acc {self._choose_acc(x, k, v)}"
        result = self._add_result(*heads, queries, columns)
        y = self._emit("attention", [x, k, v], clauses, [result], mask=mask)
        if self._flip(0.7):
            return y
        gradients = [self._add_value(value.dtype, *value.dims) for value in (x, k, v)]
        self.results += gradients[1:]
        return self._emit("attention_grad", [y, x, k, v], clauses, gradients, mask=mask)

    def _quantized(self, x):
        *outer, k = x.dims
        n, scale = self._add_dim(), self._add_constant("f32", 0.0078125)
        zero_point = self._add_constant("i8", self._rng.integers(-128, 128))
        parameters = f"scale({scale} : f32) zero_point({zero_point} : i8)"
        q = self._emit("quantize", [x], parameters, [self._add_value("i8", *x.dims)])
        operands = [q, self._add_argument("i8", k, n)]
        acc, factor = self._pick(["i32", "i64"]), self._add_constant("f32", 2**-12)
        clauses = f"acc {acc} a_zero_point({zero_point} : i8) scale({factor} : f32)"
        if self._flip():
            return self._emit("quantized_matmul", operands, clauses, [self._add_result(*outer, n)])
        clauses += " rounding nearest_even"
        q = self._emit("quantized_matmul", operands, clauses, [self._add_value("i8", *outer, n)])
        return self._emit("dequantize", [q], parameters, [self._add_result(*outer, n)])

    _STEPS = (
        _cast,
        _matmul,
        _matmul,
        _linear,
        _layer_norm,
        _rms_norm,
        _softmax,
        _attention,
        _quantized,
        _lookup_weights,
        ConvolutionSteps._conv,
        ConvolutionSteps._conv,
        StateSteps._cache,
        StateSteps._embedding,
        StateSteps._embedding,
    )
