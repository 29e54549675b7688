"""The types that the modules compute in."""

import torch


def choose_accumulator(dtype: torch.dtype) -> torch.dtype:
    return torch.float64 if dtype == torch.float64 else torch.float32
