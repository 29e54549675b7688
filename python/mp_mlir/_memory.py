"""Long-lived memory: NumPy arrays, PyTorch tensors, or any library's arrays on a CUDA device."""

import contextlib
import mmap
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _cuda
from ._cuda import is_on_device
from ._cuda import is_tensor as is_tensor

_HUGE_PAGE = 2**21


def get_dtype(array: Any) -> np.dtype[Any]:
    """Returns the NumPy dtype, in native byte order."""
    dtype = str(array.dtype).removeprefix("torch.") if is_tensor(array) else array.dtype
    return np.dtype(dtype).newbyteorder("=")


def view_anywhere(name: str, array: Any) -> Any:
    """As `view_as_numpy`, but an array on a device stays one."""
    if not is_on_device(array):
        return view_as_numpy(name, array)
    if is_tensor(array) and str(array.layout) != "torch.strided":
        raise TypeError(f"{name} must be a dense tensor, but is {array.layout}")
    return array.detach() if is_tensor(array) else array


def assign(target: Any, source: Any) -> None:
    """Both come from `view_anywhere`, and `target` is on a device if `source` is."""
    if is_tensor(target) and not is_tensor(source):
        if is_on_device(source):
            source = sys.modules["torch"].from_dlpack(source)
        else:
            source = view_as_tensor(np.array(source, get_dtype(source)))
    target[...] = source


def duplicate(array: Any) -> Any:
    if not is_on_device(array):
        return array.copy()
    copy = _cuda.allocate(array, tuple(array.shape), get_dtype(array).name)
    copy[...] = array
    return copy


def may_share_memory(a: Any, b: Any) -> bool:
    if is_tensor(a) and is_tensor(b):
        return bool(a.untyped_storage().data_ptr() == b.untyped_storage().data_ptr())
    if is_on_device(a) or is_on_device(b):
        return is_on_device(a) and is_on_device(b)
    return np.may_share_memory(a, b)


def view_as_numpy(name: str, array: Any) -> NDArray[Any]:
    """Returns an array of the same memory, unless that is a tensor with its negative bit set."""
    if isinstance(array, np.ma.MaskedArray):
        raise TypeError(f"{name} must not be a masked array")
    if isinstance(array, np.ndarray | np.generic):
        return np.asarray(array)
    if is_tensor(array):
        if array.device.type != "cpu" or str(array.layout) != "torch.strided":
            raise TypeError(
                f"{name} must be a dense tensor on the CPU, but is {array.layout} on {array.device}"
            )
        tensor = array.detach().resolve_neg()
        if str(tensor.dtype) == "torch.bfloat16":
            return np.asarray(tensor.view(sys.modules["torch"].int16).numpy().view("bfloat16"))
        return np.asarray(tensor.numpy())
    if hasattr(array, "__dlpack__"):
        return np.from_dlpack(array)
    try:
        return np.asarray(memoryview(array))
    except TypeError:
        raise TypeError(f"{name} must be an array, but is {type(array).__name__}") from None


def view_as_tensor(array: NDArray[Any]) -> Any:
    torch = sys.modules["torch"]
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def allocate_zeros(count: int, dtype: np.dtype[Any], like: Any = None) -> Any:
    """Returns zeros that take memory only once written, on huge pages if there are any.

    Rows are read at random, so with small pages most reads would also miss the TLB.
    If `like` is on a device, so are the zeros.
    """
    if is_on_device(like):
        zeros = _cuda.allocate(like, (count,), dtype.name)
        zeros[...] = 0
        return zeros
    size = count * dtype.itemsize
    alignment = _HUGE_PAGE if size >= _HUGE_PAGE else 1
    try:
        memory = mmap.mmap(-1, size + alignment, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    except (OSError, OverflowError):
        raise MemoryError(f"cannot allocate {size} bytes") from None
    if alignment == _HUGE_PAGE:
        with contextlib.suppress(OSError):
            memory.madvise(mmap.MADV_HUGEPAGE)
    raw = np.frombuffer(memory, np.uint8)
    first = -raw.ctypes.data % alignment
    return raw[first : first + size].view(dtype)
