"""pack_weights and PackedWeights."""

import copy
import pickle
import warnings

import numpy as np
import pytest

import mp_mlir as mp
from oracle import (
    assert_same_bits,
    assert_same_values,
    finfo,
    hard_roundings,
    narrow,
    normal,
    widen,
)


@pytest.mark.parametrize(
    ("source", "dtype", "transposed"),
    [("f32", "f16", False), ("f16", "f16", True), ("f64", "bf16", False), ("bf16", "f32", True)],
)
def test_round_trip(source, dtype, transposed, target, rng):
    shapes = [(0, 3), (3, 0), (1, 1), (15, 7), (16, 16), (17, 33), (100, 1), (67, 530), (1103, 21)]
    for n, k in shapes:
        w = normal(rng, (n, k), source)
        given = np.ascontiguousarray(w.T) if transposed else w
        with mp.testing.checked():
            packed = mp.pack_weights(given, dtype, transposed=transposed, target=target)
            stored = packed.unpack(target=target)
        assert (packed.shape, packed.dtype, packed.layout) == ((n, k), dtype, "panel16_v1")
        assert packed.nbytes == -(-n // 16) * 16 * k * stored.itemsize
        assert_same_bits(stored, narrow(w, dtype))


@pytest.mark.parametrize(
    ("source", "dtype"), [("f32", "f16"), ("f64", "bf16"), ("f32", "f8E4M3FN"), ("f64", "f8E5M2")]
)
def test_rounds_once_and_clamps(source, dtype, target):
    w = hard_roundings(source, dtype).reshape(-1, 2)
    before, largest = w.copy(), float(finfo(dtype).max)
    count = (np.abs(w) > largest).sum()
    for threads in (1, 3):
        mp.set_num_threads(threads)
        with pytest.warns(RuntimeWarning, match=f"clamped {count} weights") as caught:
            packed = mp.pack_weights(w, dtype, target=target)
        assert len(caught) == 1
        assert_same_values(packed.unpack(), narrow(np.clip(widen(w), -largest, largest), dtype))
    assert_same_bits(w, before)


def test_infinity_is_clamped_without_a_change_of_type(target):
    w = np.array([[np.inf, np.nan, 65504, -0.0]], np.float16)
    with pytest.warns(RuntimeWarning, match="clamped 1 weight to") as caught:
        stored = mp.pack_weights(w, transposed=True, target=target).unpack()
    assert caught[0].filename == __file__
    assert_same_values(stored.T, np.array([[65504, np.nan, 65504, 0]], np.float16))
    assert np.signbit(stored[3, 0])


def test_warning_as_an_error():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with pytest.raises(RuntimeWarning, match="clamped 4"):
            mp.pack_weights(np.full((2, 2), 1e9, np.float32))


def test_weights_are_a_copy(rng):
    w = normal(rng, (20, 9), "f16")
    packed, expected = mp.pack_weights(w), w.copy()
    w[:] = 0
    packed.unpack()[:] = 0
    assert_same_bits(packed.unpack(), expected)


def test_column_major_weights(rng):
    w = normal(rng, (20, 9), "f16")
    assert_same_bits(mp.pack_weights(w.T).unpack(), w.T)
    assert_same_bits(mp.pack_weights(w.T, transposed=True).unpack(), w)


def test_weights_of_several_huge_pages(rng):
    w = normal(rng, (2051, 1031), "f16")
    out = np.empty_like(w)
    assert mp.pack_weights(w).unpack(out=out) is out
    assert_same_bits(out, w)


def test_pickle_and_copy(rng):
    packed = mp.pack_weights(normal(rng, (20, 9), "f64"), "bf16")
    assert repr(packed) == "<PackedWeights bf16[20, 9] panel16_v1>"
    for twin in (pickle.loads(pickle.dumps(packed)), copy.deepcopy(packed)):
        assert_same_bits(twin.unpack(), packed.unpack())


@pytest.mark.parametrize(
    ("dtype", "index", "shape", "out_dtype"),
    [("f16", np.int64, (2, 5), "f32"), ("i4", np.int32, (7,), "bf16"), ("i8", np.int64, (), "f64")],
)
def test_lookup(dtype, index, shape, out_dtype, rng):
    packed = mp.pack_weights(normal(rng, (37, 150), "f32"), dtype)
    indices = np.array(rng.integers(0, 37, shape), index)
    with mp.testing.checked():
        rows = mp.lookup_weights(packed, indices, out_dtype=out_dtype)
    assert_same_bits(rows, narrow(packed.unpack()[indices], out_dtype))
    for bad in (-1, 37, np.iinfo(index).min, np.iinfo(index).max):
        indices.flat[-1] = bad
        with pytest.raises(IndexError, match=f"holds {bad}, but the weights have 37 rows"):
            mp.lookup_weights(packed, indices, out_dtype=out_dtype)


def test_lookup_in_no_rows():
    packed = mp.pack_weights(np.ones((0, 3), np.float32))
    assert mp.lookup_weights(packed, np.ones((2, 0), np.int64)).shape == (2, 0, 3)
    with pytest.raises(IndexError, match="holds 0, but the weights have 0 rows"):
        mp.lookup_weights(packed, np.zeros((1, 1), np.int64))


def test_lookup_refuses_other_types():
    w, indices = np.ones((2, 3), np.int8), np.zeros(1, np.int64)
    with pytest.raises(TypeError, match="packed must hold floats, or integers with scales"):
        mp.lookup_weights(mp.pack_weights(w, "i8"), indices)
    with pytest.raises(TypeError, match=r"indices must have .*i32 or i64"):
        mp.lookup_weights(mp.pack_weights(w.astype(np.float32)), indices.astype(np.int16))
