"""Prints results, and how they stand against their targets."""

import os
import statistics
from collections.abc import Callable, Sequence
from typing import get_args

import torch

from . import machine
from .suite import Accuracy, Arithmetic, Measurement, Result, Settings, Table, is_at_limit

Rows = Sequence[tuple[str, Result]]

_COLUMNS = "{:<44} {:>3} {:>9} {:>8} {:>12} {:>9}  {:<16} {:>6} {}"


def _format_time(seconds: float) -> str:
    if seconds < 1e-3:
        return f"{seconds * 1e6:.1f} us"
    return f"{seconds * 1e3:.2f} ms" if seconds < 1 else f"{seconds:.2f} s"


def _print_columns(*cells: object) -> None:
    print(_COLUMNS.format(*cells).rstrip(), flush=True)


def print_machine(settings: Settings) -> None:
    peer = f"PyTorch {torch.__version__} with {torch.backends.cpu.get_cpu_capability()}"
    print(f"{machine.cpu_name()}, target {settings.target}, {peer}")
    # A busy core stalls every barrier of both sides, which no pairing can cancel.
    print(f"{len(os.sched_getaffinity(0))} core(s), load average {os.getloadavg()[0]:.1f}")
    if policy := os.environ.get("OMP_WAIT_POLICY"):
        print(f"OMP_WAIT_POLICY is {policy}, so times on several threads are not those by default.")
    for threads in settings.threads:
        peaks = {kind: machine.measure_peak(kind, threads) for kind in get_args(Arithmetic)}
        rates = ", ".join(f"{kind} {peak / 1e9:.0f}" for kind, peak in peaks.items() if peak)
        bandwidth = machine.measure_bandwidth(machine.MEMORY_BYTES, threads) / 1e9
        print(f"{threads} thread(s): peaks in GOP/s {rates}; memory {bandwidth:.1f} GB/s")
    print("A ratio of times is the peer's over ours.", flush=True)


def print_heading(table: Table) -> None:
    print(f"\n{table.title}")
    _print_columns("", "thr", "ours", "GOP/s", "of the limit", "peer", "", "ratio", "")


def _judge_row(table: Table, result: Result) -> str:
    """Returns how a row loses, or nothing if it does not."""
    if isinstance(result, Accuracy):
        return "" if result.ratio <= result.ceiling else f"OVER {result.ceiling}"
    if result.ratio >= max(table.floor or 1, 1):
        return ""
    if is_at_limit(result.share, result.limit):
        return "at the limit"
    return f"UNDER {table.floor}" if result.ratio < (table.floor or 0) else "loss"


def print_row(table: Table, row: str, result: Result) -> None:
    remark, ratio = _judge_row(table, result), f"{result.ratio:.2f}"
    if isinstance(result, Accuracy):
        ours, theirs = f"{result.error:.2e}", f"{result.peer_error:.2e}"
        _print_columns(row, "", ours, "", "", theirs, result.peer, ratio, remark)
        return
    rate = f"{result.flops / result.seconds / 1e9:.1f}" if result.flops else ""
    share = f"{result.share:.0%} {result.limit:<5}" if result.limit else ""
    if result.peer_wrong is not None:
        remark = f"{remark} (peer {result.peer_wrong:.1%} wrong)".lstrip()
    ours, theirs = _format_time(result.seconds), _format_time(result.peer_seconds)
    _print_columns(row, result.threads, ours, rate, share, theirs, result.peer, ratio, remark)
    if result.note:
        print(f"  {result.note}", flush=True)


def print_losses(results: Sequence[tuple[Table, Rows]]) -> None:
    losses = [(table, *row) for table, rows in results for row in rows if _judge_row(table, row[1])]
    if losses:
        print_heading(Table("The losses", []))
    for loss in losses:
        print_row(*loss)


def _judge_table(
    combine: Callable[[list[float]], float], target: float | None, results: Sequence[Measurement]
) -> str:
    value = combine([result.ratio for result in results])
    if target is None:
        return f"{value:.2f}"
    if value >= target:
        return f"{value:.2f} (meets {target})"
    # A row at the machine's limit counts as one that is on target.
    credited = [
        max(result.ratio, target) if is_at_limit(result.share, result.limit) else result.ratio
        for result in results
    ]
    # The mean of equal numbers may round to less than they.
    if max(min(credited), combine(credited)) >= target:
        return f"{value:.2f} (meets {target} by the limits)"
    return f"{value:.2f} (MISSES {target})"


def summarize(table: Table, rows: Rows) -> list[str]:
    """Returns a line for each thread count, and one for errors, which do not depend on it."""
    lines = []
    times = [result for _, result in rows if isinstance(result, Measurement)]
    for threads in sorted({result.threads for result in times}):
        results = [result for result in times if result.threads == threads]
        lines.append(
            f"  {threads} thread(s), {len(results)} of {len(table.rows)} rows: "
            f"geomean {_judge_table(statistics.geometric_mean, table.geomean, results)}, "
            f"lowest {_judge_table(min, table.floor, results)}, "
            f"{sum(result.ratio < 1 for result in results)} lost"
        )
    if errors := [result for _, result in rows if isinstance(result, Accuracy)]:
        over = sum(bool(_judge_row(table, result)) for result in errors)
        lines.append(
            f"  {len(errors)} of {len(table.rows)} rows: "
            f"geomean {statistics.geometric_mean(result.ratio for result in errors):.2f}, "
            f"highest {max(result.ratio for result in errors):.2f} "
            f"({'MISSES' if over else 'meets'} {errors[0].ceiling}), {over} over"
        )
    return lines
