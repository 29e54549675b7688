"""Embedding gradients and fused optimizers, against float64 PyTorch and the interpreter."""

import copy
import mmap
import pickle
import warnings

import numpy as np
import pytest
import torch

import mp_mlir as mp
from bags import FEATURES, SHAPES, Model, assert_same_state, draw_batch, draw_tables
from oracle import assert_same_values, narrow, normal, small_integers, widen
from processes import run_python

ROWS = [SHAPES[table][0] for table in FEATURES]
EPS = 2.0**-24

OPTIMIZERS = {
    "sgd": mp.SGD(0.1),
    "adagrad": mp.Adagrad(0.1, eps=0.01, max_gradient=1.5),
    "rowwise": mp.RowwiseAdagrad(0.1, eps=0.01),
    "rowwise_l2": mp.RowwiseAdagrad(0.1, eps=0.01, weight_decay=0.3),
    "rowwise_decoupled": mp.RowwiseAdagrad(0.1, 0.01, 0.3, "decoupled"),
    "adam": mp.Adam(0.1, (0.8, 0.9), eps=0.01, weight_decay=0.3),
}


def draw_step(rng, t, samples, values=normal, *, weighted=False, rows=ROWS, **options):
    """Returns the arguments of `backward`."""
    indices, offsets = draw_batch(rng, rows, samples, **options)
    grad = values(rng, t.forward(indices, offsets).shape, "f32")
    return grad, indices, offsets, values(rng, len(indices), "f32") if weighted else None


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_steps_match_float64_pytorch(row_target, rng, name):
    tables, optimizer = draw_tables(rng, "f32"), copy.copy(OPTIMIZERS[name])
    t = mp.EmbeddingTables(
        tables, feature_to_table=FEATURES, optimizer=optimizer, target=row_target
    )
    model = Model(tables, FEATURES, optimizer=optimizer)
    for step in range(1, 6):
        # Gradients are summed exactly, so that all the error is that of the update.
        batch = draw_step(rng, t, 3, lambda *a: 2 * small_integers(*a), longest=3)
        assert t.backward(*batch) is None
        model.backward(*batch)
        optimizer.lr *= 0.5
        # An update is fewer than 16 roundings and one mean of squares, on values below 8.
        for ours, exact in zip(t.tables, model.tables, strict=True):
            np.testing.assert_allclose(ours, exact.detach(), rtol=0, atol=step * 16 * 8 * EPS)
    assert t.step == 5


# Table type, optimizer, pooling, index type, weighted, pruned, stochastic.
MIXES = [
    ("f16", "sgd", "sum", np.int64, True, True, False),
    ("bf16", "adam", "mean", np.int32, False, True, True),
    ("f16", "rowwise_l2", "none", np.int32, False, False, True),
    ("f32", "adagrad", "sum", np.int32, True, False, False),
]


@pytest.mark.parametrize(
    ("dtype", "name", "pooling", "index", "weighted", "pruned", "noisy"), MIXES
)
def test_steps_match_the_interpreter(
    row_target, rng, dtype, name, pooling, index, weighted, pruned, noisy
):
    shapes = [(rows, 21) for rows, _ in SHAPES] if pooling == "none" else SHAPES
    t = mp.EmbeddingTables(
        draw_tables(rng, dtype, shapes),
        feature_to_table=FEATURES,
        optimizer=OPTIMIZERS[name],
        pooling=pooling,
        allow_pruned=pruned,
        stochastic_rounding=noisy,
        seed=5,
        target=row_target,
    )
    for samples in [0, 2, 3]:
        batch = draw_step(rng, t, samples, weighted=weighted, dtype=index, pruned=pruned, skipped=2)
        with mp.testing.checked():
            t.backward(*batch)


@pytest.mark.parametrize(("samples", "longest"), [(4, 6), (1, 3000), (300, 20)])
def test_one_rounding_of_exact_sums(rng, samples, longest):
    """The larger batches have runs of one row that span several groups."""
    tables, optimizer = [small_integers(rng, shape, "f16") for shape in SHAPES], mp.SGD(2**-9)
    t = mp.EmbeddingTables(
        tables, feature_to_table=FEATURES, optimizer=optimizer, allow_pruned=True
    )
    model = Model(tables, FEATURES, optimizer=optimizer)
    options = {"weighted": True, "pruned": True, "dtype": np.int64, "longest": longest}
    batch = draw_step(rng, t, samples, small_integers, skipped=1, **options)
    # The weights' gradient is from the tables before the update.
    np.testing.assert_array_equal(t.backward(*batch), model.backward(*batch))
    for ours, exact in zip(t.tables, model.tables, strict=True):
        assert_same_values(ours, narrow(exact.detach(), "f16"))


@pytest.mark.parametrize("samples", [0, 3, 200])
def test_row_gradients(rng, samples):
    tables = draw_tables(rng, "f32")
    t, model = mp.EmbeddingTables(tables, feature_to_table=FEATURES), Model(tables, FEATURES)
    batch = draw_step(rng, t, samples, small_integers, weighted=True)
    with mp.testing.checked():
        rows, sums = t.row_gradients(*batch)
    model.differentiate(*batch)
    assert rows.tolist() == [[i, int(r)] for i, m in enumerate(model.touched) for r in m.nonzero()]
    for (table, row), summed in zip(rows, sums, strict=True):
        exact = model.tables[table].grad[row]
        np.testing.assert_array_equal(summed, np.pad(exact, (0, 136 - len(exact))))


@pytest.mark.parametrize("name", ["sgd", "rowwise_l2", "adam"])
def test_deterministic_on_any_thread_count(rng, name):
    shapes = [(3000, 33), (5, 8)]
    tables, states = draw_tables(rng, "f32", shapes), []
    indices, offsets = draw_batch(rng, [3000, 5, 3000], 1000, longest=20)
    indices[::2] = 3
    grad = normal(rng, (1000, 74), "f32")
    for threads in [1, 2, 7]:
        mp.set_num_threads(threads)
        t = mp.EmbeddingTables(tables, feature_to_table=[0, 1, 0], optimizer=OPTIMIZERS[name])
        t.backward(grad, indices, offsets)
        states.append(t.state_dict())
        assert_same_state(states[-1], states[0])


def make_noisy(tables, **options):
    options = {"feature_to_table": FEATURES, "pooling": "mean", "allow_pruned": True, **options}
    return mp.EmbeddingTables(
        tables, optimizer=OPTIMIZERS["adam"], stochastic_rounding=True, seed=3, **options
    )


def test_stochastic_rounding_is_unbiased():
    shape, steps, change = (64, 256), 8, 2.0**-13
    t = mp.EmbeddingTables(
        [np.ones(shape, np.float16)], optimizer=mp.SGD(change), stochastic_rounding=True
    )
    for _ in range(steps):
        t.backward(-np.ones(shape, np.float32), np.arange(64), np.arange(65))
    # Each step goes up by one unit of 2^-10 with a chance of 1/8, on its own.
    ups = (widen(t.tables[0]) - 1) * 2**10
    variance = steps * 7 / 64
    assert abs(ups.mean() - 1) < 5 * np.sqrt(variance / ups.size)
    assert abs(ups.var() / variance - 1) < 0.1


@pytest.mark.parametrize("resume", ["state_dict", "savez", "pickle"])
def test_resumed_training_equals_training_that_never_stopped(rng, resume, tmp_path):
    first = make_noisy(draw_tables(rng, "bf16"))
    batches = [draw_step(rng, first, 4) for _ in range(4)]
    for batch in batches[:2]:
        first.backward(*batch)
    assert len(first.tables) == len(SHAPES)
    saved = pickle.dumps(first) if resume == "pickle" else first.state_dict()
    if resume == "savez":
        np.savez(tmp_path / "state.npz", **saved)
        with np.load(tmp_path / "state.npz") as file:
            saved = dict(file)
    for batch in batches[2:]:
        first.backward(*batch)

    if resume == "pickle":
        second = pickle.loads(saved)
    else:
        second = make_noisy(draw_tables(rng, "bf16"))
        second.load_state_dict(saved)
    assert second.step == 2
    for batch in batches[2:]:
        second.backward(*batch)
    assert_same_state(second.state_dict(), first.state_dict())
    assert second.tables[3].tobytes() == first.tables[3].tobytes()


def test_the_names_of_stored_state():
    def list_names(name):
        t = mp.EmbeddingTables([torch.ones(2, 3).bfloat16()], optimizer=OPTIMIZERS[name])
        return {key: (value.dtype, *value.shape) for key, value in t.state_dict().items()}

    common = {"tables.0": (torch.bfloat16, 2, 3), "step": (torch.int64,)}
    full = (torch.float32, 2, 3)
    assert list_names("sgd") == common
    assert list_names("adagrad") == {**common, "adagrad_m.0": full}
    assert list_names("rowwise") == {**common, "rowwise_adagrad_m.0": (torch.float32, 2)}
    assert list_names("adam") == {**common, "adam_m.0": full, "adam_v.0": full}


@pytest.mark.parametrize(
    ("name", "value", "error", "message"),
    [
        ("adam_v.6", np.zeros((6, 135), np.float32), ValueError, r"shape \[6, 136\], but has"),
        ("adam_v.6", np.zeros((6, 136)), TypeError, "dtype float32, but has float64"),
        ("adam_v.6", "text", TypeError, "must be an array, but is str"),
        ("adam_v.6", None, ValueError, "lacks 'adam_v.6'"),
        ("adam_v.8", np.zeros(1), ValueError, "has the unknown 'adam_v.8'"),
        ("step", np.array(-1), ValueError, r"up to 2\^62, but is -1"),
    ],
)
def test_a_wrong_state_is_refused_whole(rng, name, value, error, message):
    t, state = (
        make_noisy(draw_tables(rng, "bf16")),
        make_noisy(draw_tables(rng, "bf16")).state_dict(),
    )
    before = t.state_dict()
    state = {key: array for key, array in {**state, name: value}.items() if array is not None}
    with pytest.raises(error, match=message):
        t.load_state_dict(state)
    assert_same_state(t.state_dict(), before)


def test_a_state_may_hold_views_of_the_tables():
    t = mp.EmbeddingTables([np.zeros((1, 2), np.float32), np.ones((1, 2), np.float32)])
    t.load_state_dict({"tables.0": t.tables[1], "tables.1": t.tables[0], "step": np.int64(0)})
    assert [table.tolist() for table in t.tables] == [[[1, 1]], [[0, 0]]]


def test_assigning_a_table_writes_it():
    t = mp.EmbeddingTables([np.zeros((1, 2), np.float32)])
    t.tables[0] = np.float32([[1, 2]])
    t.tables[0] += 1
    assert t.forward(np.int32([0]), np.int32([0, 1])).tolist() == [[2, 3]]
    with pytest.raises(ValueError, match="must keep its shape"):
        t.tables[0] = np.float32([1, 2])
    with pytest.raises(AttributeError):
        t.tables = []


def test_row_gradients_may_be_clamped():
    t = mp.EmbeddingTables([np.zeros((1, 2), np.float32)])
    batch = np.float32([[3, -0.25]]), np.int32([0, 0]), np.int32([0, 2])
    assert t.row_gradients(*batch, max_gradient=0.5)[1].tolist() == [[1, -0.5]]


def test_a_table_beyond_2_to_the_31_elements():
    rows, width = 32770, 65536
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
    flat = np.frombuffer(mmap.mmap(-1, rows * width * 2, flags), np.float16)
    t = mp.EmbeddingTables.from_buffer(flat, [(rows, width)], optimizer=mp.Adagrad(1))
    (table,) = t.tables
    table[32768], table[32769] = 5, 7
    batch = np.array([32768, 32769, 32768], np.int32), np.array([0, 1, 3], np.int32)
    assert np.unique(t.forward(*batch), axis=1).tolist() == [[5], [12]]
    t.backward(np.ones((2, width), np.float32), *batch)
    assert np.unique(table[[0, 1, 32767, 32768, 32769]], axis=1).T.tolist() == [[0, 0, 0, 4, 6]]


def test_no_step_copies_a_table_or_the_indices():
    growth = run_python("""
        import mmap
        import numpy as np
        import mp_mlir as mp

        # getrusage would start from the peak of the parent process.
        def get_peak():
            with open("/proc/self/status") as status:
                return int(status.read().split("VmHWM:")[1].split()[0]) * 1024

        flat = np.frombuffer(mmap.mmap(-1, 2**30, mmap.MAP_PRIVATE), np.float32)
        t = mp.EmbeddingTables.from_buffer(flat, [(2**26, 4)], optimizer=mp.Adam(1))
        few = np.array([0, 2**26 - 1], np.int32), np.array([0, 2], np.int32)
        many = np.ones(2**25, np.int32), np.array([0, 2**25], np.int32)
        grad = t.forward(*few) + 1
        t.backward(grad, *few)
        print(get_peak())
        before = get_peak()
        t.forward(*many)
        t.backward(grad, *few)
        print(get_peak() - before)
    """)
    assert int(growth[0]) < 2**30
    assert int(growth[1]) < 2**24


@pytest.mark.parametrize("pooling", ["sum", "mean"])
@pytest.mark.parametrize("name", ["sgd", "rowwise"])
def test_steps_match_fbgemm(rng, name, pooling):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        from benchmarks.peers.fbgemm import make_tables
    shapes, features = [(30, 8), (7, 36), (50, 128)], [0, 1, 1, 2]
    tables = [torch.from_numpy(table) for table in draw_tables(rng, "f32", shapes)]
    options = {"optimizer": OPTIMIZERS[name], "pooling": pooling, "feature_to_table": features}
    t, theirs = mp.EmbeddingTables(tables, **options), make_tables(tables, **options)
    for step in range(1, 5):
        batch = draw_step(rng, t, 4, rows=[30, 7, 7, 50], dtype=np.int64, longest=4)
        grad, indices, offsets = map(torch.from_numpy, batch[:3])
        # Either side rounds fewer than 32 times a step, on values below 8. A bag sums 4 rows.
        close = {"rtol": 0, "atol": 2 * step * 32 * 8 * EPS}
        result = theirs(indices, offsets)
        torch.testing.assert_close(
            t.forward(indices, offsets), result, rtol=0, atol=4 * close["atol"]
        )
        result.backward(grad)
        t.backward(grad, indices, offsets)
        torch.testing.assert_close(t.tables, theirs.split_embedding_weights(), **close)
