"""The ops that tracing takes apart into others, which regions take."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._decomp import get_decompositions
from torch.fx.experimental.symbolic_shapes import guard_or_false

from .._dtypes import choose_accumulator
from .._nn.encoder_layer import encode

aten = torch.ops.aten

_FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
# PyTorch's own decompositions of these round where its kernels do.
_DECOMPOSED = """
    _log_softmax _log_softmax_backward_data _safe_softmax _softmax_backward_data _fused_rms_norm
    _fused_rms_norm_backward native_layer_norm_backward native_dropout_backward
    gelu_backward sigmoid_backward silu_backward tanh_backward threshold_backward
    elu elu_backward hardsigmoid hardswish hardtanh hardtanh_backward leaky_relu
    leaky_relu_backward mish softplus softplus_backward
    addcdiv addcmul mse_loss mse_loss_backward select_backward slice_backward stack tril triu
"""


def _logsumexp(x: Tensor, dim: list[int], keepdim: bool = False) -> Tensor:
    """PyTorch's kernel rounds after each of these steps, and its decomposition only at the end."""
    greatest = x.amax(dim, keepdim=True)
    greatest = greatest.masked_fill(greatest.isinf(), 0)
    total = (x - greatest).exp().sum(dim, keepdim)
    return total.log() + greatest.view(total.shape)


def _get_parameter_dtype(x: Tensor, *parameters: Tensor | None) -> torch.dtype:
    """PyTorch's kernels save statistics in it, though tracing says that they take that of `x`."""
    return next((given.dtype for given in parameters if given is not None), x.dtype)


def _spread(values: Tensor | None, x: Tensor) -> Any:
    """Widens the values of each channel, and lets them broadcast over the pixels of `x`."""
    if values is None:
        return None
    return values.to(choose_accumulator(x.dtype))[(..., *[None] * (x.ndim - 2))]


def _normalize(centred: Tensor, rstd: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    y = centred * (rstd if weight is None else rstd * weight)
    return y if bias is None else y + bias


def _batch_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Any,
    running_var: Any,
    training: bool,
    momentum: float,
    eps: float,
) -> Any:
    """Returns the result, the two saved statistics and the two running ones."""
    acc, dims = choose_accumulator(x.dtype), [0, *range(2, x.ndim)]
    dtype = _get_parameter_dtype(x, weight, bias, running_mean)
    # PyTorch then normalizes with rounded statistics, in a way that depends on the layout.
    if training and dtype != acc:
        return NotImplemented

    def blend(running: Tensor | None, new: Tensor) -> Tensor | None:
        if running is None or not training:
            return running
        return (momentum * new + (1 - momentum) * running.to(acc)).to(running.dtype)

    wide = x.to(acc)
    variance, mean = (
        torch.var_mean(wide, dims, correction=0) if training else (running_var, running_mean)
    )
    rstd = (variance.to(acc) + eps).rsqrt()
    factors = (_spread(vector, x) for vector in (rstd, weight, bias))
    y = _normalize(wide - _spread(mean, x), *factors).to(x.dtype)
    saved = [s.to(dtype) if training else x.new_empty(0, dtype=dtype) for s in (mean, rstd)]
    count = math.prod(x.shape[dim] for dim in dims)
    return y, *saved, blend(running_mean, mean), blend(running_var, variance * count / (count - 1))


def _infer_batch_norm(x: Tensor, *arguments: Any) -> Any:
    weight, bias, mean, variance, momentum, eps = arguments
    return _batch_norm(x, weight, bias, mean, variance, False, momentum, eps)[:3]


def _batch_norm_without_statistics(x: Tensor, *arguments: Any) -> Any:
    weight, bias, training, momentum, eps = arguments
    results = _batch_norm(x, weight, bias, None, None, training, momentum, eps)
    return results if results is NotImplemented else results[:3]


def _group_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    batch: int,
    channels: int,
    pixels: int,
    groups: int,
    eps: float,
) -> tuple[Tensor, ...]:
    """It sums each channel, and then each group, which runs on vectors in either memory format."""
    acc, width = choose_accumulator(x.dtype), channels // groups

    def average(terms: Tensor) -> Tensor:
        sums = terms.sum(list(range(2, x.ndim))) if x.ndim > 2 else terms
        return sums.reshape(batch, groups, width).sum(2) / (width * pixels)

    def repeat(statistic: Tensor) -> Any:
        return _spread(statistic[..., None].expand(-1, -1, width).reshape(batch, channels), x)

    wide = x.to(acc)
    mean = average(wide)
    centred = wide - repeat(mean)
    rstd = (average(centred * centred) + eps).rsqrt()
    y = _normalize(centred, repeat(rstd), _spread(weight, x), _spread(bias, x)).to(x.dtype)
    dtype = _get_parameter_dtype(x, weight, bias)
    return y, *(statistic.to(dtype).contiguous() for statistic in (mean, rstd))


def _if_compiled(decomposition: Callable[..., Any]) -> Callable[..., Any]:
    """Leaves the op whole where its parts would stay in PyTorch."""

    @functools.wraps(decomposition)
    def decompose(x: Tensor, *arguments: Any, **keywords: Any) -> Any:
        fits = x.is_cpu and x.dtype in _FLOATS and not guard_or_false(x.numel() == 0)
        return decomposition(x, *arguments, **keywords) if fits else NotImplemented

    return decompose


def list_decompositions() -> dict[Any, Any]:
    ops = [getattr(aten, name) for name in _DECOMPOSED.split() if hasattr(aten, name)]
    on_floats: dict[Any, Any] = {
        **get_decompositions([aten.linalg_vector_norm.default]),
        aten.logsumexp.default: _logsumexp,
        aten.native_group_norm.default: _group_norm,
        aten._native_batch_norm_legit_functional.default: _batch_norm,
        aten._native_batch_norm_legit_no_training.default: _infer_batch_norm,
        aten._native_batch_norm_legit.no_stats: _batch_norm_without_statistics,
    }
    return {
        **get_decompositions(ops),
        **{op: _if_compiled(decomposition) for op, decomposition in on_floats.items()},
        aten._transformer_encoder_layer_fwd.default: encode,
    }
