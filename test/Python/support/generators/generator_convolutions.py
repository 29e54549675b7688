"""The generator's convolutions, whose sizes follow from each other."""

import math

from generators.generator_writer import LAYOUTS, Writer
from oracle import DTYPES, FLOATS

_ACTIVATIONS = ["relu", "gelu", "gelu_tanh", "silu"]


class ConvolutionSteps(Writer):
    def _conv(self, x):
        """Takes the last dimension of x for its channels, or the second."""
        if len(x.dims) < 3:
            return self._linear(x)
        is_last = self._flip()
        channels, image = (x.dims[-1], x.dims[1:-1]) if is_last else (x.dims[1], x.dims[2:])
        static = self._static.get(channels, 1)
        groups = self._pick([1, static, *(n for n in range(2, static) if static % n == 0)])
        # Later steps may take the filters for a batch, which must stay small.
        counts = [1, 2, 5] if groups > 1 or not is_last else [1, 3, 8, 16, 17, 33]
        filters = self._derive(lambda n: n * groups, self._add_dim(counts))
        own = self._derive(lambda n: n // groups, channels)
        if groups == static > 1 and self._flip():
            filters = channels

        kernel, strides, dilations, padding, result = zip(
            *map(self._add_window, image), strict=True
        )
        clauses = f"stride {list(strides)} dilation {list(dilations)} groups {groups}"
        clauses += f" padding {[side for pair in padding for side in pair]}"
        clauses += " channels_last" * is_last
        dims = (x.dims[0], *result, filters) if is_last else (x.dims[0], filters, *result)
        convolve = self._convolve_integers if self._flip(0.3) else self._convolve_floats
        return convolve(x, (filters, own, kernel), clauses, dims)

    def _derive(self, formula, source):
        """A dimension whose size follows from that of `source`."""
        dim = self._add_derived_dim()
        if source in self._static:
            self._static[dim] = formula(self._static[source])

        def draw(_, sizes):
            sizes[dim] = formula(self._measure(source, sizes))
            return {}

        self._drawers.append(draw)
        return dim

    def _add_window(self, dim):
        """Returns the kernel's size, the stride, the dilation, the padding and the result's dim."""
        size, stride, dilation = self._pick([1, 2, 3, 3, 4]), self._pick([1, 1, 2, 3]), 1
        dilation += self._flip(0.25)
        span = (size - 1) * dilation + 1
        # A dynamic size may be 0.
        total = max(span - self._static.get(dim, 0), 0) + self._pick([0, 0, 1, 2])
        before = int(self._rng.integers(total + 1))
        result = self._derive(lambda n: (n + total - span) // stride + 1, dim)
        return size, stride, dilation, (before, total - before), result

    def _add_filter(self, dtype, layout, filters, channels, kernel):
        """Returns it and its clause. It is packed if there is a `layout`."""
        is_last = self._flip()
        sizes = [self._add_dim([size]) for size in kernel]
        # A dynamic size that is drawn may be 0, and one that is derived may not.
        sizes = [self._derive(lambda _, n=n: n, d) for n, d in zip(kernel, sizes, strict=True)]
        dims = (*sizes, channels) if is_last else (channels, *sizes)
        w = self._add_argument(dtype, filters, *dims)
        if not layout:
            return w, "filter_channels_last" * is_last
        k = self._derive(lambda n: n * math.prod(kernel), channels)
        matrix = self._add_value(dtype, filters, k)
        self._emit("flatten_filter", [w], "channels_last" * is_last, [matrix])
        packed = self._add_value(layout, filters, k, kind="!mp.packed")
        return self._emit("pack_weights", [matrix], "", [packed]), f"kernel {list(kernel)}"

    def _convolve_floats(self, x, shape, clauses, dims):
        layout = self._maybe(self._pick(LAYOUTS))
        dtype = x.dtype if self._flip() else self._pick(FLOATS if layout else list(DTYPES))
        w, clause = self._add_filter(dtype, layout, *shape)
        operands = [x, w, self._add_argument("f32", shape[0])][: 2 + self._flip()]
        is_narrow = len({value.dtype for value in operands}) == 1 and self._flip()
        acc = x.dtype if is_narrow else self._choose_acc(*operands)
        flags = [flag for flag in ("reassociate", "flush_subnormals") if self._flip(0.1)]
        flags.append(self._maybe(f"activation {self._pick(_ACTIVATIONS)}"))
        clauses = f"acc {acc} {clauses} {clause} {' '.join(flags)}"
        return self._emit("conv", operands, clauses, [self._add_result(*dims)])

    def _convolve_integers(self, x, shape, clauses, dims):
        scale, factor = self._add_constant("f32", 2**-7), self._add_constant("f32", 2**-12)
        zero_point, unsigned = self._add_argument("i8", kind="scalar").name, self._maybe("unsigned")
        parameters = f"scale({scale} : f32) zero_point({zero_point} : i8) {unsigned}"
        q = self._emit("quantize", [x], parameters, [self._add_value("i8", *x.dims)])
        unsigned_filter = self._flip(0.25)
        layout = self._maybe("i8, word16_v1" + ", unsigned" * unsigned_filter)
        w, clause = self._add_filter("i8", layout, *shape)
        operands = [q, w, self._add_argument("i8", shape[0])][: 2 + self._flip()]
        clauses = f"acc {self._pick(['i32', 'i32', 'i64'])} {clauses} {clause}"
        clauses += f" input_zero_point({zero_point} : i8) scale({factor} : f32)"
        clauses += " unsigned_input" * bool(unsigned) + " unsigned_filter" * unsigned_filter
        if self._flip(0.3):
            own = self._add_argument("i8", shape[0])
            clauses += f" filter_zero_point({own.name} : {self._type(own)})"
        if self._flip():
            clauses += self._maybe(f" activation {self._pick(_ACTIVATIONS)}")
            return self._emit("conv", operands, clauses, [self._add_result(*dims)])
        clauses += f" rounding nearest_even out_zero_point({zero_point} : i8)"
        clauses += " unsigned_result" * bool(unsigned) + self._maybe(" activation relu")
        q = self._emit("conv", operands, clauses, [self._add_value("i8", *dims)])
        return self._emit("dequantize", [q], parameters, [self._add_result(*dims)])
