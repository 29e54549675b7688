"""Runs Python in a fresh process that can import the package under test and these modules."""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import mp_mlir

ROOT = Path(__file__).parents[3]
BUILD = Path(mp_mlir.__file__).parents[2]


def find_clang():
    """That of the LLVM that mp is built with, so it reads mp's LLVM IR."""
    return re.search(r"MP_CLANG:\w+=(.+)", (BUILD / "CMakeCache.txt").read_text())[1]


def run(*arguments, **environment):
    """Returns the lines that it printed."""
    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join(map(str, [BUILD / "python", Path(__file__).parent])),
        **environment,
    }
    command = [sys.executable, *arguments]
    done = subprocess.run(
        command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.splitlines()


def run_python(source, **environment):
    return run("-c", textwrap.dedent(source), **environment)
