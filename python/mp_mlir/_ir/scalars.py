"""The text of one MLIR function, and arithmetic on its scalars.

Values are numbered in the order of their making, so equal layers of a model give equal text.
"""

import contextlib
import math
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from .._validation import FLOATS

Number: TypeAlias = bool | int | float
Operand: TypeAlias = "Scalar | Number"

_INDEX_ERROR = 3
_DETAIL = """func.func private @detail(%ok: i1, %index: i64, %size: i64) -> i1
    attributes {mp.runtime = "detail"} {
  return %ok : i1
}
"""


class UnsupportedError(Exception):
    """Says why an op stays in PyTorch."""


def quote(text: str) -> str:
    """Returns an MLIR string that holds any `text`."""
    data = text.encode(errors="backslashreplace")
    return '"{}"'.format(
        "".join(chr(c) if 32 <= c < 127 and c not in b'"\\' else f"\\{c:02X}" for c in data)
    )


def _bits(dtype: str) -> int:
    return 64 if dtype == "index" else int(dtype.lstrip("bfi"))


def widen(dtype: str) -> str:
    """The type in which PyTorch computes on elements of `dtype`."""
    return "f32" if dtype in ("f16", "bf16") else dtype


def format_float(value: float) -> str:
    """An f64 literal. MLIR wants a point in it, and takes what is not finite as bits."""
    if not math.isfinite(value):
        return f"0x{struct.pack('>d', value).hex().upper()}"
    digits, mark, exponent = repr(float(value)).partition("e")
    return f"{digits}{'' if '.' in digits else '.0'}{mark}{exponent}"


class Body:
    def __init__(self) -> None:
        self._lines: list[str] = []
        self._count = 0
        self._depth = 1
        self._checks_indices = False

    def new_name(self) -> str:
        self._count += 1
        return f"%{self._count - 1}"

    def line(self, text: str) -> None:
        self._lines.append("  " * self._depth + text)

    def op(self, text: str) -> str:
        """Adds an op of one result, and returns its name."""
        name = self.new_name()
        self.line(f"{name} = {text}")
        return name

    def scalar(self, text: str, dtype: str) -> "Scalar":
        return Scalar(self, self.op(text), dtype)

    @contextlib.contextmanager
    def block(self, opening: str, closing: str = "") -> Iterator[None]:
        self.line(f"{opening} {{")
        self._depth += 1
        yield
        self._depth -= 1
        self.line(f"}}{closing}")

    def constant(self, value: Number, dtype: str) -> "Scalar":
        if dtype == "i1":
            return self.scalar(f"arith.constant {'true' if value else 'false'}", dtype)
        if dtype in FLOATS:
            if dtype != "f64" and not math.isfinite(value):
                return self.constant(value, "f64").to(dtype)
            return self.scalar(f"arith.constant {format_float(value)} : {dtype}", dtype)
        if not -(2 ** (_bits(dtype) - 1)) <= value < 2 ** (_bits(dtype) - 1):
            raise UnsupportedError(f"{value} does not fit {dtype}")
        return self.scalar(f"arith.constant {int(value)} : {dtype}", dtype)

    def check_index(self, index: "Scalar", size: "Scalar", *, wraps: bool) -> "Scalar":
        """Fails the kernel unless `index` is inside. If it `wraps`, -1 is the last position."""
        self._checks_indices = True
        index, size = index.to("i64"), size.to("i64")
        position = index.compare("lt", 0).select(index + size, index) if wraps else index
        inside = position.compare("ge", 0) & position.compare("lt", size)
        ok = self.op(
            f"func.call @detail({inside.name}, {index.name}, {size.name}) : (i1, i64, i64) -> i1"
        )
        self.line(
            f'cf.assert {ok}, "an index is out of bounds" {{mp.status = {_INDEX_ERROR} : i32, '
            'mp.message = ["index ", " is out of bounds for a dimension of size ", ""]}'
        )
        return position.to("index")

    def wrap(self, name: str, arguments: Sequence[str], results: Sequence[str]) -> str:
        """Returns a module with this body as its public function."""
        inputs = ",".join(f"\n    {argument}" for argument in arguments)
        head = f"func.func @{name}({inputs})\n    -> ({', '.join(results)}) {{"
        return "\n".join([head, *self._lines, "}\n"]) + _DETAIL * self._checks_indices


@dataclass(frozen=True)
class Scalar:
    """A value on which Python's operators write ops. A number takes the other operand's type."""

    body: Body
    name: str
    dtype: str

    @property
    def is_float(self) -> bool:
        return self.dtype in FLOATS

    def lift(self, other: Operand) -> "Scalar":
        return other if isinstance(other, Scalar) else self.body.constant(other, self.dtype)

    def apply(self, ops: str, *others: Operand) -> "Scalar":
        """`ops` names the op for floats, integers and booleans, or has "-" where there is none."""
        kind = 0 if self.is_float else 2 if self.dtype == "i1" else 1
        op = [*ops.split(), "-", "-"][kind]
        if op == "-":
            raise UnsupportedError(f"it has no lowering for {self.dtype}")
        operands = ", ".join(self.lift(operand).name for operand in (self, *others))
        return self.body.scalar(f"{op} {operands} : {self.dtype}", self.dtype)

    def math(self, function: str, *others: Operand) -> "Scalar":
        return self.apply(f"math.{function}", *others)

    def __add__(self, other: Operand) -> "Scalar":
        return self.apply("arith.addf arith.addi arith.ori", other)

    def __sub__(self, other: Operand) -> "Scalar":
        return self.apply("arith.subf arith.subi", other)

    def __mul__(self, other: Operand) -> "Scalar":
        return self.apply("arith.mulf arith.muli arith.andi", other)

    def __truediv__(self, other: Operand) -> "Scalar":
        return self.apply("arith.divf", other)

    def __rtruediv__(self, other: Number) -> "Scalar":
        return self.lift(other) / self

    def __neg__(self) -> "Scalar":
        return self.apply("arith.negf") if self.is_float else self.lift(0) - self

    def __and__(self, other: Operand) -> "Scalar":
        return self.apply("- arith.andi arith.andi", other)

    def __or__(self, other: Operand) -> "Scalar":
        return self.apply("- arith.ori arith.ori", other)

    def __xor__(self, other: Operand) -> "Scalar":
        return self.apply("- arith.xori arith.xori", other)

    def maximum(self, other: Operand) -> "Scalar":
        return self.apply("arith.maximumf arith.maxsi arith.ori", other)

    def minimum(self, other: Operand) -> "Scalar":
        return self.apply("arith.minimumf arith.minsi arith.andi", other)

    def compare(self, relation: str, other: Operand) -> "Scalar":
        """`relation` is eq, ne, lt, le, gt or ge."""
        if self.is_float:
            op = f"arith.cmpf {'u' if relation == 'ne' else 'o'}{relation}"
        else:
            sign = "" if relation in ("eq", "ne") else "u" if self.dtype == "i1" else "s"
            op = f"arith.cmpi {sign}{relation}"
        return self.body.scalar(f"{op}, {self.name}, {self.lift(other).name} : {self.dtype}", "i1")

    def select(self, yes: "Scalar", no: Operand) -> "Scalar":
        text = f"arith.select {self.name}, {yes.name}, {yes.lift(no).name} : {yes.dtype}"
        return self.body.scalar(text, yes.dtype)

    def to(self, dtype: str) -> "Scalar":
        old = self.dtype
        if old == dtype:
            return self
        if dtype == "i1":
            return self.compare("ne", 0)
        if "index" in (old, dtype) and "i64" not in (old, dtype):
            return self.to("i64").to(dtype)
        if {old, dtype} & {"f16", "bf16"} and "f32" not in (old, dtype):
            return self.to("f32").to(dtype)
        if self.is_float and dtype in ("i8", "i16"):
            # PyTorch wraps a value that does not fit.
            return self.to("i32").to(dtype)
        grows = _bits(dtype) > _bits(old)
        if "index" in (old, dtype):
            op = "index_cast"
        elif self.is_float:
            op = "fptosi" if dtype not in FLOATS else "extf" if grows else "truncf"
        elif dtype in FLOATS:
            op = "uitofp" if old == "i1" else "sitofp"
        else:
            op = "extui" if old == "i1" else "extsi" if grows else "trunci"
        return self.body.scalar(f"arith.{op} {self.name} : {old} to {dtype}", dtype)
