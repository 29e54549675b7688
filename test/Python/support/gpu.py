"""What the tests of the NVVM back end share. Their kernels run on the simulator."""

import re

import numpy as np

import ptxsim

TARGET = "sm_80"
# Sizes on both sides of a vector, a warp's part, a block and a stage of K.
EDGES = [1, 2, 7, 8, 9, 15, 16, 17, 31, 32, 33, 48, 63, 64, 65, 72, 96, 127, 129, 136]


def _shift(array, elements, padding):
    """A copy whose rows have `padding` more elements, from that far past an aligned address."""
    if not array.ndim:
        return array
    shape = (*array.shape[:-1], array.shape[-1] + padding(array))
    size = int(np.prod(shape))
    memory = np.zeros(size + 32, array.dtype)
    first = -memory.ctypes.data % 16 // array.itemsize + elements
    view = memory[first : first + size].reshape(shape)[..., : array.shape[-1]]
    view[...] = array
    return view


def aligned(array):
    """Each row begins at a multiple of 16 bytes, however long it is."""
    return _shift(array, 0, lambda a: -a.shape[-1] % (16 // a.itemsize))


def unaligned(array):
    return _shift(array, 1, lambda _: 1)


def get_kinds(counts):
    """The kernels that were launched, without their function's name."""
    return [
        re.search(r"(few_rows|[a-z]+)(_\d+)?$", kernel)[1]  #
        for kernel in counts.kernels
    ]


def launched(call):
    with ptxsim.count() as counts:
        result = call()
    return result, counts
