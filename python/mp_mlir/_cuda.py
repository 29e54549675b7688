"""What a call asks of the library that owns its arrays on a CUDA device.

DLPack can view an array, but can neither make one nor name the stream that a library works on.
"""

import ctypes
import functools
import os
import sys
from typing import Any

import ml_dtypes  # noqa: F401 (It teaches NumPy the names of its types.)
import numpy as np

# DLPack's device types for CUDA memory and for managed memory.
_CUDA_DEVICES = (2, 13)
# What DLPack, the CUDA array interface and the driver all call the legacy default stream.
_DEFAULT_STREAM = 1


def is_tensor(array: object) -> bool:
    return isinstance(array, getattr(sys.modules.get("torch"), "Tensor", ()))


def is_on_device(array: Any) -> bool:
    if is_tensor(array):
        return bool(array.is_cuda)
    return hasattr(array, "__dlpack_device__") and array.__dlpack_device__()[0] in _CUDA_DEVICES


def _get_stream(array: Any) -> int | None:
    """The stream on which the array's library will next use it, if it says."""
    if is_tensor(array):
        current = sys.modules["torch"].cuda.current_stream(array.device)
        return int(current.cuda_stream) or _DEFAULT_STREAM
    try:
        stream = array.__cuda_array_interface__.get("stream")
    except (AttributeError, RuntimeError, TypeError):
        # The interface may also fail for a type that it cannot name, such as bf16.
        return None
    return None if stream is None else int(stream) or _DEFAULT_STREAM


def get_export_options(array: Any) -> dict[str, int]:
    """The keywords with which `__dlpack__` first views an array."""
    return {"stream": _get_stream(array) or _DEFAULT_STREAM} if is_on_device(array) else {}


def join_streams(arrays: list[Any]) -> tuple[int, bool, bool]:
    """Returns `(stream, must_wait, may_be_capturing)`. All the arrays are ready on that stream.

    The call must wait if an array's library uses another stream, or does not name one. That library
    could otherwise read a result or reuse memory before the kernels have run.
    """
    others = [array for array in arrays if not is_tensor(array)]
    streams = [_get_stream(array) for array in others]
    # All of PyTorch's tensors on a device share a stream, which is slow to ask for.
    tensor = next(filter(is_tensor, arrays), None)
    named = streams if tensor is None else [_get_stream(tensor)]
    chosen = next(filter(None, named), _DEFAULT_STREAM)
    for array, stream in zip(others, streams, strict=True):
        if (stream or _DEFAULT_STREAM) != chosen:
            _export_again(array, chosen)
    return chosen, any(stream != chosen for stream in streams), _may_be_capturing(chosen)


def _may_be_capturing(stream: int) -> bool:
    if stream == _DEFAULT_STREAM:
        return False
    status = ctypes.c_int()
    error = _open_driver().cuStreamIsCapturing(ctypes.c_void_p(stream), ctypes.byref(status))
    return bool(error or status.value)


def _export_again(array: Any, stream: int) -> None:
    """The exporter makes `stream` wait for its work on the array."""
    try:
        array.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:
        array.__dlpack__(stream=stream)


@functools.cache
def _open_driver() -> ctypes.CDLL:
    return ctypes.CDLL(os.environ.get("MP_CUDA_DRIVER") or "libcuda.so.1")


def _call_driver(name: str, *arguments: object) -> None:
    if result := getattr(_open_driver(), name)(*arguments):
        text = ctypes.c_char_p()
        _open_driver().cuGetErrorString(result, ctypes.byref(text))
        reason = text.value.decode() if text.value else "an unknown error"
        raise RuntimeError(f"{name} failed with error {result}: {reason}")


@functools.cache
def _retain_context(device_id: int) -> ctypes.c_void_p:
    device, context = ctypes.c_int(), ctypes.c_void_p()
    _call_driver("cuInit", 0)
    _call_driver("cuDeviceGet", ctypes.byref(device), device_id)
    _call_driver("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
    return context


def call_on_device(device_id: int, name: str, *arguments: object) -> None:
    """Calls the driver in the device's primary context."""
    _call_driver("cuCtxPushCurrent_v2", _retain_context(device_id))
    try:
        _call_driver(name, *arguments)
    finally:
        _call_driver("cuCtxPopCurrent_v2", ctypes.byref(ctypes.c_void_p()))


def wait(device_id: int, stream: int) -> None:
    """Waits for a stream that a kernel has been called on."""
    call_on_device(device_id, "cuStreamSynchronize", ctypes.c_void_p(stream))


def allocate(like: Any, shape: tuple[int, ...], dtype: str) -> Any:
    """A row-major array from the library and on the device of `like`."""
    if is_tensor(like):
        torch = sys.modules["torch"]
        return torch.empty(shape, dtype=getattr(torch, dtype), device=like.device)
    if not hasattr(like, "__array_namespace__"):
        raise TypeError(
            f"cannot make a result like this {type(like).__name__}, as it has no "
            "__array_namespace__: pass PyTorch tensors, or arrays of the array API"
        )
    library = like.__array_namespace__()
    return library.empty(shape, dtype=np.dtype(dtype), device=getattr(like, "device", None))
