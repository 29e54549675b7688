"""Weights that plain linalg dequantizes, against our packed linear. torch-mlir writes the text."""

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

_GROUP = 128

TABLES = [
    Table(
        "dequantize and matmul in linalg, against our packed linear (M x N x K)",
        [f"prologue {m}x4096x4096 {codes}" for codes in ["i8", "u4"] for m in [1, 8, 256]],
        floor=0.7,
    )
]


def _dequantize(codes: Tensor, scales: Tensor, *others: Tensor) -> Tensor:
    """int8 has a scale for each row. Two uint4 share a byte, and each group has a zero point."""
    if not others:
        return codes.float() * scales
    zeros, shifts = others
    numbers = torch.bitwise_right_shift(codes[..., None], shifts) & 15
    groups = numbers.reshape(len(codes), -1, _GROUP).float()
    return ((groups - zeros) * scales).reshape(len(codes), -1)


def _export(*operands: Tensor) -> str:
    from torch_mlir import fx

    class Model(torch.nn.Module):
        def forward(self, x: Tensor, *weights: Tensor) -> Tensor:
            return functional.linear(x, _dequantize(*weights))

    return str(fx.export_and_import(Model(), *operands, output_type="linalg-on-tensors"))


def _make_packed(x: Tensor, w: Tensor, storage: str, target: str) -> Call:
    packed = mp.pack_weights(w, storage, target=target)
    return lambda: mp.linear(x, packed, target=target)


@workload("prologue", "MxNxK", ["i8", "u4"])
def _measure(settings: Settings, sizes: list[int], kind: str) -> Iterator[Measurement]:
    m, n, k = sizes
    x = torch.randn(m, k)
    codes = torch.randint(-128, 128, (n, k if kind == "i8" else k // 2), dtype=torch.int8)
    others = [torch.rand(n, 1)]
    if kind == "u4":
        zeros = torch.randint(16, (n, k // _GROUP, 1)).float()
        others = [torch.rand_like(zeros), zeros, torch.tensor([0, 4], dtype=torch.int8)]
    w = _dequantize(codes, *others)
    module = mp.compile(_export(x, codes, *others), settings.target)
    footprint = sum(part.nbytes for part in (codes, *others))
    copies = count_copies(m, footprint)

    def make_ours() -> Call:
        return functools.partial(module.main, x, *(part.clone() for part in (codes, *others)))

    storage = "i8" if kind == "i8" else "i4"
    peer = Peer("packed", functools.partial(_make_packed, x, w, storage, settings.target), None)
    return compare(
        rotate(make_ours, copies),
        [peer],
        make_product_check(x, w.T, None, torch.float32),
        settings,
        flops=2 * m * n * k,
        footprint=footprint + 4 * (m * k + m * n),
        copies=copies,
    )
