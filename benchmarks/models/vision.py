"""ResNet-50, ViT-base and the encoder of Whisper-tiny with random weights, at batch 1.

The peers compute in bf16 in the rows of bf16, if they can and that is faster, and else in f32.
"""

import copy
import math
import tempfile
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.utils.flop_counter import FlopCounterMode

import mp_mlir.torch as mpt

from ..harness import machine
from ..harness.accuracy import make_norm_check
from ..harness.suite import DTYPES, Measurement, Settings, Table, workload
from ..harness.timing import compare
from ..peers import openvino_peer, ort
from .common import (
    compile_with_mp,
    count_weights,
    export_onnx,
    make_inductor_peer,
    make_model,
    make_step,
)

# By their names in transformers, whose default sizes are those of these models.
_INPUTS = {"resnet": (1, 3, 224, 224), "vit": (1, 3, 224, 224), "whisper": (1, 80, 3000)}
_DTYPES = ("f32", "bf16")
_ATTENTION = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu

TABLES = [
    Table(
        "ResNet-50, ViT and Whisper's encoder, against the fastest of OpenVINO, ONNX Runtime and "
        "Inductor",
        [f"vision {name} {dtype}" for name in _INPUTS for dtype in _DTYPES],
        geomean=1.0,
        floor=0.85,
        slow=True,
    )
]


class _Encoder(torch.nn.Module):
    def __init__(self, name: str, weights: torch.dtype) -> None:
        super().__init__()
        model = make_model("AutoModel", name, weights)
        self.model = model.encoder if name == "whisper" else model

    def forward(self, x: Tensor) -> Any:
        return self.model(x).last_hidden_state


def _count_attention(queries: torch.Size, keys: torch.Size, *_: Any, **options: Any) -> int:
    return 4 * math.prod(queries) * keys[-2]


@workload("vision", _INPUTS, _DTYPES)
def _measure(settings: Settings, name: str, dtype: str) -> Iterator[Measurement]:
    weights, is_bf16 = DTYPES[dtype], dtype == "bf16"
    exact, x = _Encoder(name, weights).eval(), torch.randn(_INPUTS[name]).to(weights)
    model, wide = copy.deepcopy(exact).to(weights), x.float()
    frozen = mpt.freeze(model, weights, inplace=False)
    with FlopCounterMode(display=False, custom_mapping={_ATTENTION: _count_attention}) as counter:
        # As for BERT, the roundings of the layers add up like a random walk.
        check = make_norm_check(exact(wide), 2**-5 if is_bf16 else 2**-16)
    is_native = not is_bf16 or machine.has("avx512_bf16")
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/model.onnx"
        export_onnx(exact, "x", wide, path)
        peers = [
            openvino_peer.make_peer(path, wide, dtype if is_native else "f32"),
            ort.make_peer(path, {"x": wide}),
            make_inductor_peer(make_step, *((model, x) if is_native else (exact, wide))),
        ]
        yield from compare(
            make_step(compile_with_mp(frozen, settings.target), x),
            peers,
            check,
            settings,
            flops=counter.get_total_flops(),
            footprint=count_weights(frozen)[1],
            arithmetic="bf16" if is_bf16 else "f32",
            verify_peer=check,
        )
