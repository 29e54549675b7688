"""Arithmetic on the scalars of a function."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from .types import drop_sign, is_float, is_unsigned

if TYPE_CHECKING:
    from .builder import Builder

Number: TypeAlias = bool | int | float
Operand: TypeAlias = "Scalar | Number"


class UnsupportedError(Exception):
    """Says why an op cannot be written as IR. A front end may then run it some other way."""


def count_bits(dtype: str) -> int:
    return 64 if dtype == "index" else int(dtype.lstrip("bfiu"))


def get_limits(dtype: str) -> tuple[Number, Number]:
    """The least and the greatest value."""
    if is_float(dtype):
        return -math.inf, math.inf
    count = 2 ** count_bits(dtype)
    least = 0 if _has_no_sign(dtype) else -count // 2
    return least, least + count - 1


def _has_no_sign(dtype: str) -> bool:
    return dtype == "i1" or is_unsigned(dtype)


@dataclass(frozen=True)
class Scalar:
    """A value on which Python's operators write ops. A number takes the other operand's type."""

    builder: "Builder"
    name: str
    dtype: str

    @property
    def type(self) -> str:
        return drop_sign(self.dtype)

    def lift(self, other: Operand) -> "Scalar":
        return other if isinstance(other, Scalar) else self.builder.constant(other, self.dtype)

    def apply(self, ops: str, *others: Operand) -> "Scalar":
        """`ops` names the op for floats, integers and booleans, or has "-" where there is none.

        An unsigned integer takes the unsigned form of an op such as `arith.maxsi`.
        """
        kind = 0 if is_float(self.dtype) else 2 if self.dtype == "i1" else 1
        op = [*ops.split(), "-", "-"][kind]
        if op == "-":
            raise UnsupportedError(f"it has no lowering for {self.dtype}")
        if is_unsigned(self.dtype) and op.startswith("arith.") and op.endswith("si"):
            op = f"{op[:-2]}ui"
        operands = ", ".join(self.lift(operand).name for operand in (self, *others))
        return self.builder.scalar(f"{op} {operands} : {self.type}", self.dtype)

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
        return self.apply("arith.negf") if is_float(self.dtype) else self.lift(0) - self

    def __and__(self, other: Operand) -> "Scalar":
        return self.apply("- arith.andi arith.andi", other)

    def __or__(self, other: Operand) -> "Scalar":
        return self.apply("- arith.ori arith.ori", other)

    def __xor__(self, other: Operand) -> "Scalar":
        return self.apply("- arith.xori arith.xori", other)

    def __invert__(self) -> "Scalar":
        return self ^ (get_limits(self.dtype)[1] if _has_no_sign(self.dtype) else -1)

    def __abs__(self) -> "Scalar":
        return self if _has_no_sign(self.dtype) else self.apply("math.absf math.absi")

    def quotient(self, other: Operand) -> "Scalar":
        """Of integers, rounded toward zero."""
        return self.apply("- arith.divsi", other)

    def remainder(self, other: Operand) -> "Scalar":
        """It has the sign of `self`."""
        return self.apply("arith.remf arith.remsi", other)

    def maximum(self, other: Operand) -> "Scalar":
        return self.apply("arith.maximumf arith.maxsi arith.ori", other)

    def minimum(self, other: Operand) -> "Scalar":
        return self.apply("arith.minimumf arith.minsi arith.andi", other)

    def compare(self, relation: str, other: Operand) -> "Scalar":
        """`relation` is eq, ne, lt, le, gt or ge."""
        if is_float(self.dtype):
            op = f"arith.cmpf {'u' if relation == 'ne' else 'o'}{relation}"
        else:
            sign = "" if relation in ("eq", "ne") else "u" if _has_no_sign(self.dtype) else "s"
            op = f"arith.cmpi {sign}{relation}"
        return self.builder.scalar(
            f"{op}, {self.name}, {self.lift(other).name} : {self.type}", "i1"
        )

    def is_nan(self) -> "Scalar":
        return self.compare("ne", self)

    def select(self, yes: "Scalar", no: Operand) -> "Scalar":
        text = f"arith.select {self.name}, {yes.name}, {yes.lift(no).name} : {yes.type}"
        return self.builder.scalar(text, yes.dtype)

    def to(self, dtype: str) -> "Scalar":
        old = self.dtype
        if self.type == drop_sign(dtype):
            return Scalar(self.builder, self.name, dtype)
        if dtype == "i1":
            return self.compare("ne", 0)
        if "index" in (old, dtype) and "i64" not in (old, dtype):
            return self.to("i64").to(dtype)
        if {old, dtype} & {"f16", "bf16"} and "f32" not in (old, dtype):
            return self.to("f32").to(dtype)
        if is_float(self.dtype) and dtype in ("i8", "i16"):
            # Through i32, a value that does not fit wraps around, as in array libraries.
            return self.to("i32").to(dtype)
        if is_float(self.dtype) and dtype == "u8":
            return self.to("i64").to(dtype)
        grows = count_bits(dtype) > count_bits(old)
        if "index" in (old, dtype):
            op = "index_cast"
        elif is_float(self.dtype):
            op = "fptosi" if not is_float(dtype) else "extf" if grows else "truncf"
        elif is_float(dtype):
            op = "uitofp" if _has_no_sign(old) else "sitofp"
        else:
            op = "trunci" if not grows else "extui" if _has_no_sign(old) else "extsi"
        return self.builder.scalar(
            f"arith.{op} {self.name} : {self.type} to {drop_sign(dtype)}", dtype
        )
