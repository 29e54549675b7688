"""Arrays, and whole calls, beside memory that faults."""

import ctypes
import mmap

import numpy as np

from processes import BUILD

_libc = ctypes.CDLL(None)
_libc.mprotect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]


def fence(array, at_end, strides=None):
    """Copies an array to where it starts or ends at a page that faults on any access.

    The copy is row-major unless it gets `strides`. Their gaps hold NaNs.
    """
    page, size = mmap.PAGESIZE, array.nbytes
    if strides and size:
        size = array.itemsize + int(np.dot(np.subtract(array.shape, 1), strides))
    inner = -(-size // page) * page
    memory = np.frombuffer(mmap.mmap(-1, inner + 2 * page), np.uint8)
    for offset in (0, page + inner):
        assert _libc.mprotect(memory.ctypes.data + offset, page, 0) == 0
    memory[page : page + inner] = 0xFF
    start = page + (inner - size if at_end else 0)
    # As bits, or NumPy would turn each true byte into 1.
    bits = np.ndarray(array.shape, f"V{array.itemsize}", memory, start, strides if size else None)
    bits[...] = array.view(bits.dtype)
    return bits.view(array.dtype)


def call_fenced(source, target, arguments, results, at_end):
    """Fences the arguments, the results and every scratch buffer. Returns the first two, after it.

    `results` gives only their shapes and types.
    """
    arrays = [fence(np.asarray(array), at_end) for array in [*arguments, *results]]
    for result in arrays[len(arguments) :]:
        result.reshape(-1).view(np.uint8)[:] = 0xFE
    shapes = [np.array(array.shape, np.int64) for array in arrays]
    data, shape_data = (
        (ctypes.c_void_p * len(arrays))(*(array.ctypes.data for array in group))
        for group in (arrays, shapes)
    )
    call = ctypes.CDLL(BUILD / "test/Runtime/libmp-fenced-call.so").callFenced
    assert call(source.encode(), target.encode(), data, shape_data, at_end) == 0
    return arrays
