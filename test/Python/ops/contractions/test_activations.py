"""The activations that linear fuses."""

import math

import numpy as np
import pytest

import mp_mlir as mp
from oracle import DTYPES, all_values, finfo, narrow, normal, product, rounding_error, widen

FORMULAS = {
    "relu": lambda x: np.maximum(x, 0),
    "gelu": lambda x: x / 2 * (1 + np.vectorize(math.erf)(x / math.sqrt(2))),
    "gelu_tanh": lambda x: x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),
    "silu": lambda x: x / (1 + np.exp(-x)),
}
each_activation = pytest.mark.parametrize("activation", FORMULAS)


def _assert_activates(x, acc, dtype, activation, target):
    """The interpreter holds the tails to a relative bound. The formulas cancel there."""
    one = mp.pack_weights(np.ones((1, 1), np.float16))
    with mp.testing.checked():
        y = mp.linear(x[:, None], one, acc=acc, activation=activation, target=target)[:, 0]
    assert y.dtype == DTYPES[dtype]
    assert np.isnan(widen(y)[np.isnan(widen(x))]).all()
    assert (widen(y)[widen(x) == np.inf] == np.inf).all()

    finite = np.isfinite(widen(x))
    x, y = widen(x)[finite], widen(y)[finite]
    with np.errstate(over="ignore"):
        exact = FORMULAS[activation](x)
    working = finfo("f64" if acc == "f64" else "f32")
    bound = 32 * float(working.eps) * np.abs(x) + 4 * float(working.smallest_normal)
    bound += rounding_error(np.abs(exact), dtype)
    wrong = ~(np.abs(y - exact) <= bound)
    assert not wrong.any(), f"{x[wrong][:5]} gave {y[wrong][:5]}, not {exact[wrong][:5]}"


@each_activation
@pytest.mark.parametrize("dtype", ["f32", "f64"])
def test_whole_range(dtype, activation, target):
    info = finfo(dtype)
    powers = np.exp2(np.linspace(info.minexp - info.nmant, info.maxexp - 0.001, 3000))
    sweeps = [np.linspace(0, 12, 4001), np.linspace(12, 800, 4001)]
    magnitudes = np.concatenate([powers, *sweeps, [info.max, np.inf, np.nan]])
    x = narrow(np.concatenate([magnitudes, -magnitudes]), dtype)
    _assert_activates(x, dtype, dtype, activation, target)


@each_activation
def test_every_f16_with_an_f16_accumulator(activation):
    _assert_activates(all_values("f16"), "f16", "f16", activation, "host")


def test_activation_follows_the_whole_sum_and_the_bias(target, rng):
    for m, n, k in [(1, 50, 1103), (20, 37, 1103), (250, 19, 600), (3, 5, 0)]:
        x, w = (rng.integers(-2, 3, shape).astype(np.float16) for shape in [(m, k), (n, k)])
        bias = np.rint(normal(rng, n, "f32") * 20)
        y = mp.linear(x, mp.pack_weights(w), bias, activation="relu", target=target)
        np.testing.assert_array_equal(y, narrow(np.maximum(product(x, w.T, bias), 0), "f16"))


def test_bits_do_not_depend_on_other_rows(target, rng):
    x, packed = normal(rng, (40, 30), "f32"), mp.pack_weights(normal(rng, (53, 30), "f16"))
    whole = mp.linear(x, packed, activation="gelu", target=target)
    for m in (1, 2, 5, 13):
        part = mp.linear(x[-m:], packed, activation="gelu", target=target)
        np.testing.assert_array_equal(part, whole[-m:])
