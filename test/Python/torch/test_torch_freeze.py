"""freeze, and export."""

import copy
import gc
import io
import pickle
import subprocess
import weakref
from pathlib import Path

import pytest
import safetensors
import torch
from safetensors.torch import load_file, save_file
from torch import nn
from torch.nn import functional as F
from transformers.pytorch_utils import Conv1D

import mp_mlir as mp
import mp_mlir.torch as mpt
from mp_mlir.torch._nn import packed_ops
from processes import BUILD
from tracing import Compiled, assert_same, quiet

pytestmark = quiet


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.words, self.mix, self.head = nn.Embedding(21, 32), Conv1D(32, 32), mpt.Linear(32, 21)
        self.head.weight = self.words.weight
        self.requires_grad_(False)

    def forward(self, ids):
        return self.head(self.mix(self.words(ids)).tanh().transpose(0, 1))


def _unfreeze(frozen):
    model = Tied()
    model.load_state_dict(frozen.state_dict())
    return model


@pytest.fixture
def ids():
    return torch.tensor([[3, 20, 0], [7, 7, 1]])


@pytest.mark.parametrize("weights", [torch.float16, "i4"], ids=str)
def test_frozen_weights_are_read_packed(weights, ids, monkeypatch):
    model = mpt.freeze(Tied(), weights)
    assert model.head.weight is model.words.weight
    assert model.mix.weight.packed.dtype == str(weights).replace("torch.float16", "f16")
    rounded = _unfreeze(model)
    if weights is torch.float16:
        assert torch.equal(rounded.mix.weight, Tied().mix.weight.half().float())
    assert not torch.equal(rounded.mix.weight, Tied().mix.weight)

    monkeypatch.delattr(mpt.FrozenWeight, "unpack")
    torch.testing.assert_close(model(ids), rounded(ids))
    x = torch.randn(32)
    torch.testing.assert_close(x @ model.head.weight.T, x @ rounded.head.weight.T)
    with torch.inference_mode():
        torch.testing.assert_close(model(ids), rounded(ids))


def test_compiled_frozen_weights_are_arguments(ids):
    first, second = Tied(), Tied()
    second.mix.weight *= 3
    compiled = Compiled(lambda model, ids: model(ids))
    for model in (first, second):
        mpt.freeze(model, {"mix": "i4", "*": "f16"}, group_size=16)
        torch.testing.assert_close(compiled(model, ids), _unfreeze(model)(ids))
    assert (len(compiled.graphs), len(compiled.kernels), compiled.fallbacks) == (1, 1, {})
    assert compiled.source.count("mp.linear") == 2
    assert "mp.lookup_weights" in compiled.source
    assert "!mp.packed<32x32xi4, word16_v1, group 16>" in compiled.source
    with pytest.raises(IndexError, match="21"):
        compiled(first, ids + 1)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=str)
def test_frozen_filters(layout, monkeypatch):
    layers = nn.Conv2d(3, 6, (3, 2), 2, 1), nn.Conv2d(6, 6, 3, groups=6), nn.Flatten(2)
    plain = nn.Sequential(*layers, nn.Conv1d(6, 5, 3, padding="same")).requires_grad_(False)
    model = mpt.freeze(plain, "bf16", inplace=False).to(memory_format=layout)
    assert [isinstance(model[i].weight, mpt.FrozenWeight) for i in (0, 1, 3)] == [True, False, True]
    assert torch.equal(model[0].weight.unpack(), plain[0].weight.bfloat16().float())
    assert type(mpt.freeze(plain, "i4", inplace=False)[0].weight) is nn.Parameter
    plain.to(memory_format=layout).load_state_dict(model.state_dict())
    x = torch.randn(2, 3, 9, 8, requires_grad=True)
    assert_same(*(torch.autograd.grad(m(x).sum(), x) for m in (model, plain)))

    monkeypatch.delattr(type(model[0].weight), "unpack")
    x, compiled = x.detach(), Compiled(model, dynamic=True)
    for function in (model, compiled, copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert_same(function(x), plain(x))
    assert_same(model[0](x), plain[0](x))
    assert (compiled.source.count(" kernel ["), compiled.fallbacks) == (2, {})
    assert mpt.explain(model[0], x).regions[0].flops == 2 * 2 * 6 * 5 * 5 * 18


def test_gradients_flow_past_a_frozen_layer():
    layer, x = mpt.freeze(nn.Linear(32, 21)), torch.randn(3, 32, requires_grad=True)
    expected = torch.autograd.grad(
        F.linear(x, layer.weight.unpack(), layer.bias).sum(), [x, layer.bias]
    )
    for function in (layer, Compiled(layer)):
        assert_same(torch.autograd.grad(function(x).sum(), [x, layer.bias]), expected)


def test_what_is_released():
    model = Tied()
    original, count = weakref.ref(model.words.weight), len(packed_ops._PACKED)
    other = mpt.freeze(model, {"head": None, "*": "bf16"}, inplace=False)
    assert type(model.mix.weight) is nn.Parameter
    assert other.head.weight.data_ptr() == model.head.weight.data_ptr()
    assert (other.half().mix.bias.dtype, model.mix.bias.dtype) == (torch.float16, torch.float32)
    del other
    assert mpt.freeze(model) is model
    gc.collect()
    assert original() is None
    assert len(packed_ops._PACKED) <= count + 2
    del model
    gc.collect()
    assert len(packed_ops._PACKED) <= count


def test_a_mapped_checkpoint_is_released(tmp_path):
    model, path = nn.Linear(32, 21), tmp_path / "checkpoint.pt"
    bias = model.bias.clone()
    torch.save(model.state_dict(), path)
    model.load_state_dict(torch.load(path, mmap=True), assign=True)
    assert str(path) in Path("/proc/self/maps").read_text()
    mpt.freeze(model)
    gc.collect()
    assert str(path) not in Path("/proc/self/maps").read_text()
    assert torch.equal(model.bias, bias)


def test_a_frozen_copy_does_not_run_the_original(ids):
    model = Tied()
    model.forward = torch.compile(model.forward, backend="mp")
    assert torch.equal(mpt.freeze(model, "i4", inplace=False)(ids), mpt.freeze(Tied(), "i4")(ids))
    model = Tied()
    model.forward = torch.no_grad()(model.forward)
    with pytest.raises(ValueError, match="cannot copy Tied, as its forward has been wrapped"):
        mpt.freeze(model, inplace=False)


def test_a_frozen_model_can_be_copied_saved_and_converted(ids):
    model, file = mpt.freeze(Tied()), io.BytesIO()
    expected = model(ids)
    torch.save(model, file)
    file.seek(0)
    for other in (copy.deepcopy(model), torch.load(file, weights_only=False)):
        assert other.head.weight is other.words.weight
        assert isinstance(other.head.weight, nn.Parameter)
        assert torch.equal(other(ids), expected)
    assert copy.deepcopy(model).double()(ids).dtype == torch.float64
    assert torch.equal(model(ids), expected)


def test_an_overlap_is_refused_beside_frozen_weights():
    layer, memory = mpt.freeze(nn.Linear(4, 4).requires_grad_(False)), torch.ones(3, 4)
    compiled = Compiled(lambda w, x, y: w(x.mul_(2)) + y)
    compiled(layer, torch.ones(2, 4), torch.ones(2, 4))
    with pytest.raises(ValueError, match="l_x_ is updated, so it must not overlap l_y_"):
        compiled(layer, memory[:2], memory[1:])


def test_a_frozen_weight_cannot_change():
    model = mpt.freeze(Tied())
    weight = model.mix.weight
    for change in (
        lambda: weight.data.mul_(2),
        lambda: setattr(weight, "data", torch.zeros(32, 32)),
        lambda: weight.t().zero_(),
        lambda: weight[0].zero_(),
        lambda: weight.__setitem__((1, 2), 3),
        lambda: weight.t().view(-1).split(8)[1].zero_(),
        lambda: torch.add(weight, 1, out=weight),
        lambda: model.load_state_dict(Tied().state_dict()),
    ):
        with pytest.raises(RuntimeError, match="a frozen weight cannot be changed"):
            change()
    assert torch.equal(weight[1:, 2] + 0, weight.unpack()[1:, 2])


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"weights": "f64"}, ValueError, "weights must be .*'i4', but is 'f64'"),
        ({"weights": {"mix": 8}}, TypeError, r"weights\['mix'\] must be"),
        ({"weights": {"mox": "i8"}}, ValueError, "no linear layer .* matches 'mox'"),
        ({"group_size": 32}, ValueError, "group_size is for weights in i8 or i4"),
        ({"weights": "i4", "group_size": 5}, ValueError, "cannot freeze words: the group size"),
        ({"weights": "i8"}, ValueError, "cannot freeze mix: .*finite"),
    ],
)
def test_a_failed_freeze_changes_nothing(arguments, error, message):
    model = Tied()
    model.mix.weight[0, 0] = torch.inf
    with pytest.raises(error, match=message):
        mpt.freeze(model, **arguments)
    assert {type(parameter) for parameter in model.parameters()} == {nn.Parameter}


def test_a_lazy_module_must_have_run():
    with pytest.raises(ValueError, match="0 has no weights yet: call it once first"):
        mpt.freeze(nn.Sequential(nn.LazyLinear(4)))


def test_the_ops_take_no_other_text_for_a_format():
    handle, text = torch.empty((), device="meta"), "4x4xf16, panel16_v1>, %x: tensor<f32"
    with pytest.raises(ValueError, match="does not describe packed float weights"):
        torch.ops.mp.unpack(handle, text, torch.float32)


def test_export(tmp_path, ids):
    odd, name = "a é} %", 'run "it"\\'
    inner = Tied()
    model = nn.Sequential()
    model.add_module(odd, mpt.freeze(inner, {"mix": "i8"}))
    path = tmp_path / "model.mlir"
    shapes = [{1: torch.export.Dim.DYNAMIC}]
    mpt.export(model, (ids,), path, dynamic_shapes=shapes, name=name)
    assert type(inner.head.weight) is nn.Parameter

    weights = mp.load_weights(tmp_path / "model.safetensors")
    words, mix = weights.pop(f"{odd}.words.weight"), weights.pop(f"{odd}.mix.weight")
    assert (words.dtype, mix.dtype, weights) == ("f32", "i8", {})
    longer = ids.repeat(1, 3)
    function = mp.compile(path.read_text())[name]
    torch.testing.assert_close(function(longer, words, mix), model(longer))
    lowered = subprocess.check_output([BUILD / "bin/mp-opt", "--mp-to-linalg", path], text=True)
    assert "linalg.generic" in lowered


def test_an_exported_function_checks_what_tracing_assumed(tmp_path):
    class Branch(nn.Module):
        def forward(self, x):
            return x + 1 if x.shape[0] > 4 and x.shape[0] % 3 != 1 else x - 1

    path = tmp_path / "model.mlir"
    mpt.export(Branch(), (torch.zeros(6),), path, dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}])
    function = mp.compile(path.read_text()).forward
    assert function(torch.zeros(5)).tolist() == [1] * 5
    for length in (3, 7):
        with pytest.raises(ValueError, match="the model was exported for sizes with"):
            function(torch.zeros(length))


def test_export_keeps_inputs_apart_that_had_one_example(tmp_path):
    (x, y), path = torch.randn(2, 4), tmp_path / "model.mlir"
    mpt.export(nn.MSELoss(), (x,), path, kwargs={"target": x})
    torch.testing.assert_close(mp.compile(path.read_text())["forward"](x, y), F.mse_loss(x, y))


def test_export_replaces_only_its_own_weights(tmp_path):
    x, path, beside = torch.ones(2, 4), tmp_path / "model.mlir", tmp_path / "model.safetensors"
    linear, packed = nn.Linear(4, 4), mp.pack_weights(torch.ones(4, 4), "f32")

    def add_to_an_export():
        mpt.export(linear, (x,), path)
        path.unlink()
        with safetensors.safe_open(beside, "pt") as file:
            metadata, tensors = file.metadata(), {"mine": x, **load_file(beside)}
        save_file(tensors, beside, metadata)

    for write in (
        lambda: save_file(linear.state_dict(), beside),
        lambda: beside.write_bytes(b""),
        lambda: mp.save_weights(beside, {"mine": packed}),
        lambda: mp.save_weights(beside, {"weight": packed}),
        add_to_an_export,
    ):
        write()
        before = beside.read_bytes()
        with pytest.raises(FileExistsError, match="no export to this path wrote"):
            mpt.export(linear, (x,), path)
        assert (list(tmp_path.iterdir()), beside.read_bytes()) == ([beside], before)
        beside.unlink()

    for model, names in (
        (linear, ["weight"]),
        (nn.ReLU(), []),
        (nn.Sequential(linear), ["0.weight"]),
    ):
        mpt.export(model, (x,), path)
        assert list(mp.load_weights(beside)) == names


def test_export_refuses_and_writes_nothing(tmp_path):
    x, path = torch.randn(4, 4), tmp_path / "model.mlir"
    with pytest.raises(ValueError, match="convolution: it is transposed"):
        mpt.export(nn.ConvTranspose1d(4, 4, 1), (x,), path)
    with pytest.raises(ValueError, match="changes running_mean"):
        mpt.export(nn.BatchNorm1d(4), (x,), path)
    with pytest.raises(ValueError, match=r"path must end in \.mlir"):
        mpt.export(nn.ReLU(), (x,), tmp_path / "model.safetensors")
    assert not list(tmp_path.iterdir())
    path.mkdir()
    with pytest.raises(IsADirectoryError, match="path must name a file"):
        mpt.export(nn.ReLU(), (x,), path)
