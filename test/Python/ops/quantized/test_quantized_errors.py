"""What the quantized ops refuse."""

import re

import numpy as np
import pytest

import mp_mlir as mp

A, B = np.ones((2, 3), np.uint8), np.ones((3, 40), np.int8)
X = np.ones((2, 3), np.float32)


def with_last(value, good):
    return np.append(np.full(39, good), value)


NUMBERS = {"a_zero_point": 1, "b_zero_point": 1, "multiplier": 1, "shift": 1, "out_zero_point": 1}
ARRAYS = {
    "a_zero_point": np.ones(2, np.int64),
    "b_zero_point": np.ones(40, np.int64),
    "multiplier": np.ones(40, np.int64),
    "shift": np.ones(40, np.int64),
}
SCALES = {"scale": np.ones(40), "row_scale": np.ones(2, np.float32)}


def multiply(a=A, b=B, a_zero_point=0, b_zero_point=0, **options):
    return mp.quantized_matmul(a, a_zero_point, b, b_zero_point, **options)


@pytest.mark.parametrize(
    ("good", "name", "value", "message"),
    [
        (NUMBERS, "a_zero_point", -1, "from 0 to 255; 'a_zero_point' is -1"),
        (NUMBERS, "a_zero_point", 2**32, "from 0 to 255"),
        (NUMBERS, "b_zero_point", 128, "from -128 to 127"),
        (NUMBERS, "out_zero_point", 256, "from 0 to 255"),
        (NUMBERS, "multiplier", -1, "from 0 to 2147483647"),
        (NUMBERS, "multiplier", 2**31, "from 0 to 2147483647"),
        (NUMBERS, "shift", 30, "from -31 to 29"),
        (NUMBERS, "shift", -32, "from -31 to 29"),
        (ARRAYS, "a_zero_point", np.array([0, 256]), "from 0 to 255, but has the value 256"),
        (ARRAYS, "b_zero_point", with_last(-(2**63), 0), "from -128 to 127, but has the value -9"),
        (ARRAYS, "multiplier", with_last(-5, 1), "from 0 to 2147483647, but has the value -5"),
        (ARRAYS, "shift", with_last(30, 1), "from -31 to 29, but has the value 30"),
        (SCALES, "scale", with_last(np.nan, 1), "finite in f32"),
        (SCALES, "scale", with_last(-1e39, 1), "finite in f32"),
        (SCALES, "row_scale", np.array([1, np.inf], np.float32), "finite in f32"),
        ({}, "scale", float("inf"), "finite in f32"),
        ({}, "scale", float("nan"), "finite in f32"),
    ],
)
def test_bad_values_write_nothing(good, name, value, message):
    out = multiply(**good or {name: 1.0})
    out[:] = 7
    with pytest.raises(ValueError, match=re.escape(f"'{name}' must be {message}")):
        multiply(**{**good, name: value}, out=out)
    assert (out == 7).all()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"a": X}, TypeError, "a must have dtype i8, u8 or i16, but has f32"),
        ({"b": B.astype(np.uint16)}, TypeError, "b must have dtype i8, u8 or i16, but has u16"),
        ({"a": A[0, 0, ...]}, ValueError, "a must have rank 1 or more"),
        (
            {"b": B[:2], "scale": 1.0},
            ValueError,
            "dimension 0 of 'b' must equal dimension 1 of 'a'",
        ),
        ({"bias": np.ones(40)}, TypeError, "bias must have dtype i8, i16, i32 or i64"),
        ({"bias": np.ones(40, np.uint32)}, TypeError, "i32 or i64, but has u32"),
        ({**ARRAYS, "shift": np.ones(40, np.uint8)}, TypeError, "i32 or i64, but has u8"),
        ({"a_zero_point": np.ones(2, np.int8)}, TypeError, "dtype u8, i16, i32 or i64, but has i8"),
        ({"acc": "f32"}, ValueError, "acc must be 'i32' or 'i64'"),
        ({**NUMBERS, "a_zero_point": 1.5}, TypeError, "a_zero_point must be an integer"),
        ({"a_zero_point": [1, 2]}, TypeError, "a_zero_point must be an array"),
        (
            {"b_zero_point": np.ones(40, np.uint8)},
            TypeError,
            "dtype i8, i16, i32 or i64, but has u8",
        ),
        ({"a_zero_point": A}, ValueError, "a_zero_point must have rank 1 or less, but has rank 2"),
        (
            {**ARRAYS, "shift": np.ones(3, int)},
            ValueError,
            "of 'shift' must equal dimension 1 of 'b'",
        ),
        ({"scale": 1, "out_zero_point": np.ones(2, int)}, ValueError, "must have rank 0"),
        ({"multiplier": 1}, ValueError, "'multiplier' and 'shift' must come together"),
        ({"scale": 1, **NUMBERS}, ValueError, "'multiplier' and 'shift', but not both"),
        ({"scale": 1, "rounding": "single"}, ValueError, "needs 'multiplier' and 'shift'"),
        ({"scale": 1, "rounding": "up"}, ValueError, "rounding must be 'nearest_even', 'single'"),
        ({"rounding": "double"}, ValueError, "'rounding' needs a scale and an integer result"),
        ({"out_zero_point": 1}, ValueError, "'out_zero_point' needs a scale and an integer"),
        ({"out_dtype": "u8"}, ValueError, "add a scale to requantize"),
        ({"scale": 1, "out_dtype": "i64"}, ValueError, "must have at most 32 bits"),
        ({"row_scale": 1, "out_dtype": "u8"}, ValueError, "'row_scale' needs a float result"),
    ],
)
def test_bad_arguments(options, error, message):
    with pytest.raises(error, match=re.escape(message)):
        multiply(**options)


def test_the_wrong_kind_of_packed_weights():
    integers = mp.pack_weights(B, "i8", transposed=True)
    for dtype in ("f16", "i8"):
        with pytest.raises(TypeError, match=r"integers without scales.*: use 'mp.linear'"):
            multiply(b=mp.pack_weights(X, dtype))
    with pytest.raises(TypeError, match=r"need scales.*: use 'mp.quantized_matmul'"):
        mp.linear(X, integers)
    with pytest.raises(ValueError, match=r"packed weights .*: remove 'transpose_b'"):
        multiply(b=integers, transpose_b=True)
    with pytest.raises(TypeError, match="every f32 value of packed, but is f16"):
        mp.linear(X.astype(np.float16), mp.pack_weights(X, "i4"), acc="f16")


@pytest.mark.parametrize(
    ("w", "dtype", "group_size", "error", "message"),
    [
        (X, "i4", 24, ValueError, "group size must be a multiple of 16"),
        (X, "i4", 0, ValueError, "group size must be positive"),
        (X, "i8", 10**400, ValueError, "group_size must fit 64 bits"),
        (X, "i4", "32", TypeError, "group_size must be an integer"),
        (X, "u8", None, TypeError, "w must have dtype u8 to be stored as u8, but has f32"),
        (B.astype(np.uint16), "f16", None, TypeError, "u8 or i16, but has u16"),
        (B, "i8", 32, ValueError, "group_size must be None"),
        (A, "i8", None, TypeError, "pass dtype='u8' to pack it as it is"),
    ],
)
def test_bad_packing(w, dtype, group_size, error, message):
    with pytest.raises(error, match=re.escape(message)):
        mp.pack_weights(w, dtype, group_size=group_size)


@pytest.mark.parametrize(
    ("arguments", "axis", "error", "message"),
    [
        ((X, 0.0), None, ValueError, "'scale' must be finite and not 0 in f32"),
        ((X, 1e-50), None, ValueError, "'scale' must be finite and not 0 in f32"),
        ((X, np.array([1, 0.0])), 0, ValueError, "'scale' must be finite and not 0 in f32"),
        ((X, np.ones(3)), 0, ValueError, "dimension 0 of 'scale' must equal dimension 0 of 'x'"),
        ((X, np.ones(3)), None, ValueError, "scale has rank 1: add 'axis'"),
        ((X, np.ones(3)), 2, ValueError, "axis must be less than the rank 2 of x"),
        ((X, np.ones(3)), -3, ValueError, "axis must be -2 or more"),
        ((X, 1.0, np.array(1, np.uint8)), None, TypeError, "zero_point must have dtype i8, i16"),
        ((X, 1.0, np.array(1, np.int8), "u8"), None, TypeError, "zero_point must have dtype u8"),
        ((X, 1.0, 128), None, ValueError, "'zero_point' must be from -128 to 127"),
        ((X, None), None, TypeError, "scale must be a number or an array, but is None"),
        ((X, 1.0, 0, "i32"), None, ValueError, "dtype must be 'i8', 'u8', 'i16' or 'u16'"),
        ((A, 1.0), None, TypeError, "x must have dtype f8E4M3FN"),
    ],
)
def test_bad_quantize(arguments, axis, error, message):
    with pytest.raises(error, match=re.escape(message)):
        mp.quantize(*arguments, axis=axis)


def test_bad_dequantize():
    with pytest.raises(TypeError, match="x must have dtype i8, u8, i16, u16 or i32, but has u32"):
        mp.dequantize(A.astype(np.uint32), 1.0)
    with pytest.raises(ValueError, match="'scale' must be finite in f32"):
        mp.dequantize(A, float("nan"), 1)
    with pytest.raises(ValueError, match="'zero_point' must be from 0 to 255"):
        mp.dequantize(A, 1.0, -1)
