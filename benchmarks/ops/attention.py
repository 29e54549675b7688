"""Attention, against PyTorch's fused kernel."""

import functools
from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

import mp_mlir as mp

from ..harness.accuracy import Check, make_check
from ..harness.suite import DTYPES, Measurement, RowError, Settings, Table, workload
from ..harness.timing import Peer, compare
from ..harness.worker import Call

_SHAPES = ["12x128x128x64 {} causal", "12x1024x1024x64 {} causal", "12x1x1000x64 {}"]

TABLES = [
    Table(
        "attention (heads x queries x keys x width)",
        [f"attention {shape.format(dtype)}" for dtype in ("f32", "bf16") for shape in _SHAPES],
        geomean=1.1,
        floor=0.9,
    )
]


def _make_check(q: Tensor, k: Tensor, v: Tensor, bias: Tensor) -> Check:
    dtype, width = q.dtype, q.shape[-1]
    q, k, v = (x.double().repeat_interleave(q.shape[1] // x.shape[1], 1) for x in (q, k, v))
    p = (q @ k.mT / width**0.5 + bias).softmax(-1)
    # The absolute error of a score is the relative error of its weight, and of the weights' sum.
    size = float((q.abs() @ k.abs().mT).max()) / width**0.5
    roundings = 2 * (int((width + 4) * size) + k.shape[-2] + 16)
    return make_check(p @ v, p @ v.abs(), roundings, dtype)


def _make_fused(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, causal: bool) -> Call:
    attend, grouped = functional.scaled_dot_product_attention, q.shape[1] != k.shape[1]
    call = functools.partial(attend, q, k, v, mask, is_causal=causal, enable_gqa=grouped)
    # Fails if PyTorch would fall back to separate ops.
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        call()
    return call


@workload("attention", "HxLxSxD[xHk]", DTYPES, ["", "causal", "padded", "additive"])
def _measure(settings: Settings, sizes: list[int], dtype: str, kind: str) -> Iterator[Measurement]:
    heads, queries, keys, width, *rest = sizes
    shared = rest[0] if rest else heads
    if heads % shared:
        raise RowError("attention HxLxSxDxHk ..., where H is a multiple of Hk")
    q = torch.randn(1, heads, queries, width).to(DTYPES[dtype])
    k, v = torch.randn(2, 1, shared, keys, width).to(q.dtype)

    causal, mask = kind == "causal", None
    seen = torch.ones(queries, keys, dtype=torch.bool)
    if causal:
        seen = seen.tril()
    elif kind:
        seen[:, keys - keys // 8 :] = False
    bias = torch.where(seen, 0, -torch.inf)
    if kind in ("padded", "additive"):
        mask = (seen if kind == "padded" else bias.to(q.dtype))[None, None, :1]

    target = settings.target
    return compare(
        lambda: mp.attention(q, k, v, mask=mask, causal=causal, target=target),
        [Peer("PyTorch", functools.partial(_make_fused, q, k, v, mask, causal))],
        _make_check(q, k, v, bias),
        settings,
        flops=4 * heads * width * (int(seen.sum()) if causal else seen.numel()),
        footprint=2 * q.nbytes + 2 * k.nbytes,
        arithmetic="bf16" if dtype == "bf16" else "f32",
    )
