"""What the quantized ops must give, from 64-bit NumPy, Python's integers and ONNX Runtime."""

import numpy as np
import onnxruntime
from onnx import helper

INTEGERS = {"i8": np.int8, "u8": np.uint8, "i16": np.int16, "u16": np.uint16, "i32": np.int32}


def draw(rng, shape, dtype):
    """The whole range, with each of its ends in an eighth of the elements."""
    info = np.iinfo(INTEGERS[dtype])
    ends = rng.integers(0, 8, shape)
    values = rng.integers(info.min, info.max + 1, shape)
    return np.asarray(np.select([ends == 0, ends == 1], [info.min, info.max], values), info.dtype)


def per_row(parameter):
    return np.asarray(parameter)[..., None] if np.ndim(parameter) else parameter


def per_column(parameter):
    return np.asarray(parameter)[..., None, :] if np.ndim(parameter) else parameter


def exact_sum(a, a_zero_point, b, b_zero_point, bias=0):
    lhs = a.astype(np.int64) - per_row(a_zero_point)
    return np.asarray(lhs @ (b.astype(np.int64) - per_column(b_zero_point)) + bias)


def clamp(values, dtype):
    info = np.iinfo(INTEGERS[dtype])
    return np.asarray(np.clip(values, info.min, info.max)).astype(info.dtype)


def round_scaled(sums, scale):
    return np.rint(sums.astype(np.float32) * np.float32(scale)).astype(np.float64)


def requantize(sums, multiplier, shift, rounding):
    """Before the zero point and the clamp."""
    if rounding == "nearest_even":
        return round_scaled(sums, np.ldexp(np.float64(multiplier), shift - 31))
    sums, multiplier, n = (np.asarray(x).astype(object) for x in (sums, multiplier, 31 - shift))
    total = sums * multiplier + 2 ** (n - 1)
    if rounding == "double":
        total += np.where(n > 31, np.where(sums >= 0, 2**30, -(2**30)), 0)
    return total // 2**n


def assert_equal(result, expected, dtype):
    assert (result.dtype, result.shape) == (dtype, np.shape(expected))
    np.testing.assert_array_equal(result, expected)


def run_onnx(name, inputs, dtype, **attributes):
    """Runs one ONNX op, whose result has `dtype`."""

    def declare(name, dtype):
        return helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), None
        )

    feeds = {f"x{i}": np.asarray(value) for i, value in enumerate(inputs)}
    graph = helper.make_graph(
        [helper.make_node(name, list(feeds), ["y"], **attributes)],
        name,
        [declare(key, value.dtype) for key, value in feeds.items()],
        [declare("y", dtype)],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    return session.run(None, feeds)[0]
