"""BERT-base with random weights, against the fastest of OpenVINO, ONNX Runtime and Inductor.

The peers compute in bf16 in the row of bf16, if they can and that is faster, and else in f32.
"""

import copy
import tempfile
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

import mp_mlir.torch as mpt

from ..harness import machine
from ..harness.accuracy import make_norm_check
from ..harness.suite import DTYPES, Measurement, RowError, Settings, Table, workload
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

_PEERS = "against the fastest of OpenVINO, ONNX Runtime and Inductor (layers x tokens)"

TABLES = [
    Table(f"BERT, f16 weights and f32 activations, {_PEERS}", ["bert 12x128 f16"], floor=1.05),
    Table(f"BERT in bf16, {_PEERS}", ["bert 12x128 bf16"], floor=1.1, slow=True),
    Table(f"BERT in f32, {_PEERS}", ["bert 12x128 f32"], floor=1.0, slow=True),
]


class _Encoder(torch.nn.Module):
    def __init__(self, bert: torch.nn.Module) -> None:
        super().__init__()
        self.bert = bert

    def forward(self, ids: Tensor) -> Any:
        return self.bert(ids).last_hidden_state


def _export(model: Any, ids: Tensor, folder: str) -> tuple[str, str]:
    """Returns the paths of the model in ONNX, and of what ONNX Runtime's tool fuses it to."""
    from onnxruntime.transformers.optimizer import optimize_model

    plain, fused = f"{folder}/plain.onnx", f"{folder}/fused.onnx"
    export_onnx(model, "ids", ids, plain)
    optimize_model(plain, "bert", opt_level=0).save_model_to_file(fused)
    return plain, fused


@workload("bert", "LAYERSxTOKENS", DTYPES)
def _measure(settings: Settings, sizes: list[int], dtype: str) -> Iterator[Measurement]:
    layers, tokens = sizes
    if tokens > 512:
        raise RowError("bert LAYERSxTOKENS f16|bf16|f32, up to 512 tokens")
    weights, is_bf16 = DTYPES[dtype], dtype == "bf16"
    bert = make_model("AutoModel", "bert", weights, num_hidden_layers=layers)
    exact, ids = _Encoder(bert).eval(), torch.randint(bert.config.vocab_size, (1, tokens))
    model = copy.deepcopy(exact).bfloat16() if is_bf16 else exact
    frozen = mpt.freeze(model, weights, inplace=False)
    count, footprint = count_weights(frozen)
    # A layer rounds its activations about ten times, and those errors add up like a random walk.
    check = make_norm_check(exact(ids), 2**-5 if is_bf16 else 2**-16)
    has_bf16 = machine.has("avx512_bf16")
    precision = "bf16" if is_bf16 and has_bf16 else "f32"
    with tempfile.TemporaryDirectory() as folder:
        plain, fused = _export(exact, ids, folder)
        peers = [
            openvino_peer.make_peer(plain, ids, precision),
            ort.make_peer(plain, {"ids": ids}),
            ort.make_peer(fused, {"ids": ids}, ", fused"),
            make_inductor_peer(make_step, model if has_bf16 else exact, ids),
        ]
        yield from compare(
            make_step(compile_with_mp(frozen, settings.target), ids),
            peers,
            check,
            settings,
            flops=2 * tokens * count,
            footprint=footprint,
            arithmetic="bf16" if is_bf16 else "f32",
            verify_peer=check,
        )
