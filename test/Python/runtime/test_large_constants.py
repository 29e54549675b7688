"""A large constant reaches the kernel intact, in at most three times its size of memory."""

import ctypes
import subprocess
import sys

import numpy as np
import pytest

import mp_mlir as mp
from processes import BUILD, run

MIB = 1 << 20
CONSTANT_BYTES = 32 * MIB

# A process starts with the peak of the one that made it, so a small one measures.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss << 10)
"""
COMPILE = """
import sys, mp_mlir
path, target = sys.argv[1:]
with open(path, "rb") as file:
    source = file.read()
if path.endswith(".mlir"):
    source = source.decode()
mp_mlir.compile(source, target)
"""


def write_product(name, weights, element, resources=None):
    """`x @ weights`. The constant is in the op, or goes into `resources`."""
    (k, n), digits = weights.shape, weights.tobytes().hex()
    value = f'dense<"0x{digits}">'
    if resources is not None:
        value = f"dense_resource<{name}>"
        resources.append(f'{name}: "0x40000000{digits}"')
    x, w, y = f"tensor<1x{k}x{element}>", f"tensor<{k}x{n}x{element}>", f"tensor<1x{n}xf32>"
    return f"""func.func @{name}(%x: {x}) -> {y} {{
  %w = arith.constant {value} : {w}
  %y = mp.matmul %x, %w acc f32 : {x}, {w} -> {y}
  return %y : {y}
}}
"""


def write_source(path, size, form):
    # Most CPUs cannot compute with f16, so these weights also change their type on the way.
    weights = np.resize(np.arange(1009, dtype=np.float16), (size // 2048, 1024))
    resources = [] if "resource" in form else None
    text = write_product("f", weights, "f16", resources)
    if resources:
        text += f"{{-# dialect_resources: {{ builtin: {{ {resources[0]} }} }} #-}}"
    path.write_text(text)
    if "bytecode" not in form:
        return path
    bytecode = path.with_suffix(".mlirbc")
    subprocess.run([BUILD / "bin/mp-opt", path, "--emit-bytecode", "-o", bytecode], check=True)
    return bytecode


def measure(way, path, target, folder):
    """The peak RSS of the largest process of a compilation, less the source that it holds."""
    if way == "python":
        command = [sys.executable, "-c", COMPILE, path, target]
    elif way == "mp-run":
        command = [BUILD / "bin/mp-run", path, "--target", target]
    else:
        command = [BUILD / "bin/mp-compile", path, "--target", target, "-o", folder / way]
    [peak] = run("-c", PEAK, *map(str, command), MP_CACHE_DIR=str(folder / "cache"))
    return int(peak) - path.stat().st_size


@pytest.mark.parametrize(
    ("way", "form", "target"),
    [
        ("python", "hex", "x86-64-v3"),
        ("python", "resource bytecode", "x86-64"),
        ("mp-run", "resource", "x86-64"),
        ("f.a", "bytecode", "x86-64-v3"),
        ("f.so", "hex", "sm_80"),
    ],
)
@pytest.mark.skipif(hasattr(ctypes.CDLL(None), "__asan_init"), reason="it keeps freed memory")
def test_peak_memory(way, form, target, tmp_path):
    small, large = (
        measure(way, write_source(tmp_path / f"f{size}.mlir", size, form), target, tmp_path)
        for size in (MIB // 4, CONSTANT_BYTES)
    )
    assert large - small <= 3 * CONSTANT_BYTES


@pytest.mark.parametrize(("dtype", "element"), [(np.float32, "f32"), (np.float16, "f16")])
def test_the_data_arrives_and_equal_data_is_stored_once(dtype, element, tmp_path):
    rng = np.random.default_rng(0)
    a, b = rng.integers(-8, 8, (2, 1024, 1024)).astype(dtype)
    weights = {"a": a, "b": b, "a_reshaped": a.reshape(512, 2048)}
    path, library = tmp_path / "f.mlir", tmp_path / "f.so"
    path.write_text("".join(write_product(name, w, element) for name, w in weights.items()))
    command = [BUILD / "bin/mp-compile", path, "--target=x86-64", "--target=x86-64-v3", "-o"]
    subprocess.run([*command, library], check=True)
    assert library.read_bytes().count(a.tobytes()) == 1

    for module in (mp.compile(path.read_text()), mp.load(library)):
        for name, w in weights.items():
            x = rng.integers(-8, 8, (1, len(w))).astype(dtype)
            expected = x.astype(np.float32) @ w.astype(np.float32)
            np.testing.assert_array_equal(getattr(module, name)(x), expected)


def test_llvm_ir_holds_the_data(tmp_path):
    weights = np.resize(np.frombuffer(b"weights-1234", np.float32), (512, 768))
    path, output = tmp_path / "f.mlir", tmp_path / "f.ll"
    path.write_text(write_product("f", weights, "f32"))
    subprocess.run([BUILD / "bin/mp-compile", path, "-o", output], check=True)
    assert weights.tobytes() in output.read_bytes()
