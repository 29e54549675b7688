"""A compilation that runs short of memory is an error, which the process survives."""

import ctypes
import resource
import subprocess

import pytest

from processes import BUILD, run_python

pytestmark = pytest.mark.skipif(
    hasattr(ctypes.CDLL(None), "__asan_init"), reason="AddressSanitizer maps terabytes"
)

MP_ERROR_MEMORY = 5

# Packing writes out a constant of 1 GiB.
HUGE = """!w = !mp.packed<16384x16384xf32, panel16_v1>
func.func @f() -> !w {
  %w = mp.packed_constant dense<1.0> : tensor<16384x16384xf32> -> !w
  return %w : !w
}"""

PRELUDE = """
import contextlib, ctypes, os, re, resource
from concurrent.futures import ThreadPoolExecutor
import numpy as np
import mp_mlir as mp

@contextlib.contextmanager
def leave(mebibytes, limit="AS"):
    field = {"AS": "VmSize", "DATA": "VmData"}[limit]
    used = int(re.search(field + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) << 10
    limit = getattr(resource, "RLIMIT_" + limit)
    before = resource.getrlimit(limit)
    resource.setrlimit(limit, (used + (mebibytes << 20), before[1]))
    try:
        yield
    finally:
        resource.setrlimit(limit, before)

def find_least_room(action, limit="AS"):
    for room in (int(1.3**step) for step in range(3, 30)):
        with leave(room, limit):
            try:
                action()
                return room
            except MemoryError as error:
                # Python's own allocations may fail first.
                assert re.search("not enough memory for|^$|bad_alloc", str(error)), error
"""


def run(source, **environment):
    return run_python(PRELUDE + source, **{"MP_CACHE_DIR": "", **environment})


# The room grows with the size of a target's tiles, so the host's would differ between machines.
@pytest.mark.parametrize(("limit", "target"), [("AS", "x86-64"), ("DATA", "sm_80")])
def test_an_op_under_each_limit(limit, target):
    [room] = run(f"""
t = "tensor<?x?xf16>"
source = "func.func @f(%a: T) -> T {{ %c = mp.matmul %a, %a acc f32 : T, T -> T return %c : T }}"
source = source.replace("T", t)
print(find_least_room(lambda: mp.compile(source, target="{target}"), "{limit}"))
""")
    assert 16 < int(room) < 128


def test_a_thread_with_a_heap_of_its_own():
    room, product = run("""
a = np.ones((2, 2), np.float32)
print(ThreadPoolExecutor().submit(find_least_room, lambda: mp.matmul(a, a)).result())
print(mp.matmul(a, a).sum())
""")
    assert int(room) < 400
    assert product == "8.0"


def test_large_constants_and_their_entry_in_the_cache(tmp_path):
    lines = run(
        """
source = '''func.func @f(%i: index) -> f32 {
  %c = arith.constant dense<3.0> : tensor<4000000xf32>
  %x = tensor.extract %c[%i] : tensor<4000000xf32>
  return %x : f32
}'''.replace("3.0", '"0x' + np.arange(4000000, dtype=np.float32).tobytes().hex() + '"')
for _ in range(2):
    find_least_room(lambda: print(mp.compile(source).f(7)))
""",
        MP_CACHE_DIR=str(tmp_path),
    )
    assert lines == ["7.0", "7.0"]


def test_the_statuses_of_the_c_api():
    [statuses] = run(f"""
library = ctypes.CDLL("{BUILD / "lib/libmp.so"}")
source = b'''{HUGE}'''
length, program, other = ctypes.c_size_t(len(source)), ctypes.c_void_p(), ctypes.c_void_p()
statuses = [library.mpParse(source, length, None, ctypes.byref(program))]
with leave(200):
    statuses.append(library.mpProgramRunPasses(program, b"mp-to-linalg"))
    statuses.append(library.mpProgramCompile(program, ctypes.byref(other)))
    statuses.append(library.mpCompile(source, length, None, ctypes.byref(other)))
with leave(2):
    statuses.append(library.mpParse(source, length, None, ctypes.byref(other)))
    statuses.append(library.mpCheck(source, length, None, b"f", None, None))
statuses.append(library.mpProgramRunPasses(program, b"cse"))
print(statuses)
""")
    assert statuses == str([0, *[MP_ERROR_MEMORY] * 5, 0])


@pytest.mark.parametrize(
    ("tool", "flags", "message"),
    [
        ("mp-opt", ["--mp-to-linalg", "-o", "new.mlir"], "mp-opt: error: out of memory"),
        ("mp-compile", ["-o", "old.o"], "mp-compile: error: out of memory"),
        ("mp-run", ["--output", "old.o"], "error: not enough memory for in.mlir"),
    ],
)
def test_tools_exit_with_nothing_written(tool, flags, message, tmp_path):
    files = {"in.mlir": HUGE, "old.o": "old"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    done = subprocess.run(
        [BUILD / "bin" / tool, "in.mlir", *flags],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30)),
    )
    assert done.returncode == 1
    assert message in done.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == files
