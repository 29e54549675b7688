"""The ops `mp::embedding_tables` and `mp::update_embedding_tables`.

The lookup is pure. The update reaches the tables through a handle and is declared as an ordered
effect: had it declared that it writes them, functionalization would copy every table in each step.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch._library.effects import EffectType

from ..._ops import bag_kernels
from .._transforms import refuse_forward_mode
from . import batches, fused_optimizer
from .batches import Batch


@torch.library.custom_op("mp::embedding_tables", mutates_args=())
def embedding_tables(
    tables: Tensor,
    layout: Tensor,
    features: Tensor,
    indices: Tensor,
    offsets: Tensor,
    per_sample_weights: Tensor | None,
    anchor: Tensor | None,
    handle: Tensor | None,
    padding: Sequence[int],
    columns: int,
    mode: str,
    bounds: str,
    out_dtype: torch.dtype,
) -> Tensor:
    """The operands are those of `mp.embedding_bag`.

    Args:
        anchor: An empty tensor. Computing its gradient runs the optimizer of `handle`.
        padding: The index that each feature ignores, or -1.
    """
    refuse_forward_mode()
    batch = Batch(indices, offsets, per_sample_weights)
    batch, _ = batches.drop_padding(batch, layout, features, padding)
    options = batches.make_options(mode, bounds, tables.dtype, out_dtype)
    operands = (*batch, layout, features, tables, columns)
    output: Tensor = bag_kernels.forward(operands, (options,), "host", None)
    return output


@embedding_tables.register_fake
def _(
    tables: Tensor, layout: Tensor, features: Tensor, indices: Tensor, offsets: Tensor, *rest: Any
) -> Tensor:
    *_, columns, _, _, out_dtype = rest
    return tables.new_empty((offsets.shape[0] - 1) // features.shape[0], columns, dtype=out_dtype)


@torch.library.custom_op("mp::embedding_tables_weights_backward", mutates_args=())
def embedding_tables_weights_backward(
    grad: Tensor,
    tables: Tensor,
    layout: Tensor,
    features: Tensor,
    indices: Tensor,
    offsets: Tensor,
    per_sample_weights: Tensor,
    padding: Sequence[int],
    bounds: str,
) -> Tensor:
    """Returns the gradient of `per_sample_weights`, for tables that are not trained."""
    batch = Batch(indices, offsets, per_sample_weights)
    batch, kept = batches.drop_padding(batch, layout, features, padding)
    options = batches.make_options("sum", bounds, tables.dtype, grad.dtype)
    operands = (*batch, layout, features, tables, grad)
    dweights = bag_kernels.weight_gradients(operands, (options,), "host", None)
    return batches.restore_padding(dweights, kept)


@embedding_tables_weights_backward.register_fake
def _(*arguments: Any) -> Tensor:
    weights: Tensor = arguments[6]
    return weights.new_empty(weights.shape)


@torch.library.custom_op("mp::update_embedding_tables", mutates_args=())
def update_embedding_tables(
    grad: Tensor, indices: Tensor, offsets: Tensor, weights: Tensor | None, handle: Tensor
) -> tuple[Tensor, Tensor]:
    """Returns the gradients of the anchor and of the weights, which is empty without any."""
    dweights = fused_optimizer.update(handle, grad, Batch(indices, offsets, weights))
    return grad.new_empty(0), grad.new_empty(0) if dweights is None else dweights


@update_embedding_tables.register_fake
def _(
    grad: Tensor, indices: Tensor, offsets: Tensor, weights: Tensor | None, handle: Tensor
) -> tuple[Tensor, Tensor]:
    dweights = grad.new_empty(0) if weights is None else weights.new_empty(weights.shape)
    return grad.new_empty(0), dweights


update_embedding_tables.register_effect(EffectType.ORDERED)


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    tables, layout, features, *batch, _, handle, ctx.padding, _, _, ctx.bounds, _ = inputs
    # Saving the tables makes autograd refuse to differentiate the weights after another update.
    ctx.save_for_backward(
        tables if ctx.needs_input_grad[5] else None, layout, features, *batch, handle
    )


@torch.autograd.function.once_differentiable
def _differentiate(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    *operands, handle = ctx.saved_tensors
    needs_weights, needs_update = ctx.needs_input_grad[5:7]
    danchor = dweights = None
    if needs_update:
        danchor, dweights = update_embedding_tables(grad, *operands[3:], handle)
    elif needs_weights:
        dweights = embedding_tables_weights_backward(grad, *operands, ctx.padding, ctx.bounds)
    return *[None] * 5, dweights if needs_weights else None, danchor, *[None] * 6


embedding_tables.register_autograd(_differentiate, setup_context=_save)
