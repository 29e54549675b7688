"""Linalg that torch-mlir makes here and now, through widening and mp-to-x86."""

import copy
import subprocess

import pytest

import mp_mlir as mp
from processes import BUILD
from programs import call, mp_opt

torch = pytest.importorskip("torch")
fx = pytest.importorskip("torch_mlir.fx")


class Attention(torch.nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.norm = torch.nn.LayerNorm(width)
        self.qkv = torch.nn.Linear(width, 3 * width)
        self.out = torch.nn.Linear(width, width)

    def forward(self, x):
        parts = self.qkv(self.norm(x)).chunk(3, -1)
        q, k, v = (part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in parts)
        weights = (q @ k.mT * q.shape[-1] ** -0.5).softmax(-1)
        return self.out((weights @ v).transpose(1, 2).flatten(2))


def make_mlp():
    layers = [torch.nn.Linear(64, 512), torch.nn.GELU(), torch.nn.Linear(512, 32)]
    return torch.nn.Sequential(*layers)


def to_linalg(model, x):
    return str(fx.export_and_import(model, x, output_type="linalg-on-tensors"))


@pytest.mark.parametrize(
    ("make", "shape", "contractions"),
    [(make_mlp, (9, 64), 2), (lambda: Attention(64, 4), (2, 19, 64), 4)],
    ids=["mlp", "attention"],
)
def test_f16_models_match_pytorch(make, shape, contractions):
    torch.manual_seed(0)
    model, x = make().half().requires_grad_(False), torch.randn(shape).half()
    widened = mp_opt(to_linalg(model, x), "--mp-widen-accumulators")
    raised = mp_opt(widened, "--mp-raise-from-linalg")
    assert raised.count("mp.matmul") == contractions
    fused = mp_opt(widened, "--linalg-generalize-named-ops", "--linalg-fuse-elementwise-ops")

    # Both round to f16 between ops, though not in the same places: allow each as much error as
    # PyTorch has, and the result's own rounding.
    expected, exact = model(x), copy.deepcopy(model).double()(x.double())
    last_place = torch.finfo(torch.half).eps * exact.abs().max()
    allowed = 2 * (expected - exact).abs().max() + last_place / 2
    for text in (widened, raised, fused):
        kernels = call("mp-opt", "--mp-to-x86", "--mlir-print-ir-after=mp-make-kernels", text=text)
        assert kernels.stderr.count("mpk.contract") == contractions
        assert "plain loops" not in kernels.stderr
        result = mp.compile(text).main(x)
        assert result.dtype == torch.half
        assert (result.double() - expected).abs().max() <= allowed


def make_convolutions():
    nn = torch.nn
    first = [nn.Conv2d(2, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2)]
    second = [nn.Conv2d(4, 4, 2, groups=2), nn.SiLU(), nn.AvgPool2d(2), nn.Flatten()]
    return nn.Sequential(*first, *second, nn.Linear(16, 5), nn.LogSoftmax(1)).eval()


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (make_mlp, (3, 64)),
        (lambda: Attention(16, 2), (2, 7, 16)),
        (make_convolutions, (2, 2, 10, 10)),
    ],
    ids=["mlp", "attention", "convolutions"],
)
def test_the_interpreter_checks_every_element(make, shape, tmp_path):
    torch.manual_seed(0)
    model, x = make().requires_grad_(False), torch.randn(shape)
    text = to_linalg(model, x)
    checked = call("mp-run", "-", "--check", text=text)
    assert "check passed" in checked.stdout
    assert "could not be checked" not in checked.stderr

    # The allowances are far below a change of 1% in one layer.
    list(model.parameters())[-2].mul_(1.01)
    (tmp_path / "other.mlir").write_text(to_linalg(model, x))
    command = [BUILD / "bin/mp-run", "-", "--check-against", tmp_path / "other.mlir"]
    wrong = subprocess.run(command, input=text, text=True, capture_output=True, check=False)
    assert "differs from the reference" in wrong.stderr
