"""Long sums and batches of short ones, in f32, against every spelling in NumPy and PyTorch."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

import mp_mlir as mp

from ..harness.accuracy import make_product_check
from ..harness.suite import Measurement, Settings, Table, workload
from ..harness.timing import Peer, bind, compare
from ..harness.worker import Call
from .linear import name_bf16_row
from .matmul import LAYOUTS, draw_operands, name_row

# The feed-forward layers of BERT and of SmolLM2-360M, and a projection of a 7B Llama.
_LAYERS = ["3072x768", "960x2560", "4096x4096"]
_SHAPES = [f"{m}x{layer}" for layer in _LAYERS for m in [16, 32, 64, 128, 256, 1024]]
_PRODUCTS = ["1x16x65536", "8x8x65536", "100000x16x16x16"]

TABLES = [
    Table(
        "bf16 matmul, against PyTorch (M x N x K)",
        [name_row(shape, "bf16", layout) for layout in LAYOUTS for shape in _SHAPES],
        geomean=1.1,
        floor=0.95,
    ),
    Table(
        "bf16 linear, against the faster of PyTorch and oneDNN on packed weights (M x N x K)",
        [name_bf16_row(shape) for shape in _SHAPES],
        geomean=1.1,
        floor=0.95,
    ),
    Table(
        "long sums and small products, against the faster of NumPy and PyTorch (B x M x N x K)",
        ["dot 1000000", "dot 1000000x64"]
        + [f"product {shape} {layout}" for shape in _PRODUCTS for layout in LAYOUTS],
        floor=0.9,
    ),
]


def _bind_numpy(function: Callable[..., Any], a: Tensor, b: Tensor) -> Call:
    return functools.partial(function, a.numpy(), b.numpy())


def _numpy_peer(name: str, function: Callable[..., Any], a: Tensor, b: Tensor) -> Peer:
    return Peer(f"np.{name}", functools.partial(_bind_numpy, function, a, b), "NumPy")


def _multiply_as_matrices(a: Tensor, b: Tensor) -> Call:
    return functools.partial(torch.matmul, a[..., None, :], b[..., None])


def _multiply_and_sum(a: Tensor, b: Tensor) -> Tensor:
    return (a[..., None] * b[..., None, :, :]).sum(-2)


def _compare(
    a: Tensor, b: Tensor, peers: Sequence[Peer], settings: Settings
) -> Iterator[Measurement]:
    target, results = settings.target, a.numel() // a.shape[-1] * (b.shape[-1] if b.ndim > 1 else 1)
    check = make_product_check(a, b, None, torch.float32)
    shape = (*a.shape[:-1], *b.shape[-1:]) if b.ndim > 1 else ()
    return compare(
        lambda: mp.matmul(a, b, target=target),
        peers,
        check,
        settings,
        flops=2 * results * a.shape[-1],
        footprint=a.nbytes + b.nbytes + 4 * results,
        verify_peer=lambda result: check(torch.as_tensor(result).reshape(shape)),
    )


@workload("dot", "[Bx]K")
def _measure_dot(settings: Settings, sizes: list[int]) -> Iterator[Measurement]:
    a, b = torch.randn(sizes), torch.randn(sizes)
    peers = [
        _numpy_peer("vecdot", np.vecdot, a, b),
        _numpy_peer("einsum", functools.partial(np.einsum, "...k,...k"), a, b),
        Peer("torch.vecdot", bind(torch.linalg.vecdot, a, b)),
        Peer("torch.matmul", functools.partial(_multiply_as_matrices, a, b)),
    ]
    if len(sizes) > 1:
        return _compare(a[..., None, :], b[..., None], peers, settings)
    peers += [_numpy_peer("dot", np.dot, a, b), Peer("torch.dot", bind(torch.dot, a, b))]
    return _compare(a, b, peers, settings)


@workload("product", "[Bx]MxNxK", LAYOUTS)
def _measure_product(settings: Settings, sizes: list[int], layout: str) -> Iterator[Measurement]:
    *batch, m, n, k = sizes
    a, b = draw_operands(batch, m, n, k, torch.float32, layout)
    peers = [
        Peer("torch.matmul", bind(torch.matmul, a, b)),
        _numpy_peer("matmul", np.matmul, a, b),
    ]
    # Spellings that do without a BLAS can only win where there is little to reuse.
    if m * n <= 64:
        peers += [
            _numpy_peer("einsum", functools.partial(np.einsum, "...mk,...kn"), a, b),
            Peer("torch.sum", bind(_multiply_and_sum, a, b)),
        ]
    if m == 1 and not batch:
        peers.append(Peer("torch.mv", bind(torch.mv, b.T, a[0])))
    return _compare(a, b, peers, settings)
