"""Calls and compilations leave nothing behind, whether they succeed or fail.

MP_COMPILES sets how many compilations there are; `make leaks` makes 1,000.
"""

import os

import pytest

from processes import run_python

COMPILES = int(os.environ.get("MP_COMPILES", "60"))

# Each test has a process of its own, where nothing else allocates.
_PRELUDE = """
import ctypes, gc, os, warnings
import numpy as np, pytest, mp_mlir as mp

class Info(ctypes.Structure):
    _fields_ = [("n", ctypes.c_size_t * 10)]

libc = ctypes.CDLL(None)
libc.mallinfo2.restype = Info

def measure():
    gc.collect()
    if hasattr(libc, "__sanitizer_get_current_allocated_bytes"):
        heap = libc.__sanitizer_get_current_allocated_bytes()
    else:
        info = libc.mallinfo2().n
        heap = info[4] + info[7]  # In use: mapped, and in arenas.
    mapped = 0
    for line in open("/proc/self/maps"):
        span, access, *_, name = line.split()
        start, end = (int(address, 16) for address in span.split("-"))
        # The sanitizer maps as it likes, but no code.
        if name != "[heap]" and ("x" in access or "LD_PRELOAD" not in os.environ):
            mapped += end - start
    return np.array([heap, mapped, len(os.listdir("/proc/self/fd"))])

def report(step, warm_up, count):
    for i in range(warm_up):
        step(i)
    measure()
    before = measure()
    for i in range(count):
        step(warm_up + i)
    print(*(measure() - before))
"""


def measure_growth(source):
    """Returns the growth of the heap, in bytes, and checks that nothing else grew."""
    # Python's objects then count, and the freed blocks that a thread keeps do not.
    environment = {"PYTHONMALLOC": "malloc", "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
    (line,) = run_python(_PRELUDE + source, **environment)
    heap, mapped, files = map(int, line.split())
    print(heap, mapped, files)
    assert mapped <= 0
    assert files == 0
    return heap


def test_the_measure_sees_the_least_leak():
    assert measure_growth("report(lambda _: libc.malloc(16), 1, 1000)") >= 16_000


def test_100_000_calls():
    growth = measure_growth("""
warnings.simplefilter("ignore")
a, out = np.ones((4, 4), np.float32), np.ones((4, 4), np.float32)
packed = mp.pack_weights(a)
mp.save_weights(path := os.environ["MP_CACHE_DIR"] + "/leaks", {"w": packed})

def fail(error, function, *arguments, **options):
    try:
        function(*arguments, **options)
    except error:
        return
    raise AssertionError

def step(_):
    mp.matmul(a, a)
    mp.matmul(a[::-1], memoryview(a), out=out[::-1])
    mp.linear(a, packed, out=out)
    mp.pack_weights(a * 1e9)  # Warns.
    mp.load_weights(path)
    fail(ValueError, mp.load_weights, mp.__file__)
    fail(ValueError, mp.matmul, a, a[:3])
    fail(TypeError, mp.matmul, a, "a")
    fail(ValueError, mp.matmul, a, a, out=out[:3])
    fail(MemoryError, mp.matmul, tall, wide)

tall, wide = np.broadcast_to(a[0], (2**28, 4)), np.broadcast_to(a[0], (2**28, 4)).T
report(step, 200, 10_000)
""")
    # One block in each tenth step would be more.
    assert growth < 16_000


@pytest.mark.parametrize("target", ["host", "sm_80"])
def test_compilations(target):
    growth = measure_growth(f"""
def step(i):
    source = f"!t = tensor<{{i + 1}}xf32>\\n"
    source += "func.func @f(%x: !t) -> !t {{ %y = arith.addf %x, %x : !t return %y : !t }}"
    mp.compile(source, "{target}")
    mp.compile(source, "{target}")  # From the cache.
    # The parser, the verifier and a pass each refuse one.
    for old, new in [("addf", "add"), ("f32", "i32"), ("f32", "f80")]:
        with pytest.raises(mp.CompileError):
            mp.compile(source.replace(old, new), "{target}")

report(step, 10, {COMPILES // 2})
""")
    assert growth < 4_000


def test_kernels_beyond_the_bounds_are_unloaded():
    # Each key asks for the source of one kernel under another name, from the cache on disk.
    output = run_python("""
        import threading, numpy as np, mp_mlir as mp
        from mp_mlir import _dispatch, _native

        def count_code():
            return sum(" r-xp 00000000 00:00 0 \\n" in line for line in open("/proc/self/maps"))

        compile_ = _native.compile
        _native.compile = lambda source, *rest: compile_(source.split(b"//")[0], *rest)

        @_dispatch.op(x=_native.Kind.ARRAY)
        def narrow(x, key):
            text = _dispatch.write_function("cast", [x], ["rounding nearest_even"], "tensor<?xf16>")
            return f"{text}// {key}"

        def fill(keys):
            for key in keys:
                assert narrow((x[:2],), (key,), "host", None).tolist() == [1, 1]

        def serve():
            while not stop.is_set():
                served.append(narrow((x,), ("served",), "host", None)[-1])

        x, stop, served = np.ones(2**20, np.float32), threading.Event(), []
        (worker := threading.Thread(target=serve)).start()
        fill(range(700))
        stop.set(), worker.join()
        fill([0])
        print(count_code(), *set(served))
    """)
    count, *values = output[0].split()
    # Those of the process, and at most the 64 that the op has used last.
    assert 256 <= int(count) <= 256 + 64
    assert values == ["1.0"]
