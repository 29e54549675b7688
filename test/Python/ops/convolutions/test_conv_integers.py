"""mp.conv on integers, against 64-bit NumPy and ONNX Runtime."""

import numpy as np
import pytest

import gpu
import mp_mlir as mp
from convolutions import LAYERS, per_filter, to_last
from integers import assert_equal, clamp, draw, requantize, run_onnx
from programs import mp_opt


def exact_sum(layer, x, x_zero_point, w, w_zero_point=0, bias=0):
    centered = w.astype(np.int64) - np.reshape(w_zero_point, (-1,) + (1,) * (w.ndim - 1))
    return layer.convolve(x.astype(np.int64) - x_zero_point, centered) + per_filter(bias, layer)


@pytest.mark.parametrize(
    ("name", "of_x", "of_w", "machine"),
    [
        ("3x3", "u8", "i8", "host"),
        ("3x3", "i8", "i8", gpu.TARGET),
        ("1x1", "i8", "u8", "host"),
        ("uneven", "u8", "u8", "x86-64"),
        ("1-D", "i16", "i8", "host"),
        ("groups", "i8", "i8", "host"),
        ("depthwise", "u8", "i8", "host"),
    ],
)
def test_sums_are_exact(name, of_x, of_w, machine, rng):
    layer = LAYERS[name]
    x, w, bias = draw(rng, layer.x, of_x), draw(rng, layer.w, of_w), draw(rng, layer.w[0], "i16")
    x_zero, w_zero = int(draw(rng, (), of_x)), draw(rng, layer.w[0], of_w)
    expected = exact_sum(layer, x, x_zero, w, w_zero, bias)
    options = layer.options | {"x_zero_point": x_zero, "w_zero_point": w_zero, "target": machine}
    with mp.testing.checked():
        assert_equal(mp.conv(x, w, bias, **options), expected, np.int32)
        last = mp.conv(to_last(x), mp.pack_filter(w), bias, channels_last=True, **options)
    assert_equal(last, to_last(expected), np.int32)


def test_qlinear_conv(rng):
    layer = LAYERS["groups"]
    x, w, bias = draw(rng, layer.x, "u8"), draw(rng, layer.w, "u8"), draw(rng, 6, "i16")
    bias, scale = bias.astype(np.int32), np.float32(rng.uniform(0.5, 1, 6) / 500)
    one, (x_zero, w_zero, y_zero) = np.float32(1), np.uint8([131, 120, 100])
    operands = x, one, x_zero, w, scale, w_zero, one, y_zero, bias
    expected = run_onnx("QLinearConv", operands, np.uint8, group=3, pads=[1] * 4)
    zero_points = {"x_zero_point": x_zero, "w_zero_point": w_zero, "out_zero_point": y_zero}
    y = mp.conv(x, w, bias, scale=scale, **zero_points, **layer.options)
    assert_equal(y, expected, np.uint8)


@pytest.mark.parametrize("rounding", ["nearest_even", "double", None, "float"])
def test_relu(rounding, rng):
    layer = LAYERS["1-D"]
    x, w = draw(rng, layer.x, "i8"), draw(rng, layer.w, "i8")
    sums, multiplier, shift = exact_sum(layer, x, 0, w), 1_518_500_250, -10
    if rounding is None:
        options, expected = {}, np.maximum(sums, 0).astype(np.int32)
    elif rounding == "float":
        options = {"scale": -0.25, "out_dtype": "f32"}
        expected = np.maximum(sums * -0.25, 0).astype(np.float32)
    else:
        options = {"multiplier": multiplier, "shift": shift, "rounding": rounding}
        options["out_zero_point"] = -7
        expected = clamp(np.maximum(requantize(sums, multiplier, shift, rounding), 0) - 7, "i8")
    with mp.testing.checked():
        y = mp.conv(x, w, activation="relu", **options, **layer.options)
    assert_equal(y, expected, expected.dtype)


def test_a_sum_that_might_not_fit_is_refused():
    # 131,071 products of -128 and -128 fit, and one more does not.
    x = np.full((1, 2**15, 4), -128, np.int8)
    with pytest.raises(OverflowError, match="K is 131072, but the largest safe K is 131071"):
        mp.conv(x, x)
    assert mp.conv(x, x, acc="i64").item() == 2**31
    assert mp.conv(x[:, 1:], x[:, 1:]).item() == 2**31 - 2**16


def test_dequantized_operands_fuse(rng):
    source = """
    !q = tensor<?x?x?x?xi8>
    !f = tensor<?x?x?x?xf32>
    func.func @f(%a: !q, %z: i8, %b: !q, %sb: tensor<?xf32>) -> !q {
      %s = arith.constant 0.5 : f32
      %x = mp.dequantize %a scale(%s : f32) zero_point(%z : i8) : !q -> !f
      %w = mp.dequantize %b scale(%sb : tensor<?xf32>) axis 0 : !q -> !f
      %y = mp.conv %x, %w acc f32 padding [1, 1, 1, 1] activation relu : !f, !f -> !f
      %c = mp.quantize %y scale(%s : f32) zero_point(%z : i8) : !f -> !q
      return %c : !q
    }"""
    fused = mp_opt(source, "--mp-fuse-quantized")
    assert "quantize " not in fused
    layer = LAYERS["3x3"]
    x, w = draw(rng, layer.x, "i8"), draw(rng, layer.w, "i8")
    # With powers of two, the floats are exact too.
    operands = x, -9, w, np.exp2(rng.integers(-12, -8, len(w))).astype(np.float32)
    assert_equal(mp.compile(fused).f(*operands), mp.compile(source).f(*operands), np.int8)
