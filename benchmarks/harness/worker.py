"""Runs peers in processes of their own, which are stopped outside their turns.

A thread pool spins for a while after a call, and would take cores from the other side. There is a
process for each library and thread count, and it is this module.
"""

import atexit
import ctypes
import functools
import gc
import multiprocessing
import os
import pickle
import signal
import statistics
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import torch

import mp_mlir

Call = Callable[[], Any]

_LONG_CALL_SECONDS = 0.1
_PR_SET_PDEATHSIG = 1


def time_call(call: Call) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


@contextmanager
def _keep_a_core() -> Iterator[None]:
    """Keeps the process's other threads off this one's core.

    Linux may wake a pool there, and leave it for a whole turn. Each barrier then takes a tick.
    """
    cores = os.sched_getaffinity(0)
    own = {min(cores)}

    def assign(ours: set[int], others: set[int]) -> None:
        for task in Path("/proc/self/task").iterdir():
            with suppress(ProcessLookupError):
                is_ours = int(task.name) == threading.get_native_id()
                os.sched_setaffinity(int(task.name), ours if is_ours else others)

    assign(own, cores - own or cores)
    try:
        yield
    finally:
        assign(cores, cores)


def take_turn(call: Call, seconds: float) -> float:
    """Repeats a call for that long, and returns its median time."""
    # The first call wakes the threads and refills the caches, which only a long one does not feel.
    if (first := time_call(call)) > _LONG_CALL_SECONDS:
        return first
    with _keep_a_core():
        deadline = time.perf_counter() + seconds
        times = [time_call(call)]
        while time.perf_counter() < deadline:
            times.append(time_call(call))
    return statistics.median(times)


class Host:
    """Holds the peers of one row, and sets each up at its first use."""

    def load(self, makers: Sequence[Callable[[], Call]]) -> None:
        self._calls = [functools.cache(make) for make in makers]

    def run(self, index: int) -> Any:
        return self._calls[index]()()

    def time(self, index: int) -> float:
        return time_call(self._calls[index]())

    def take_turn(self, index: int, seconds: float) -> float:
        return take_turn(self._calls[index](), seconds)

    def unload(self) -> None:
        self._calls = []
        gc.collect()


def _make_environment(**variables: str) -> dict[str, str]:
    """For a process that imports this package, and the same mp."""
    path = os.pathsep.join(map(str, [Path(__file__).parents[2], Path(mp_mlir.__file__).parents[1]]))
    return {**os.environ, "PYTHONPATH": path, **variables}


def run_child(module: str, *arguments: str, **variables: str) -> str:
    """Returns what a module of this package prints in a process of its own."""
    command = [sys.executable, "-m", module, *arguments]
    return subprocess.check_output(command, env=_make_environment(**variables), text=True)


def _are_our_threads_running() -> bool:
    for task in Path("/proc/self/task").iterdir():
        with suppress(FileNotFoundError, ProcessLookupError):
            state = (task / "stat").read_text().rpartition(")")[2].split()[0]
            if state == "R" and int(task.name) != threading.get_native_id():
                return True
    return False


class Worker:
    """A proxy of a `Host` in another process. What it loads and returns is pickled."""

    def __init__(self, threads: int) -> None:
        self._pipe, theirs = multiprocessing.Pipe()
        pools = ["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"]
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-m", __name__, str(theirs.fileno()), str(threads)],
                env=_make_environment(**dict.fromkeys(pools, str(threads))),
                pass_fds=[theirs.fileno()],
                # Signals that the terminal sends to this job must not stop it or wake it.
                process_group=0,
            )

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self._pipe.close()

    def _ask(self, method: str, *arguments: object) -> Any:
        # Our own pool cannot be stopped, but it soon sleeps.
        deadline = time.perf_counter() + 0.5
        while _are_our_threads_running() and time.perf_counter() < deadline:
            time.sleep(0.0005)
        self.process.send_signal(signal.SIGCONT)
        try:
            # Connection.send would move tensors to shared memory, which has other pages.
            self._pipe.send_bytes(pickle.dumps((method, arguments)))
            answer, failure = pickle.loads(self._pipe.recv_bytes())
        except (EOFError, ConnectionError):
            raise RuntimeError(f"a peer's process ended with {self.process.wait()}") from None
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        if failure:
            raise RuntimeError(f"a peer failed:\n{failure}")
        return answer

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return functools.partial(self._ask, method)

    def unload(self) -> None:
        if self.process.poll() is None:
            self._ask("unload")


_workers: dict[tuple[str, int], Worker] = {}


def get_worker(library: str, threads: int) -> Worker:
    key = library, threads
    if key not in _workers or _workers[key].process.poll() is not None:
        _workers[key] = Worker(threads)
    return _workers[key]


@atexit.register
def close_workers() -> None:
    while _workers:
        _workers.popitem()[1].close()


def _serve(pipe: Connection, threads: int) -> None:
    # While it is stopped, a process cannot notice that its parent has died.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    torch.set_num_threads(threads)
    # So that the collection after each row does not visit all of PyTorch.
    gc.freeze()
    host = Host()
    while True:
        request = pipe.recv_bytes()
        try:
            method, arguments = pickle.loads(request)
            reply = pickle.dumps((getattr(host, method)(*arguments), ""))
        except Exception:
            reply = pickle.dumps((None, traceback.format_exc()))
        request = arguments = b""
        pipe.send_bytes(reply)


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])), int(sys.argv[2]))
