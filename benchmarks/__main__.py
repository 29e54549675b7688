"""Times mp against its peers."""

import argparse
import os
import re
import sys
from pathlib import Path

import torch

import mp_mlir as mp

from . import (
    attention,
    chart,
    dlrm,
    embedding,
    first_call,
    handoff,
    linear,
    machine,
    matmul,
    models,
    norms,
    quantized,
    report,
    sweep,
)
from .suite import Measurement, RowError, Settings, Table

# A new family is a module with TABLES and WORKLOADS, listed here.
_FAMILIES = [
    linear,
    matmul,
    norms,
    embedding,
    quantized,
    attention,
    handoff,
    first_call,
    models,
    dlrm,
]
TABLES = [table for family in _FAMILIES for table in family.TABLES]
WORKLOADS = {name: work for family in _FAMILIES for name, work in family.WORKLOADS.items()}

# Each library reads its variable once, as it loads.
_AVX2_ONLY = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "FBGEMM_ENABLE_INSTRUCTIONS": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
}


def _make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "rows",
        nargs="*",
        metavar="ROW",
        help='time these in place of the tables, e.g. "linear 64x1000x777", '
        '"softmax 64x1001 f16" or "matmul 4x100x200x300 bf16 transposed"',
    )
    parser.add_argument("--sweep", action="store_true", help="time the shapes around the tables")
    parser.add_argument("--filter", default="", metavar="REGEX", help="only the rows that match")
    parser.add_argument(
        "--threads", type=_parse_counts, default=[1, 2], metavar="N,...", help="default: 1,2"
    )
    level = parser.add_mutually_exclusive_group()
    level.add_argument("--target", default="host", help="what mp compiles for; default: host")
    level.add_argument(
        "--avx2", action="store_true", help="hold mp and all peers but ONNX Runtime to AVX2"
    )
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="also draw the ratios")
    parser.add_argument(
        "--seconds", type=float, default=0.5, help="for each row and thread count; default: 0.5"
    )
    return parser


def _parse_counts(text: str) -> list[int]:
    if not re.fullmatch(r"[1-9]\d*(,[1-9]\d*)*", text):
        raise argparse.ArgumentTypeError(f"expected counts such as 1,2, but got {text!r}")
    return [int(count) for count in text.split(",")]


def _run_table(table: Table, rows: list[str], settings: Settings) -> list[Measurement]:
    report.print_heading(table)
    results = []
    for row in rows:
        workload, *arguments = row.split() or [""]
        if workload not in WORKLOADS:
            raise RowError(f"{'|'.join(WORKLOADS)} ...")
        torch.manual_seed(0)
        for result in WORKLOADS[workload](arguments, settings):
            report.print_row(table, row, result)
            results.append(result)
    return results


def main() -> None:
    parser = _make_parser()
    options = parser.parse_args()
    if options.avx2:
        options.target = "x86-64-v3"
        if not os.environ.items() >= _AVX2_ONLY.items():
            os.execve(sys.executable, sys.orig_argv, os.environ | _AVX2_ONLY)
    if options.chart and not options.chart.parent.is_dir():
        parser.error(f"the chart's folder {options.chart.parent} does not exist")
    if not mp.target_runs_here(options.target):
        parser.error(f"this CPU cannot run the target {options.target!r}")
    tables = sweep.TABLES if options.sweep else TABLES
    if options.rows:
        tables = [Table("rows from the command line", options.rows)]
    chosen = [(t, [row for row in t.rows if re.search(options.filter, row)]) for t in tables]
    if not any(rows for _, rows in chosen):
        parser.error(f"no row matches {options.filter!r}")

    settings = Settings(options.threads, options.target, options.seconds)
    report.print_machine(settings)
    if options.avx2:
        print("ONNX Runtime cannot be held to AVX2, and uses all that this CPU has.")
    try:
        results = [(table, _run_table(table, rows, settings)) for table, rows in chosen if rows]
    except RowError as usage:
        parser.error(f"a row is spelled {usage}")
    print()
    for table, measurements in results:
        print(table.title, *report.summarize(table, measurements), sep="\n")
    if options.chart:
        chart.draw(results, f"{machine.cpu_name()}, target {settings.target}", options.chart)


if __name__ == "__main__":
    main()
