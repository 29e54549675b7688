"""Prints measurements, and how they stand against their targets."""

import dataclasses
import os
import statistics
from collections.abc import Sequence

import torch

from . import machine
from .suite import Measurement, Settings, Table

_COLUMNS = "{:<38} {:>3} {:>9} {:>8} {:>14} {:>9}  {:<12} {:>6} {}"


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
    for threads in settings.threads:
        peak = machine.fma_peak(threads) / 1e9
        bandwidth = machine.read_bandwidth(machine.MEMORY_BYTES, threads) / 1e9
        print(f"{threads} thread(s): FMA peak {peak:.0f} GFLOP/s, memory {bandwidth:.1f} GB/s")
    print("A ratio is the peer's time over ours.", flush=True)


def print_heading(table: Table) -> None:
    print(f"\n{table.title}")
    _print_columns("", "thr", "ours", "GFLOP/s", "of the limit", "peer", "", "ratio", "")


def print_row(table: Table, row: str, result: Measurement) -> None:
    rate = share = remark = ""
    if result.flops:
        rate = f"{result.flops / result.seconds / 1e9:.1f}"
    if result.footprint:
        limited = dataclasses.replace(result, flops=0) if result.integer else result
        share = "{:.0%} {:<5}".format(*machine.share_of_limit(limited))
    if table.floor is not None and result.ratio < table.floor:
        remark = f"UNDER {table.floor}"
    elif result.ratio < 1:
        remark = "loss"
    if result.peer_wrong is not None:
        remark = f"{remark} (peer {result.peer_wrong:.1%} wrong)".lstrip()
    ours, theirs = _format_time(result.seconds), _format_time(result.peer_seconds)
    ratio = f"{result.ratio:.2f}"
    _print_columns(row, result.threads, ours, rate, share, theirs, result.peer, ratio, remark)
    if result.note:
        print(f"  {result.note}", flush=True)


def summarize(table: Table, results: Sequence[Measurement]) -> list[str]:
    """Returns a line for each thread count."""

    def judge(name: str, value: float, target: float | None) -> str:
        if target is None:
            return f"{name} {value:.2f}"
        return f"{name} {value:.2f} ({'meets' if value >= target else 'MISSES'} {target})"

    lines = []
    for threads in sorted({result.threads for result in results}):
        ratios = [result.ratio for result in results if result.threads == threads]
        losses = sum(ratio < 1 for ratio in ratios)
        lines.append(
            f"  {threads} thread(s), {len(ratios)} of {len(table.rows)} rows: "
            f"{judge('geomean', statistics.geometric_mean(ratios), table.geomean)}, "
            f"{judge('lowest', min(ratios), table.floor)}, {losses} lost"
        )
    return lines
