"""mp.conv on floats, against NumPy and PyTorch."""

import dataclasses
import pickle

import numpy as np
import pytest
import torch
from torch.nn import functional

import gpu
import mp_mlir as mp
from convolutions import LAYERS, Layer, per_filter, to_last
from oracle import assert_same_bits, assert_same_values, narrow, normal, small_integers, widen


def draw(rng, layer, dtype="f32", make=small_integers):
    return (make(rng, shape, dtype) for shape in (layer.x, layer.w, layer.w[0]))


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize("machine", ["host", gpu.TARGET])
def test_each_layer(name, machine, rng):
    layer, dtype = LAYERS[name], "f32" if machine == "host" else "f16"
    options = layer.options | {"target": machine}

    def convolve(x, w, bias):
        with mp.testing.checked():
            last = mp.conv(to_last(x), mp.pack_filter(w), bias, channels_last=True, **options)
            return to_last(mp.conv(x, w, bias, **options)), last

    x, w, bias = draw(rng, layer, dtype)
    expected = narrow(layer.convolve(widen(x), widen(w)) + per_filter(bias, layer), dtype)
    for y in convolve(x, w, bias):
        assert_same_values(y, to_last(expected))
    if machine == "host":
        assert_same_bits(*convolve(*draw(rng, layer, dtype, normal)))


@pytest.mark.parametrize(
    "options",
    [
        {"stride": [2, 1], "padding": (1, 2), "dilation": (1, 2), "groups": 2},
        {"padding": "same", "groups": 2},
        {"padding": "valid", "groups": 2},
    ],
)
@pytest.mark.filterwarnings("ignore:Using padding='same'")
def test_options_mean_what_they_do_in_pytorch(options, rng):
    x, w, bias = map(torch.from_numpy, draw(rng, Layer((2, 6, 9, 8), (4, 3, 2, 3))))
    expected = functional.conv2d(x, w, bias, **options).relu()
    assert torch.equal(mp.conv(x, w, bias, activation="relu", **options), expected)


@pytest.mark.parametrize(("width", "padding"), [(9, (0, 1)), (10, (1, 2)), (11, (1, 1))])
def test_same_padding_with_a_stride(width, padding, rng):
    layer = Layer((1, 2, width), (3, 2, 4), 3, (padding,))
    x, w, _ = draw(rng, layer)
    y = mp.conv(x, w, stride=3, padding="same")
    assert y.shape[-1] == -(-width // 3)
    assert_same_values(y, layer.convolve(x, w))


def test_channels_last_in_memory_stay_there(rng):
    x, w, _ = map(torch.from_numpy, draw(rng, LAYERS["3x3"]))
    expected = functional.conv2d(x, w)
    x, w = (t.contiguous(memory_format=torch.channels_last) for t in (x, w))
    y = mp.conv(x, w)
    assert y.is_contiguous(memory_format=torch.channels_last)
    assert torch.equal(y, expected)
    for out in (torch.zeros_like(y), torch.zeros(y.shape)):
        assert mp.conv(x, w, out=out) is out
        assert torch.equal(out, expected)
    assert_same_values(mp.conv(x.numpy(), w.numpy()), expected.numpy())


@pytest.mark.parametrize(
    "changes", [{"x": (0, 9, 7, 10)}, {"w": (0, 9, 3, 3)}, {"x": (2, 0, 7, 4), "w": (19, 0, 3, 3)}]
)
def test_empty_operands(changes, rng):
    layer = dataclasses.replace(LAYERS["3x3"], **changes)
    x, w, bias = draw(rng, layer)
    with mp.testing.checked():
        y = mp.conv(x, w, bias, **layer.options)
    assert_same_values(y, layer.convolve(x, w) + per_filter(bias, layer))


def test_the_padding_is_zeros_that_are_multiplied():
    w = np.float32([[[np.inf, 1, 1]]])
    with mp.testing.checked():
        y = mp.conv(np.ones((1, 1, 3), np.float32), w, padding=1)
    assert_same_values(y, np.float32([[[np.nan, np.inf, np.inf]]]))


@pytest.mark.parametrize("storage", ["f16", "i8", "i4"])
def test_a_packed_filter_is_the_packed_matrix(storage, rng, tmp_path):
    layer = LAYERS["3x3"]
    x, w, _ = draw(rng, layer, make=normal)
    packed = mp.pack_filter(w, storage)
    stored = mp.pack_weights(layer.flatten(w)[0], storage).unpack()
    assert packed.kernel_size == (3, 3)
    assert_same_bits(packed.weights.unpack(), stored)
    assert_same_bits(
        mp.pack_filter(to_last(w), storage, channels_last=True).weights.unpack(), stored
    )

    with mp.testing.checked():
        y = mp.conv(x, packed, padding=1)
    mp.save_weights(tmp_path / "w", {"w": packed.weights})
    loaded = mp.PackedFilter(mp.load_weights(tmp_path / "w")["w"], [3, 3])
    for copy in (loaded, pickle.loads(pickle.dumps(packed))):
        assert_same_bits(mp.conv(x, copy, padding=1), y)
