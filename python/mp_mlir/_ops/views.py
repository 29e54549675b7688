"""Views the last dimensions of NumPy arrays and PyTorch tensors as one.

A kernel learns its outer strides only at run time, so it would copy to merge dimensions. Python
sees the strides, and can often pass a view instead.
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
