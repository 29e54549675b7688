"""Warnings and errors that a CUDA device reports after its call has returned."""

import atexit
import ctypes
import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from . import _native
from ._cuda import call_on_device

# The flags of cuMemHostAlloc for memory that any device can address.
_PORTABLE, _MAPPED = 1, 2


class _Memory(ctypes.Structure):
    """MpCudaWarnings and MpCudaFailure."""

    _fields_ = (
        ("counts", ctypes.c_int64 * 8),
        ("status", ctypes.c_int32),
        ("message", ctypes.c_char * 1020),
    )


class _StatusBuffer:
    """Pinned memory, which the host reads without a wait. A graph may use it at any later time."""

    def __init__(self, device_id: int) -> None:
        address, size = ctypes.c_void_p(), ctypes.c_size_t(ctypes.sizeof(_Memory))
        flags = _PORTABLE | _MAPPED
        call_on_device(device_id, "cuMemHostAlloc", ctypes.byref(address), size, flags)
        ctypes.memset(address, 0, size.value)
        self.device_id, self.address = device_id, address.value or 0
        self._memory = _Memory.from_address(self.address)
        self._reported: list[int] = self._memory.counts[:]

    def warn(self, stacklevel: int) -> None:
        # Only the device writes the counts, so none is lost.
        with _lock:
            before, self._reported = self._reported, self._memory.counts[:]
            counts = self._reported
        if counts != before:
            text = _native.describe_warnings([a - b for a, b in zip(counts, before, strict=True)])
            message = f"calls on CUDA device {self.device_id} {text}"
            warnings.warn(message, RuntimeWarning, stacklevel=stacklevel + 1)

    def raise_failure(self) -> None:
        if status := self._memory.status:
            message, self._memory.status = self._memory.message, 0
            _native.raise_status(status, message)


class _Mode(threading.local):
    defers_errors = False


_mode, _lock = _Mode(), threading.Lock()
# By thread and device, so that no thread takes another's error.
_buffers: dict[tuple[int, int], _StatusBuffer] = {}
# A forked child cannot use its parent's devices.
os.register_at_fork(after_in_child=_buffers.clear)


def get_addresses(device_id: int) -> tuple[int, int]:
    """The context's `cuda_warnings` and `cuda_failure` for a call of this thread."""
    key = threading.get_ident(), device_id
    if key not in _buffers:
        _buffers[key] = _StatusBuffer(device_id)
    address = _buffers[key].address
    return address, address + _Memory.status.offset if _mode.defers_errors else 0


def poll_warnings(device_id: int, stacklevel: int) -> None:
    _buffers[threading.get_ident(), device_id].warn(stacklevel + 1)


def _report(thread: int | None, stacklevel: int) -> None:
    every = _buffers.copy()
    for device_id in {device_id for _, device_id in every}:
        call_on_device(device_id, "cuCtxSynchronize")
    for buffer in every.values():
        buffer.warn(stacklevel + 1)
    for (owner, _), buffer in every.items():
        if thread in (owner, None):
            buffer.raise_failure()


atexit.register(_report, None, 1)


def synchronize() -> None:
    """Waits for the CUDA devices that mp has used, and reports what their kernels have found.

    It gives the warnings that no call has given yet, and raises this thread's first deferred error.
    """
    _report(threading.get_ident(), 2)


@contextmanager
def deferred_errors() -> Iterator[None]:
    """Lets this thread's calls on a CUDA device return before their tensors' values are checked.

    The device still checks scales, zero points and indices. A call that fails there leaves its
    results unwritten and its state unchanged, and later calls run. The outermost block ends with
    `synchronize`, which raises the first such error.

        with mp.deferred_errors():
            q = mp.quantize(x, scales, 0, "i8", axis=1)
    """
    before, _mode.defers_errors = _mode.defers_errors, True
    try:
        yield
    finally:
        _mode.defers_errors = before
    if not before:
        _report(threading.get_ident(), 3)
