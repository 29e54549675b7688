"""Bad batches and arguments of embedding tables are named, and change nothing."""

import re
import warnings

import numpy as np
import pytest
import torch

import mp_mlir as mp
from bags import assert_same_state, draw_batch, draw_tables
from mp_mlir import _dispatch
from oracle import assert_same_bits, normal

SHAPES, FEATURES = [(9, 5), (30, 16), (1, 3)], [0, 1, 0, 2]
ROWS = np.array([SHAPES[table][0] for table in FEATURES])
TABLE = np.ones((4, 2), np.float32)
BATCH = np.array([1, 2], np.int32), np.array([0, 2], np.int32)


def make(tables, bounds, **options):
    return mp.EmbeddingTables(
        tables, feature_to_table=FEATURES, optimizer=mp.Adagrad(0.1), bounds=bounds, **options
    )


def corrupt(rng, array):
    info, array = np.iinfo(array.dtype), array.copy()
    for _ in range(rng.integers(1, 4)):
        value = rng.choice([-1, -2, 0, 9, 30, len(array), info.min, info.max, info.max // 2 + 1])
        array[rng.choice([0, -1, rng.integers(len(array))])] = value
    return array


def repair(indices, offsets):
    """Returns the batch that `warn` reads."""
    offsets = np.maximum.accumulate(np.append(offsets[:-1], len(indices)).clip(0, len(indices)))
    limits = np.repeat(ROWS, np.diff(offsets[:: (len(offsets) - 1) // len(ROWS)]))
    indices, used = indices.copy(), indices[offsets[0] :]
    indices[offsets[0] :] = np.where((used >= 0) & (used < limits), used, 0)
    return indices, offsets.astype(indices.dtype)


@pytest.mark.parametrize("index", [np.int32, np.int64])
def test_corrupt_batches(rng, index):
    tables, seen = draw_tables(rng, "f32", SHAPES), set()
    for trial in range(90):
        samples = 2000 if trial % 10 == 0 else 3
        indices, offsets = draw_batch(rng, ROWS, samples, dtype=index, skipped=1)
        indices = corrupt(rng, indices) if trial % 3 != 0 else indices
        offsets = corrupt(rng, offsets) if trial % 3 != 1 else offsets
        given, good = (indices.copy(), offsets.copy()), repair(indices, offsets)
        bad_indices, bad_offsets = (int((a != b).sum()) for a, b in zip(given, good, strict=True))
        grad = normal(rng, (samples, 29), "f32")
        vouched = make(tables, "none")
        expected, untouched = vouched.forward(*good), vouched.state_dict()
        vouched.backward(grad, *good)

        for bounds in ["warn", "ignore"]:
            t = make(tables, bounds)
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                assert_same_bits(t.forward(indices, offsets), expected)
                t.backward(grad, indices, offsets)
            assert_same_state(t.state_dict(), vouched.state_dict())
            assert len(caught) == (2 if bounds == "warn" and bad_indices + bad_offsets else 0)
            for warning in caught:
                assert (warning.category, warning.filename) == (RuntimeWarning, __file__)
                assert (f"row 0 for {bad_indices} ind" in str(warning.message)) == (bad_indices > 0)
                assert (f"repaired {bad_offsets} off" in str(warning.message)) == (bad_offsets > 0)

        if bad_indices + bad_offsets:
            t, error = make(tables, "error"), ValueError if bad_offsets else IndexError
            seen.add(error)
            with pytest.raises(error):
                t.forward(indices, offsets)
            with pytest.raises(error):
                t.backward(grad, indices, offsets)
            assert_same_state(t.state_dict(), untouched)
        assert_same_bits(indices, given[0])
        assert_same_bits(offsets, given[1])
    assert seen == {ValueError, IndexError}


def test_errors_name_the_place_and_leave_out_alone():
    t, out = mp.EmbeddingTables([TABLE, TABLE]), np.full((1, 4), 7, np.float32)
    with pytest.raises(IndexError, match=r"index -1 at position 2 of feature 1 .* of 4 rows"):
        t.forward(np.array([0, 1, -1], np.int32), np.array([0, 1, 3], np.int32), out=out)
    with pytest.raises(ValueError, match="offset 2 must be from 3 to 3, but is 2"):
        t.forward(np.zeros(3, np.int32), np.array([0, 3, 2], np.int32), out=out)
    with pytest.raises(ValueError, match="last offset must be the number of indices, 3, but is 2"):
        t.forward(np.zeros(3, np.int32), np.array([0, 1, 2], np.int32), out=out)
    with pytest.raises(ValueError, match=r"1 more than a multiple of the 2 feature.*but is 2"):
        t.forward(*BATCH)
    assert (out == 7).all()


@pytest.mark.parametrize("bounds", ["error", "warn", "ignore"])
def test_a_table_of_no_rows_has_no_row_0(bounds):
    t = mp.EmbeddingTables([TABLE[:0]], bounds=bounds)
    assert t.forward(BATCH[0][:0], BATCH[1] * 0).tolist() == [[0, 0]]
    with pytest.raises(IndexError, match="table of 0 rows"):
        t.forward(*BATCH)


def test_a_step_that_warns_is_counted_once():
    t = mp.EmbeddingTables([TABLE], optimizer=mp.SGD(1), bounds="warn")
    with pytest.raises(RuntimeWarning, match="row 0 for 1 index"):
        t.backward(TABLE[:1], BATCH[0] * 2, BATCH[1], TABLE[0])
    assert (t.step, t.tables[0][:, 0].tolist()) == (1, [0, 1, 0, 1])


def test_a_weighted_step_checks_its_batch_once(monkeypatch):
    sources, compile_ = [], _dispatch.compile_function
    monkeypatch.setattr(
        _dispatch, "compile_function", lambda *a: sources.append(a[0]) or compile_(*a)
    )
    t = mp.EmbeddingTables([TABLE], optimizer=mp.SGD(1), out_dtype="f64")
    t.backward(TABLE[:1], *BATCH, TABLE[0])
    assert re.findall(r"bounds (\w+)", *sources) == ["error", "none"]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((TABLE[:1], BATCH[0] * 2, BATCH[1], TABLE[0]), IndexError, "index 4 at position 1"),
        ((TABLE[:1], BATCH[0], BATCH[1] * 2, TABLE[0]), ValueError, "offset 1 must be from 0 to 2"),
        ((TABLE, *BATCH), ValueError, "gradient must have 1 rows, but has 4"),
        (
            (TABLE[:1, :1], *BATCH),
            ValueError,
            "has 1 columns, but the features' widths add up to 2",
        ),
        ((TABLE[0], *BATCH), ValueError, "grad must have rank 2"),
        ((np.ones((1, 2)), *BATCH), TypeError, "every f64 value of grad"),
        ((TABLE[:1], *BATCH, TABLE[:, 0]), ValueError, "each of the 2 indices, but there are 4"),
        ((TABLE[:1], TABLE[0], BATCH[1]), TypeError, "indices must have dtype i32 or i64"),
        ((TABLE[:1], np.uint32(BATCH[0]), BATCH[1]), TypeError, "i32 or i64, but has u32"),
        ((TABLE[:1], *BATCH, BATCH[0]), TypeError, "per_sample_weights must have dtype f16"),
        ((TABLE[:1], *BATCH, TABLE), ValueError, "per_sample_weights must have rank 1"),
        ((TABLE[:1], BATCH[0], [0, 2]), TypeError, "offsets must be an array"),
        ((TABLE[:1], BATCH[0], BATCH[1][:0]), ValueError, "number of offsets"),
    ],
)
def test_a_wrong_step_changes_nothing(arguments, error, message):
    t = mp.EmbeddingTables([TABLE], optimizer=mp.SGD(1))
    before = t.state_dict()
    with pytest.raises(error, match=message):
        t.backward(*arguments)
    assert_same_state(t.state_dict(), before)


def train(t):
    return t.backward(TABLE[:1], *BATCH)


def train_at_nan():
    t = mp.EmbeddingTables([TABLE], optimizer=mp.SGD(1))
    t.optimizer.lr = float("nan")
    train(t)


Tables, adopt = mp.EmbeddingTables, mp.EmbeddingTables.from_buffer
BYTES = TABLE.view(np.uint8)
MISTAKES = {
    "at least one table": lambda: Tables([]),
    r"tables\[0\] must have rank 2": lambda: Tables(TABLE),
    r"tables\[0\] must be an array, but is list": lambda: Tables([[[1.0]]]),
    "must hold numbers, but has dtype object": lambda: Tables([TABLE.astype(object)]),
    r"tables\[0\] must be a dense tensor on the CPU": lambda: Tables([torch.eye(2).to_sparse()]),
    r"tables\[1\] must have dtype float32": lambda: Tables([TABLE, TABLE.astype(np.float16)]),
    "without a row_format, the tables' dtype": lambda: Tables([BYTES]),
    "with a row_format, the tables' dtype must be u8": lambda: Tables([TABLE], row_format="u8"),
    "8 bytes of scale and bias": lambda: Tables([BYTES[:, :7]], row_format="u8"),
    "for inference": lambda: Tables([BYTES], row_format="u8", optimizer=mp.SGD(1)),
    "every f32 value of tables": lambda: Tables([TABLE], acc="f16"),
    "pooling must be 'sum', 'mean' or 'none'": lambda: Tables([TABLE], pooling="max"),
    "needs one width": lambda: Tables([TABLE, TABLE.T], pooling="none"),
    r"feature_to_table\[1\] must be from 0 to 0": lambda: Tables([TABLE], feature_to_table=[0, 1]),
    "optimizer must be mp.SGD": lambda: Tables([TABLE], optimizer="sgd"),
    "per_sample_weights go with pooling sum": lambda: Tables([TABLE], pooling="mean").forward(
        *BATCH, TABLE[0]
    ),
    "max_gradient must be a number": lambda: Tables([TABLE]).row_gradients(
        TABLE[:1], *BATCH, max_gradient=torch.tensor(0.5)
    ),
    "backward needs an optimizer": lambda: train(Tables([TABLE])),
    "the 6 elements of shapes, but has 8": lambda: adopt(TABLE.ravel(), [(3, 2)]),
    "flat must be contiguous": lambda: adopt(TABLE[:, 0], [(2, 2)]),
    r"shapes\[0\] must be \(rows, D\)": lambda: adopt(TABLE.ravel(), [(-4, -2)]),
    "read-only": lambda: train(
        adopt(np.frombuffer(TABLE.tobytes(), np.float32), [(4, 2)], optimizer=mp.SGD(1))
    ),
    "lr must be 0 or more and finite in f32, but is nan": train_at_nan,
    "eps must be": lambda: mp.Adagrad(0.1, eps=0),
    r"betas\[1\] must be 0 or more and below 1": lambda: mp.Adam(0.1, (0.9, 1)),
    "weight_decay_mode must be": lambda: mp.RowwiseAdagrad(0.1, weight_decay_mode="l1"),
    "max_gradient must be 0 or more": lambda: mp.SGD(0.1, max_gradient=-1),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistakes_are_named(message):
    with pytest.raises((TypeError, ValueError), match=message):
        MISTAKES[message]()


UPDATE = """
!w = memref<6xf32>
!i = tensor<2xi32>
!g = tensor<2x2xf32>
func.func private @update(%w: !w, %i: !i, %g: !g) {
  %layout = arith.constant dense<[[0, 3, 2]]> : tensor<1x3xi64>
  %features = arith.constant dense<0> : tensor<1xi64>
  %offsets = arith.constant dense<[0, 1, 2]> : tensor<3xi32>
  %width = arith.constant 2 : index
  %lr = arith.constant 0.5 : f64
  mp.embedding_bag_update %w, %g max_width %width optimizer sgd(%lr)
      bags(%layout, %features, %i, %offsets : tensor<1x3xi64>, tensor<1xi64>, !i, tensor<3xi32>)
      pooling sum bounds error index i32 acc f32 : !w, !g
  return
}
"""
TWO_UPDATES = """
func.func @f(%w: !w, %all: tensor<4xi32>, %g: !g, %scales: tensor<2xf32>) -> tensor<2x2xi8> {
  %first = tensor.extract_slice %all[0] [2] [1] : tensor<4xi32> to !i
  call @update(%w, %first, %g) : (!w, !i, !g) -> ()
  %second = tensor.extract_slice %all[2] [2] [1] : tensor<4xi32> to !i
  call @update(%w, %second, %g) : (!w, !i, !g) -> ()
  %q = mp.quantize %g scale(%scales : tensor<2xf32>) axis 0 : !g -> tensor<2x2xi8>
  return %q : tensor<2x2xi8>
}
"""


def test_a_later_op_fails_before_an_earlier_one_writes():
    f, w = mp.compile(UPDATE + TWO_UPDATES).f, np.zeros(6, np.float32)
    with pytest.raises(IndexError, match="index 3"):
        f(w, np.int32([0, 1, 1, 3]), TABLE[:2], TABLE[0])
    with pytest.raises(ValueError, match="finite"):
        f(w, np.int32([0, 1, 1, 2]), TABLE[:2], TABLE[0] * np.inf)
    assert not w.any()
    f(w, np.int32([0, 1, 1, 2]), TABLE[:2], TABLE[0])
    assert w.tolist() == [-0.5, -0.5, -1, -1, -0.5, -0.5]


TWO_UPDATES_IN_A_BRANCH = """
func.func @f(%w: !w, %first: !i, %second: !i, %g: !g, %count: i32) {
  %zero = arith.constant 0 : i32
  %taken = arith.cmpi ne, %count, %zero : i32
  scf.if %taken {
    func.call @update(%w, %first, %g) : (!w, !i, !g) -> ()
    func.call @update(%w, %second, %g) : (!w, !i, !g) -> ()
  }
  return
}
"""


def test_a_later_op_of_a_branch_fails_before_an_earlier_one_writes():
    f, w = mp.compile(UPDATE + TWO_UPDATES_IN_A_BRANCH).f, np.zeros(6, np.float32)
    with pytest.raises(IndexError, match="index 3"):
        f(w, np.int32([0, 1]), np.int32([1, 3]), TABLE[:2], 1)
    assert not w.any()
    f(w, np.int32([0, 1]), np.int32([1, 2]), TABLE[:2], 1)
    assert w.tolist() == [-0.5, -0.5, -1, -1, -0.5, -0.5]
