"""matmul with an f32 accumulator, against PyTorch and MKL."""

import functools
from collections.abc import Callable, Iterator, Sequence

import torch

import mp_mlir as mp

from ..harness import machine
from ..harness.accuracy import make_product_check
from ..harness.suite import DTYPES, Measurement, Settings, Table, workload
from ..harness.timing import Peer, compare, count_copies, rotate
from ..harness.worker import Call

LAYOUTS = ["plain", "transposed"]
FLUSH = " flush" if machine.has("amx_bf16") else ""
"""Ends a row of bf16 where the peer uses AMX, which flushes subnormals. Then so may we."""


def name_row(shape: str, dtype: str, layout: str) -> str:
    return f"matmul {shape} {dtype} {layout}{FLUSH if dtype == 'bf16' else ''}"


_SHAPES = [
    "1024x1024x1024",
    "128x768x3072",
    "1000x777x333",
    "1x4096x4096",
    "12x128x128x64",
    "512x27x27x64",
]

TABLES = [
    Table(
        "matmul, against the faster of torch.matmul and upcast, MKL, downcast (B x M x N x K)",
        [
            name_row(shape, dtype, layout)
            for dtype in ["f16", "bf16"]
            for shape, layout in [
                *((shape, layout) for shape in _SHAPES for layout in LAYOUTS),
                ("12x128x128x64", "heads-qk"),
                ("12x128x64x128", "heads-pv"),
            ]
        ],
        geomean=1.3,
        floor=1.0,
    ),
    Table(
        "matmul, against MKL on ready f32 inputs (M x N x K)",
        [
            f"sgemm {size}x{size}x{size} {dtype} {layout}"
            for size in [1024, 2048]
            for dtype in ["f16", "bf16", "f32"]
            for layout in LAYOUTS
        ],
        floor=0.92,
    ),
    Table("one tiny call, against torch.matmul", ["matmul 8x8x8 f32 plain"], floor=0.7),
]

_FIELDS = "[Bx]MxNxK", DTYPES, [*LAYOUTS, "heads-qk", "heads-pv"], ["", "flush"]


def draw_operands(
    batch: Sequence[int], m: int, n: int, k: int, dtype: torch.dtype, layout: str
) -> tuple[torch.Tensor, torch.Tensor]:
    def dense(rows: int, columns: int) -> torch.Tensor:
        return torch.randn(*batch, rows, columns).to(dtype)

    def head_split(rows: int, columns: int) -> torch.Tensor:
        """As attention sees a projection: the heads lie side by side in each row."""
        return torch.randn(rows, *batch, columns).to(dtype).movedim(0, -2)

    if layout == "heads-qk":
        return head_split(m, k), head_split(n, k).mT
    if layout == "heads-pv":
        return dense(m, k), head_split(k, n)
    return dense(m, k), dense(k, n) if layout == "plain" else dense(n, k).mT


def _bind(multiply: Callable[..., torch.Tensor], a: torch.Tensor, b: torch.Tensor) -> Call:
    return functools.partial(multiply, a, b.clone())


def _bind_piece(a: torch.Tensor, b: torch.Tensor, count: int) -> Call:
    return functools.partial(torch.matmul, a[:count], b[:count] if b.ndim > 2 else b)


def _upcast(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return torch.matmul(a.float(), b.float()).to(a.dtype)


def _torch_peers(a: torch.Tensor, b: torch.Tensor) -> list[Peer]:
    # Without 16-bit instructions torch.matmul can take seconds, and a few rows show it.
    counts = [len(a) // divisor for divisor in (128, 8) if len(a) >= divisor]
    pieces = [functools.partial(_bind_piece, a, b, count) for count in counts]
    direct = Peer("torch.matmul", functools.partial(_bind, torch.matmul, a, b), pieces=pieces)
    upcast = Peer("upcast", functools.partial(_bind, _upcast, a, b))
    return [direct] if a.dtype == torch.float32 else [upcast, direct]


def _sgemm_peers(a: torch.Tensor, b: torch.Tensor) -> list[Peer]:
    return [Peer("MKL sgemm", functools.partial(_bind, torch.matmul, a.float(), b.float()))]


def _measure(
    make_peers: Callable[[torch.Tensor, torch.Tensor], list[Peer]],
    settings: Settings,
    sizes: list[int],
    dtype: str,
    layout: str,
    mode: str,
) -> Iterator[Measurement]:
    *batch, m, n, k = sizes
    a, b = draw_operands(batch, m, n, k, DTYPES[dtype], layout)
    flush, target = mode == "flush", settings.target
    copies = 1 if batch else count_copies(m, b.nbytes)

    def make_ours() -> Call:
        weights = b.clone()
        return lambda: mp.matmul(a, weights, flush_subnormals=flush, target=target)

    results = a.numel() // k * n
    return compare(
        rotate(make_ours, copies),
        make_peers(a, b),
        make_product_check(a, b, None, a.dtype),
        settings,
        flops=2 * results * k,
        footprint=(a.numel() + b.numel() + results) * a.element_size(),
        arithmetic="bf16" if a.dtype == torch.bfloat16 else "f32",
        copies=copies,
    )


workload("matmul", *_FIELDS)(functools.partial(_measure, _torch_peers))
workload("sgemm", *_FIELDS)(functools.partial(_measure, _sgemm_peers))
