"""OpenVINO as a peer. It is imported only in its own process."""

import functools
import sys

import torch

from ..harness.timing import Peer
from ..harness.worker import Call


def _make_request(path: str, x: torch.Tensor, precision: str) -> Call:
    # Importing OpenVINO reports to Intel, unless this package cannot be imported.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    options = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": torch.get_num_threads(),
        "INFERENCE_PRECISION_HINT": precision,
    }
    request = openvino.Core().compile_model(path, "CPU", options).create_infer_request()
    inputs = [x.numpy()]
    return lambda: request.infer(inputs, share_inputs=True, share_outputs=True)[0]


def make_peer(path: str, x: torch.Tensor, precision: str) -> Peer:
    """`path` is an ONNX model of one input, which computes in `precision`: "f32" or "bf16"."""
    return Peer("OpenVINO", functools.partial(_make_request, path, x, precision), "OpenVINO")
