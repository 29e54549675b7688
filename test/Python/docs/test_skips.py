"""scripts/check_skips.py, on the reports that pytest and lit really write."""

import subprocess
import sys
from pathlib import Path

import mp_mlir as mp
from processes import ROOT


def run(*command, folder):
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def check(folder):
    return run(sys.executable, ROOT / "scripts/check_skips.py", "report.xml", folder=folder)


def test_pytest(tmp_path):
    # No CPU has both XOP and AVX-512.
    lacking = "x86-64-v4" if mp.target_runs_here("bdver2") else "bdver2"
    (tmp_path / "test_package.py").write_text("import pytest\npytest.importorskip('no_such')")
    (tmp_path / "test_a.py").write_text(
        "import pytest\n"
        f"def test_true(): pytest.skip('this CPU cannot run {lacking}')\n"
        "def test_false(): pytest.skip('this CPU cannot run x86-64')\n"
        "def test_tool(): pytest.skip('ptxas is missing')\n"
        "def test_known(): pytest.xfail('it has run')\n"
    )
    run(sys.executable, "-m", "pytest", "--junit-xml", "report.xml", folder=tmp_path)
    done = check(tmp_path)
    assert done.returncode == 1
    assert sorted(line.split(":")[0].split()[-1] for line in done.stderr.splitlines()[1:]) == [
        "test_false",
        "test_package",
        "test_tool",
    ]
    alone = "test_a.py::test_true"
    run(sys.executable, "-m", "pytest", "--junit-xml", "report.xml", alone, folder=tmp_path)
    assert check(tmp_path).stdout == "All 1 skips were expected.\n"


def test_lit(tmp_path):
    (tmp_path / "lit.cfg").write_text(
        "import lit.formats\nconfig.test_format = lit.formats.ShTest()\nconfig.suffixes = ['.test']"
    )
    (tmp_path / "emulated.test").write_text("REQUIRES: qemu\nRUN: true\n")
    lit = Path(sys.executable).with_name("lit")
    run(lit, "--xunit-xml-output", "report.xml", ".", folder=tmp_path)
    assert "emulated.test: Missing required feature(s): qemu" in check(tmp_path).stderr
