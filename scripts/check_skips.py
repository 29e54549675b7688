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


def has_amx() -> bool:
    return "amx_tile" in Path("/proc/cpuinfo").read_text()


def lacks_process_flags() -> bool:
    return int(Path("/proc/self/stat").read_text().rpartition(")")[2].split()[6]) == 0


# A pattern for the whole message, and whether it is true, given the pattern's groups.
REASONS: dict[str, Callable[..., bool]] = {
    r"this CPU cannot run (?!sm_)(\w[\w-]*)": cannot_run,
    r"the simulator needs a CPU with AVX2 and without AMX": (
        lambda: has_amx() or cannot_run("x86-64-v3")
    ),
    r"PyTorch finds no CUDA device": lambda: not Path("/dev/nvidiactl").exists(),
    r"Missing required feature\(s\): root": lambda: os.geteuid() != 0,
    r"Missing required feature\(s\): process-flags": lacks_process_flags,
}


def is_expected(message: str) -> bool:
    matches = ((re.fullmatch(pattern, message), holds) for pattern, holds in REASONS.items())
    return any(match and holds(*match.groups()) for match, holds in matches)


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
