"""What a family of benchmarks provides: tables of rows, and a way to measure a row."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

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

Workload = Callable[[Sequence[str], Settings], Iterator[Result]]
"""Measures the row with these arguments on each thread count."""


class RowError(ValueError):
    """A row is misspelled."""


def parse_sizes(arguments: Sequence[str], usage: str, at_least: int = 3) -> list[int]:
    """Reads the first argument, which is like "8x512x512"."""
    sizes = arguments[0].split("x") if arguments else []
    if len(sizes) < at_least or not all(size.isdecimal() and int(size) > 0 for size in sizes):
        raise RowError(usage)
    return [int(size) for size in sizes]


def parse_row(
    arguments: Sequence[str], name: str, sizes: str, *choices: Collection[str]
) -> list[int]:
    """Checks a row against `sizes`, such as "MxNxK" or "[Bx]K", and a word from each of `choices`.

    A word may be left out at the end if "" is among its choices. Returns the sizes.
    """
    words = [("[{}]" if "" in c else "{}").format("|".join(filter(None, c))) for c in choices]
    usage = " ".join([name, sizes, *words])
    count = sizes.removeprefix("[Bx]").count("x") + 1
    parsed = parse_sizes(arguments, usage, count)
    given = [*arguments[1:], *[""] * (len(choices) + 1 - len(arguments))]
    if len(given) > len(choices) or (len(parsed) > count and not sizes.startswith("[Bx]")):
        raise RowError(usage)
    if not all(word in choice for word, choice in zip(given, choices, strict=True)):
        raise RowError(usage)
    return parsed
