"""Convolution, pooling, padding, interpolation and the norms of channels under torch.compile."""

import copy
import math

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from tracing import Compiled, assert_same, check, check_bits, quiet

pytestmark = quiet
# Each layout with one kind of sizes. The generated programs mix them.
both_layouts = pytest.mark.parametrize(
    ("layout", "dynamic"),
    [(torch.contiguous_format, True), (torch.channels_last, False)],
    ids=["dynamic", "channels_last"],
)


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def draw_image(layout, shape=(2, 5, 11, 14)):
    return torch.randn(shape).contiguous(memory_format=layout)


@both_layouts
def test_convolutions(layout, dynamic):
    def function(x, w, bias):
        return [
            *(F.conv2d(x, w, bias, (2, 1), (1, 2), (1, 2)), F.conv2d(x[0], w, padding=3)),
            *(F.conv2d(x.bfloat16(), w[..., :1, :1].bfloat16()), F.conv2d(x, w[:, :3], groups=2)),
            *(F.conv2d(x, w[:6, :1], groups=6), F.conv1d(x.flatten(2), w[:, :, 0], bias, 3, 1)),
        ]

    x, w = (draw_image(layout, shape).round() for shape in [(2, 6, 11, 14), (8, 6, 3, 2)])
    check(function, x, w, torch.arange(8.0), dynamic=dynamic)


@both_layouts
def test_max_pooling(layout, dynamic):
    def function(x):
        return [
            F.max_pool2d(x, 3, 2, 1),
            *F.max_pool2d(x, (3, 2), 2, 1, (1, 2), ceil_mode=True, return_indices=True),
            *F.adaptive_max_pool2d(x.bfloat16(), (3, 4), return_indices=True),
            *F.max_pool1d(x[0].contiguous(), 3, padding=1, return_indices=True),
            *F.max_pool3d(x.contiguous(), 2, return_indices=True),
        ]

    x = draw_image(layout).round()
    x[0, 0], x[0, 1, 2:4, 3:5], x[0, 2] = -math.inf, math.nan, -0.0
    check_bits(function, x, dynamic=dynamic)


@both_layouts
def test_average_pooling(layout, dynamic):
    def function(x):
        return [
            *(F.avg_pool2d(x, 2), F.avg_pool2d(x, 3, 2, 1, ceil_mode=True)),
            F.avg_pool2d(x.half(), (3, 4), 3, 1, ceil_mode=True, count_include_pad=False),
            *(F.avg_pool2d(x, 3, 1, divisor_override=2), F.avg_pool1d(x[0].contiguous(), 3)),
            *(F.adaptive_avg_pool2d(x, sizes) for sizes in (1, (1, 7), (4, 17))),
        ]

    x = draw_image(layout)
    x[0, 0, 5, 5] = math.inf
    check(function, x, dynamic=dynamic)


def test_adaptive_pooling_has_the_same_bits_for_any_sizes_and_layout():
    def function(x):
        return F.adaptive_avg_pool2d(x, 2), F.adaptive_avg_pool2d(x, (3, 2))

    x = torch.randn(2, 3, 14, 22)
    static = Compiled(function)(x.contiguous(memory_format=torch.channels_last))
    assert all(map(torch.equal, static, Compiled(function, dynamic=True)(x)))


@both_layouts
def test_padding_and_rearranging(layout, dynamic):
    def function(x):
        return [
            *(F.pad(x, (2, 3, 1, 0), mode) for mode in ("reflect", "replicate", "circular")),
            *(F.pad(x, (-1, 2, 3, -2), mode) for mode in ("constant", "reflect", "replicate")),
            *(F.pad(x.bfloat16(), (0, x.shape[1], 0, 0, 1, 1), value=0.1), x.flip(1, -1)),
            *(x.roll((3, -25), (2, 3)), x.roll(x.shape[1]), x.repeat(2, 1, 1, 2, 3)),
        ]

    compiled, x = Compiled(function, dynamic), draw_image(layout)
    torch.testing.assert_close(compiled(x), function(x), rtol=0, atol=0)
    assert compiled.fallbacks == {}


@both_layouts
def test_interpolation(layout, dynamic):
    def function(x):
        resize, rows = F.interpolate, x[0].contiguous()
        return [
            *(resize(x, scale_factor=2), resize(x, scale_factor=(1.05, 0.7))),
            *(resize(x, (7, 31), mode="nearest-exact"), resize(rows, scale_factor=1.05)),
            *(resize(x, scale_factor=1.7, mode="bilinear"), resize(rows, 9, mode="linear")),
            resize(x, (1, 20), mode="bilinear", align_corners=True),
            resize(x.contiguous()[None], (3, 11, 5), mode="trilinear"),
            *(resize(x, (16, 9), mode="bicubic"), resize(x, (3, 5), mode="area")),
            resize(x, (3, 20), mode="bilinear", antialias=True),
            resize(x, scale_factor=0.4, mode="bicubic", antialias=True),
        ]

    check(function, draw_image(layout), dynamic=dynamic)


def make_norms():
    norms = nn.Sequential(nn.BatchNorm2d(6), nn.GroupNorm(2, 6), nn.InstanceNorm2d(6))
    for tensor in (*norms.parameters(), norms[0].running_mean, norms[0].running_var):
        tensor.data.uniform_(0.5, 2)
    return norms


@both_layouts
def test_norms_in_inference(layout, dynamic):
    norms = make_norms().eval().requires_grad_(False)
    x = draw_image(layout, (2, 6, 5, 7))
    check(lambda x: [norm(x) for norm in norms], x, dynamic=dynamic)


@pytest.mark.parametrize("trains", [False, True], ids=["eval", "train"])
def test_gradients_and_running_statistics(trains):
    def apply(norms, x):
        y = F.max_pool2d(norms[1](norms[0](x)), 2) + F.avg_pool2d(norms[3](x), 2)
        return F.interpolate(y, scale_factor=2, mode="bilinear")

    ours = make_norms().append(nn.Conv2d(6, 6, 3, padding=1)).train(trains)
    theirs, compiled, results = copy.deepcopy(ours), Compiled(apply), []
    x, dy = torch.randn(2, 3, 6, 4, 8)
    for function, norms in [(compiled, ours), (apply, theirs)]:
        y = function(norms, x.requires_grad_())
        results.append(
            (y, torch.autograd.grad(y, [x, *norms.parameters()], dy), [*norms.buffers()])
        )
    assert_same(*results)
    assert all(op.endswith(("backward", "copy_", "empty")) for op in compiled.fallbacks)
