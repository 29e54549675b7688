"""Turns the arguments of PyTorch's bags into the batches and options of the kernels."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple, get_args

import numpy as np
import torch
from torch import Tensor

from ..._ops import bag_kernels
from ..._ops.embedding import Bounds
from ..._validation import FLOATS, as_choice, as_dtype
from .._dtypes import choose_accumulator

NO_PADDING = -1
_CHECKED = bag_kernels.Options("sum", "error", False, "f32", "f32", None)


class Batch(NamedTuple):
    indices: Tensor
    offsets: Tensor
    """Where each bag starts, and then where the last ends."""
    weights: Tensor | None


@functools.cache
def make_options(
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


def check_supported(name: str, bag: torch.nn.EmbeddingBag) -> None:
    if bag.mode not in ("sum", "mean"):
        raise ValueError(f"the mode of {name} must be 'sum' or 'mean', but is {bag.mode!r}")
    if bag.scale_grad_by_freq:
        raise ValueError(f"{name} has scale_grad_by_freq, which is not supported")


def flatten(
    input: Tensor, offsets: Tensor | None, weights: Tensor | None, include_last_offset: bool
) -> Batch:
    """Takes the arguments of `torch.nn.EmbeddingBag`, and reads none of their data."""
    if weights is not None and weights.shape != input.shape:
        raise ValueError(
            f"per_sample_weights must have the shape of input, {list(input.shape)}, "
            f"but has {list(weights.shape)}"
        )
    if input.ndim == 1:
        if offsets is None or offsets.ndim != 1:
            raise ValueError("offsets must be a tensor of rank 1, as input has rank 1")
        if not include_last_offset:
            offsets = torch.cat([offsets, offsets.new_full((1,), input.shape[0])])
        return Batch(input, offsets, weights)
    if input.ndim != 2:
        raise ValueError(f"input must have rank 1 or 2, but has rank {input.ndim}")
    if offsets is not None:
        raise ValueError("offsets must be None, as each row of input is a bag")
    if input.is_nested:
        jagged: Any = input
        if input.layout != torch.jagged or jagged.lengths() is not None:
            raise ValueError("a nested input must have the layout torch.jagged, and no holes")
        return Batch(
            input.values(), jagged.offsets(), weights if weights is None else weights.values()
        )
    offsets = torch.arange(input.shape[0] + 1, device=input.device) * input.shape[1]
    return Batch(input.flatten(), offsets, None if weights is None else weights.flatten())


def join(features: Sequence[tuple[Tensor, Tensor | None, Tensor | None, bool]]) -> Batch:
    """Takes the arguments of `flatten` for each feature, and puts its bags after the last one's."""
    for number, (input, offsets, _, _) in enumerate(features):
        # Joining them would convert other types silently.
        if not _holds_indices(input) or not (offsets is None or _holds_indices(offsets)):
            raise TypeError(
                f"the indices and offsets of feature {number} must be tensors of i32 or i64"
            )
    if all(x.ndim == 2 and not x.is_nested and o is None and w is None for x, o, w, _ in features):
        return _join_rectangles([feature[0] for feature in features])
    return _join_batches([flatten(*feature) for feature in features])


def _holds_indices(tensor: object) -> bool:
    return isinstance(tensor, Tensor) and tensor.dtype in (torch.int32, torch.int64)


def _check_samples(counts: Sequence[int]) -> None:
    if any(count != counts[0] for count in counts):
        raise ValueError(f"each feature must have as many bags, but they have {counts}")


def _join_rectangles(inputs: Sequence[Tensor]) -> Batch:
    """The usual case, in a few ops for all features together."""
    _check_samples([input.shape[0] for input in inputs])
    sizes = torch.tensor([input.shape[1] for input in inputs], device=inputs[0].device)
    ends = sizes.repeat_interleave(inputs[0].shape[0]).cumsum(0)
    indices = torch.cat([input.flatten() for input in inputs])
    return Batch(indices, torch.cat([ends.new_zeros(1), ends]), None)


def _join_batches(features: Sequence[Batch]) -> Batch:
    _check_samples([feature.offsets.shape[0] - 1 for feature in features])
    offsets = torch.stack([feature.offsets for feature in features]).long()
    sizes = [feature.indices.shape[0] for feature in features]
    ends = offsets.new_tensor(list(itertools.accumulate(sizes)))
    starts = torch.cat([ends.new_zeros(1), ends[:-1]])
    offsets = offsets + starts[:, None]
    # Otherwise a bag would take indices of the next feature. This form needs no graph break.
    torch._assert_async(
        ((offsets[:, 0] == starts) & (offsets[:, -1] == ends)).all(),
        "the offsets of each feature must start at 0, and end at its number of indices",
    )
    weights = None
    if given := [feature.weights for feature in features if feature.weights is not None]:
        weights = torch.cat(
            [
                given[0].new_ones(f.indices.shape) if f.weights is None else f.weights
                for f in features
            ]
        )
    indices = torch.cat([feature.indices for feature in features])
    return Batch(indices, torch.cat([offsets[:, :-1].flatten(), ends[-1:]]), weights)


def check(batch: Batch, layout: Any, features: Any) -> None:
    """Raises what a lookup would, by looking up rows of no columns."""
    tables = batch.indices.new_empty(0, dtype=torch.float32)
    no_columns = np.asarray(layout) * [0, 1, 0]
    operands = (batch.indices, batch.offsets, None, no_columns, features, tables, 0)
    bag_kernels.forward(operands, (_CHECKED,), "host", None)
    if batch.weights is not None and batch.weights.shape != batch.indices.shape:
        raise ValueError(
            f"per_sample_weights must have the shape of indices, {list(batch.indices.shape)}, "
            f"but has {list(batch.weights.shape)}"
        )


def drop_padding(
    batch: Batch, layout: Any, features: Any, padding: Sequence[int]
) -> tuple[Batch, Tensor | None]:
    """Returns the batch without each feature's padding index, and which positions it kept.

    Unlike a pruned index, padding does not count toward the length of a mean.
    """
    if all(index == NO_PADDING for index in padding):
        return batch, None
    # Now, so that an error gives the caller's positions.
    check(batch, layout, features)
    indices, offsets, weights = batch
    samples = (len(offsets) - 1) // len(padding)
    ends = offsets[torch.arange(1, len(padding) + 1) * samples]
    sizes = ends.diff(prepend=ends.new_zeros(1))
    kept = indices != torch.tensor(padding, device=indices.device).repeat_interleave(sizes)
    kept_before = torch.cat([kept.new_zeros(1), kept]).cumsum(0)
    weights = None if weights is None else weights[kept]
    return Batch(indices[kept], kept_before[offsets], weights), kept


def restore_padding(values: Tensor, kept: Tensor | None) -> Tensor:
    """Puts zeros in the positions that `drop_padding` left out."""
    return values if kept is None else values.new_zeros(kept.shape).masked_scatter_(kept, values)
