"""The types that the modules compute in."""

import functools
from typing import get_args

import torch

from .._ops import bag_kernels
from .._ops.embedding import Bounds
from .._validation import FLOATS, as_choice, as_dtype


def choose_accumulator(dtype: torch.dtype) -> torch.dtype:
    return torch.float64 if dtype == torch.float64 else torch.float32


@functools.cache
def make_bag_options(
    mode: str, bounds: str, dtype: torch.dtype, out_dtype: torch.dtype
) -> bag_kernels.Options:
    as_dtype("the tables' dtype", dtype, FLOATS)
    return bag_kernels.Options(
        pooling=as_choice("mode", mode, ("sum", "mean")),
        bounds=as_choice("bounds", bounds, get_args(Bounds)),
        allow_pruned=False,
        acc=as_dtype("acc", choose_accumulator(dtype), FLOATS),
        out_dtype=as_dtype("out_dtype", out_dtype, FLOATS),
        row_format=None,
    )
