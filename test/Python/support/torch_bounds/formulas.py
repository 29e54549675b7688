"""Ops as formulas of simpler ones, which round where the kernels do."""

import functools
import math

import torch
from torch.utils._pytree import tree_map_only

from .balls import get_accumulator


def in_accumulator(function):
    """Runs a formula as PyTorch runs an op: on widened operands, with one last rounding."""

    @functools.wraps(function)
    def run(*arguments, **keywords):
        def lift(tensor):
            return tensor.to(get_accumulator(tensor.dtype))

        return function(*tree_map_only(torch.Tensor, lift, arguments), **keywords)

    return run


def add_product(c, a, b, beta=1, alpha=1):
    return beta * c + alpha * (a @ b) if beta else alpha * (a @ b)


def mean(x, dim=None, keepdim=False, dtype=None):
    total = x.to(get_accumulator(dtype or x.dtype)).sum(dim, keepdim)
    return total / (x.numel() // max(total.numel(), 1))


def var_mean(x, dim=None, correction=None, keepdim=False):
    total = (x - mean(x, dim, True)).square().sum(dim, keepdim)
    count = x.numel() // max(total.numel(), 1) - (1 if correction is None else correction)
    return total / max(count, 0), mean(x, dim, keepdim)


def logsumexp(x, dim, keepdim=False):
    greatest = x.amax(dim, True)
    greatest = greatest.masked_fill(greatest.abs() == math.inf, 0)
    total = (x - greatest).exp().sum(dim, True).log() + greatest
    return total if keepdim else total.squeeze(dim)


def score(q, k, is_causal, mask, scale):
    k = k.repeat_interleave(q.shape[1] // k.shape[1], 1)
    scores = (q @ k.mT) * scale
    if is_causal:
        scores = scores.masked_fill(torch.ones_like(scores, dtype=torch.bool).triu(1), -math.inf)
    return scores if mask is None else scores + mask


def attend(q, k, v, dropout_p=0, is_causal=False, attn_mask=None, scale=None):
    """PyTorch's kernel rounds the weights to the operands' type, and so does its gradient."""
    narrow, wide = q.dtype, get_accumulator(q.dtype)
    scale = q.shape[-1] ** -0.5 if scale is None else scale
    scores = score(q.to(wide), k.to(wide), is_causal, attn_mask, scale)
    greatest = scores.amax(-1, True)
    is_blind = greatest == -math.inf
    greatest = greatest.masked_fill(is_blind, 0)
    weights = (scores - greatest).exp()
    total = weights.sum(-1, True).masked_fill(is_blind, 1)
    v = v.repeat_interleave(q.shape[1] // v.shape[1], 1).to(wide)
    return (weights.to(narrow).to(wide) @ v) / total, (greatest + total.log()).squeeze(-1)


def attend_backward(dy, q, k, v, y, sums, dropout_p, is_causal, attn_mask=None, scale=None):
    narrow, wide, groups = q.dtype, get_accumulator(q.dtype), (k.shape[1], -1)
    scale = q.shape[-1] ** -0.5 if scale is None else scale
    dy, q, y = dy.to(wide), q.to(wide), y.to(wide)
    k, v = (t.repeat_interleave(q.shape[1] // t.shape[1], 1).to(wide) for t in (k, v))
    weights = (score(q, k, is_causal, attn_mask, scale) - sums[..., None]).exp()
    # It multiplies the result with its gradient in their own type.
    mixed = (dy * y).to(narrow).to(wide).sum(-1, True).to(narrow)
    ds = (weights * (dy @ v.mT - mixed)).to(narrow).to(wide)
    dk, dv = ds.mT @ q * scale, weights.to(narrow).to(wide).mT @ dy
    # The heads of a group add to one gradient in turn.
    return ds @ k * scale, *(sum(t.to(narrow).unflatten(1, groups).unbind(2)) for t in (dk, dv))


# Other ops that have no rule take PyTorch's decomposition.
FORMULAS = {
    "addmm": in_accumulator(add_product),
    "baddbmm": in_accumulator(add_product),
    "rsub": lambda a, b, alpha=1: torch.sub(b, a, alpha=alpha),
    "isnan": lambda x: x != x,
    "masked_fill": lambda x, mask, value: torch.where(
        mask, torch.as_tensor(value, dtype=x.dtype), x
    ),
    "mean": mean,
    "var": in_accumulator(lambda *arguments, **keywords: var_mean(*arguments, **keywords)[0]),
    "std": in_accumulator(lambda *arguments, **options: var_mean(*arguments, **options)[0].sqrt()),
    "logsumexp": lambda x, *rest: logsumexp(x if x.is_floating_point() else x.float(), *rest),
    "_int_mm": lambda a, b: a.int() @ b.int(),
    "var_mean": in_accumulator(var_mean),
    "_scaled_dot_product_flash_attention_for_cpu": attend,
    "_scaled_dot_product_flash_attention_for_cpu_backward": attend_backward,
}
