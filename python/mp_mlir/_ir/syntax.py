"""The pieces of an op's text: values, literals and clauses."""

import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from .types import Type


class Typed(Protocol):
    """Anything that an op can take as an operand."""

    @property
    def name(self) -> str: ...
    @property
    def type(self) -> Type: ...


@dataclass(frozen=True)
class SsaValue:
    name: str
    type: Type


def quote(text: str) -> str:
    """Returns an MLIR string that holds any `text`."""
    data = text.encode(errors="backslashreplace")
    return '"{}"'.format(
        "".join(chr(c) if 32 <= c < 127 and c not in b'"\\' else f"\\{c:02X}" for c in data)
    )


def name_attribute(label: str) -> str:
    return f"mp.name = {quote(label)}"


def format_float(value: float) -> str:
    """An f64 literal. MLIR wants a point in it, and takes what is not finite as bits."""
    if not math.isfinite(value):
        return f"0x{struct.pack('>d', value).hex().upper()}"
    digits, mark, exponent = repr(float(value)).partition("e")
    return f"{digits}{'' if '.' in digits else '.0'}{mark}{exponent}"


def keywords(**present: bool) -> list[str]:
    return [keyword for keyword, wanted in present.items() if wanted]


def list_names(values: Sequence[Typed]) -> str:
    return ", ".join(value.name for value in values)


def list_types(values: Sequence[Typed]) -> str:
    return ", ".join(str(value.type) for value in values)


def list_values(values: Sequence[Typed]) -> str:
    return f"{list_names(values)} : {list_types(values)}"
