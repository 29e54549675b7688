"""pack_weights to integers, and linear with int8 and int4 weights."""

import copy
import itertools
import pickle

import numpy as np
import pytest
import torch

import mp_mlir as mp
from integers import INTEGERS, assert_equal, draw
from oracle import assert_near_product, assert_same_bits, normal

SHAPES = [(0, 3), (3, 0), (1, 1), (15, 7), (16, 128), (17, 129), (100, 33), (67, 530)]
LARGEST = np.finfo(np.float32).max


def quantized(w, dtype, group_size):
    """The values that packing must store."""
    w, largest = w.astype(np.float32), np.float32({"i8": 127, "i4": 7}[dtype])
    values, step = np.empty_like(w), group_size or max(w.shape[1], 1)
    for k in range(0, w.shape[1], step):
        group = w[:, k : k + step]
        magnitude = np.minimum(np.abs(group).max(axis=1, keepdims=True), np.nextafter(LARGEST, 0))
        scale = np.maximum(magnitude / largest, np.float32(2.0**-126))
        scale = (scale.view(np.int32) & ~0xFF).view(np.float32)
        values[:, k : k + step] = np.rint(group / scale).astype(np.int8) * scale
    return values


@pytest.mark.parametrize(
    ("source", "dtype", "asked", "group_size", "transposed"),
    [
        ("f32", "i8", None, None, False),
        ("f32", "i4", None, 128, False),
        ("bf16", "i8", 48, 48, True),
        ("f64", "i4", 16, 16, True),
    ],
)
def test_stored_values(source, dtype, asked, group_size, transposed, row_target, rng):
    for n, k in SHAPES:
        w = normal(rng, (n, k), source)
        given = np.ascontiguousarray(w.T) if transposed else w
        with mp.testing.checked():
            packed = mp.pack_weights(
                given, dtype, transposed=transposed, group_size=asked, target=row_target
            )
            values = packed.unpack(target=row_target)
        assert_same_bits(values, quantized(w, dtype, group_size))
        assert (packed.shape, packed.dtype, packed.layout) == ((n, k), dtype, "word16_v1")
        assert packed.group_size == group_size
        words, groups = -(-k * int(dtype[1:]) // 32), -(-k // group_size) if group_size else 1
        assert packed.nbytes == -(-n // 16) * 16 * (words + groups) * 4


@pytest.mark.parametrize(("dtype", "levels"), [("i8", 127), ("i4", 7)])
def test_extreme_magnitudes(dtype, levels, rng):
    magnitudes = np.array([0, 1e-45, 1e-39, 2e-37, 1, 1e30, LARGEST], np.float32)[:, None]
    w = rng.uniform(-1, 1, (7, 50)).astype(np.float32) * magnitudes
    w[:, :1] = -magnitudes
    with mp.testing.checked():
        values = mp.pack_weights(w, dtype).unpack()
    assert_same_bits(values, quantized(w, dtype, None))
    # Half a step, and the roundings of the scale, the quotient and the product.
    step = np.maximum(magnitudes.astype(np.float64) / levels, 2.0**-126)
    assert (np.abs(values.astype(np.float64) - w) <= step * (0.5 + levels * 2.0**-22)).all()
    assert_same_bits(mp.pack_weights(values, dtype).unpack(), values)


@pytest.mark.parametrize(("source", "bad"), [("f32", np.nan), ("f32", -np.inf), ("f64", 1e39)])
def test_weights_that_are_not_finite(source, bad, rng):
    w = normal(rng, (40, 300), source)
    w[33, 299] = bad
    with pytest.raises(ValueError, match="'w' must be finite in f32 to be stored as integers"):
        mp.pack_weights(w, "i4")


@pytest.mark.parametrize("dtype", ["i8", "u8", "i16"])
def test_integers_are_kept(dtype, rng):
    for shape in SHAPES:
        w = draw(rng, shape, dtype)
        with mp.testing.checked():
            packed = mp.pack_weights(w, w.dtype)
            assert_equal(packed.unpack(), w, INTEGERS[dtype])
        assert (packed.shape, packed.dtype, packed.group_size) == (shape, dtype, None)


@pytest.mark.parametrize("dtype", ["i8", "i4"])
def test_linear_uses_the_unpacked_values(dtype, target, rng):
    for n, k in [*SHAPES, (300, 2100), (20, 4500)]:
        packed = mp.pack_weights(normal(rng, (n, k), "f32"), dtype)
        values, bias, x = packed.unpack(), normal(rng, n, "f32"), normal(rng, (70, k), "f32")
        whole = mp.linear(x, packed, bias, target=target)
        assert_near_product(whole, x, values.T, bias)
        for i, m in enumerate([0, 1, 2, 3, 5, 13]):
            mp.set_num_threads(1 + i % 3)
            assert_same_bits(mp.linear(x[:m], packed, bias, target=target), whole[:m])
        if k < 300:
            identity = np.eye(k, dtype=np.float32)
            np.testing.assert_array_equal(mp.linear(identity, packed, target=target), values.T)


@pytest.mark.parametrize("magnitude", [1e-42, 1e-37, 1e28, 1e33])
def test_extreme_activations(magnitude, target, rng):
    """The GEMV kernel accumulates int8 weights scaled by 2^24, which must not show."""
    packed = mp.pack_weights(normal(rng, (70, 302), "f32"), "i8")
    x = normal(rng, (20, 302), "f32")
    x[:, 0 if magnitude < 1 else 150 :] *= magnitude
    x[2, 7] = np.inf
    whole = mp.linear(x, packed, target=target)
    assert np.isfinite(whole[:2]).all()
    for m in (1, 2, 3):
        assert_same_bits(mp.linear(x[:m], packed, target=target), whole[:m])


@pytest.mark.parametrize(
    ("source", "acc", "dtype", "group_size"), [("bf16", "f32", "i8", 32), ("f64", "f64", "i4", 48)]
)
def test_other_activations(source, acc, dtype, group_size, rng):
    packed = mp.pack_weights(normal(rng, (37, 201), "f32"), dtype, group_size=group_size)
    for rows in (1, 9):
        x = normal(rng, (2, rows, 201), source)
        with mp.testing.checked():
            result = mp.linear(x, packed, acc=acc)
        assert_near_product(result, x, packed.unpack().T, acc=acc, dtype=source)


def test_each_group_size_has_its_kernel(rng):
    w = normal(rng, (5, 96), "f32")
    for group_size in (16, 32, None, 16):
        values = mp.pack_weights(w, "i8", group_size=group_size).unpack()
        assert_same_bits(values, quantized(w, "i8", group_size))


def test_pickle_and_copy(rng):
    floats, integers = normal(rng, (20, 300), "f32"), draw(rng, (20, 9), "u8")
    for packed, text in [
        (mp.pack_weights(floats, "i4"), "i4[20, 300] word16_v1, group 128"),
        (mp.pack_weights(floats[:0], "i8"), "i8[0, 300] word16_v1, per_channel"),
        (mp.pack_weights(integers, "u8"), "u8[20, 9] word16_v1, unsigned"),
    ]:
        data = pickle.dumps(packed)
        assert len(data) < packed.nbytes + 1000
        for twin in (pickle.loads(data), copy.deepcopy(packed)):
            assert repr(twin) == f"<PackedWeights {text}>"
            assert_same_bits(twin.unpack(), packed.unpack())
    twin = pickle.loads(pickle.dumps(mp.pack_weights(torch.tensor(floats), "i4")))
    assert isinstance(twin.unpack(), torch.Tensor)


@pytest.mark.parametrize(
    "layout",
    [
        *(f"i8, word16_v1, group {size}" for size in ("-1", "7", "016", "16,", 2**31)),
        *("i16, word16_v1, per_channel", "i8, word16_v2, per_channel", "f32, panel16_v1"),
    ],
)
def test_a_pickle_of_an_unknown_layout_is_refused(layout):
    restore, (_, parts) = mp.pack_weights(np.ones((3, 16), np.float32), "i8").__reduce__()
    with pytest.raises(TypeError, match=f"4 part.* of '{layout}'"):
        restore(layout, parts)


@pytest.mark.parametrize(
    ("part", "change", "message"),
    [
        (1, lambda n: n + 16, "N of 'packed' must match its number of panels"),
        (2, lambda k: k + 8, "K of 'packed' must match its number of words"),
        (2, lambda k: -k, "K of 'packed' must match its number of words"),
        (3, lambda scales: scales[:1], "the scales of 'packed' must match its N and K"),
        (3, lambda scales: scales[:, :2], "the scales of 'packed' must match its N and K"),
    ],
    ids=itertools.count(),
)
def test_parts_that_do_not_belong_together(part, change, message, rng):
    restore, (layout, parts) = mp.pack_weights(normal(rng, (20, 300), "f32"), "i4").__reduce__()
    parts[part] = np.asarray(change(parts[part]))
    with pytest.raises(ValueError, match=message):
        restore(layout, parts).unpack()
    with pytest.raises(TypeError, match="the parts of 'word16_v1'"):
        restore(layout.replace("v1", "v2"), parts)


@pytest.mark.parametrize(
    ("source", "storage"),
    [("f32", "i4, word16_v1, group 16"), ("f64", "i8, word16_v1, per_channel"), ("i16", None)],
)
def test_constants_fold_to_the_same_parts(source, storage, rng):
    w = normal(rng, (37, 19), source) if storage else draw(rng, (37, 19), source)
    tensor, packed = f"tensor<37x19x{source}>", f"!mp.packed<?x37x{storage or 'i16, word16_v1'}>"
    module = mp.compile(f"""
        func.func @both(%w: {tensor}) -> ({packed}, {packed}) {{
          %c = arith.constant dense<"0x{w.tobytes().hex()}"> : {tensor}
          %folded = mp.pack_weights %c transposed : {tensor} -> {packed}
          %packed = mp.pack_weights %w transposed : {tensor} -> {packed}
          return %folded, %packed : {packed}, {packed}
        }}""")
    folded, packed = (weights.__reduce__()[1][1] for weights in module.both.check(w))
    for ours, theirs in zip(folded, packed, strict=True):
        assert_same_bits(ours, theirs)
