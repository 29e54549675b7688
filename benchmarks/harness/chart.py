"""Draws every ratio beside the target of its table."""

import statistics
import textwrap
from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from .report import Rows
from .suite import Measurement, Table

_TICKS = [0.25, 0.5, 1, 2, 4, 8, 16]


def _clip(ratio: float) -> float:
    return min(max(ratio, _TICKS[0]), _TICKS[-1])


def draw(tables: Sequence[tuple[Table, Rows]], title: str, path: Path) -> None:
    results = [
        (table, times)
        for table, rows in tables
        if (times := [result for _, result in rows if isinstance(result, Measurement)])
    ]
    figure = Figure(figsize=(9, 1.2 + 0.42 * len(results)), layout="constrained")
    axes = figure.subplots()
    counts = sorted({result.threads for _, rows in results for result in rows})
    # One entry of the legend for each label.
    legend: dict[str, Artist] = {}
    for line, (table, rows) in enumerate(results):
        for place, threads in enumerate(counts):
            y, color = line + (place - (len(counts) - 1) / 2) * 0.5 / len(counts), f"C{place}"
            ratios = [result.ratio for result in rows if result.threads == threads]
            if not ratios:
                continue
            shown = [_clip(ratio) for ratio in ratios]
            (legend[f"a row, {threads} thread(s)"],) = axes.plot(
                shown, [y] * len(shown), ".", color=color, alpha=0.5
            )
            (legend[f"geomean, {threads} thread(s)"],) = axes.plot(
                _clip(statistics.geometric_mean(ratios)), y, "D", color=color, ms=5
            )
        for label, target, color in [
            ("target for each row", table.floor, "red"),
            ("target for the geomean", table.geomean, "black"),
        ]:
            if target:
                legend[label] = axes.vlines(target, line - 0.35, line + 0.35, color)

    axes.axvline(1, color="gray", linewidth=0.8, zorder=0)
    axes.set_xscale("log")
    first, *middle, last = map(str, _TICKS)
    axes.set_xticks(_TICKS, [f"{first} or less", *middle, f"{last} or more"])
    axes.xaxis.set_minor_locator(NullLocator())
    names = [textwrap.fill(table.title.partition(" (")[0], 42) for table, _ in results]
    axes.set_yticks(range(len(results)), names, fontsize=8)
    axes.set_ylim(len(results) - 0.5, -0.5)
    axes.set_xlabel("the peer's time over ours")
    axes.set_title(title, fontsize=10)
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=3, fontsize=8)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "mp"}):
        figure.savefig(path, format="svg", metadata={"Date": None})
