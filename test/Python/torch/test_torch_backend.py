"""The torch.compile back end: its entry point, regions, training, and explain."""

import copy
import importlib.metadata
import tomllib

import pytest
import torch
from torch import nn
from torch.nn import functional as F

import mp_mlir as mp
import mp_mlir.torch as mpt
from processes import ROOT, run_python
from tracing import Compiled, assert_same, check, quiet

pytestmark = quiet


class Block(nn.Module):
    def __init__(self, width=16):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.up, self.down = nn.Linear(width, 24), nn.Linear(24, width)

    def forward(self, x):
        return x + self.down(F.gelu(self.up(self.norm(x))))


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def test_the_entry_point_is_the_wheels():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    found = importlib.metadata.entry_points(group="torch_dynamo_backends", name="mp")
    assert {point.value for point in found} == {
        project["entry-points"]["torch_dynamo_backends"]["mp"]
    }


def test_the_package_does_not_import_torch():
    assert run_python("import sys, mp_mlir; print('torch' in sys.modules)") == ["False"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"options": {"accumulator": "f32"}}, "the options are acc, .* but got 'accumulator'"),
        ({"options": {"acc": "i8"}}, "acc must be 'f16', 'bf16', 'f32' or 'f64', but is 'i8'"),
        ({"options": {"target": "z80"}}, "target must be a CPU that this one can run"),
        ({"mode": "max-autotune"}, "mp has no modes"),
    ],
)
def test_bad_options(arguments, message):
    torch.compiler.reset()
    with pytest.raises(RuntimeError, match=message):
        torch.compile(lambda x: x + 1, backend="mp", **arguments)(torch.ones(2))


def test_layers_share_a_kernel_that_serves_every_length():
    model = nn.Sequential(Block(), Block(), Block()).requires_grad_(False)
    compiled = Compiled(model, dynamic=True)
    for length in (5, 2, 37):
        x = torch.randn(length, 16)
        assert_same(compiled(x), model(x))
    assert (len(compiled.graphs), len(compiled.kernels), compiled.fallbacks) == (1, 3, {})
    assert len({kernel.function for kernel in compiled.kernels}) == 1


def test_ops_of_pytorch_end_a_region_only_if_it_needs_them():
    def function(x, y):
        a = x + 1
        early, late = y.cumprod(0), a.cumprod(0)
        return (a * early).exp() + late

    compiled = check(function, torch.randn(5), torch.randn(5), fallbacks=["cumprod"])
    assert [len(kernel.region.nodes) for kernel in compiled.kernels] == [3, 1]


def test_random_numbers_and_sizes_that_depend_on_data():
    def function(x):
        a = torch.rand_like(x + 1)
        return (a - torch.rand(x.shape)) * x[x > 0].exp().sum(), x[x > 9].sum()

    x = torch.randn(20)
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        compiled = Compiled(function)
        torch.manual_seed(1)
        ours = compiled(x)
    torch.manual_seed(1)
    assert_same(ours, function(x))
    assert "math.exp" in compiled.source


def test_a_region_that_does_not_compile_runs_in_pytorch(monkeypatch):
    def refuse(source, target):
        raise mp.CompileError("no room")

    monkeypatch.setattr("mp_mlir.torch._compile.backend.compile_function", refuse)
    model, x = Block().requires_grad_(False), torch.randn(2, 3, 16)
    with pytest.warns(RuntimeWarning, match="a region stays in PyTorch.*no room"):
        assert_same(Compiled(model)(x), model(x))


def test_explain():
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.filter = nn.ConvTranspose1d(4, 4, 1)

        def forward(self, x, *, scale):
            y = (self.filter(x) * scale).relu()
            torch._dynamo.graph_break()
            return y.to(torch.complex64), y @ y.t()

    explanation = mpt.explain(Model().requires_grad_(False), torch.randn(4, 12), scale=2)
    assert [region.ops for region in explanation.regions] == [("mul", "relu"), ("mm",)]
    assert "mp.matmul" in explanation.regions[1].mlir
    assert explanation.compiled_share == 0.5
    assert str(explanation).splitlines()[:-1] == [
        "2 region(s) in 2 kernel(s), with 50.0% of the FLOPs",
        "  2 op(s): mul, relu",
        "  1 op(s): mm",
        "2 op(s) in PyTorch",
        "  convolution (first in filter): it is transposed, or has three dimensions",
        "  _to_copy: it has a tensor of torch.complex64",
        "1 graph break(s)",
    ]


def test_training_follows_pytorch_and_sees_each_change_of_a_weight():
    ours = Block()
    theirs, compiled = copy.deepcopy(ours), Compiled(ours, dynamic=True)
    optimizers = [torch.optim.SGD(m.parameters(), 0.1, fused=True) for m in (ours, theirs)]
    for length in (5, 9, 3):
        x = torch.randn(2, length, 16)
        losses = [model(x).square().mean() for model in (compiled, theirs)]
        torch.testing.assert_close(*losses)
        for loss, model, optimizer in zip(losses, (ours, theirs), optimizers, strict=True):
            loss.backward()
            version = model.up.weight._version
            model.up.weight.data.mul_(1.5)
            assert model.up.weight._version == version
            optimizer.step()
            optimizer.zero_grad()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
    assert (len(compiled.graphs), compiled.fallbacks) == (2, {})


def test_inference_sees_each_change_of_a_weight():
    model, x = nn.Linear(16, 24), torch.randn(5, 16)
    compiled, optimizer = Compiled(model), torch.optim.Adam(model.parameters(), 0.1, fused=True)
    model(x).sum().backward()
    for change in (lambda: None, optimizer.step, lambda: model.weight.data.mul_(2)):
        change()
        with torch.no_grad():
            assert_same(compiled(x), model(x))
    assert len(compiled.graphs) == 1


def test_a_result_of_any_layout_can_be_changed_in_place():
    def function(x):
        return x.t() * 2

    x = torch.randn(3, 4, requires_grad=True)
    assert_same(
        *(torch.autograd.grad(f(x).relu_().sum(), x) for f in (Compiled(function), function))
    )


def test_training_under_autocast():
    model, x, dy = Block(), torch.randn(32, 16), torch.randn(32, 16)
    compiled = Compiled(model)
    exact = torch.autograd.grad(model(x), [*model.parameters()], dy)
    with torch.autocast("cpu", torch.bfloat16):
        outputs = compiled(x), model(x)
    ours, theirs = (torch.autograd.grad(y, [*model.parameters()], dy) for y in outputs)
    # Both round to bf16 in the same places, so they are much nearer to each other than to f32.
    for mine, other, true in zip(ours, theirs, exact, strict=True):
        assert (mine - other).norm() <= 0.5 * (other - true).norm()
    products = [line for line in compiled.source.splitlines() if "mp.matmul" in line]
    assert len(products) == 6
    assert all(" acc f32 " in line and line.endswith("xbf16>") for line in products)


def test_gradients_of_attention_and_of_a_loss():
    def function(qkv, mask, labels):
        y = F.scaled_dot_product_attention(*qkv, mask)
        return F.cross_entropy(y.softmax(-1).flatten(0, 2), labels)

    qkv, mask = torch.randn(3, 1, 2, 5, 8, requires_grad=True), torch.rand(5, 5) < 0.7
    mask[2] = False
    labels, compiled = torch.randint(8, (10,)), Compiled(function)
    ours, theirs = (torch.autograd.grad(f(qkv, mask, labels), qkv) for f in (compiled, function))
    torch.testing.assert_close(ours, theirs)
    assert "mp.attention" in compiled.source


@pytest.mark.parametrize("is_frozen", [False, True], ids=["plain", "frozen"])
def test_pytorchs_encoder_layer_is_compiled_for_inference(is_frozen):
    options = {"norm_first": True, "activation": "gelu"} if is_frozen else {}
    theirs = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True, **options).eval()
    for parameter in theirs.requires_grad_(False).parameters():
        parameter.normal_(std=0.5)
    ours = mpt.freeze(theirs, "f32", inplace=False) if is_frozen else theirs
    x, padding = torch.randn(2, 5, 8), torch.arange(5) > torch.tensor([[2], [4]])
    masks = torch.ones(5, 5, dtype=torch.bool).triu(1) if is_frozen else None, padding
    compiled = Compiled(ours)
    assert_same(compiled(x, *masks), theirs(x, *masks))
    assert_same(ours(x, *masks), theirs(x, *masks))
    assert compiled.fallbacks == {}
    assert "mp.attention" in compiled.source
    assert compiled.source.count("mp.linear") == 3 * is_frozen


@pytest.mark.parametrize("is_frozen", [False, True], ids=["plain", "frozen"])
def test_an_encoder_layer_adds_its_float_masks(is_frozen):
    layer = nn.TransformerEncoderLayer(8, 2, 16, dropout=0, batch_first=True)
    x, bias, padding = torch.randn(2, 5, 8), torch.randn(5, 5), torch.randn(2, 5)
    bias[1, 2] = -torch.inf
    masks = [(bias, None), (None, padding), (bias, padding)]
    expected = [layer(x, *pair) for pair in masks]
    layer.eval().requires_grad_(False)
    if is_frozen:
        mpt.freeze(layer, "f32")

    def function(x):
        return [layer(x, *pair) for pair in masks]

    assert_same((function if is_frozen else Compiled(function))(x), expected)


@torch.library.custom_op("tests::widen", mutates_args=())
def widen(x: torch.Tensor) -> torch.Tensor:
    return x.float()


widen.register_fake(torch.empty_like)


def test_ops_of_pytorch_that_return_another_dtype_than_tracing_said():
    x = torch.randn(5).bfloat16()
    assert_same(Compiled(lambda x: widen(x)[1:] * 2)(x), x[1:] * 2, rtol=0, atol=0)


def test_norms_of_bf16_with_parameters_in_f32():
    def function(x, gain):
        narrow = x.bfloat16()
        batch = F.batch_norm(narrow, None, None, gain, gain, training=True)
        return batch * 2, F.group_norm(narrow, 2, gain, gain) * 2

    inputs = torch.randn(3, 4, 5, requires_grad=True), torch.randn(4, requires_grad=True)
    compiled, dys = Compiled(function), [*torch.randn(2, 3, 4, 5).bfloat16()]
    ours, theirs = compiled(*inputs), function(*inputs)
    assert_same(ours, theirs)
    # The statistics are saved in f32, so the gradient of the gain has that precision.
    assert_same(*(torch.autograd.grad(ys, inputs[1], dys) for ys in (ours, theirs)))
    assert set(compiled.fallbacks) == {"native_batch_norm_backward", "native_group_norm_backward"}


@pytest.mark.parametrize("tracks", [False, True])
def test_batch_statistics_in_bf16_are_rounded_as_by_pytorch(tracks):
    norm = torch.nn.BatchNorm1d(64, track_running_stats=tracks).bfloat16()
    x = torch.randn(4, 64).bfloat16()
    assert_same(Compiled(lambda x: norm(x) * 2)(x), norm(x) * 2, rtol=0, atol=0)


def test_a_gradient_of_zeros_that_has_no_memory():
    x, compiled = torch.randn(5, requires_grad=True), Compiled(lambda x: x.sin() * 3)
    assert torch.autograd.grad(compiled(x).sgn().sum(), x)[0].tolist() == [0] * 5


@torch.library.custom_op("tests::product", mutates_args=())
def opaque_product(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return a @ b


opaque_product.register_fake(lambda a, b: a @ b)


def test_explain_counts_products_that_stay_in_pytorch():
    def function(a, b):
        branch = torch.cond(a.sum() > 0, torch.mm, lambda a, b: a[:, :1] + b[:1], (a, b))
        return (
            *(a.long() @ b.long(), torch.addmv(a[:, 0], a, a[0]), a.cumprod(0)),
            *(torch.addbmm(b[0], a[None], b[None]), opaque_product(a, b), branch, a @ b),
        )

    explanation = mpt.explain(function, torch.ones(20, 8), torch.ones(8, 16))
    whole = 2 * 20 * 8 * 16
    assert {op.op: (op.flops, op.is_estimated) for op in explanation.fallbacks} == {
        "mm": (whole, False),
        "addmv": (2 * 20 * 8, False),
        "cumprod": (0, False),
        "addbmm": (whole, True),
        "tests.product": (whole, True),
        "cond": (whole, True),
    }
    assert "with about 19.8% of the FLOPs" in str(explanation)


def test_explain_sees_what_is_compiled_already():
    model, x = nn.Linear(16, 24).requires_grad_(False), torch.randn(5, 16)
    model.forward = torch.compile(model.forward, backend="mp")
    assert [region.ops for region in mpt.explain(model, x).regions] == [("addmm",)]
    assert mpt.explain(lambda x: x.cumprod(0), x).compiled_share == 0
