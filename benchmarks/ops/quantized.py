"""Exact int8 matmul against ONNX Runtime, oneDNN and FBGEMM."""

import functools
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from onnx import TensorProto

import mp_mlir as mp

from ..harness import machine
from ..harness.accuracy import share_wrong
from ..harness.suite import Measurement, Settings, Table, workload
from ..harness.timing import Peer, compare, count_copies, rotate
from ..harness.worker import Call
from ..peers import ort

_MATRICES = ["1024x1024x1024", "128x768x768", "1x4096x4096"]

TABLES = [
    Table(
        "int8 matmul, u8 x u8, against ONNX Runtime's MatMulInteger (B x M x N x K)",
        [f"int8 {shape}" for shape in [*_MATRICES, "8x4x128x128x32"]],
        geomean=1.15,
    ),
    Table(
        "int8 linear, u8 x i8 to u8, against oneDNN and FBGEMM (M x N x K)",
        [f"qlinear {shape} {peer}" for peer in ["oneDNN", "FBGEMM"] for shape in _MATRICES],
        floor=machine.choose_target(1.0, 0.75),
    ),
]

# PyTorch calls quantized tensors deprecated, but FBGEMM has no other door.
warnings.filterwarnings("ignore", "(torch.quantize_per_tensor|TypedStorage).* deprecated")

_A_ZERO, _B_ZERO, _OUT_ZERO = 121, 133, 128


def _draw(dtype: torch.dtype, *shape: int) -> torch.Tensor:
    info = torch.iinfo(dtype)
    return torch.randint(info.min, info.max + 1, shape, dtype=dtype)


def _compare_exact(
    make_ours: Callable[[], Call],
    peer: Peer,
    exact: torch.Tensor,
    slack: int,
    settings: Settings,
    a: torch.Tensor,
    b: torch.Tensor,
) -> Iterator[Measurement]:
    """We must give `exact`. The peer's outputs count as wrong if they are over `slack` from it."""

    def verify(result: Any) -> None:
        if share := share_wrong(result, exact, 0):
            raise AssertionError(f"{share:.2%} of the results are wrong")

    copies = count_copies(len(a), b.nbytes) if b.ndim == 2 else 1
    return compare(
        rotate(make_ours, copies),
        [peer],
        verify,
        settings,
        flops=2 * exact.numel() * a.shape[-1],
        footprint=a.nbytes + b.nbytes + exact.nbytes,
        arithmetic="int8",
        copies=copies,
        verify_peer=lambda result: share_wrong(result, exact, slack),
    )


@workload("int8", "[Bx]MxNxK")
def _measure_raw(settings: Settings, sizes: list[int]) -> Iterator[Measurement]:
    *batch, m, n, k = sizes
    a, b = _draw(torch.uint8, *batch, m, k), _draw(torch.uint8, *batch, k, n)
    exact = ((a.double() - _A_ZERO) @ (b.double() - _B_ZERO)).int()
    lhs, rhs, target = a.numpy(), b.numpy(), settings.target

    def make_ours() -> Call:
        ready = rhs if batch else mp.pack_weights(rhs, "u8", transposed=True, target=target)
        return lambda: mp.quantized_matmul(lhs, _A_ZERO, ready, _B_ZERO, target=target)

    za, zb = torch.tensor([_A_ZERO, _B_ZERO], dtype=torch.uint8)
    feeds, constants = ({"a": a, "b": b}, {}) if batch else ({"a": a}, {"b": b})
    constants |= {"za": za, "zb": zb}
    peer = ort.make_op_peer("MatMulInteger", feeds, constants, TensorProto.INT32)
    return _compare_exact(make_ours, peer, exact, 0, settings, a, b)


def _make_torch_linear(engine: str, x: torch.Tensor, w: torch.Tensor, out_scale: float) -> Call:
    """The inputs have scale 1."""
    torch.backends.quantized.engine = engine.lower()
    qx = torch._make_per_tensor_quantized_tensor(x, 1.0, _A_ZERO)
    qw = torch._make_per_tensor_quantized_tensor(w, 1.0, 0)
    packed = torch.ops.quantized.linear_prepack(qw, None)
    return functools.partial(torch.ops.quantized.linear, qx, packed, out_scale, _OUT_ZERO)


@workload("qlinear", "MxNxK", ["oneDNN", "FBGEMM"])
def _measure_requantized(
    settings: Settings, sizes: list[int], engine: str
) -> Iterator[Measurement]:
    m, n, k = sizes
    x, w, target = _draw(torch.uint8, m, k), _draw(torch.int8, n, k), settings.target
    sums = ((x.double() - _A_ZERO) @ w.double().T).float()
    # A power of two, so that both sides have exactly this scale, at which few outputs clamp.
    scale = 2.0 ** -round(np.log2(74 * 74 * k**0.5 / 32))
    exact = ((sums * scale).round() + _OUT_ZERO).clamp(0, 255).to(torch.uint8)

    def make_ours() -> Call:
        packed = mp.pack_weights(w, "i8", target=target)
        return lambda: mp.quantized_matmul(
            x, _A_ZERO, packed, 0, scale=scale, out_zero_point=_OUT_ZERO, target=target
        )

    peer = Peer(engine, functools.partial(_make_torch_linear, engine, x, w, 1 / scale))
    return _compare_exact(make_ours, peer, exact, 1, settings, x, w)
