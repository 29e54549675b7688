"""quantize and dequantize."""

import numpy as np
import pytest

import mp_mlir as mp
from integers import INTEGERS, assert_equal, clamp, draw, run_onnx
from oracle import all_values, assert_same_bits, narrow, normal, widen


@pytest.mark.parametrize(
    ("dtype", "axis"), [("u8", None), ("i8", 0), ("u8", 1), ("i16", -1), ("u16", None)]
)
def test_both_ways_match_onnx_runtime(dtype, axis, target, rng):
    for shape in [(3, 5, 67), (2, 300, 2)]:
        along = () if axis is None else shape[axis]
        scale = np.asarray(rng.uniform(0.5, 2, along) * 4 / np.iinfo(INTEGERS[dtype]).max, "f4")
        zero_point, x = draw(rng, along, dtype), normal(rng, shape, "f32")
        attributes = {} if axis is None else {"axis": axis}
        with mp.testing.checked():
            q = mp.quantize(x, scale, zero_point, dtype, axis=axis, target=target)
            back = mp.dequantize(q, scale, zero_point, axis=axis, target=target)
        expected = run_onnx("QuantizeLinear", [x, scale, zero_point], q.dtype, **attributes)
        assert_equal(q, expected, INTEGERS[dtype])
        assert_same_bits(
            back, run_onnx("DequantizeLinear", [q, scale, zero_point], np.float32, **attributes)
        )


@pytest.mark.parametrize("source", ["f8E4M3FN", "f16", "bf16"])
def test_every_value(source, row_target):
    x = all_values(source)
    for scale, zero_point in [(1.0, 1), (-0.3, 127), (2.0**-120, -128)]:
        with np.errstate(over="ignore", invalid="ignore"):
            rounded = widen(np.rint(x.astype(np.float32) / np.float32(scale)))
        expected = clamp(np.where(np.isnan(rounded), -np.inf, rounded + zero_point), "i8")
        assert_equal(mp.quantize(x, scale, zero_point, target=row_target), expected, np.int8)


def test_ties_go_to_even_before_the_zero_point():
    x = np.array([0.5, 1.5, 2.5, -0.5, -1.5, np.nan, np.inf, -np.inf], np.float32)
    with mp.testing.checked():
        assert mp.quantize(x, 1.0, 3, "u8").tolist() == [3, 5, 5, 3, 1, 0, 255, 0]


def test_f64_is_not_rounded_to_f32():
    with mp.testing.checked():
        assert mp.quantize(np.array([0.5 + 2**-40, 1e300]), 1.0).tolist() == [1, 127]
        assert mp.dequantize(np.array([3], np.int8), 0.1, 0, "f64").tolist() == [3 * 0.1]


def test_the_difference_of_i32_is_exact(rng):
    x = draw(rng, 100, "i32")
    for zero_point in (0, -(2**31), 2**31 - 1):
        with mp.testing.checked():
            result = mp.dequantize(x, 0.75, zero_point, "bf16")
        difference = narrow(x.astype(np.int64) - zero_point, "f32")
        assert_same_bits(result, narrow(difference * np.float32(0.75), "bf16"))


@pytest.mark.parametrize(("shape", "axis"), [((), None), ((0, 3), 0), ((3, 0), 0)])
def test_scalars_and_empty_arrays(shape, axis):
    scale = 0.5 if axis is None else np.full(shape[axis], 0.5)
    with mp.testing.checked():
        result = mp.quantize(np.full(shape, 3, np.float32), scale, axis=axis)
    assert_equal(result, np.full(shape, 6), np.int8)
