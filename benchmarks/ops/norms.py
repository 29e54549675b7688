"""Layer norm, its gradient, RMS norm and softmax, against PyTorch's kernels.

In the checks, a sum over a row of N counts as N roundings, and the steps around it as a few more.
"""

import functools
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

import mp_mlir as mp

from ..harness.accuracy import Check, make_check
from ..harness.suite import DTYPES, Measurement, Settings, Table, workload
from ..harness.timing import Peer, bind, compare
from ..harness.worker import Call

_DTYPES = ["bf16", "f16"]
_EPS = 1e-5


def _rows(name: str) -> list[str]:
    shapes = ["128x768", "4096x1024", "2048x4096", "64x1001"]
    return [f"{name} {shape} {dtype}" for dtype in _DTYPES for shape in shapes]


TABLES = [
    Table("layer norm (M x N)", _rows("layer-norm"), geomean=2.0),
    Table("layer norm, all three gradients", _rows("layer-norm-grad"), geomean=1.8),
    Table("RMS norm", _rows("rms-norm"), floor=1.3),
    Table("softmax", _rows("softmax"), floor=1.3),
]


def _draw(sizes: Sequence[int], dtype: str) -> list[Tensor]:
    """Returns x, a weight and a bias."""
    return [torch.randn(shape).to(DTYPES[dtype]) for shape in (sizes, sizes[1:], sizes[1:])]


def _mean(x: Tensor) -> Tensor:
    return x.mean(-1, keepdim=True)


def _normalize(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Returns `(x - mean) * scale`, its magnitude and the scale, in float64."""
    x = x.double()
    centered = x - _mean(x)
    scale = (_mean(centered.square()) + _EPS).rsqrt()
    return centered * scale, (centered.abs() + _mean(x.abs())) * scale, scale


def make_layer_norm_check(x: Tensor, weight: Tensor, bias: Tensor) -> Check:
    h, magnitude, _ = _normalize(x)
    roundings = x.shape[-1] + 16
    return make_check(h * weight + bias, magnitude * weight.abs() + bias.abs(), roundings, x.dtype)


def _make_gradient_checks(dy: Tensor, x: Tensor, weight: Tensor) -> list[Check]:
    m, n = x.shape
    h, h_size, scale = _normalize(x)
    dy = dy.double()
    u = dy * weight
    dx = scale * (u - _mean(u) - h * _mean(u * h))
    u_size = u.abs()
    dx_size = scale * (u_size + _mean(u_size) + h_size * _mean(u_size * h_size))
    return [
        # The last term has four factors that come from sums.
        make_check(dx, dx_size, 4 * (n + 16), x.dtype),
        make_check((dy * h).sum(0), (dy.abs() * h_size).sum(0), m + n + 16, x.dtype),
        make_check(dy.sum(0), dy.abs().sum(0), m, x.dtype),
    ]


@workload("layer-norm", "MxN", _DTYPES)
def _measure_layer_norm(settings: Settings, sizes: list[int], dtype: str) -> Iterator[Measurement]:
    x, weight, bias = _draw(sizes, dtype)
    target, row = settings.target, weight.shape
    return compare(
        lambda: mp.layer_norm(x, weight, bias, eps=_EPS, target=target),
        [Peer("PyTorch", bind(torch.layer_norm, x, row, weight, bias, _EPS))],
        make_layer_norm_check(x, weight, bias),
        settings,
        footprint=2 * (x.nbytes + weight.nbytes),
    )


def _make_torch_gradient(dy: Tensor, x: Tensor, weight: Tensor, bias: Tensor) -> Call:
    _, *saved = torch.native_layer_norm(x, weight.shape, weight, bias, _EPS)
    backward = torch.ops.aten.native_layer_norm_backward.default
    return functools.partial(backward, dy, x, weight.shape, *saved, weight, bias, [True] * 3)


@workload("layer-norm-grad", "MxN", _DTYPES)
def _measure_layer_norm_grad(
    settings: Settings, sizes: list[int], dtype: str
) -> Iterator[Measurement]:
    x, weight, bias = _draw(sizes, dtype)
    dy, target = torch.randn_like(x), settings.target
    _, mean, variance = mp.layer_norm(x, weight, bias, eps=_EPS, return_stats=True, target=target)
    checks = _make_gradient_checks(dy, x, weight)

    def verify(gradients: Sequence[Tensor]) -> None:
        for check, gradient in zip(checks, gradients, strict=True):
            check(gradient)

    return compare(
        lambda: mp.layer_norm_grad(dy, x, mean, variance, weight, eps=_EPS, target=target),
        [Peer("PyTorch", functools.partial(_make_torch_gradient, dy, x, weight, bias))],
        verify,
        settings,
        footprint=3 * (x.nbytes + weight.nbytes) + 2 * mean.nbytes,
    )


@workload("rms-norm", "MxN", _DTYPES)
def _measure_rms_norm(settings: Settings, sizes: list[int], dtype: str) -> Iterator[Measurement]:
    x, weight, _ = _draw(sizes, dtype)
    target, row = settings.target, weight.shape
    exact = torch.rms_norm(x.double(), row, weight.double(), _EPS)
    return compare(
        lambda: mp.rms_norm(x, weight, eps=_EPS, target=target),
        [Peer("PyTorch", bind(torch.rms_norm, x, row, weight, _EPS))],
        make_check(exact, exact.abs(), x.shape[-1] + 16, x.dtype),
        settings,
        footprint=2 * x.nbytes + weight.nbytes,
    )


@workload("softmax", "MxN", _DTYPES)
def _measure_softmax(settings: Settings, sizes: list[int], dtype: str) -> Iterator[Measurement]:
    x, _, _ = _draw(sizes, dtype)
    target = settings.target
    exact = torch.softmax(x.double(), -1)
    # exp multiplies the relative error of x - max by its size, above and below the fraction bar.
    roundings = x.shape[-1] + 16 + 4 * int(x.abs().max().ceil())
    return compare(
        lambda: mp.softmax(x, target=target),
        [Peer("PyTorch", bind(torch.softmax, x, -1))],
        make_check(exact, exact, roundings, x.dtype),
        settings,
        footprint=2 * x.nbytes,
    )
