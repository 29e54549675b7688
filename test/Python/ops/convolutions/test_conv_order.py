"""A convolution sums in the blocked order over (kh, kw, c), and keeps its contract."""

import numpy as np
import pytest

import gpu
import mp_mlir as mp
from convolutions import LAYERS, Layer, per_filter, to_last
from error_bounds import activate, exact, share_of_bound, write_function
from oracle import assert_same_bits, normal, sum_in_blocks

# Blocks that end within a position of the kernel, several groups of blocks, and a long window.
ORDERED = LAYERS | {
    "deep": Layer((1, 250, 4, 3), (5, 250, 3, 3), padding=1),
    "long depthwise": Layer((1, 3, 14, 13), (3, 1, 9, 9), padding=1),
}


@pytest.mark.parametrize("name", ORDERED)
def test_the_bits_are_those_of_the_blocked_order(name, rng):
    layer = ORDERED[name]
    x, w, bias = (normal(rng, shape, "f16") for shape in (layer.x, layer.w, layer.w[0]))
    # Products of f16 are exact in f32, so it does not matter whether they are fused.
    terms = np.float32(layer.unfold(x))[..., None, :] * np.float32(layer.flatten(w))
    sums = sum_in_blocks(np.moveaxis(terms, -1, 0))
    expected = sums.reshape(*sums.shape[:-2], -1) + np.float32(bias)
    options = layer.options | {"out_dtype": "f32"}
    # test_conv_floats.py holds the other two pairs of layouts to the interpreter.
    with mp.testing.checked():
        first = mp.conv(x, mp.pack_filter(w), bias, **options)
        last = mp.conv(to_last(x), to_last(w), bias, channels_last=True, **options)
    assert_same_bits(to_last(first), expected)
    assert_same_bits(last, expected)


@pytest.mark.parametrize(("dtype", "machine"), [("bf16", "host"), ("f32", "x86-64")])
def test_the_bits_are_those_of_linear_in_any_batch(dtype, machine, rng):
    layer = Layer((3, 24, 13, 11), (40, 24, 3, 3), padding=1)
    x, w = normal(rng, layer.x, dtype), normal(rng, layer.w, dtype)
    options = {"activation": "gelu", "out_dtype": "f32", "target": machine}
    packed = mp.pack_filter(w)
    expected = mp.linear(layer.unfold(x)[..., 0, :], packed.weights, **options)
    for threads, count in [(1, 3), (3, 3), (2, 1)]:
        mp.set_num_threads(threads)
        y = mp.conv(x[:count], packed, padding=1, **options)
        assert_same_bits(to_last(y), expected[:count])


def compile_conv(clauses, target, **arguments):
    """Returns the function, and its contract's entry for the op."""
    result, (x, w, *_) = "tensor<?x?x?x?xf32>", arguments.values()
    op = f"mp.conv %x, %w {clauses} padding [1, 1, 1, 1] : {x}, {w} -> {result}"
    f = mp.compile(write_function(arguments, [result], op), target).f
    (described,) = f.contract["operations"]
    return f, described


@pytest.mark.parametrize("machine", ["host", gpu.TARGET])
def test_the_bound_of_floats(machine, rng):
    layer = LAYERS["3x3"]
    f, op = compile_conv("acc f32", machine, x="tensor<?x9x?x?xf16>", w="tensor<?x?x3x3xf16>")
    assert (op["op"], op["accumulator"], op["length"]) == ("mp.conv", "f32", 81)
    assert all(order["when"] != "unknown" for order in op["orders"])
    # Above the subnormals of f16, which tensor cores count as larger than they are.
    x, w = (np.float16(rng.uniform(0.5, 1, shape)) for shape in (layer.x, layer.w))
    sums = layer.convolve(exact(x), exact(w))
    shares = share_of_bound(op["results"][0], f(x, w), sums, K=81, S=sums)
    assert shares.size == sums.size
    assert 0.005 < shares.max() <= 1


def test_the_bound_of_an_activation_after_an_integer_sum(rng):
    layer, bytes_ = LAYERS["3x3"], "tensor<?x?x?x?xi8>"
    clauses = "acc i32 scale(%s : tensor<?xf32>) activation silu"
    f, op = compile_conv(clauses, "host", x=bytes_, w=bytes_, s="tensor<?xf32>")
    x, w = (rng.integers(-128, 128, shape, np.int8) for shape in (layer.x, layer.w))
    scale = np.float32(rng.uniform(1e-5, 1e-4, len(w)))
    scaled = layer.convolve(exact(x), exact(w)) * per_filter(scale, layer)
    y = f.check(x, w, scale)
    shares = share_of_bound(op["results"][0], y, activate("silu", scaled), S=abs(scaled))
    assert shares.size == y.size
    assert 0.02 < shares.max() <= 1
