"""Fails if a test was skipped for a reason that does not hold on this machine.

Usage: check_skips.py JUNIT_XML...

No reason is checked with mp itself, whose faults could otherwise turn its tests off.
"""

import functools
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from xml.etree import ElementTree


@functools.cache
def list_features(cpu: str) -> frozenset[str]:
    """The macros, such as __AVX2__, that Clang defines for a CPU."""
    command = ["clang-22", f"-march={cpu}", "-dM", "-E", "-x", "c", os.devnull]
    macros = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return frozenset(re.findall(r"#define (__[A-Z0-9_]+__) 1\n", macros))


def cannot_run(cpu: str) -> bool:
    return cpu != "host" and not list_features(cpu) <= list_features("native")


def cannot_simulate_amx() -> bool:
    return "amx_tile" in Path("/proc/cpuinfo").read_text() or cannot_run("x86-64-v3")


def lacks_process_flags() -> bool:
    return int(Path("/proc/self/stat").read_text().rpartition(")")[2].split()[6]) == 0


# For each message: when it is true, in words and as a function of its TARGET, if it has one.
REASONS: dict[str, tuple[str, Callable[..., bool]]] = {
    "this CPU cannot run TARGET": ("Clang finds that the CPU lacks a feature of it", cannot_run),
    "the simulator needs a CPU with AVX2 and without AMX": (
        "the CPU has AMX or lacks AVX2",
        cannot_simulate_amx,
    ),
    "PyTorch finds no CUDA device": (
        "there is no NVIDIA driver",
        lambda: not Path("/dev/nvidiactl").exists(),
    ),
    "Missing required feature(s): root": ("the user is not root", lambda: os.geteuid() != 0),
    "Missing required feature(s): process-flags": ("`/proc` shows none", lacks_process_flags),
}
TABLE = [["The skip's message", "is accepted if"]]
TABLE += [[f"`{message}`", condition] for message, (condition, _) in REASONS.items()]


def is_expected(message: str) -> bool:
    for reason, (_, holds) in REASONS.items():
        pattern = re.escape(reason).replace("TARGET", r"(?!sm_)(\w[\w-]*)")
        if match := re.fullmatch(pattern, message):
            return holds(*match.groups())
    return False


def list_skips(report: str) -> Iterator[tuple[str, str]]:
    for test in ElementTree.parse(report).iter("testcase"):
        for skip in test.findall("skipped"):
            # A test that fails as expected has run.
            if skip.get("type") == "pytest.xfail":
                continue
            yield f"{test.get('classname')} {test.get('name')}", skip.get("message", "")


def main() -> None:
    skips = [skip for report in sys.argv[1:] for skip in list_skips(report)]
    if faults := [f"  {test}: {reason}" for test, reason in skips if not is_expected(reason)]:
        sys.exit("\n".join(["No reason in scripts/check_skips.py explains these skips:", *faults]))
    print(f"All {len(skips)} skips were expected.")


if __name__ == "__main__":
    main()
