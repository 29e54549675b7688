"""linear on packed weights: f16 against FBGEMM, and bf16 against PyTorch and oneDNN."""

import functools
from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional

import mp_mlir as mp

from ..harness.accuracy import make_product_check
from ..harness.suite import Measurement, Settings, Table, workload
from ..harness.timing import Peer, compare, count_copies, rotate
from ..harness.worker import Call
from .matmul import FLUSH

TABLES = [
    Table(
        "linear, f16 weights (M x N x K)",
        [
            f"linear {m}x{n}x{k}"
            for n, k in [(512, 512), (3072, 768), (768, 3072), (4096, 4096)]
            for m in [1, 8, 32, 119, 512]
        ],
        geomean=1.2,
        floor=0.95,
    )
]


def name_bf16_row(shape: str) -> str:
    return f"linear {shape} bf16{FLUSH}"


def _make_fbgemm(x: Tensor, w: Tensor, bias: Tensor) -> Call:
    torch.backends.quantized.engine = "fbgemm"
    packed = torch.ops.quantized.linear_prepack_fp16(w, bias)
    return functools.partial(torch.ops.quantized.linear_dynamic_fp16, x, packed)


def _make_upcast(x: Tensor, w: Tensor, bias: Tensor) -> Call:
    w, bias = w.float(), bias.float()
    return lambda: functional.linear(x.float(), w, bias).to(x.dtype)


def _make_eager(x: Tensor, w: Tensor, bias: Tensor) -> Call:
    return functools.partial(functional.linear, x, w.clone(), bias)


def _make_onednn(x: Tensor, w: Tensor, bias: Tensor) -> Call:
    """This is what Inductor calls for a frozen layer."""
    packed = torch.ops.mkldnn._reorder_linear_weight(w, len(x))
    linear = torch.ops.mkldnn._linear_pointwise.default
    return functools.partial(linear, x, packed, bias, "none", [], "")


def _make_peers(x: Tensor, w: Tensor, bias: Tensor) -> list[Peer]:
    if x.dtype == torch.float32:
        return [Peer("FBGEMM", functools.partial(_make_fbgemm, x, w, bias))]
    # Without bf16 instructions PyTorch can take seconds, and a few rows show it.
    pieces = [functools.partial(_make_eager, x[: len(x) // 16 + 1], w, bias)]
    peers = [
        Peer("f32 weights", functools.partial(_make_upcast, x, w, bias)),
        Peer("F.linear", functools.partial(_make_eager, x, w, bias), pieces=pieces),
    ]
    if torch.ops.mkldnn._is_mkldnn_bf16_supported():
        peers.append(Peer("oneDNN packed", functools.partial(_make_onednn, x, w, bias)))
    return peers


@workload("linear", "MxNxK", ["", "bf16"], ["", "flush"])
def _measure(settings: Settings, sizes: list[int], *words: str) -> Iterator[Measurement]:
    m, n, k = sizes
    is_bf16, flush, target = "bf16" in words, "flush" in words, settings.target
    dtype, storage = (torch.bfloat16,) * 2 if is_bf16 else (torch.float32, torch.float16)
    x, w, bias = (torch.randn(shape).to(dtype) for shape in [(m, k), (n, k), (n,)])
    copies = count_copies(m, 2 * n * k)

    def make_ours() -> Call:
        packed = mp.pack_weights(w, storage, target=target)
        return lambda: mp.linear(x, packed, bias, flush_subnormals=flush, target=target)

    return compare(
        rotate(make_ours, copies),
        _make_peers(x, w, bias),
        make_product_check(x, w.to(storage).T, bias, dtype),
        settings,
        flops=2 * m * n * k,
        footprint=2 * n * k + (m * k + m * n + n) * x.element_size(),
        arithmetic="bf16" if is_bf16 else "f32",
        copies=copies,
    )
