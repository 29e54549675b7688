"""ONNX Runtime as a peer. It is imported only in its own process."""

import functools
from collections.abc import Mapping
from typing import Any

import torch
from onnx import TensorProto, helper, numpy_helper

from ..harness.timing import Peer
from ..harness.worker import Call


@functools.cache
def _import_runtime() -> Any:
    import onnxruntime

    # One pool for all sessions. Those that a row rotates through would spin against each other.
    onnxruntime.set_global_thread_pool_sizes(torch.get_num_threads(), 1)
    return onnxruntime


def _make_session(model: bytes | str, feeds: Mapping[str, torch.Tensor]) -> Call:
    runtime = _import_runtime()
    options = runtime.SessionOptions()
    options.use_per_session_threads = False
    session = runtime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    arrays = {name: tensor.numpy() for name, tensor in feeds.items()}
    return lambda: session.run(None, arrays)[0]


def make_peer(model: bytes | str, feeds: Mapping[str, torch.Tensor], variant: str = "") -> Peer:
    """`model` is serialized, or a path."""
    make = functools.partial(_make_session, model, feeds)
    return Peer(f"ONNX Runtime{variant}", make, "ONNX Runtime")


def make_op_peer(
    op: str,
    feeds: Mapping[str, torch.Tensor],
    constants: Mapping[str, torch.Tensor],
    result_type: TensorProto.DataType,
    **attributes: Any,
) -> Peer:
    """The op takes the feeds and then the constants, which ONNX Runtime packs ahead."""
    inputs = [
        helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(x.numpy().dtype), x.shape)
        for n, x in feeds.items()
    ]
    graph = helper.make_graph(
        [helper.make_node(op, [*feeds, *constants], ["result"], **attributes)],
        op,
        inputs,
        [helper.make_tensor_value_info("result", result_type, None)],
        [numpy_helper.from_array(x.numpy(), name) for name, x in constants.items()],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    return make_peer(model.SerializeToString(), feeds)
