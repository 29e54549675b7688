"""What a family of benchmarks provides: tables of rows, and a way to measure a row."""

import itertools
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import torch

DTYPES = {"f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32}

Arithmetic = Literal["f32", "bf16", "int8"]
"""The narrowest operands that a row may multiply, which decide the peak that limits it."""


@dataclass(frozen=True)
class Settings:
    threads: Sequence[int]
    target: str
    seconds: float


@dataclass(frozen=True)
class Table:
    title: str
    rows: Sequence[str]
    """Each is the name of a workload and its arguments, such as "linear 8x512x512"."""
    geomean: float | None = None
    """The target for the geometric mean of the ratios."""
    floor: float | None = None
    """The target for every ratio."""
    slow: bool = False
    """Whether it takes so long that it runs only on request."""


@dataclass(frozen=True)
class Measurement:
    threads: int
    seconds: float
    peer: str
    peer_seconds: float
    ratio: float
    """The median of the peer's time over ours, so above 1 we are faster."""
    share: float = 0
    """The least time that the machine allows, over ours."""
    limit: str = ""
    """What sets that time: "reads", or the arithmetic."""
    flops: int = 0
    peer_wrong: float | None = None
    """The share of the peer's outputs that are wrong, where it was counted."""
    note: str = ""
    """A line to print below the row."""


def is_at_limit(share: float, limit: str) -> bool:
    """If so, a row has met its target whatever its ratio."""
    return share >= (0.8 if limit == "reads" else 0.9)


@dataclass(frozen=True)
class Accuracy:
    """RMS errors, relative to the RMS of the exact result."""

    error: float
    peer: str
    peer_error: float
    ratio: float
    """Our error over the peer's, so below 1 we are more accurate."""
    ceiling: float
    """The target for the ratio."""


Result = Measurement | Accuracy

Field = str | Collection[str]
"""One word of a row: a pattern of sizes such as "MxNxK", or the choices for it.

What is in brackets may be left out, and "[Bx]" stands for any number of batch sizes. A word may be
left out at the end if "" is among its choices.
"""

WORKLOADS: dict[str, Callable[[Sequence[str], Settings], Iterator[Result]]] = {}
"""Each measures the row with these arguments on each thread count."""

_Measure = TypeVar("_Measure", bound=Callable[..., Iterator[Result]])


class RowError(ValueError):
    """A row is misspelled."""


def workload(name: str, *fields: Field) -> Callable[[_Measure], _Measure]:
    """Registers `measure(settings, *values)`, which gets the sizes or the word of each field."""

    def register(measure: _Measure) -> _Measure:
        WORKLOADS[name] = lambda words, settings: measure(
            settings, *parse_row(words, name, *fields)
        )
        return measure

    return register


def _describe(field: Field) -> str:
    if isinstance(field, str):
        return field
    choices = "|".join(filter(None, field))
    return f"[{choices}]" if "" in field else choices


def _parse(word: str, field: Field) -> list[int] | str | None:
    if not isinstance(field, str):
        return word if word in field else None
    pattern = field.replace("[Bx]", "(Bx)*").replace("[", "(").replace("]", ")?")
    if not re.fullmatch(re.sub("[A-Z]+k?", "0*[1-9][0-9]*", pattern), word):
        return None
    return [int(size) for size in word.split("x") if size]


def parse_row(words: Sequence[str], name: str, *fields: Field) -> list[Any]:
    values = [_parse(*pair) for pair in itertools.zip_longest(words, fields, fillvalue="")]
    if None in values:
        raise RowError(" ".join([name, *map(_describe, fields)]))
    return values
