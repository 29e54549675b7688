"""Writes a function op by op, with random choices, and draws arguments for it.

A dimension is a name, so that ops agree on sizes. Each is static or dynamic for a whole program.
"""

from dataclasses import dataclass

import numpy as np

from oracle import DTYPES

# On both sides of a vector, a panel and a microkernel tile.
SIZES = [1, 1, 2, 3, 4, 5, 7, 8, 9, 13, 15, 16, 17, 31, 33, 47, 65]
LAYOUTS = [
    *(f"{dtype}, panel16_v1" for dtype in ("f8E4M3FN", "f8E5M2", "f16", "bf16", "f32")),
    "i8, word16_v1, per_channel",
    "i8, word16_v1, group 32",
    "i4, word16_v1, group 16",
]


@dataclass(frozen=True)
class Value:
    name: str
    dtype: str
    dims: tuple[str | int, ...]
    kind: str = "tensor"
    """Or "memref", "!mp.packed" or "scalar"."""


class Writer:
    def __init__(self, rng):
        self._rng, self._lines, self._arguments, self.results = rng, [], [], []
        self._choices, self._static, self._count = {}, {}, 0
        # Each takes a generator and the sizes. It adds those of dimensions that follow from
        # others, and returns the arguments that must be valid together.
        self._drawers = []

    def __str__(self):
        arguments = ", ".join(f"{v.name}: {self._type(v)}" for v in self._arguments)
        names, types = ", ".join(v.name for v in self.results), self._types(self.results)
        body = "".join(f"  {line}\n" for line in [*self._lines, f"return {names} : {types}"])
        return f"func.func @f({arguments}) -> ({types}) {{\n{body}}}\n"

    def draw_arguments(self, rng):
        """Gives the dynamic dimensions new sizes, of which one may be zero."""
        sizes = {dim: int(rng.choice(choices)) for dim, choices in self._choices.items()}
        if rng.random() < 0.15 and sizes:
            sizes[rng.choice(list(sizes))] = 0
        sizes |= self._static
        drawn = {}
        for draw in self._drawers:
            drawn |= draw(rng, sizes)
        for v in self._arguments:
            if v not in drawn:
                array = self._draw(rng, v.dtype, [self._measure(d, sizes) for d in v.dims])
                drawn[v] = array[()] if v.kind == "scalar" else array
        return [drawn[v] for v in self._arguments]

    def _measure(self, dim, sizes):
        return sizes[dim]

    @staticmethod
    def _draw(rng, dtype, shape):
        if dtype == "i1":
            return rng.random(shape) < 0.8
        if dtype == "i8":
            return rng.integers(-128, 128, shape, np.int8)
        return (rng.standard_normal(shape) / 2).astype(DTYPES[dtype])

    def _pick(self, choices):
        return choices[self._rng.integers(len(choices))]

    def _flip(self, chance=0.5):
        return self._rng.random() < chance

    def _maybe(self, text):
        return text if self._flip() else ""

    def _add_dim(self, choices=SIZES):
        dim = f"d{len(self._choices)}"
        self._choices[dim] = choices
        if self._flip(0.4):
            self._static[dim] = self._pick(choices)
        return dim

    def _add_derived_dim(self):
        """A dynamic one, whose size a drawer sets."""
        self._count += 1
        return f"e{self._count}"

    def _add_value(self, dtype, *dims, kind="tensor"):
        self._count += 1
        return Value(f"%v{self._count}", dtype, dims, kind)

    def _add_argument(self, dtype, *dims, kind="tensor"):
        self._arguments.append(self._add_value(dtype, *dims, kind=kind))
        return self._arguments[-1]

    def _add_constant(self, dtype, number):
        name = self._add_value(dtype).name
        self._lines.append(f"{name} = arith.constant {number} : {dtype}")
        return name

    def _add_size(self, dim):
        """Returns the name of an index that holds it."""
        if dim in self._static:
            return self._add_constant("index", self._static[dim])
        size = self._add_argument("index", kind="scalar")
        self._drawers.append(lambda _, sizes: {size: sizes[dim]})
        return size.name

    def _type(self, value):
        sizes = "".join(
            f"{d if isinstance(d, int) else self._static.get(d, '?')}x" for d in value.dims
        )
        return value.dtype if value.kind == "scalar" else f"{value.kind}<{sizes}{value.dtype}>"

    def _types(self, values):
        return ", ".join(self._type(value) for value in values)

    def _emit(self, op, operands, clauses, results, **named):
        """`named` has the operands that follow a keyword. Returns the first result."""
        named = {keyword: value for keyword, value in named.items() if value}
        uses = ", ".join(v.name for v in operands) + "".join(
            f" {keyword} {value.name}" for keyword, value in named.items()
        )
        self._lines.append(
            f"{', '.join(v.name for v in results)} = mp.{op} {uses} {clauses}"
            f" : {self._types([*operands, *named.values()])} -> {self._types(results)}"
        )
        return results[0]

    def _choose_acc(self, *values):
        return "f64" if any(v.dtype == "f64" for v in values) or self._flip(0.1) else "f32"

    def _add_result(self, *dims):
        return self._add_value(self._pick(["f16", "bf16", "f32", "f32"]), *dims)

    def _combine(self, x, y):
        """x times the transpose of y, by which a step makes use of what it looked up."""
        clauses = f"acc {self._choose_acc(x, y)} transpose_b"
        return self._emit("matmul", [x, y], clauses, [self._add_result(*x.dims[:-1], y.dims[-2])])
