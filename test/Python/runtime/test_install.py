"""Installs the build, moves it, and uses it from projects outside the source tree."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import mp_mlir as mp
from processes import BUILD, ROOT
from test_sources import UNREADABLE


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def read_setting(name):
    return re.search(rf"^{name}:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.M)[1]


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Laid out as the package of a wheel is, under a path with a space."""
    first = tmp_path_factory.mktemp("install") / "first"
    for component in ("Unspecified", "Python"):
        run("cmake", "--install", BUILD, "--prefix", first, "--component", component)
    return first.rename(tmp_path_factory.mktemp("moved here") / "mp_mlir")


def configure(project, prefix, *settings):
    command = ["cmake", "-S", project, "-B", project / "build", "-G", "Ninja"]
    command += [f"-DCMAKE_PREFIX_PATH={prefix}", *settings]
    return subprocess.run(command, capture_output=True, text=True)


def build(project, prefix, *settings):
    done = configure(project, prefix, *settings)
    assert done.returncode == 0, done.stderr
    run("cmake", "--build", project / "build")
    return project / "build"


def test_nothing_points_at_the_checkout(prefix):
    for path in prefix.rglob("*.cmake"):
        assert str(ROOT) not in path.read_text()
    for path in [*prefix.glob("bin/*"), *prefix.rglob("*.so")]:
        assert str(ROOT) not in run("ldd", path)
    assert {"mp-compile", "mp-lsp-server", "mp-opt", "mp-run"} <= set(os.listdir(prefix / "bin"))
    assert not list(prefix.rglob("*test-*"))


def test_the_library_finds_the_program_that_tries_sources(prefix):
    command = [prefix / "bin/mp-opt"]
    source = UNREADABLE[message := "crashes MLIR's parser or verifier"][0]
    assert message in subprocess.run(command, input=source, capture_output=True, text=True).stderr


def test_the_td_files_are_complete(prefix):
    llvm = Path(read_setting("MLIR_DIR")).parents[2]
    includes = ["-I", prefix / "include", "-I", llvm / "include"]
    ops = prefix / "include/mp/Dialect/MP/IR/MPOps.td"
    assert "class MatmulOp" in run(llvm / "bin/mlir-tblgen", "-gen-op-decls", *includes, ops)


def test_the_plugin_loads(prefix):
    stock = Path(read_setting("MLIR_DIR")).parents[2] / "bin/mlir-opt"
    plugin = f"--load-dialect-plugin={prefix}/lib/MPPlugin.so"
    assert "mp.softmax" in run(stock, plugin, ROOT / "examples/embed/input.mlir")


def test_the_python_package_and_the_tools(prefix):
    script = shutil.copy(ROOT / "test/Inputs/use_package.py", prefix.parent)
    assert run(sys.executable, script, prefix / "bin", cwd=prefix.parent) == "the package works\n"


def test_a_c_program_with_kernels(prefix, tmp_path):
    project = shutil.copytree(ROOT / "examples/aot", tmp_path / "aot")
    program = build(project, prefix, "-DCMAKE_C_FLAGS=-std=c99 -pedantic -Werror") / "classify"
    *rows, target = run(program, tmp_path / "w.safetensors").splitlines()

    logits = np.exp([[2, 0, 0], [0, 1, 2]])
    np.testing.assert_allclose(np.loadtxt(rows), logits / logits.sum(1, keepdims=True), atol=5e-4)
    best = next(filter(mp.target_runs_here, ["x86-64-v4", "x86-64-v3", "x86-64"]))
    assert target == f"ran the code for {best}"
    assert set(re.findall(r"(lib\S+)\.so\S* =>", run("ldd", program))) <= {"libc", "libm"}
    weights = mp.load_weights(tmp_path / "w.safetensors")["classifier"]
    assert weights.unpack().tolist() == [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 1]]


def test_an_opt_tool_with_the_pipeline(prefix, tmp_path):
    project = shutil.copytree(ROOT / "examples/embed", tmp_path / "embed")
    compiler = f"-DCMAKE_CXX_COMPILER={read_setting('CMAKE_CXX_COMPILER')}"
    tool = build(project, prefix, compiler) / "host-opt"
    lowered = run(tool, "--host-compile", project / "input.mlir")
    assert "llvm.intr.fmuladd" in lowered
    # The same text as our own tool gives, whose results the other tests check.
    own = [prefix / "bin/mp-opt", "--cse", "--mp-to-x86=cpu=x86-64-v3", project / "input.mlir"]
    assert lowered == run(*own)


def write_project(folder, call):
    (folder / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.20)\nproject(P C)\nfind_package(MP 0.1 REQUIRED)\n{call}"
    )


def test_a_shared_kernel_is_rebuilt_with_its_source(prefix, tmp_path):
    project = tmp_path / "a project"
    project.mkdir()
    write_project(project, 'mp_add_kernel(3-k++ "my k.mlir" SHARED SINGLE_THREADED TARGETS x86-64)')
    for answer in (41, 42):
        source = f"func.func @f() -> i32 {{ %0 = arith.constant {answer} : i32 return %0 : i32 }}"
        (project / "my k.mlir").write_text(source)
        assert mp.load(build(project, prefix) / "lib3-k++.so").f() == answer
    assert "MpStatus kernels_3_k_f(" in (project / "build/3-k++.mp/3-k++.h").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("TARGET x86-64", "unknown arguments: TARGET;x86-64"),
        ("PREFIX", "PREFIX needs a value"),
        ("STATIC SHARED", "choose one of STATIC and SHARED"),
        (")\nmp_add_kernel(k_ other.mlir", "k and k_ would both have the prefix k"),
    ],
)
def test_add_kernel_refuses(prefix, tmp_path, arguments, message):
    write_project(tmp_path, f"mp_add_kernel(k k.mlir {arguments})")
    assert message in configure(tmp_path, prefix).stderr


def test_the_mlir_component_says_what_it_needs(prefix, tmp_path):
    write_project(tmp_path, "find_package(MP REQUIRED COMPONENTS MLIR)")
    done = configure(tmp_path, prefix, "-DCMAKE_DISABLE_FIND_PACKAGE_MLIR=ON")
    assert "mp was built with MLIR 22" in done.stderr
