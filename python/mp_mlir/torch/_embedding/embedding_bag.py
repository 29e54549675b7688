"""EmbeddingBag, and the op `mp::embedding_bag` with those of its gradients."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..._ops import bag_kernels
from .._transforms import refuse_forward_mode, uncompiled
from . import batches
from .batches import NO_PADDING, Batch

_ONE_FEATURE = np.zeros(1, np.int64)


class EmbeddingBag(torch.nn.EmbeddingBag):
    """`torch.nn.EmbeddingBag`, summed in f32 or f64 and rounded once, as is its gradient.

    The mode "max" and `scale_grad_by_freq` are refused.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        batches.check_supported("EmbeddingBag", self)

    def forward(
        self, input: Tensor, offsets: Tensor | None = None, per_sample_weights: Tensor | None = None
    ) -> Tensor:
        batches.check_supported("EmbeddingBag", self)
        batch = batches.flatten(input, offsets, per_sample_weights, self.include_last_offset)
        padding = NO_PADDING if self.padding_idx is None else self.padding_idx
        if self.max_norm is not None:
            _renormalize(self.weight.detach(), batch, self.max_norm, self.norm_type)
        # AOTAutograd cannot return a sparse gradient.
        look_up = _look_up_eagerly if self.sparse and torch.is_grad_enabled() else embedding_bag
        output: Tensor = look_up(self.weight, *batch, self.mode, padding, self.sparse)
        return output


class _Bags:
    """The operands that the kernels share."""

    def __init__(
        self, shape: Sequence[int], dtype: torch.dtype, batch: Batch, mode: str, padding: int
    ) -> None:
        if len(shape) != 2:
            raise ValueError(f"weight must have rank 2, but has rank {len(shape)}")
        indices, offsets, weights = batch
        if offsets.ndim != 1 or not len(offsets):
            raise ValueError("with include_last_offset, offsets must have an element or more")
        first, last = offsets[:: max(len(offsets) - 1, 1)].expand(2).tolist()
        if first != 0 and len(offsets) > 1:
            raise ValueError(f"offsets must start at 0, but start at {first}")
        if 0 <= last < len(indices):
            batch = Batch(indices[:last], offsets, None if weights is None else weights[:last])
        self.layout = np.array([[0, *shape]], np.int64)
        self.batch, self.kept = batches.drop_padding(batch, self.layout, _ONE_FEATURE, [padding])
        self.operands = (*self.batch, self.layout, _ONE_FEATURE)
        self.options = (batches.make_options(mode, "error", dtype, dtype),)


@uncompiled
def _renormalize(weight: Tensor, batch: Batch, max_norm: float, norm_type: float) -> None:
    # PyTorch would write some rows before it finds a bad index.
    bags = _Bags(weight.shape, weight.dtype, batch, "sum", NO_PADDING)
    batches.check(bags.batch, bags.layout, _ONE_FEATURE)
    torch.embedding_renorm_(weight, bags.batch.indices, max_norm, norm_type)


@torch.library.custom_op("mp::embedding_bag", mutates_args=())
def embedding_bag(
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    per_sample_weights: Tensor | None,
    mode: str,
    padding_idx: int,
    sparse: bool,
) -> Tensor:
    """`offsets` includes the last. A `padding_idx` of -1 is none."""
    refuse_forward_mode()
    batch = Batch(indices, offsets, per_sample_weights)
    bags = _Bags(weight.shape, weight.dtype, batch, mode, padding_idx)
    operands = (*bags.operands, weight.reshape(-1), weight.shape[1])
    output: Tensor = bag_kernels.forward(operands, bags.options, "host", None)
    return output


@uncompiled
def _look_up_eagerly(*arguments: Any) -> Any:
    return embedding_bag(*arguments)


@embedding_bag.register_fake
def _(weight: Tensor, indices: Tensor, offsets: Tensor, *_: object) -> Tensor:
    return weight.new_empty(offsets.shape[0] - 1, weight.shape[1])


@torch.library.custom_op("mp::embedding_bag_backward", mutates_args=())
def embedding_bag_backward(
    grad: Tensor,
    num_embeddings: int,
    indices: Tensor,
    offsets: Tensor,
    per_sample_weights: Tensor | None,
    mode: str,
    padding_idx: int,
) -> Tensor:
    """Returns the table's gradient, dense."""
    batch = Batch(indices, offsets, per_sample_weights)
    rows, sums = _sum_rows(grad, num_embeddings, batch, mode, padding_idx)
    return grad.new_zeros(num_embeddings, grad.shape[1]).index_copy_(0, rows, sums)


@embedding_bag_backward.register_fake
def _(grad: Tensor, num_embeddings: int, *_: object) -> Tensor:
    return grad.new_empty(num_embeddings, grad.shape[1])


@torch.library.custom_op("mp::embedding_bag_weights_backward", mutates_args=())
def embedding_bag_weights_backward(
    grad: Tensor,
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    per_sample_weights: Tensor,
    padding_idx: int,
) -> Tensor:
    """Returns the gradient of `per_sample_weights`."""
    batch = Batch(indices, offsets, per_sample_weights)
    bags = _Bags(weight.shape, weight.dtype, batch, "sum", padding_idx)
    operands = (*bags.operands, weight.reshape(-1), grad)
    used = bag_kernels.weight_gradients(operands, bags.options, "host", None)
    used = batches.restore_padding(used, bags.kept)
    return torch.cat([used, used.new_zeros(len(indices) - len(used))])


@embedding_bag_weights_backward.register_fake
def _(
    grad: Tensor, weight: Tensor, indices: Tensor, offsets: Tensor, weights: Tensor, padding: int
) -> Tensor:
    return weights.new_empty(weights.shape)


def _sum_rows(
    grad: Tensor, num_rows: int, batch: Batch, mode: str, padding: int
) -> tuple[Tensor, Tensor]:
    """Returns the distinct rows in order, and their gradients."""
    bags = _Bags((num_rows, grad.shape[1]), grad.dtype, batch, mode, padding)
    operands = (*bags.operands, grad, grad.shape[1], None)
    count, rows, sums = bag_kernels.row_gradients(operands, bags.options, "host", None)
    return rows[:count, 1].contiguous(), sums[:count].to(grad.dtype)


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    weight, indices, offsets, weights, ctx.mode, ctx.padding, ctx.sparse = inputs
    ctx.shape = weight.shape
    ctx.save_for_backward(weight if ctx.needs_input_grad[3] else None, indices, offsets, weights)


@torch.autograd.function.once_differentiable
def _differentiate(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    weight, *batch = ctx.saved_tensors
    dtable = dweights = None
    if ctx.needs_input_grad[0] and ctx.sparse:
        rows, sums = _sum_rows(grad, ctx.shape[0], Batch(*batch), ctx.mode, ctx.padding)
        dtable = torch.sparse_coo_tensor(
            rows[None], sums, ctx.shape, is_coalesced=True, check_invariants=False
        )
    elif ctx.needs_input_grad[0]:
        dtable = embedding_bag_backward(grad, ctx.shape[0], *batch, ctx.mode, ctx.padding)
    if ctx.needs_input_grad[3]:
        dweights = embedding_bag_weights_backward(grad, weight, *batch, ctx.padding)
    return dtable, None, None, dweights, None, None, None


embedding_bag.register_autograd(_differentiate, setup_context=_save)
