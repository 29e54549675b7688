"""Drives the PTX simulator of test/Simulators/Ptx: device arrays, raw launches and counters.

Importing this module makes the simulator the CUDA driver of mp, in this process and its children.
"""

import contextlib
import ctypes
import json
import math
import os
import sys
import weakref
from ctypes import byref, c_char_p, c_int, c_int32, c_int64, c_size_t, c_uint64, c_void_p
from typing import NamedTuple

import ml_dtypes
import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.lib.stride_tricks import as_strided

from processes import BUILD

LIBRARY = BUILD / "test" / "PtxSim" / "libcuda.so.1"
os.environ["MP_CUDA_DRIVER"] = str(LIBRARY)
_driver = ctypes.CDLL(str(LIBRARY))


class DriverError(RuntimeError):
    pass


def call(name, *args):
    """Calls an entry point of the driver. Python's integers are passed as 64 bits."""
    status = getattr(_driver, name)(*(c_uint64(a) if isinstance(a, int) else a for a in args))
    if status != 0:
        code, text = c_char_p(), c_char_p()
        _driver.cuGetErrorName(status, byref(code))
        _driver.cuGetErrorString(status, byref(text))
        raise DriverError(f"{code.value.decode()}: {text.value.decode()}")


def _create(name, *args):
    result = c_uint64()
    call(name, byref(result), *args)
    return result.value


call("cuInit", 0)
_context = _create("cuDevicePrimaryCtxRetain", 0)
call("cuCtxSetCurrent", _context)


def _release(name, *args):
    """For finalizers, which run on any thread."""
    call("cuCtxPushCurrent_v2", _context)
    call(name, *args)
    call("cuCtxPopCurrent_v2", None)


def create_stream():
    return _create("cuStreamCreate", 0)


@contextlib.contextmanager
def capturing(stream):
    """The stream says that a graph captures it and refuses waits, but still runs its launches."""
    call("ptxsimSetCapturing", stream, True)
    try:
        yield
    finally:
        call("ptxsimSetCapturing", stream, False)


def live_allocations():
    return _create("ptxsimCountAllocations")


@contextlib.contextmanager
def device(capability=90, multiprocessors=4, reverse=False):
    """Changes the chip. `reverse` runs blocks, warps and the lanes of atomics last to first."""
    settings = c_int(capability), c_int(multiprocessors), ctypes.c_bool(reverse)
    call("ptxsimSwapSettings", *map(byref, settings))
    try:
        yield
    finally:
        call("ptxsimSwapSettings", *map(byref, settings))


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_uint64),
        ("device", c_int32 * 2),
        ("ndim", c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(c_int64)),
        ("strides", ctypes.POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


_CUDA = 2
# DLPack's type codes. NumPy itself exports those of `np`.
_TYPE_CODES = {
    **dict.fromkeys([np.int8, np.int16, np.int32, np.int64], 0),
    **dict.fromkeys([np.uint8, np.uint16, np.uint32, np.uint64], 1),
    **dict.fromkeys([np.float16, np.float32, np.float64], 2),
    ml_dtypes.bfloat16: 4,
    np.bool_: 6,
    ml_dtypes.float8_e4m3fn: 10,
    ml_dtypes.float8_e5m2: 12,
}
_get_name = ctypes.PYFUNCTYPE(c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_get_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _open_capsule(capsule):
    name = _get_name(capsule)
    # The versioned struct has 32 bytes before its tensor.
    return _Tensor.from_address(_get_pointer(capsule, name) + 32 * name.endswith(b"versioned"))


class _Pages:
    """Shows NumPy device memory, and keeps its owner alive."""

    def __init__(self, address, size, owner=None):
        self.owner = owner
        self.__array_interface__ = {
            "data": (address, False),
            "shape": (size,),
            "typestr": "|u1",
            "version": 3,
        }


class DeviceArray:
    """A strided view of device memory."""

    # The stream that it says its library works on. With None it names none.
    stream = 1

    def __init__(self, layout):
        # NumPy works out views without touching their elements, which would be a segfault.
        self._layout = layout
        self.shape, self.dtype, self.strides = layout.shape, layout.dtype, layout.strides
        self.ndim, self.ptr = layout.ndim, layout.ctypes.data
        self.streams = []

    def __repr__(self):
        return f"DeviceArray({self.shape}, {self.dtype})"

    def __getitem__(self, key):
        key = key if isinstance(key, tuple) else (key,)
        assert all(isinstance(k, int | slice) or k is None or k is ... for k in key)
        return DeviceArray(self._layout[key if ... in key else (*key, ...)])

    def __setitem__(self, key, value):
        self[key].assign(value.numpy() if isinstance(value, DeviceArray) else value)

    def transpose(self, *axes):
        return DeviceArray(self._layout.transpose(*axes))

    def reshape(self, *shape):
        return DeviceArray(self._layout.reshape(*shape, copy=False))

    def broadcast_to(self, shape):
        strides = np.broadcast_to(self._layout, shape).strides
        return self.as_strided(shape, strides)

    def as_strided(self, shape, strides):
        bits = as_strided(self._layout.view(f"u{self.dtype.itemsize}"), shape, strides)
        return DeviceArray(bits.view(self.dtype))

    def _inspect(self):
        size = self.dtype.itemsize
        start, end = byte_bounds(self._layout)
        spans = np.empty((2, end - start), np.uint8)
        call("ptxsimInspect", spans[0].ctypes.data, spans[1].ctypes.data, start, end - start)
        shape, strides = (*self.shape, size), (*self.strides, 1)
        data, written = (as_strided(s[self.ptr - start :], shape, strides) for s in spans)
        return data.copy().view(self.dtype)[..., 0], written.all(axis=-1)

    def written(self):
        """Which elements have been written."""
        return self._inspect()[1] if self._layout.size else np.ones(self.shape, bool)

    def numpy(self):
        if not self._layout.size:
            return np.empty(self.shape, self.dtype)
        data, written = self._inspect()
        if not written.all():
            raise DriverError(f"element {np.argwhere(~written)[0].tolist()} is uninitialised")
        return data

    def assign(self, array):
        """Copies to a contiguous view."""
        assert self._layout.flags.c_contiguous
        host = np.ascontiguousarray(np.broadcast_to(array, self.shape), self.dtype)
        call("cuMemcpyHtoD_v2", self.ptr, host.ctypes.data, host.nbytes)

    @property
    def __cuda_array_interface__(self):
        return {"stream": self.stream}

    def __dlpack_device__(self):
        return _CUDA, 0

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        self.streams.append(stream)
        bits = self._layout.view(f"u{self.dtype.itemsize}")
        capsule = bits.__dlpack__(max_version=max_version)
        tensor = _open_capsule(capsule)
        tensor.device[:] = self.__dlpack_device__()
        tensor.code = _TYPE_CODES[self.dtype.type]
        return capsule

    def __array_namespace__(self, api_version=None):
        return sys.modules[__name__]


def empty(shape, dtype, device=None):
    """Allocates exactly the array's bytes, so that any access beyond them fails."""
    shape = (shape,) if isinstance(shape, int) else tuple(shape)
    size = math.prod(shape) * np.dtype(dtype).itemsize
    address = _create("cuMemAlloc_v2", max(size, 1))
    pages = _Pages(address, size)
    weakref.finalize(pages, _release, "cuMemFreeAsync", address, 0)
    return DeviceArray(np.asarray(pages).view(dtype).reshape(shape))


def pinned(size):
    """Zeroed bytes that both the host and the device can address."""
    address = _create("cuMemHostAlloc", size, 0)
    ctypes.memset(address, 0, size)
    return np.asarray(_Pages(address, size))


def to_device(array):
    array = np.asarray(array)
    result = empty(array.shape, array.dtype)
    result.assign(array)
    return result


def from_dlpack(exporter):
    capsule = exporter.__dlpack__(max_version=(1, 0))
    tensor = _open_capsule(capsule)
    assert tensor.device[0] == _CUDA
    size, shape = tensor.bits // 8, tensor.shape[: tensor.ndim]
    [dtype] = (t for t, c in _TYPE_CODES.items() if (c, t(0).itemsize) == (tensor.code, size))
    if not math.prod(shape):
        return empty(shape, dtype)
    strides = [math.prod(shape[i + 1 :]) for i in range(tensor.ndim)]
    strides = tensor.strides[: tensor.ndim] if tensor.strides else strides
    first = np.asarray(_Pages(tensor.data + tensor.byte_offset, size, capsule)).view(dtype)
    return DeviceArray(first).as_strided(shape, [stride * size for stride in strides])


class Module:
    def __init__(self, ptx):
        self._handle = _create("cuModuleLoadData", ptx.encode())
        weakref.finalize(self, _release, "cuModuleUnload", self._handle)

    def _find(self, name):
        return _create("cuModuleGetFunction", self._handle, name.encode())

    def allow_shared(self, name, size):
        """Raises a kernel's limit of dynamic shared memory."""
        call("cuFuncSetAttribute", self._find(name), 8, size)

    def launch(self, name, grid, block, *args, shared=0, stream=0):
        """An argument is a DeviceArray, an integer of any width or a NumPy scalar."""
        values = [np.asarray(a.ptr if isinstance(a, DeviceArray) else a) for a in args]
        pointers = (c_void_p * len(values))(*(value.ctypes.data for value in values))
        sizes = [int(n) for dims in (grid, block) for n in [*np.atleast_1d(dims), 1, 1][:3]]
        call("cuLaunchKernel", self._find(name), *sizes, c_size_t(shared), stream, pointers, None)


class Site(NamedTuple):
    """What one instruction did in one launch. A request is one warp's access."""

    kernel: str
    line: int
    text: str
    executions: int
    width: int  # The bytes that each thread moves.
    shared_requests: int
    conflicts: int  # The further turns that bank conflicts cost.
    global_requests: int
    sectors: int  # Of 32 bytes.
    bytes: int  # The distinct bytes that the requests asked for.
    local_requests: int


class Counts:
    def _fill(self, record):
        launches = record["launches"]
        self.launches = len(launches)
        self.kernels = [launch["kernel"] for launch in launches]
        self.grids = [tuple(launch["grid"]) for launch in launches]
        self.blocks = [tuple(launch["block"]) for launch in launches]
        self.streams = {launch["stream"] for launch in launches}
        self.synchronizations = record["synchronizations"]
        self.allocations = record["allocations"]
        sites = [Site(launch["kernel"], *s) for launch in launches for s in launch["sites"]]
        self.sites = sites
        self.instructions = sum(s.executions for s in sites)
        self.mma = sum(s.executions for s in sites if s.text.startswith("mma."))
        self.shared_requests = sum(s.shared_requests for s in sites)
        self.bank_conflicts = sum(s.conflicts for s in sites)
        self.global_requests = sum(s.global_requests for s in sites)
        self.global_sectors = sum(s.sectors for s in sites)
        self.global_bytes = sum(s.bytes for s in sites)
        self.narrow_global_requests = sum(s.global_requests for s in sites if s.width < 16)
        self.local_accesses = sum(s.local_requests for s in sites)


@contextlib.contextmanager
def count():
    """Gives Counts, which are filled in when the block ends."""
    counts = Counts()
    call("ptxsimStartCounting")
    try:
        yield counts
    finally:
        counts._fill(json.loads(ctypes.string_at(_create("ptxsimStopCounting"))))
