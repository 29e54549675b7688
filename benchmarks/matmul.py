"""matmul with an f32 accumulator, against PyTorch and MKL."""

import functools
from collections.abc import Callable, Iterator, Sequence

import torch

import mp_mlir as mp

from .accuracy import make_product_check
from .suite import Measurement, RowError, Settings, Table, Workload, parse_sizes
from .timing import Peer, compare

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
            f"matmul {shape} {dtype} {layout}"
            for dtype in ["f16", "bf16"]
            for shape, layout in [
                *((shape, layout) for shape in _SHAPES for layout in ["plain", "transposed"]),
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
            for layout in ["plain", "transposed"]
        ],
        floor=0.92,
    ),
    Table("one tiny call, against torch.matmul", ["matmul 8x8x8 f32 plain"], floor=0.7),
]

_DTYPES = {"f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32}
_LAYOUTS = ["plain", "transposed", "heads-qk", "heads-pv"]


def _make_operands(arguments: Sequence[str]) -> tuple[torch.Tensor, torch.Tensor]:
    usage = f"matmul|sgemm [Bx]MxNxK {'|'.join(_DTYPES)} {'|'.join(_LAYOUTS)}"
    *batch, m, n, k = parse_sizes(arguments, usage)
    if len(arguments) != 3 or arguments[1] not in _DTYPES or arguments[2] not in _LAYOUTS:
        raise RowError(usage)
    dtype, layout = _DTYPES[arguments[1]], arguments[2]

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


def _torch_peers(a: torch.Tensor, b: torch.Tensor) -> list[Peer]:
    dtype = a.dtype
    # Without 16-bit instructions torch.matmul can take seconds, and a few rows show it.
    counts = [len(a) // divisor for divisor in (128, 8) if len(a) >= divisor]
    pieces = [
        functools.partial(torch.matmul, a[:count], b[:count] if b.ndim > 2 else b)
        for count in counts
    ]
    direct = Peer("torch.matmul", lambda: torch.matmul(a, b), pieces)
    upcast = Peer("upcast", lambda: torch.matmul(a.float(), b.float()).to(dtype))
    return [direct] if dtype == torch.float32 else [upcast, direct]


def _sgemm_peers(a: torch.Tensor, b: torch.Tensor) -> list[Peer]:
    a, b = a.float(), b.float()
    return [Peer("MKL sgemm", lambda: torch.matmul(a, b))]


def _measure(
    make_peers: Callable[[torch.Tensor, torch.Tensor], list[Peer]],
    arguments: Sequence[str],
    settings: Settings,
) -> Iterator[Measurement]:
    a, b = _make_operands(arguments)
    target = settings.target
    # With these instructions, which flush subnormals, torch.matmul does not widen bf16.
    flush = (
        make_peers is _torch_peers
        and a.dtype == torch.bfloat16
        and torch.cpu._is_avx512_bf16_supported()
        and torch.backends.cpu.get_cpu_capability() != "AVX2"
    )
    results = a.numel() // a.shape[-1] * b.shape[-1]
    return compare(
        lambda: mp.matmul(a, b, flush_subnormals=flush, target=target),
        make_peers(a, b),
        make_product_check(a, b, None, a.dtype),
        settings,
        flops=2 * results * a.shape[-1],
        footprint=(a.numel() + b.numel() + results) * a.element_size(),
    )


WORKLOADS: dict[str, Workload] = {
    "matmul": functools.partial(_measure, _torch_peers),
    "sgemm": functools.partial(_measure, _sgemm_peers),
}
