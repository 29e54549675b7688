"""Computes symbolic sizes in the IR."""

import contextlib
import functools
import operator
from collections.abc import Iterator
from typing import Any

import sympy

from .builder import Builder
from .scalars import Scalar
from .shapes import Size
from .types import ShapedType

_INTEGER_OPS = {
    "Add": "arith.addi",
    "Mul": "arith.muli",
    "FloorDiv": "arith.floordivsi",
    "CleanDiv": "arith.floordivsi",
    "Max": "arith.maxsi",
    "Min": "arith.minsi",
}
# A size such as `int(n * 1.5)` passes through f64, as it does in Python.
_ROUNDINGS = {"TruncToInt": "trunc", "FloorToInt": "floor", "CeilToInt": "ceil"}
_REAL_OPS = {
    "Add": operator.add,
    "Mul": operator.mul,
    "FloatTrueDiv": operator.truediv,
    "IntTrueDiv": operator.truediv,
}


class SizeBuilder(Builder):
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

    def require_size(self, size: Size, least: Size | int, message: str) -> None:
        """Fails the kernel if `size` is below `least`."""
        margin = sympy.sympify(size - least)
        if not margin.is_Integer or margin < 0:
            self.require(self.size(margin).compare("ge", 0), message)

    def _compute_size(self, size: Size) -> Scalar:
        kind = size.func.__name__
        if size.is_Integer:
            return self.constant(int(size), "index")
        if size in self._dims:
            name, type_, dim = self._dims[size]
            return self.scalar(f"{type_.kind}.dim {name}, {self.size(dim).name} : {type_}", "index")
        if size.is_Pow and size.exp.is_Integer and size.exp > 0:
            return functools.reduce(Scalar.__mul__, [self.size(size.base)] * int(size.exp))
        if kind in ("Mod", "PythonMod"):
            a, b = map(self.size, size.args)
            return a - a.apply("- arith.floordivsi", b) * b
        if op := _INTEGER_OPS.get(kind):
            return functools.reduce(lambda a, b: a.apply(f"- {op}", b), map(self.size, size.args))
        if rounding := _ROUNDINGS.get(kind):
            return self._compute_real(size.args[0]).math(rounding).to("index")
        return self.find_size(size)

    def _compute_real(self, real: Any) -> Scalar:
        kind = real.func.__name__
        if real.is_Number:
            return self.constant(float(real), "f64")
        if kind == "ToFloat":
            return self.size(real.args[0]).to("f64")
        if kind in _REAL_OPS and not real.is_integer:
            return functools.reduce(_REAL_OPS[kind], map(self._compute_real, real.args))
        return self.size(real).to("f64")
