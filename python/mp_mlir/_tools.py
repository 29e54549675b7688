"""The commands of a wheel, each of which execs the bundled tool of the same name."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn


def _exec(name: str) -> NoReturn:
    # Python ignores these signals, and the tool would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(Path(__file__).parent / "bin" / name, [name, *sys.argv[1:]])


def compile() -> NoReturn:
    _exec("mp-compile")


def lsp_server() -> NoReturn:
    _exec("mp-lsp-server")


def opt() -> NoReturn:
    _exec("mp-opt")


def run() -> NoReturn:
    _exec("mp-run")
