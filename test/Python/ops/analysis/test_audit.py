"""mp-audit on our own lowerings, on linalg from torch-mlir, and in the docs."""

import re

import pytest

from programs import PROGRAMS, call, mp_opt


def audit(text, options=""):
    """The names of the findings."""
    done = call("mp-opt", f"--mp-audit={options}", text=text)
    assert done.returncode == 0, done.stderr
    return set(re.findall(r"warning: .* \[([a-z-]+)\]", done.stderr))


@pytest.mark.parametrize("dynamic", ["", "BM"])
def test_sound_ops_stay_quiet_when_they_are_lowered(dynamic):
    text = "".join(
        program.write(dynamic=dynamic).replace("@f(", f"@{name}(")
        for name, program in PROGRAMS.items()
    )
    for form in (text, mp_opt(text, "--mp-decompose"), mp_opt(text, "--mp-to-linalg")):
        assert audit(form) == set()


@pytest.fixture(scope="module")
def torch():
    pytest.importorskip("torch_mlir.fx")
    return pytest.importorskip("torch")


def to_linalg(model, *inputs):
    from torch_mlir import fx

    model = model.eval().requires_grad_(False)
    module = fx.export_and_import(model, *inputs, output_type="linalg-on-tensors")
    return module.operation.get_asm(enable_debug_info=True)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_a_sound_model_from_torch_mlir_is_quiet(torch, dtype):
    nn = torch.nn
    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Embedding(100, 64),
        nn.TransformerEncoderLayer(64, 4, 256, batch_first=True, activation="gelu"),
        nn.LayerNorm(64, eps=1e-12),
        nn.Linear(64, 10),
        nn.LogSoftmax(-1),
    )
    text = to_linalg(model.to(getattr(torch, dtype)), torch.zeros(2, 19, dtype=torch.int32))
    assert audit(text) == set()


def test_faults_in_pytorch_code_are_found_at_their_lines(torch):
    class Norm(torch.nn.Module):
        def forward(self, x):
            variance = (x * x).mean(-1, keepdim=True) - x.mean(-1, keepdim=True) ** 2
            return x * torch.rsqrt(variance + 1e-12)

    text = to_linalg(Norm(), torch.zeros(2, 1024).half())
    expected = {"one-pass-variance", "zero-epsilon", "narrow-accumulator"}
    assert audit(text) == expected
    assert audit(text, "max-magnitude=10") == {*expected, "accumulator-overflow"}
    assert audit(mp_opt(text, "--linalg-fuse-elementwise-ops")) == expected
    line = Norm.forward.__code__.co_firstlineno + 1
    printed = call("mp-opt", "--mp-audit", text=text).stderr
    assert re.search(rf"test_audit\.py:{line}:\d+: warning: E\[x\*x\]", printed)
