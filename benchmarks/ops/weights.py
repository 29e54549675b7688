"""linear on int8 and int4 weights, against our f16 weights and ONNX Runtime's MatMulNBits."""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from onnx import TensorProto
from torch import Tensor

import mp_mlir as mp

from ..harness import machine
from ..harness.accuracy import make_norm_check, make_product_check
from ..harness.suite import Measurement, RowError, Settings, Table, workload
from ..harness.timing import Peer, compare, count_copies, rotate
from ..harness.worker import Call
from ..peers import ort

GROUP_SIZE = 32

_LAYERS = ["4096x4096", "960x2560"]

TABLES = [
    Table("linear, int8 weights, against our f16 weights", ["weights 1x4096x4096 i8"], floor=1.6),
    Table("linear, int4 weights, against our f16 weights", ["weights 1x4096x4096 i4"], floor=2.5),
    Table(
        "int4 linear, against MatMulNBits with f32 activations (M x N x K)",
        [f"nbits {m}x{layer} level1" for layer in _LAYERS for m in (1, 8, 256)],
        floor=1.0,
    ),
    Table(
        "int4 linear, against MatMulNBits with int8 activations (M x N x K; ours are f32)",
        [f"nbits {m}x{layer} level4" for layer in _LAYERS for m in (8, 256)],
        floor=machine.choose_target(1.8, 1.15),
    ),
]


class Grouped(NamedTuple):
    """Weights that mp and each peer can store exactly."""

    codes: Tensor
    """int8, `[N, groups, GROUP_SIZE]`."""
    scales: Tensor
    """f16, `[N, groups, 1]`."""

    @classmethod
    def quantize(cls, w: Tensor, bits: int) -> "Grouped":
        groups = w.float().view(len(w), -1, GROUP_SIZE)
        steps = groups.abs().amax(-1, keepdim=True) / (2 ** (bits - 1) - 1)
        return cls((groups / steps).round().to(torch.int8), steps.half())

    def dequantize(self) -> Tensor:
        return (self.codes * self.scales.float()).flatten(1)


def _make_linear(x: Tensor, w: Tensor, bias: Tensor | None, target: str, **packing: Any) -> Call:
    packed = mp.pack_weights(w, **packing, target=target)
    return lambda: mp.linear(x, packed, bias, target=target)


@workload("weights", "MxNxK", ["i8", "i4"])
def _measure_against_f16(settings: Settings, sizes: list[int], dtype: str) -> Iterator[Measurement]:
    m, n, k = sizes
    x, w, bias = torch.randn(m, k), torch.randn(n, k), torch.randn(n)
    packed = mp.pack_weights(w, dtype, target=settings.target)
    make = functools.partial(_make_linear, x, w, bias, settings.target)
    copies = count_copies(m, packed.nbytes)
    return compare(
        rotate(functools.partial(make, dtype=dtype), copies),
        [Peer("f16 weights", functools.partial(make, dtype="f16"), library=None)],
        make_product_check(x, packed.unpack().T, bias, torch.float32),
        settings,
        flops=2 * m * n * k,
        footprint=packed.nbytes + 4 * (m * k + m * n + n),
        copies=copies,
    )


@workload("nbits", "MxNxK", ["level1", "level4"])
def _measure_against_nbits(
    settings: Settings, sizes: list[int], level: str
) -> Iterator[Measurement]:
    m, n, k = sizes
    if k % GROUP_SIZE:
        raise RowError(f"nbits MxNxK level1|level4, where K is a multiple of {GROUP_SIZE}")
    x, grouped = torch.randn(m, k), Grouped.quantize(torch.randn(n, k), 4)
    w, narrows = grouped.dequantize(), level == "level4"
    nibbles = (grouped.codes + 8).to(torch.uint8)
    constants = {"w": nibbles[..., ::2] | nibbles[..., 1::2] << 4}
    constants["scales"] = grouped.scales.float().flatten(1)
    layout = {"N": n, "K": k, "bits": 4, "block_size": GROUP_SIZE}
    peer = ort.make_op_peer(
        "MatMulNBits",
        {"x": x},
        constants,
        TensorProto.FLOAT,
        domain="com.microsoft",
        accuracy_level=4 if narrows else 1,
        **layout,
    )
    packing = {"dtype": "i4", "group_size": GROUP_SIZE}
    weight_bytes = grouped.codes.nbytes // 2 + grouped.scales.nbytes
    copies = count_copies(m, weight_bytes)
    return compare(
        rotate(functools.partial(_make_linear, x, w, None, settings.target, **packing), copies),
        [peer],
        make_product_check(x, w.T, None, torch.float32),
        settings,
        flops=2 * m * n * k,
        footprint=weight_bytes + 4 * (m * k + m * n),
        arithmetic="int8" if narrows else "f32",
        copies=copies,
        # An int8 step is about 2^-6 of a typical activation.
        verify_peer=make_norm_check(x @ w.T, 2**-6 if narrows else 2**-16),
    )
