"""Times mp against its peers."""

import argparse
import dataclasses
import importlib
import json
import os
import re
import sys
import traceback
from pathlib import Path

import torch

import mp_mlir as mp

from .harness import chart, machine, report
from .harness.suite import WORKLOADS, Result, RowError, Settings, Table
from .ops import sweep

# A new family is a module with TABLES and workloads, listed here.
_FAMILIES = [
    "ops.linear",
    "ops.matmul",
    "ops.sums",
    "ops.norms",
    "ops.embedding",
    "ops.quantized",
    "ops.weights",
    "ops.attention",
    "ops.handoff",
    "ops.first_call",
    "ops.linalg",
    "ops.prologues",
    "models.gpt2",
    "models.bert",
    "models.vision",
    "models.llama",
    "models.dlrm",
    "ops.errors",
]
TABLES: dict[str, list[Table]] = {
    family.partition(".")[2]: importlib.import_module(f"benchmarks.{family}").TABLES
    for family in _FAMILIES
}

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
    parser.add_argument(
        "--family",
        action="append",
        choices=TABLES,
        help="only its tables, slow ones included; may be repeated",
    )
    parser.add_argument("--slow", action="store_true", help="also the tables that take longest")
    parser.add_argument(
        "--filter", default="", metavar="REGEX", help="only the rows that match, slow or not"
    )
    parser.add_argument(
        "--threads", type=_parse_counts, default=[1, 2], metavar="N,...", help="default: 1,2"
    )
    level = parser.add_mutually_exclusive_group()
    level.add_argument("--target", default="host", help="what mp compiles for; default: host")
    level.add_argument(
        "--avx2", action="store_true", help="hold mp and PyTorch's libraries to AVX2"
    )
    parser.add_argument(
        "--json", type=Path, metavar="FILE", help="also save the results, for benchmarks.changes"
    )
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="also draw the ratios")
    parser.add_argument(
        "--seconds", type=float, default=0.3, help="for each row and thread count; default: 0.3"
    )
    return parser


def _parse_counts(text: str) -> list[int]:
    if not re.fullmatch(r"[1-9]\d*(,[1-9]\d*)*", text):
        raise argparse.ArgumentTypeError(f"expected counts such as 1,2, but got {text!r}")
    return [int(count) for count in text.split(",")]


def _choose_tables(options: argparse.Namespace) -> list[Table]:
    if options.rows:
        return [Table("rows from the command line", options.rows)]
    if options.sweep:
        return sweep.TABLES
    wants_slow = options.slow or options.family or options.filter
    tables = [table for family in options.family or TABLES for table in TABLES[family]]
    return [table for table in tables if wants_slow or not table.slow]


def _run_table(
    table: Table, rows: list[str], settings: Settings, failures: list[str]
) -> list[tuple[str, Result]]:
    report.print_heading(table)
    results = []
    for row in rows:
        workload, *arguments = row.split() or [""]
        if workload not in WORKLOADS:
            raise RowError(f"{'|'.join(WORKLOADS)} ...")
        torch.manual_seed(0)
        try:
            for result in WORKLOADS[workload](arguments, settings):
                report.print_row(table, row, result)
                results.append((row, result))
        except RowError:
            raise
        except Exception:
            # One row must not cost the results of a long run.
            print(f"FAILED: {row}\n{traceback.format_exc()}", flush=True)
            failures.append(row)
    return results


def _save(results: list[tuple[Table, report.Rows]], settings: Settings, path: Path) -> None:
    records = [
        {"table": table.title, "row": row, **dataclasses.asdict(result)}
        for table, rows in results
        for row, result in rows
    ]
    run = {"cpu": machine.cpu_name(), **dataclasses.asdict(settings), "results": records}
    path.write_text(json.dumps(run, indent=1) + "\n")


def main() -> None:
    parser = _make_parser()
    options = parser.parse_args()
    if options.avx2:
        options.target = "x86-64-v3"
        if not os.environ.items() >= _AVX2_ONLY.items():
            os.execve(sys.executable, sys.orig_argv, os.environ | _AVX2_ONLY)
    for path in filter(None, [options.chart, options.json]):
        if not path.parent.is_dir():
            parser.error(f"the folder {path.parent} does not exist")
    if not mp.target_runs_here(options.target):
        parser.error(f"this CPU cannot run the target {options.target!r}")
    tables = _choose_tables(options)
    chosen = [(t, [row for row in t.rows if re.search(options.filter, row)]) for t in tables]
    if not any(rows for _, rows in chosen):
        parser.error(f"no row matches {options.filter!r}")

    settings = Settings(options.threads, options.target, options.seconds)
    report.print_machine(settings)
    if options.avx2:
        print("Peers outside PyTorch are not held to AVX2, and use all that this CPU has.")
    results: list[tuple[Table, report.Rows]] = []
    failures: list[str] = []
    for table, rows in chosen:
        if not rows:
            continue
        try:
            results.append((table, _run_table(table, rows, settings, failures)))
        except RowError as usage:
            parser.error(f"a row is spelled {usage}")
        if options.json:
            _save(results, settings, options.json)
    report.print_losses(results)
    print()
    for table, measured in results:
        print(table.title, *report.summarize(table, measured), sep="\n")
    if options.chart:
        chart.draw(results, f"{machine.cpu_name()}, target {settings.target}", options.chart)
    if failures:
        sys.exit(f"These rows failed: {', '.join(failures)}")


if __name__ == "__main__":
    main()
