"""The gradients of ordinary models through the torch.compile back end, against float64."""

import copy
import itertools
import math

import pytest
import torch
from torch import nn
from torch.nn import functional as F

import mp_mlir as mp
from torch_bounds import get_unit
from tracing import Compiled, quiet

pytestmark = quiet


class Attention(nn.Module):
    """Causal, with padded keys, and written out as in many models."""

    def __init__(self, width=24, heads=3):
        super().__init__()
        self.heads, self.qkv, self.out = heads, nn.Linear(width, 3 * width), nn.Linear(width, width)

    def forward(self, x):
        q, k, v = self.qkv(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        positions = torch.arange(x.shape[1])
        is_hidden = (positions > positions[:, None]) | (positions >= x.shape[1] - 2)
        scores = (q @ k.mT / math.sqrt(q.shape[-1])).masked_fill(is_hidden, -math.inf)
        return self.out((scores.softmax(-1) @ v).transpose(1, 2).flatten(2))


class Gated(nn.Module):
    def __init__(self, width=24):
        super().__init__()
        self.norm = nn.RMSNorm(width, 1e-6)
        self.gate, self.up, self.down = (nn.Linear(width, width, bias=False) for _ in range(3))

    def forward(self, x):
        y = self.norm(x)
        return x + self.down(F.silu(self.gate(y)) * self.up(y))


def make_mlp(activation, *widths):
    layers = [nn.Linear(24, widths[0])]
    for before, after in itertools.pairwise(widths):
        layers += [activation, nn.Linear(before, after)]
    return nn.Sequential(*layers)


def make_encoder(**options):
    return nn.TransformerEncoderLayer(24, 2, 40, dropout=0, batch_first=True, **options)


MODELS = {
    "relu": lambda: make_mlp(nn.ReLU(), 128, 10),
    "relu_in_place": lambda: make_mlp(nn.ReLU(inplace=True), 70, 33, 1),
    "leaky_relu": lambda: make_mlp(nn.LeakyReLU(), 64, 64, 5),
    "gelu": lambda: make_mlp(nn.Sequential(nn.GELU(), nn.LayerNorm(48)), 48, 7),
    "gated": Gated,
    "attention": Attention,
    "encoder": make_encoder,
    "encoder_norm_first": lambda: make_encoder(norm_first=True, activation="gelu"),
}
CASES = [*((name, False) for name in MODELS), ("relu", True)]


def differentiate(function, model, x, dy):
    x = x.detach().requires_grad_()
    y = function(x)
    return [y, *torch.autograd.grad(y, [x, *model.parameters()], dy)]


@pytest.mark.parametrize(("name", "dynamic"), CASES)
def test_gradients(name, dynamic):
    torch.manual_seed(0)
    model = MODELS[name]()
    exact, compiled = copy.deepcopy(model).double(), Compiled(model, dynamic)
    for batch, length in [(4, 16), (5, 7)][: 1 + dynamic]:
        x = torch.randn(batch, length, 24)
        dy = torch.randn_like(model(x))
        actual = differentiate(compiled, model, x, dy)
        expected = differentiate(exact, exact, x.double(), dy.double())
        # A gradient passes through at most 16 sums of at most 128 terms, which have random signs.
        # Each then errs by less than 128 u of the norm of its result.
        for ours, theirs in zip(actual, expected, strict=True):
            assert (ours - theirs).norm() <= 16 * 128 * get_unit(torch.float32) * theirs.norm()
    assert len(compiled.graphs) == 2
    assert set(compiled.fallbacks) <= {
        "_scaled_dot_product_flash_attention_for_cpu_backward",
        "new_empty_strided",
    }


@pytest.mark.parametrize("name", ["attention", "gelu"])
def test_the_interpreter_checks_regions_in_both_directions(name):
    torch.manual_seed(0)
    model, x = MODELS[name](), torch.randn(2, 5, 24)
    compiled, dy = Compiled(model), torch.randn_like(model(x))
    with mp.testing.checked():
        checked = differentiate(compiled, model, x, dy)
    assert "linalg.generic" in compiled.source
    assert all(map(torch.equal, checked, differentiate(compiled, model, x, dy)))
