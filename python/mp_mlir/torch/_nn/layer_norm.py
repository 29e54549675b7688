"""LayerNorm, and the ops `mp::layer_norm` and `mp::layer_norm_backward`, over one dimension."""

from typing import Any

import torch
from torch import Tensor

from ..._ops import norms
from .._dtypes import choose_accumulator
from .._transforms import refuse_forward_mode

Triple = tuple[Tensor, Tensor, Tensor]


class LayerNorm(torch.nn.LayerNorm):
    """`torch.nn.LayerNorm`, which accumulates in f32 or f64, in the backward pass too."""

    def forward(self, input: Tensor) -> Tensor:
        rank = len(self.normalized_shape)
        if input.shape[-rank:] != self.normalized_shape:
            raise ValueError(
                f"input must end in the shape {list(self.normalized_shape)}, "
                f"but has shape {list(input.shape)}"
            )
        weight, bias = (None if p is None else p.flatten() for p in (self.weight, self.bias))
        output: Tensor = layer_norm(input.flatten(-rank), weight, bias, self.eps)[0]
        return output if rank == 1 else output.view(input.shape)


@torch.library.custom_op("mp::layer_norm", mutates_args=())
def layer_norm(input: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float) -> Triple:
    """Returns the result, the mean and the variance. Only the first has a gradient."""
    refuse_forward_mode()
    acc = choose_accumulator(input.dtype)
    results: Triple = norms.layer_norm(input, weight, bias, eps=eps, acc=acc, return_stats=True)
    return results


@layer_norm.register_fake
def _(input: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float) -> Triple:
    mean = input.new_empty(input.shape[:-1], dtype=choose_accumulator(input.dtype))
    return input.new_empty(input.shape), mean, torch.empty_like(mean)


@torch.library.custom_op("mp::layer_norm_backward", mutates_args=())
def layer_norm_backward(
    grad: Tensor, input: Tensor, mean: Tensor, variance: Tensor, weight: Tensor | None, eps: float
) -> Triple:
    """Returns the gradients of the input, the weight and the bias."""
    results: Triple = norms.layer_norm_grad(
        grad, input, mean, variance, weight, eps=eps, acc=mean.dtype
    )
    return results


@layer_norm_backward.register_fake
def _(
    grad: Tensor, input: Tensor, mean: Tensor, variance: Tensor, weight: Tensor | None, eps: float
) -> Triple:
    total = (input if weight is None else weight).new_empty(input.shape[-1])
    return input.new_empty(input.shape), total, torch.empty_like(total)


def _save(ctx: Any, inputs: tuple[Any, ...], output: Triple) -> None:
    input, weight, bias, ctx.eps = inputs
    _, mean, variance = output
    ctx.mark_non_differentiable(mean, variance)
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(input, mean, variance, weight)
    ctx.bias_dtype = None if bias is None else bias.dtype


def _differentiate_twice(grad: Tensor, input: Tensor, weight: Tensor | None, eps: float) -> Triple:
    """The gradients in differentiable ops, for double backward."""
    acc, width = choose_accumulator(input.dtype), input.shape[-1]
    grad, input = grad.to(acc), input.to(acc)
    variance, mean = torch.var_mean(input, -1, correction=0, keepdim=True)
    scale = (variance + eps).rsqrt()
    h, u = (input - mean) * scale, grad if weight is None else grad * weight
    dx = scale * (u - u.mean(-1, keepdim=True) - h * (u * h).mean(-1, keepdim=True))
    return dx, (grad * h).sum_to_size(width), grad.sum_to_size(width)


def _differentiate(ctx: Any, grad: Tensor | None, *_: None) -> tuple[Tensor | None, ...]:
    if grad is None:
        return None, None, None, None
    input, mean, variance, weight = ctx.saved_tensors
    if torch.is_grad_enabled():
        gradients = _differentiate_twice(grad, input, weight, ctx.eps)
    else:
        # dbias is rounded to the weight's type, which must be no narrower than the bias's.
        if ctx.bias_dtype == torch.float32:
            weight = mean.new_ones(input.shape[-1]) if weight is None else weight.to(mean.dtype)
        gradients = layer_norm_backward(grad, input, mean, variance, weight, ctx.eps)
    needed = zip(gradients, ctx.needs_input_grad, strict=False)
    return *(gradient if is_needed else None for gradient, is_needed in needed), None


layer_norm.register_autograd(_differentiate, setup_context=_save)
