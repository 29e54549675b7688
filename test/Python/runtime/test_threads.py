"""Thread counts, Python threads, forks and other processes."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import mp_mlir as mp
from oracle import assert_same_bits, normal
from processes import run_python


def test_set_num_threads():
    default = mp.get_num_threads()
    assert default >= 1
    mp.set_num_threads(np.int64(3))
    assert mp.get_num_threads() == 3
    mp.set_num_threads(None)
    assert mp.get_num_threads() == default


@pytest.mark.parametrize(
    ("n", "error"), [(0, ValueError), (-1, ValueError), (2**70, ValueError), (2.0, TypeError)]
)
def test_wrong_thread_count(n, error):
    with pytest.raises(error, match=f"n must be .*, but is {n}"):
        mp.set_num_threads(n)


def test_far_more_threads_than_cores(rng):
    a = normal(rng, (300, 300), "f32")
    expected = mp.matmul(a, a)
    mp.set_num_threads(100_000)
    assert_same_bits(mp.matmul(a, a), expected)


def test_concurrent_first_calls(rng):
    # No other test uses this kernel, so the threads also race to compile it.
    inputs = [normal(rng, (2, 1, 40 + i, 200), "bf16") for i in range(8)]
    packed = mp.pack_weights(normal(rng, (300, 200), "f16"))

    def call(x):
        return mp.linear(x, packed, out_dtype="f64")

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(call, inputs * 5))
    for x, result in zip(inputs * 5, results, strict=True):
        assert_same_bits(result, call(x))


def _longest_stall(work):
    """How long this thread is kept from running Python, as a share of the time of `work`."""
    worker = threading.Thread(target=work)
    start = last = time.perf_counter()
    longest = 0
    worker.start()
    while True:
        done = not worker.is_alive()
        now = time.perf_counter()
        longest, last = max(longest, now - last), now
        if done:
            return longest / (now - start)
        time.sleep(0.001)


def test_the_gil_is_released_while_running():
    a = np.ones((2000, 2000), np.float32)
    mp.set_num_threads(1)
    mp.matmul(a[:1], a)
    assert _longest_stall(lambda: mp.matmul(a, a)) < 0.5


def test_the_gil_is_released_while_compiling():
    a = np.ones((2, 2), np.float64)
    assert _longest_stall(lambda: mp.matmul(a, a.T, acc="f64", out_dtype="f32")) < 0.5


def test_a_forked_child_can_call_and_compile():
    output = run_python("""
        import os, signal, numpy as np, mp_mlir as mp
        mp.set_num_threads(2)
        a = np.ones((300, 300), np.float32)
        mp.matmul(a, a)
        if os.fork() == 0:
            signal.alarm(120)
            print(mp.matmul(a, a).min(), mp.matmul(a, a[0], out_dtype="f64").min(), flush=True)
            os._exit(0)
        print(os.wait()[1], mp.matmul(a, a).min())
    """)
    assert output == ["300.0 300.0", "0 300.0"]


def test_a_fork_waits_for_the_compilations_of_other_threads():
    # The first compilation of a process takes most locks, and each fork has a chance to copy one.
    output = run_python(
        """
        import os, signal, threading, time, mp_mlir as mp
        source = "func.func @f(%x: f32) -> f32 { %y = arith.addf %x, %x : f32 return %y : f32 }"
        worker = threading.Thread(target=mp.compile, args=[source])
        worker.start()
        children = []
        while not children or worker.is_alive() and len(children) < 40:
            if not (child := os.fork()):
                signal.alarm(120)
                os._exit(mp.compile(source).f(2) != 4)
            children.append(child)
            time.sleep(0.001)
        print({os.waitpid(child, 0)[1] for child in children})
    """,
        MP_CACHE_DIR="",
    )
    assert output == ["{0}"]


def test_a_second_process_reads_the_cache(tmp_path):
    source = """
        import numpy as np, mp_mlir as mp
        print(mp.matmul(np.ones(3, np.float32), np.ones(3, np.float32)))
    """

    def list_cache():
        return {path: path.stat().st_ino for path in tmp_path.rglob("*") if path.is_file()}

    assert run_python(source, MP_CACHE_DIR=str(tmp_path)) == ["3.0"]
    entries = list_cache()
    assert entries
    assert run_python(source, MP_CACHE_DIR=str(tmp_path)) == ["3.0"]
    assert list_cache() == entries


def test_the_count_of_pytorch_reaches_other_threads():
    source = """
        import os, numpy as np, mp_mlir as mp
        from concurrent.futures import ThreadPoolExecutor

        def count_new_threads():
            before = set(os.listdir("/proc/self/task"))
            mp.cast(np.ones(2**22, np.float32), "f16")
            return len(set(os.listdir("/proc/self/task")) - before)

        early, late, asking = (ThreadPoolExecutor(1) for _ in range(3))
        print(early.submit(mp.get_num_threads).result())
        import torch
        torch.set_num_threads(2)
        print(*(pool.submit(count_new_threads).result() for pool in (early, late)))
        print(asking.submit(mp.get_num_threads).result())
    """
    assert run_python(source, OMP_NUM_THREADS="4") == ["4", "1 1", "2"]
