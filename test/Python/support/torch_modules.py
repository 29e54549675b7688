"""Inputs on which float sums are exact in any order, and twins of PyTorch's modules."""

import copy

import pytest
import torch

# PyTorch's tracing provokes this itself, and hides it unless warnings are errors.
traces = pytest.mark.filterwarnings("ignore:The .grad attribute of a Tensor that is not a leaf")


def integers(rng, *shape, dtype=torch.float32):
    return torch.from_numpy(rng.integers(-3, 4, shape)).to(dtype)


def fill(rng, module):
    with torch.no_grad():
        for parameter in module.parameters():
            parameter.copy_(integers(rng, *parameter.shape))
    return module


def widen(module):
    return copy.deepcopy(module).double()


def draw_bags(rng, rows, samples, dtype=torch.int64, lengths=(0, 1, 2, 4)):
    """Returns indices, and offsets that include the last."""
    offsets = torch.tensor([0, *rng.choice(lengths, samples).cumsum()], dtype=dtype)
    return torch.from_numpy(rng.integers(0, rows, int(offsets[-1]))).to(dtype), offsets


def assert_equal(ours, exact):
    """`exact` may be wider, and is rounded once."""
    assert ours.shape == exact.shape
    torch.testing.assert_close(ours, exact.to(ours.dtype), rtol=0, atol=0)
