"""What mp.conv and mp.pack_filter refuse, and in which words."""

import re

import numpy as np
import pytest

import mp_mlir as mp


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


X, W = ones(1, 4, 5, 5), ones(6, 4, 3, 3)
Q, V = X.astype(np.int8), W.astype(np.int8)
WRONG_VALUES = [
    ((X[0, 0], W), {}, "x must have rank 3 or 4, with a batch and a channel dimension"),
    ((X, W[0]), {}, "w must have rank 4 as x has, but has rank 3"),
    ((X, W[:, :3]), {}, "w reads 3 channels, but x has 4 channels"),
    ((X, W), {"groups": 2}, "w reads 4 channels, but x has 2 channels in each group"),
    ((X, W[:, :1]), {"groups": 3}, "x has 4 channels, which do not divide into 3 groups"),
    ((X, W[:, :1]), {"groups": 4}, "w has 6 filters, which do not divide into 4 groups"),
    ((X, W), {"groups": 0}, "groups must be from 1 to 2147483647, but has the value 0"),
    ((X, W, ones(5)), {}, "dimension 0 of 'bias' must equal dimension 0 of 'w'"),
    ((X[:, :, :2], W), {}, "size 3 with dilation 1 does not fit the height of x, which is 2"),
    (
        (X, W),
        {"dilation": (1, 3)},
        "size 3 with dilation 3 does not fit the width of x, which is 5",
    ),
    ((X, W[..., :0]), {}, "w must have kernel sizes of 1 or more, but has 0"),
    ((X, W), {"stride": 0}, "stride must be from 1"),
    ((X, W), {"stride": 0, "padding": "same"}, "stride must be from 1"),
    ((X, W), {"stride": (1, 1, 1)}, "stride must have an entry for each of the 2 spatial"),
    ((X, W), {"padding": -1}, "padding must be from 0"),
    ((X, W), {"padding": (1, (1, 2, 3))}, "an entry of padding must be an integer or a pair"),
    ((X, W), {"padding": "full"}, "padding must be 'same' or 'valid'"),
    ((Q, V), {"x_zero_point": 128}, "'x_zero_point' must be from -128 to 127"),
    (
        (Q, V),
        {"x_zero_point": ones(4, dtype=np.int8)},
        "x_zero_point must have rank 0, but has rank 1",
    ),
    ((Q, V), {"activation": "gelu"}, "an integer result takes only relu"),
]
WRONG_TYPES = [
    ((X, V), {}, "w must hold floats as x does, but holds 'i8'"),
    ((Q, V, ones(6)), {}, "bias must hold integers as x does, but holds 'f32'"),
    ((Q, V), {"acc": "f32"}, "acc must be i32 or i64 since x holds integers"),
    ((X, W), {"acc": "f16"}, "acc must hold every f32 value of x"),
    ((X, W), {"out_dtype": "i8"}, "the result must hold floats as x does"),
    ((X, W), {"scale": 0.5}, "'scale' does not apply, since x holds floats"),
    ((Q, V), {"reassociate": True}, "'reassociate' does not apply, since x holds integers"),
    ((X.astype(np.int32), W), {}, "x must have dtype"),
    ((X, W), {"stride": 1.5}, "stride must be an integer"),
    ((X, W.tolist()), {}, "w must be an array"),
]


@pytest.mark.parametrize(
    ("error", "operands", "options", "message"),
    [(ValueError, *case) for case in WRONG_VALUES] + [(TypeError, *case) for case in WRONG_TYPES],
)
def test_conv_refuses(error, operands, options, message):
    with pytest.raises(error, match=re.escape(message)):
        mp.conv(*operands, **options)


def test_packed_filters_that_do_not_fit():
    packed = mp.pack_filter(W)
    with pytest.raises(
        ValueError, match="w has K = 36 for a kernel of 9 positions, but x has 3 ch"
    ):
        mp.conv(X[:, :3], packed)
    with pytest.raises(ValueError, match="kernel must have 1 entry for a 1-D convolution"):
        mp.conv(X[0], packed)
    with pytest.raises(TypeError, match="what pack_filter returns, but is PackedWeights"):
        mp.conv(X, packed.weights)
    with pytest.raises(ValueError, match="w must have rank 3 or 4, but has rank 2"):
        mp.pack_filter(W[0, 0])
