"""Embedding tables as CUDA kernels, on the simulator."""

import copy

import numpy as np
import pytest

import mp_mlir as mp
import ptxsim
from bags import FEATURES, SHAPES, Model, assert_same_state, draw_batch, draw_tables
from cuda_tools import assert_clean
from oracle import assert_same_bits, assert_same_values, narrow, normal, small_integers

CHIP = "sm_90"
ROWS = [SHAPES[table][0] for table in FEATURES]


def make(tables, target=CHIP, **options):
    return mp.EmbeddingTables(tables, feature_to_table=FEATURES, target=target, **options)


def upload(*arrays):
    return [None if array is None else ptxsim.to_device(array) for array in arrays]


def download(state):
    return {name: x if name == "step" else x.numpy() for name, x in state.items()}


def draw_step(rng, samples, values=normal, *, weighted=False, **options):
    indices, offsets = draw_batch(rng, ROWS, samples, **options)
    grad = values(rng, (samples, sum(SHAPES[table][1] for table in FEATURES)), "f32")
    return grad, indices, offsets, values(rng, len(indices), "f32") if weighted else None


@pytest.mark.parametrize(
    ("dtype", "pooling", "index", "weighted", "pruned"),
    [
        ("f32", "sum", np.int32, True, False),
        ("f16", "mean", np.int64, False, True),
        ("bf16", "none", np.int32, False, True),
    ],
)
def test_forward_has_the_bits_of_the_cpu(rng, dtype, pooling, index, weighted, pruned):
    shapes = [(rows, 40) for rows, _ in SHAPES] if pooling == "none" else SHAPES
    tables = draw_tables(rng, dtype, shapes)
    options = {"pooling": pooling, "allow_pruned": pruned, "out_dtype": dtype}
    for samples in [0, 1, 7]:
        _, *batch = draw_step(
            rng, samples, weighted=weighted, dtype=index, pruned=pruned, skipped=2
        )
        with mp.testing.checked():
            result = make(tables, **options).forward(*batch)
        assert_same_bits(result, make(tables, "host", **options).forward(*batch))


@pytest.mark.parametrize(("row_format", "trailer"), [("u8", "f32"), ("u4", "f16")])
def test_quantized_rows(rng, row_format, trailer):
    codes = [rng.integers(0, 256, shape, np.uint8) for shape in SHAPES]
    tables = [np.hstack([q, normal(rng, (len(q), 2), trailer).view(np.uint8)]) for q in codes]
    with mp.testing.checked():
        make(tables, row_format=row_format).forward(*draw_batch(rng, ROWS, 3))


@pytest.mark.parametrize(
    ("dtype", "optimizer", "options"),
    [
        ("f32", mp.Adagrad(0.1, eps=0.01, max_gradient=1.5), {"bounds": "none"}),
        ("f16", mp.RowwiseAdagrad(0.1, eps=0.01, weight_decay=0.3), {"pooling": "mean"}),
        ("bf16", mp.Adam(0.1, weight_decay=0.3), {"stochastic_rounding": True, "bounds": "ignore"}),
    ],
)
def test_steps_match_the_interpreter_in_any_order_of_blocks(rng, dtype, optimizer, options):
    tables = draw_tables(rng, dtype)
    t, other = (make(tables, optimizer=copy.copy(optimizer), **options) for _ in range(2))
    for samples in [0, 2, 9]:
        batch = draw_step(rng, samples, skipped=2)
        with mp.testing.checked():
            t.backward(*batch)
        with ptxsim.device(reverse=True):
            other.backward(*batch)
    assert t.step == 3
    assert_same_state(t.state_dict(), other.state_dict())


def test_long_runs_of_one_row_match_float64(rng):
    tables, optimizer = [small_integers(rng, shape, "f16") for shape in SHAPES], mp.SGD(2**-9)
    t = make(tables, optimizer=optimizer, allow_pruned=True)
    model = Model(tables, FEATURES, optimizer=optimizer)
    options = {"weighted": True, "pruned": True, "dtype": np.int64, "longest": 1500}
    batch = draw_step(rng, 1, small_integers, skipped=1, **options)
    np.testing.assert_array_equal(t.backward(*batch), model.backward(*batch))
    for ours, exact in zip(t.tables, model.tables, strict=True):
        assert_same_values(ours, narrow(exact.detach(), "f16"))


# Keys of one to four digits, and batches of less than a warp up to over 256 segments.
@pytest.mark.parametrize(
    ("rows", "count"),
    [(1, 1), (3, 700), (255, 31), (256, 257), (70_000, 9000), (200, 66_000), (2**25, 600)],
)
def test_sort_is_stable(rng, rows, count):
    """Unsorted indices would repeat a row, and an unstable sort would round a sum otherwise."""
    indices = rng.choice(rng.integers(0, rows, count // 3 + 1), count)
    batch = normal(rng, (count, 1), "f32"), indices, np.arange(count + 1)
    flat = np.zeros(rows, np.float16)
    ours, expected = (
        mp.EmbeddingTables.from_buffer(flat, [(rows, 1)], target=target).row_gradients(*batch)
        for target in (CHIP, "host")
    )
    np.testing.assert_array_equal(ours[0][:, 1], np.unique(indices))
    assert_same_bits(ours[1], expected[1])


def test_one_check_stops_both_parts_of_a_weighted_step(rng):
    t = make(upload(*draw_tables(rng, "f32")), "host", optimizer=mp.SGD(0.1))
    grad, indices, offsets, _ = draw_step(rng, 4)
    before, indices[-1] = download(t.state_dict()), 2**30
    with pytest.raises(IndexError, match=f"index {2**30}"):
        t.backward(*upload(grad, indices, offsets, np.ones(len(indices), np.float32)))
    assert_same_state(download(t.state_dict()), before)


def test_bad_input_is_named_and_changes_nothing(rng):
    tables = draw_tables(rng, "f16")
    t = make(upload(*tables), "host", optimizer=mp.RowwiseAdagrad(0.1, 0.01, 0.3), pooling="mean")
    grad, indices, offsets, _ = draw_step(rng, 4)
    before, at = download(t.state_dict()), offsets[8]
    with pytest.raises(IndexError, match=f"index 99 at position {at} of feature 2 .* of 30 rows"):
        t.backward(*upload(grad, np.where(np.arange(len(indices)) >= at, 99, indices), offsets))
    offsets[5] = -1
    with pytest.raises(ValueError, match=r"offset 5 must be from .* but is -1"):
        t.backward(*upload(grad, indices, offsets))
    assert_same_state(download(t.state_dict()), before)


@pytest.mark.parametrize("samples", [3, 1000])
def test_offsets_and_indices_are_repaired_as_on_the_cpu(rng, samples):
    tables = [normal(rng, (5, 1), "f32") for _ in SHAPES]
    indices = rng.integers(-1, 7, 4 * samples)
    offsets = np.linspace(0, len(indices), len(FEATURES) * samples + 1).astype(np.int64)
    offsets += rng.choice([0, 0, 0, -9, 2, 30], len(offsets))
    results, messages = [], []
    for target in (CHIP, "host"):
        with pytest.warns(RuntimeWarning) as caught:
            results.append(make(tables, target, bounds="warn").forward(indices, offsets))
        messages.append(str(caught[0].message))
    assert messages[0] == messages[1]
    assert_same_bits(*results)
    assert_same_bits(make(tables, bounds="ignore").forward(indices, offsets), results[1])


def test_an_index_into_no_rows_fails_even_if_bounds_are_ignored():
    tables = [np.ones((2, 1), np.float32), np.ones((0, 1), np.float32)]
    t = mp.EmbeddingTables(tables, bounds="ignore", target=CHIP)
    assert t.forward(np.array([7]), np.array([0, 1, 1])).tolist() == [[1, 0]]
    with pytest.raises(IndexError, match="outside its table of 0 rows"):
        t.forward(np.array([7]), np.array([0, 0, 1]))


@pytest.mark.parametrize(
    ("dtype", "optimizer", "options", "waits"),
    [
        ("f32", mp.Adagrad(0.1, max_gradient=1.5), {"bounds": "none"}, 0),
        ("bf16", mp.Adam(0.1), {"stochastic_rounding": True, "bounds": "ignore"}, 0),
        ("f16", mp.RowwiseAdagrad(0.1, 0.01, 0.3), {"pooling": "mean"}, 1),
        ("f32", mp.SGD(0.1), {"bounds": "warn"}, 0),
    ],
)
def test_device_arrays_wait_only_to_report(rng, dtype, optimizer, options, waits):
    tables, batch = draw_tables(rng, dtype), draw_step(rng, 5)
    t = make(upload(*tables), "host", optimizer=optimizer, **options)
    staged = make(tables, optimizer=optimizer, **options)
    on_device = upload(*batch)
    # The first call also loads the messages that the device can report.
    t.forward(*on_device[1:])
    with ptxsim.count() as forward:
        result = t.forward(*on_device[1:])
    with ptxsim.count() as backward:
        t.backward(*on_device)
    # The simulator counts both the copy to the host and the wait for it.
    assert forward.synchronizations == backward.synchronizations == 2 * waits
    assert_same_bits(result.numpy(), staged.forward(*batch[1:]))
    staged.backward(*batch)
    assert_same_state(download(t.state_dict()), staged.state_dict())


def test_no_single_thread_walks_the_batch(rng):
    t = mp.EmbeddingTables(
        [np.ones((300, 1), np.float32)], optimizer=mp.SGD(1), bounds="ignore", target=CHIP
    )

    def count_serial_instructions(bags):
        batch = np.ones((bags, 1), np.float32), rng.integers(0, 300, bags), np.arange(bags + 1)
        with ptxsim.count() as counts:
            t.backward(*batch)
        return sum(site.executions for site in counts.sites if "scalars" in site.kernel)

    assert count_serial_instructions(2000) == count_serial_instructions(20)


def test_rows_stream_and_nothing_spills(rng, tmp_path, monkeypatch):
    monkeypatch.setenv("MP_DUMP_DIR", str(tmp_path))
    # No other test has this target, so both kernels are compiled here.
    optimizer, table = mp.RowwiseAdagrad(0.1), normal(rng, (500, 128), "f32")
    t = mp.EmbeddingTables(upload(table), optimizer=optimizer, target="sm_80")
    batch = upload(*draw_batch(rng, [500], 16, longest=20))
    with ptxsim.count() as counts:
        t.backward(t.forward(*batch), *batch)
    for name in ("forward", "backward"):
        sites = [site for site in counts.sites if name in site.kernel]
        busiest = max(sites, key=lambda site: site.bytes)
        assert (busiest.width, 32 * busiest.sectors) == (16, busiest.bytes)
    dumps = list(tmp_path.glob("*.ptx"))
    assert len(dumps) == 2
    for ptx in dumps:
        for chip in ("sm_80", "sm_90"):
            assert_clean(ptx.read_text(), chip)


def test_ragged_rows_are_read_by_neighbouring_lanes(rng):
    t = mp.EmbeddingTables([normal(rng, (500, 127), "f32")], target=CHIP)
    with ptxsim.count() as counts:
        t.forward(*draw_batch(rng, [500], 16, longest=20))
    busiest = max(counts.sites, key=lambda site: site.bytes)
    assert busiest.bytes / (32 * busiest.sectors) >= 4 / 5


def test_state_moves_between_the_cpu_and_a_device(rng):
    tables = draw_tables(rng, "bf16")
    source = make(tables, "host", optimizer=mp.Adam(0.1))
    source.backward(*draw_step(rng, 3))
    flat = ptxsim.to_device(np.concatenate([table.ravel() for table in tables]))
    t = mp.EmbeddingTables.from_buffer(flat, SHAPES, optimizer=mp.Adam(0.1))
    assert t.tables[0].ptr == flat.ptr
    t.load_state_dict(source.state_dict())
    saved = t.state_dict()
    t.tables[3][...] = 0
    t.load_state_dict(saved)
    assert_same_state(download(t.state_dict()), source.state_dict())
    with pytest.raises(TypeError, match=r"tables\[1\] must be on the CPU, as tables\[0\] is"):
        mp.EmbeddingTables([tables[0], t.tables[0]])


def test_row_past_two_to_the_31_elements():
    """The simulator fails on any other row, which nothing has written."""
    rows, width = 2**25 + 1, 64
    flat = ptxsim.empty(rows * width, np.float16)
    t = mp.EmbeddingTables.from_buffer(flat, [(rows, width)], optimizer=mp.SGD(1))
    t.tables[0][-1] = 3
    batch = upload(np.int32([rows - 1]), np.int32([0, 1]))
    assert (t.forward(*batch).numpy() == 3).all()
    t.backward(ptxsim.to_device(np.ones((1, width), np.float32)), *batch)
    assert (t.tables[0][-1].numpy() == 2).all()


def test_launches_read_a_copy_of_a_host_argument_with_its_strides(rng):
    function = mp.compile(
        """!m = tensor<?x?xf32>
        func.func @f(%a: !m {mp.host}, %b: !m) -> !m {
          %c = arith.addf %a, %b : !m
          return %c : !m
        }""",
        CHIP,
    ).f
    for rows in (0, 3):
        a, b = normal(rng, (6, 9), "f32")[: 2 * rows : 2, 1:8], normal(rng, (rows, 7), "f32")
        on_device = ptxsim.to_device(b)
        with ptxsim.count() as counts:
            result = function(a, on_device)
        assert counts.synchronizations == 0
        assert_same_bits(result.numpy(), a + b)
    with pytest.raises((TypeError, ValueError), match="CPU"):
        function(on_device, on_device)
