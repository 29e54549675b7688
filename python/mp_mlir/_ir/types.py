"""MLIR types. An element type is its name, such as "bf16", or "u8" for an unsigned integer."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any


def is_float(dtype: str) -> bool:
    return dtype.startswith(("f", "bf"))


def is_unsigned(dtype: str) -> bool:
    return dtype.startswith("u") and not dtype.startswith("ui")


def drop_sign(dtype: str) -> str:
    """How the IR spells `dtype`."""
    return f"i{dtype[1:]}" if is_unsigned(dtype) else dtype


def widen(dtype: str) -> str:
    """The type in which to compute on elements of `dtype`."""
    return "f32" if dtype in ("f16", "bf16") else dtype


@dataclass(frozen=True)
class ShapedType:
    """A tensor or a memref. It prints as signless, and the builder adds `mp.unsigned`."""

    kind: str
    dtype: str
    shape: tuple[Any, ...]
    """Any size that is not an integer, such as None or a symbol, is dynamic."""
    layout: str = ""

    def __str__(self) -> str:
        sizes = "".join(f"{size}x" if isinstance(size, Integral) else "?x" for size in self.shape)
        return f"{self.kind}<{sizes}{drop_sign(self.dtype)}{self.layout and ', '}{self.layout}>"


Type = ShapedType | str


def tensor_type(dtype: str, shape: int | Sequence[Any]) -> ShapedType:
    """A rank in place of `shape` stands for that many dynamic sizes."""
    return ShapedType("tensor", dtype, (None,) * shape if isinstance(shape, int) else tuple(shape))


def strided_memref_type(dtype: str, shape: Sequence[Any]) -> ShapedType:
    """Only its rows are known to be contiguous."""
    layout = f"strided<[{'?, ' * (len(shape) - 1)}1], offset: ?>"
    return ShapedType("memref", dtype, tuple(shape), layout)


def packed_type(parameters: str) -> str:
    return f"!mp.packed<{parameters}>"
