"""The RMS error of f32 sums, against that of the more accurate of NumPy and PyTorch."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

import mp_mlir as mp

from ..harness.suite import Accuracy, Settings, Table, workload
from .matmul import LAYOUTS

_CEILING = 1.5
_DATA: dict[str, Callable[[int], Tensor]] = {"positive": torch.rand, "gaussian": torch.randn}
_K_SIZES = [256, 1024, 4096, 65536, 1_000_000]
_SHAPES = [f"{outputs}x{k}" for outputs in ("64x64", "8x8", "1x64") for k in _K_SIZES]
_SHAPES += [f"{outputs}x{k}" for outputs in ("512x512", "32x32") for k in _K_SIZES[:3]]
_PRODUCTS = [(shape, layout) for shape in _SHAPES for layout in LAYOUTS]
_PRODUCTS += [(f"64x1x{k}", "plain") for k in _K_SIZES]

TABLES = [
    Table(
        "RMS error of matmul, ours over the better of NumPy's and PyTorch's (M x N x K)",
        [f"error {shape} {data} {layout}" for data in _DATA for shape, layout in _PRODUCTS],
    ),
    Table(
        "RMS error of a dot product, ours over the better of NumPy's and PyTorch's",
        [f"error 1x1x{10**power} {data} plain" for data in _DATA for power in (6, 7, 8)],
    ),
]

_SAMPLES_FOR_A_SEED = 8
_SHIFT = 16
"""Keeps an operand aligned as it was."""


def _draw_samples(
    m: int, n: int, k: int, data: str, layout: str
) -> Iterator[tuple[Tensor, Tensor]]:
    """Yields enough operands to steady the RMS. A single row or column is a vector."""
    # 4096 results fix an RMS to 1%, and 32 to 12%. The time limits those of long sums.
    most, least = (math.ceil(results / (m * n)) for results in (4096, 32))
    count = min(most, max(2**28 // ((m + n) * k), least))
    for sample in range(count):
        seed, shift = divmod(sample, _SAMPLES_FOR_A_SEED)
        if shift == 0:
            torch.manual_seed(seed)
            a = _DATA[data](m * k).view(m, k)
            pool = _DATA[data](n * k + _SAMPLES_FOR_A_SEED * _SHIFT)
        # Drawing takes far longer than summing, and a shift pairs the operands anew.
        b = pool[shift * _SHIFT :][: n * k]
        yield a.squeeze(0), (b.view(k, n) if layout == "plain" else b.view(n, k).T).squeeze(1)


def _multiply_in_f64(a: Tensor, b: Tensor) -> Tensor:
    pieces = zip(torch.split(a, 2**16, -1), torch.split(b, 2**16), strict=True)
    return torch.stack([x.double() @ y.double() for x, y in pieces]).sum(0)


@workload("error", "MxNxK", _DATA, LAYOUTS)
def _measure(settings: Settings, sizes: list[int], data: str, layout: str) -> Iterator[Accuracy]:
    m, n, k = sizes
    # Our sums do not depend on it. The peers' gain from more threads, which shorten their chains.
    torch.set_num_threads(max(settings.threads))
    mp.set_num_threads(max(settings.threads))
    sides: dict[str, Callable[[Tensor, Tensor], Any]] = {
        "mp": lambda a, b: mp.matmul(a, b, target=settings.target),
        "NumPy": lambda a, b: a.numpy() @ b.numpy(),
        "PyTorch": torch.matmul,
    }
    squares, size = dict.fromkeys(sides, 0.0), 0.0
    for a, b in _draw_samples(m, n, k, data, layout):
        exact = _multiply_in_f64(a, b)
        size += float(exact.square().sum())
        for name, multiply in sides.items():
            squares[name] += float((torch.as_tensor(multiply(a, b)) - exact).square().sum())
    errors = {name: (total / size) ** 0.5 for name, total in squares.items()}
    ours = errors.pop("mp")
    peer = min(errors, key=errors.__getitem__)
    yield Accuracy(ours, peer, errors[peer], ours / errors[peer], _CEILING)
