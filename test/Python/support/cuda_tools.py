"""Finds and runs the compilers that make and check PTX, none of which needs a GPU."""

import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path

import pytest

from processes import BUILD

# NVIDIA's wheels, which `make test` installs.
WHEELS = Path(sysconfig.get_path("purelib")) / "nvidia" / "cu13"
_SITE = BUILD / "test" / "lit.site.cfg.py"
_LLVM_TOOLS = re.search(r'llvm_tools_dir = r?"(.*)"', _SITE.read_text())[1]


def find_tool(name):
    folders = [str(WHEELS / "bin"), _LLVM_TOOLS, os.environ["PATH"]]
    return shutil.which(name, path=os.pathsep.join(folders)) or pytest.skip(f"{name} is missing")


def _run(name, source, suffix, *flags):
    with tempfile.TemporaryDirectory() as folder:
        path, output = Path(folder, "input" + suffix), Path(folder, "output")
        path.write_text(source)
        command = [find_tool(name), *flags, path, "-o", output]
        # nvcc crashes if a sanitizer's library is preloaded.
        environment = {**os.environ, "LD_PRELOAD": ""}
        result = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return output.read_bytes(), result.stdout + result.stderr


def assemble(ptx, chip):
    """Gives the log of ptxas, which has each kernel's registers, spills and stack frame."""
    return _run("ptxas", ptx, ".ptx", "-v", f"-arch={chip}")[1]


def assert_clean(ptx, chip):
    """No kernel spills or has a stack frame, and ptxas has no say in what is fused."""
    assert not re.findall(r"\b(?:add|sub|mul)\.b?f(?:16|32|64)(?:x2)?\b", ptx)
    log = assemble(ptx, chip)
    assert set(re.findall(r"(\d+) bytes (?:stack frame|spill)", log)) == {"0"}, log


def compile_cuda(source, chip):
    return _run("nvcc", source, ".cu", "-ptx", f"-arch={chip}")[0].decode()


def compile_llvm(source, chip):
    flags = ["-mtriple=nvptx64-nvidia-cuda", f"-mcpu={chip}", "-mattr=+ptx81"]
    return _run("llc", source, ".ll", *flags)[0].decode()
