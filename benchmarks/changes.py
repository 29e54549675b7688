"""Compares two files from --json, and lists the rows that have become slower.

A row has lost if both its time and its ratio are worse. The time alone also drifts with the
machine, and the ratio alone with the peer, so such rows are listed as doubtful.
"""

import argparse
import json
import statistics
import sys
from pathlib import Path
from typing import Any


def _read_times(path: Path) -> dict[tuple[str, int], Any]:
    results = json.loads(path.read_text())["results"]
    return {(r["row"], r["threads"]): r for r in results if "seconds" in r}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.changes", description=__doc__)
    parser.add_argument("before", type=Path)
    parser.add_argument("after", type=Path)
    parser.add_argument("--percent", type=float, default=3, help="the loss allowed; default: 3")
    options = parser.parse_args()
    try:
        before, after = _read_times(options.before), _read_times(options.after)
    except (OSError, ValueError, KeyError, TypeError) as error:
        parser.error(f"cannot read what --json wrote: {error!r}")
    gains = {
        key: (old["seconds"] / after[key]["seconds"], after[key]["ratio"] / old["ratio"])
        for key, old in before.items()
        if key in after
    }
    if not gains:
        parser.error("the files have no timed row in common")

    least = 1 - options.percent / 100
    print(f"{'':<44} thr  speed  ratio  (after over before)")
    for (row, threads), (speed, ratio) in sorted(gains.items(), key=lambda item: max(item[1])):
        if min(speed, ratio) < least:
            verdict = "LOST" if max(speed, ratio) < least else "doubtful"
            print(f"{row:<44} {threads:>3} {speed:>6.3f} {ratio:>6.3f}  {verdict}")
    lost = sum(max(gain) < least for gain in gains.values())
    speed, ratio = map(statistics.geometric_mean, zip(*gains.values(), strict=True))
    print(
        f"{lost} of {len(gains)} lost more than {options.percent:g}%; geomean of speed {speed:.3f},"
        f" of ratio {ratio:.3f}; {len(before.keys() ^ after.keys())} in one file only"
    )
    sys.exit(bool(lost))


if __name__ == "__main__":
    main()
