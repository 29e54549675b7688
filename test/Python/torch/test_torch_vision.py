"""ResNet, ViT and Whisper's encoder from transformers, exported whole with random weights.

With MP_CHECKPOINTS=1 it downloads and tests the real models instead, which takes minutes.
"""

import os
import re

import pytest
import torch
import transformers
from torch import nn
from torch.export import Dim
from torch.nn import functional as F

import mp_mlir as mp
import mp_mlir.torch as mpt
from tracing import quiet

pytestmark = quiet
IS_REAL = os.environ.get("MP_CHECKPOINTS") == "1"


def make_resnet():
    if IS_REAL:
        kind = transformers.ResNetForImageClassification
        return kind.from_pretrained("microsoft/resnet-50"), (3, 224, 224)
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[16, 32], depths=[2, 1])
    model = transformers.ResNetForImageClassification(config)
    for norm in (module for module in model.modules() if isinstance(module, nn.BatchNorm2d)):
        for tensor in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
            tensor.data.uniform_(0.5, 1.5)
    return model, (3, 30, 37)


def make_vit():
    kind = transformers.ViTForImageClassification
    if IS_REAL:
        return kind.from_pretrained("google/vit-base-patch16-224"), (3, 224, 224)
    sizes = {"hidden_size": 32, "intermediate_size": 48, "image_size": 24, "patch_size": 8}
    config = transformers.ViTConfig(**sizes, num_hidden_layers=1, num_attention_heads=2)
    return kind(config), (3, 24, 24)


def make_whisper():
    if IS_REAL:
        return transformers.WhisperModel.from_pretrained("openai/whisper-tiny").encoder, (80, 3000)
    sizes = {"d_model": 32, "encoder_ffn_dim": 48, "num_mel_bins": 10, "max_source_positions": 21}
    config = transformers.WhisperConfig(**sizes, encoder_layers=1, encoder_attention_heads=2)
    return transformers.models.whisper.modeling_whisper.WhisperEncoder(config), (10, 42)


@pytest.mark.parametrize("make", [make_resnet, make_vit, make_whisper])
def test_a_model_exports_whole(make, tmp_path):
    torch.manual_seed(0)
    (model, shape), path = make(), tmp_path / "model.mlir"
    model.eval().requires_grad_(False)
    mpt.export(model, (torch.randn(2, *shape),), path, dynamic_shapes=[{0: Dim.DYNAMIC}])
    weights = mp.load_weights(path.with_suffix(".safetensors"))
    layers = [m for m in model.modules() if isinstance(m, nn.Conv1d | nn.Conv2d | nn.Linear)]
    assert len(weights) >= len(layers)
    source = path.read_text()
    module, (_, *names) = mp.compile(source), re.findall(r'mp.name = "(.*?)"', source)
    for batch in (1, 3):
        x = torch.randn(batch, *shape)
        exact = model.double()(x.double())[0]
        theirs, ours = model.float()(x)[0], module.forward(x, *map(weights.get, names))
        # Both round in the same places, and only the order of their sums differs.
        assert (ours - exact).norm() <= 3 * (theirs - exact).norm()


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(3, 4, 3, 2, 1, padding_mode="reflect"), nn.GroupNorm(2, 4)

    def forward(self, pixels):
        x = self.norm(self.conv(pixels / 255))
        y = F.interpolate(F.max_pool2d(x, 3, 1, 1), x.shape[2:], mode="bilinear")
        wide = F.interpolate(F.pad(x, (1, 1, 1, 1), "circular"), scale_factor=1.5).roll(2, 3)
        return y.flip(2), wide, F.adaptive_avg_pool2d(x, 3), *x.flatten(2).topk(3), x.argmax(3)


def test_an_image_of_any_size(tmp_path):
    def draw(*sizes):
        return torch.randint(256, (1, 3, *sizes), dtype=torch.uint8)

    torch.manual_seed(0)
    model, path = Decoder().requires_grad_(False), tmp_path / "model.mlir"
    mpt.export(model, (draw(20, 27),), path, dynamic_shapes=[{2: Dim.DYNAMIC, 3: Dim.DYNAMIC}])
    function = mp.compile(path.read_text()).forward
    (filters,) = mp.load_weights(path.with_suffix(".safetensors")).values()
    pixels = draw(33, 14)
    torch.testing.assert_close(function(pixels, filters), model(pixels))
    with pytest.raises(ValueError, match="the model was exported for sizes with"):
        function(draw(0, 14), filters)
