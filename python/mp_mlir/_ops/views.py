"""Views of NumPy arrays and PyTorch tensors that spare a copy.

A kernel learns its outer strides only at run time, so it would copy to merge or reorder
dimensions. Python sees the strides, and can often pass a view instead.
"""

import math
import sys
from typing import Any

import numpy as np


def get_shape(array: Any) -> tuple[int, ...] | None:
    """Returns None unless `array` is known to have strided views."""
    torch = sys.modules.get("torch")
    is_tensor = torch is not None and type(array) in (torch.Tensor, torch.nn.Parameter)
    if type(array) is np.ndarray or (
        is_tensor and str(array.layout) == "torch.strided" and not array.is_nested
    ):
        return tuple(array.shape)
    return None


def merge_last(array: Any, count: int) -> Any:
    """Returns a view whose last `count` dimensions are one, or None if that needs a copy."""
    strides = array.strides if isinstance(array, np.ndarray) else array.stride()
    reach = None
    for dim in range(-1, -count - 1, -1):
        if array.shape[dim] == 1:
            continue
        if reach not in (None, strides[dim]):
            return None
        reach = strides[dim] * array.shape[dim]
    return array.reshape(*array.shape[:-count], math.prod(array.shape[-count:]))


def stores_channels_last(array: Any) -> bool:
    """Whether dimension 1 of `array` is innermost in memory, and the last dimension is not."""
    shape = get_shape(array)
    if shape is None or len(shape) < 3:
        return False
    is_numpy = type(array) is np.ndarray
    strides, unit = (array.strides, array.itemsize) if is_numpy else (array.stride(), 1)
    return bool(strides[1] == unit and strides[-1] != unit and shape[1] > 1)


def move_axis(array: Any, source: int, destination: int) -> Any:
    if type(array) is np.ndarray:
        return np.moveaxis(array, source, destination)
    return array.movedim(source, destination)
