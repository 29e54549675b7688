"""Lookups in embedding tables, for each type and way of pooling."""

import numpy as np
import pytest
import torch

import mp_mlir as mp
from bags import FEATURES, SHAPES, Model, draw_batch, draw_tables
from oracle import DTYPES, assert_same_bits, assert_same_values, narrow, normal, small_integers

ROWS = [SHAPES[table][0] for table in FEATURES]

# Table type, result type, pooling, index type, weights' type, pruned.
KERNELS = [
    ("f32", "f32", "sum", np.int32, None, False),
    ("f16", "bf16", "sum", np.int64, "f16", True),
    ("bf16", "f16", "mean", np.int32, None, True),
    ("f16", "f32", "none", np.int64, None, True),
]


@pytest.mark.parametrize(("dtype", "out", "pooling", "index", "weighted", "pruned"), KERNELS)
def test_lookups(row_target, rng, dtype, out, pooling, index, weighted, pruned):
    shapes = [(rows, 43) for rows, _ in SHAPES] if pooling == "none" else SHAPES
    options = {"pooling": pooling, "out_dtype": out, "allow_pruned": pruned, "target": row_target}
    for samples, skipped in [(0, 0), (1, 0), (5, 3)]:
        batch = draw_batch(rng, ROWS, samples, dtype=index, skipped=skipped, pruned=pruned)

        def run(values, batch=batch):
            tables = [values(rng, shape, dtype) for shape in shapes]
            weights = values(rng, len(batch[0]), weighted) if weighted else None
            t = mp.EmbeddingTables(tables, feature_to_table=FEATURES, **options)
            exact = Model(tables, FEATURES, pooling).forward(*batch, weights).detach()
            return t.forward(*batch, weights), exact

        # Only the mean's division and the last rounding are inexact on these.
        result, exact = run(small_integers)
        assert_same_values(result, narrow(narrow(exact, "f32"), out))
        with mp.testing.checked():
            run(normal)


@pytest.mark.parametrize("acc", ["f16", "f32", "f64"])
def test_the_sum_is_in_the_accumulator(acc):
    t = mp.EmbeddingTables([np.ones((1, 3), np.float16)], acc=acc)
    result = t.forward(np.zeros(4096, np.int32), np.array([0, 4096], np.int32))
    assert result.tolist() == [[2048 if acc == "f16" else 4096] * 3]


@pytest.mark.parametrize("index", [torch.int32, torch.int64])
@pytest.mark.parametrize("offset", [torch.int32, torch.int64])
def test_indices_and_offsets_may_differ_in_width(rng, index, offset):
    table = torch.randn(20, 9)
    indices, offsets = map(torch.from_numpy, draw_batch(rng, [20], 7))
    result = mp.EmbeddingTables([table]).forward(indices.to(index), offsets.to(offset))
    expected = torch.nn.functional.embedding_bag(
        indices, table, offsets, mode="sum", include_last_offset=True
    )
    assert torch.equal(result, expected)


@pytest.mark.parametrize(("row_format", "name"), [("u8", "byte"), ("u4", "4bit")])
def test_pytorchs_quantized_rows(row_target, rng, row_format, name):
    quantized = torch.ops.quantized
    tables = [
        getattr(quantized, f"embedding_bag_{name}_prepack")(torch.randn(12, width))
        for width in [2, 6, 16, 34, 70, 128]
    ]
    t = mp.EmbeddingTables(tables, row_format=row_format, target=row_target)
    values = [getattr(quantized, f"embedding_bag_{name}_unpack")(table) for table in tables]
    each_row = torch.arange(12, dtype=torch.int32).repeat(6), torch.arange(73, dtype=torch.int32)
    assert torch.equal(t.forward(*each_row), torch.cat(values, 1))
    with mp.testing.checked():
        t.forward(*draw_batch(rng, [12] * 6, 4))


def test_every_width(row_target, rng):
    """The last step over a row may overlap the one before it."""
    tables = [small_integers(rng, (4, width), "f32") for width in range(270)]
    t = mp.EmbeddingTables(tables, optimizer=mp.SGD(1), target=row_target)
    model, batch = Model(tables, range(270), optimizer=t.optimizer), draw_batch(rng, [4] * 270, 2)
    result = t.forward(*batch)
    np.testing.assert_array_equal(result, model.forward(*batch).detach())
    t.backward(result, *batch)
    model.backward(result, *batch)
    for ours, exact in zip(t.tables, model.tables, strict=True):
        np.testing.assert_array_equal(ours, exact.detach())


def test_500_tables_share_the_kernel_of_one(rng):
    shapes = [(int(rows), int(width)) for rows, width in rng.integers(1, 40, (500, 2))]
    tables = [small_integers(rng, shape, "f32") for shape in shapes]
    batch = draw_batch(rng, [rows for rows, _ in shapes], 3)
    mp.EmbeddingTables(tables[:1]).forward(*draw_batch(rng, [shapes[0][0]], 1))
    compiled = mp._dispatch.compile_function.cache_info().misses
    result = mp.EmbeddingTables(tables).forward(*batch)
    assert mp._dispatch.compile_function.cache_info().misses == compiled
    np.testing.assert_array_equal(result, Model(tables, range(500)).forward(*batch).detach())


def test_deterministic_on_any_thread_count(rng):
    t = mp.EmbeddingTables(draw_tables(rng, "f32"), feature_to_table=FEATURES)
    batch = draw_batch(rng, ROWS, 300, longest=30)
    results = []
    for threads in [1, 2, 7]:
        mp.set_num_threads(threads)
        results.append(t.forward(*batch))
        assert_same_bits(results[-1], results[0])


@pytest.mark.parametrize("offsets", [[0, 0, 0], [0, 0, 2]])
def test_the_mean_of_an_empty_bag_is_zero(offsets):
    t = mp.EmbeddingTables([np.ones((3, 5), np.float32)], pooling="mean")
    result = t.forward(np.zeros(offsets[-1], np.int32), np.array(offsets, np.int32))
    assert result.tolist() == [[0] * 5, [min(offsets[-1], 1)] * 5]


def test_a_column_slice_equals_its_dense_copy(rng):
    wide, batch = normal(rng, (10, 50), "f32"), draw_batch(rng, [10], 6)
    sliced, dense = (mp.EmbeddingTables([t]) for t in (wide[:, 3:20], wide[:, 3:20].copy()))
    assert_same_bits(sliced.forward(*batch), dense.forward(*batch))


def test_strided_indices_and_out(rng):
    t = mp.EmbeddingTables([normal(rng, (10, 5), "f32")])
    indices, offsets = draw_batch(rng, [10], 6)
    out = np.zeros((6, 9), np.float32)
    t.forward(indices.repeat(2)[::2], offsets[::-1].copy()[::-1], out=out[:, 2:7])
    assert_same_bits(out[:, 2:7], t.forward(indices, offsets))
    assert not out[:, [0, 1, 7, 8]].any()


@pytest.mark.parametrize("dtype", ["f32", "bf16"])
def test_tables_are_copied_and_a_buffer_is_adopted(dtype):
    flat = np.arange(10).astype(DTYPES[dtype])
    copied = mp.EmbeddingTables([flat[:4].reshape(2, 2), flat[4:].reshape(2, 3)])
    adopted = mp.EmbeddingTables.from_buffer(flat, [(2, 2), (2, 3)])
    batch = np.array([1, 0], np.int32), np.array([0, 1, 2], np.int32)
    flat[2] = -1
    assert copied.forward(*batch).tolist() == [[2, 3, 4, 5, 6]]
    assert adopted.forward(*batch).tolist() == [[-1, 3, 4, 5, 6]]
    copied.tables[1][0] = 0
    assert copied.forward(*batch).tolist() == [[2, 3, 0, 0, 0]]
