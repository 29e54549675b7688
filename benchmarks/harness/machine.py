"""Describes the machine, and measures its limits with the loops of probe.c."""

import collections
import ctypes
import functools
import mmap
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch

from .suite import Arithmetic

MEMORY_BYTES = 2**30
"""A working set that no cache holds."""

_HUGE_PAGE_BYTES = 2**21
_PREFETCH_DISTANCES = (0, 2048)

# The loops that can do each kind of work, by the CPU feature that they need.
_FLOAT_LOOPS = {"avx512f": "mpFma512", "fma": "mpFma256", "sse2": "mpMulAdd128"}
_PEAK_LOOPS: dict[Arithmetic, dict[str, str]] = {
    "f32": _FLOAT_LOOPS,
    "bf16": {"avx512_bf16": "mpBf16Dot512", **_FLOAT_LOOPS},
    "int8": {
        "avx512_vnni": "mpInt8Dot512",
        "avx_vnni": "mpInt8Dot256",
        "avx512bw": "mpInt16Dot512",
        "avx2": "mpInt16Dot256",
        "sse2": "mpInt16Dot128",
    },
}
_READ_LOOPS = {"avx512f": "mpRead512", "avx": "mpRead256", "sse2": "mpRead128"}


def _read_cpuinfo(key: str) -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next(line.partition(":")[2].strip() for line in lines if line.startswith(key))


def cpu_name() -> str:
    return _read_cpuinfo("model name")


@functools.cache
def has(feature: str) -> bool:
    """Whether both sides may use a feature, named as in /proc/cpuinfo. --avx2 hides the newer."""
    is_newer = feature.startswith(("avx512", "avx_", "amx"))
    if is_newer and torch.backends.cpu.get_cpu_capability() == "AVX2" and _has_flag("avx512f"):
        return False
    return _has_flag(feature)


def _has_flag(feature: str) -> bool:
    return feature in _read_cpuinfo("flags").split()


def choose_target(with_dot_instructions: float, without: float) -> float:
    """Some targets are lower for a CPU that has neither VNNI nor BF16."""
    has_dots = any(map(has, ["avx512_vnni", "avx_vnni", "avx512_bf16"]))
    return with_dot_instructions if has_dots else without


@functools.cache
def count_uncached_bytes() -> int:
    """A working set of which the last-level cache keeps next to nothing."""
    sizes = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    return 4 * 1024 * max((int(size.read_text().rstrip("K\n")) for size in sizes), default=2**16)


@functools.cache
def _compile_probe() -> ctypes.CDLL:
    """It is no part of the build, so that these benchmarks can time any build of mp."""
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_name("probe.c"), f"{folder}/probe.so"
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-o", library], check=True)
        return ctypes.CDLL(library)


def _run_loop(name: str, *arguments: int) -> int:
    loop = _compile_probe()[name]
    loop.restype = ctypes.c_int64
    return int(loop(*map(ctypes.c_int64, arguments)))


_rates: dict[tuple[object, int], list[float]] = collections.defaultdict(list)


def _best_rate(name: object, work: Callable[[int], int], threads: int) -> float:
    """Runs `work(thread)` on every thread, and returns the most units ever done a second."""
    rates = _rates[name, threads]
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(5):
            start = time.perf_counter()
            units = sum(pool.map(work, range(threads)))
            rates.append(units / (time.perf_counter() - start))
    return max(rates)


@functools.cache
def _measure_loop(name: str, threads: int) -> float:
    return _best_rate(name, lambda _: _run_loop(name, 10_000_000), threads)


def measure_peak(arithmetic: Arithmetic, threads: int) -> float | None:
    """Operations a second. None where AMX, which has no probe, sets the peak."""
    if arithmetic != "f32" and has(f"amx_{arithmetic}"):
        return None
    loops = [name for feature, name in _PEAK_LOOPS[arithmetic].items() if has(feature)]
    # The first is the widest. The second may still win, as FMAs do over Intel's vdpbf16ps.
    return max(_measure_loop(name, threads) for name in loops[:2])


@functools.cache
def measure_bandwidth(working_set: int, threads: int) -> float:
    """Bytes a second, for threads that share a working set in huge pages between them."""
    share = max(working_set // threads // 256, 16) * 256
    pages = mmap.mmap(-1, share * threads + 2 * _HUGE_PAGE_BYTES, mmap.MAP_PRIVATE)
    if Path("/sys/kernel/mm/transparent_hugepage").exists():
        pages.madvise(mmap.MADV_HUGEPAGE)
    memory = np.frombuffer(pages, np.uint8)
    memory[:] = 1
    start = memory.ctypes.data + -memory.ctypes.data % _HUGE_PAGE_BYTES
    passes = max(MEMORY_BYTES // working_set, 1)
    loop = next(name for feature, name in _READ_LOOPS.items() if has(feature))

    def read(ahead: int, thread: int) -> int:
        return _run_loop(loop, start + thread * share, share, passes, ahead)

    reads = [functools.partial(read, ahead) for ahead in _PREFETCH_DISTANCES]
    return max(_best_rate(working_set, work, threads) for work in reads)


def probe_again() -> None:
    """Makes each limit be measured once more, which can only raise it."""
    _measure_loop.cache_clear()
    measure_bandwidth.cache_clear()


def find_limit(
    flops: int, arithmetic: Arithmetic, footprint: int, from_memory: bool, threads: int
) -> tuple[float, str]:
    """Returns the least possible time of a call, and what sets it."""
    limits = [(0.0, "")]
    if flops and (peak := measure_peak(arithmetic, threads)):
        limits.append((flops / peak, arithmetic))
    if footprint:
        # A row that fits a cache is held to that cache's bandwidth, not to that of memory.
        working_set = max(2 ** (footprint.bit_length() - 1), 2**14)
        if from_memory or footprint >= min(count_uncached_bytes(), MEMORY_BYTES):
            working_set = MEMORY_BYTES
        limits.append((footprint / measure_bandwidth(working_set, threads), "reads"))
    return max(limits)
