"""The commands of a wheel, each of which execs the bundled tool of the same name."""

import functools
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


compile = functools.partial(_exec, "mp-compile")
lsp_server = functools.partial(_exec, "mp-lsp-server")
opt = functools.partial(_exec, "mp-opt")
run = functools.partial(_exec, "mp-run")
