"""Widening is exact, and a result is rounded once."""

import numpy as np
import pytest

import mp_mlir as mp
from oracle import DTYPES, all_values, assert_same_values, hard_roundings, narrow


def _times_one(values, acc, dtype, target):
    """Sends the values through a product unchanged: as many rows, then as many columns."""
    one = np.ones((1, 1), values.dtype)
    options = {"acc": acc, "out_dtype": dtype, "target": target}
    yield mp.matmul(values[:, None], one, **options)[:, 0]
    yield mp.matmul(one, values[None, :], **options)[0]


@pytest.mark.parametrize("dtype", ["f16", "bf16"])
def test_every_value_widens_exactly(dtype, target):
    values = all_values(dtype)
    for result in _times_one(values, "f32", "f32", target):
        assert_same_values(result, narrow(values, "f32"))


@pytest.mark.parametrize("dtype", ["f16", "bf16"])
@pytest.mark.parametrize("acc", ["f32", "f64"])
def test_narrowing_rounds_once(acc, dtype, target):
    values = hard_roundings(acc, dtype)
    for result in _times_one(values, acc, dtype, target):
        assert_same_values(result, narrow(values, dtype))


@pytest.mark.parametrize("dtype", ["f16", "bf16"])
def test_nan_with_a_small_payload_stays_nan(dtype, target):
    values = np.array([0x7F800001, 0xFF800001, 0x7FFFFFFF], np.uint32).view(np.float32)
    for result in _times_one(values, "f32", dtype, target):
        assert_same_values(result, np.full(3, np.nan, DTYPES[dtype]))


def test_bias_is_added_before_the_rounding(target):
    # 2049 alone would round to 2048, and so would 2048 + 1.
    a, b = np.array([[2048, 1]], np.float16), np.ones((1, 2), np.float16)
    assert mp.matmul(a, b, bias=np.ones(1, np.float16), transpose_b=True, target=target) == 2050


def test_the_oracle_rounds_once():
    just_above_a_tie = 1 + 2.0**-8 + 2.0**-40
    assert narrow(just_above_a_tie, "bf16") == 1 + 2.0**-7
    values = hard_roundings("f64", "f16")
    with np.errstate(over="ignore"):
        assert_same_values(narrow(values, "f16"), values.astype(np.float16))


def test_row_programs_round_pairs_of_bf16(target):
    """Where all vectors in memory are bf16, two registers of f32 are rounded together."""
    f = mp.compile(
        """
        !t = tensor<?xbf16>
        func.func @f(%x: !t, %y: f32) -> !t {
          %0 = linalg.map ins(%x : !t) outs(%x : !t) (%a: bf16, %old: bf16) {
            %wide = arith.extf %a : bf16 to f32
            %product = arith.mulf %wide, %y : f32
            %narrow = arith.truncf %product : f32 to bf16
            linalg.yield %narrow : bf16
          }
          return %0 : !t
        }""",
        target,
    ).f
    x = all_values("bf16")
    all_ones = np.uint32([0x7FFFFFFF, 0xFFFFFFFF]).view(np.float32)
    for y in np.float32([1.5, 1 + 2**-8, 1 + 2**-8 + 2**-23, 1 - 2**-9, 0.5, np.pi, *all_ones]):
        with np.errstate(all="ignore"):
            assert_same_values(f(x, y), narrow(x.astype(np.float32) * y, "bf16"))
