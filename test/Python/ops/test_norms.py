"""The norms, softmax and their gradients."""

import dataclasses

import numpy as np
import pytest
import torch

import mp_mlir as mp
from oracle import DTYPES, assert_same_bits, assert_same_values, finfo, narrow, widen
from row_ops import LAYER_NORMS, ROW_OPS, SOFTMAXES, LayerNorm, RmsNorm, Softmax, row_shapes

_SUMS_OVER_ROWS = ("dweight", "dbias")


def _assert_same_results(results, expected):
    for name in expected:
        assert_same_bits(results[name], expected[name])


@pytest.mark.parametrize("op", ROW_OPS, ids=str)
def test_against_float64(op, row_target, rng):
    for shape in row_shapes(rng):
        operands = op.draw(rng, shape)
        op.check(operands, op.run(operands, row_target))


@pytest.mark.parametrize("op", ROW_OPS, ids=str)
def test_groups_of_any_size_and_rows_too_wide_for_scratch(op, row_target, rng):
    for shape in [*((m, 21) for m in range(1, 18)), (3, 32768), (3, 32769)]:
        operands = op.draw(rng, shape)
        op.check(operands, op.run(operands, row_target))


@pytest.mark.parametrize("op", ROW_OPS, ids=str)
def test_rows_of_any_offset_and_scale(op, row_target, rng):
    operands = op.draw(rng, (6, 203))
    offsets, scales = np.array([[1000, -300, 50, 0, 0, 1], [8, 2, 1, 5000, 1e-3, 0.02]])[..., None]
    operands["x"] = narrow(offsets + scales * widen(operands["x"]), op.dtype)
    op.check(operands, op.run(operands, row_target))


@pytest.mark.parametrize("op", ROW_OPS, ids=str)
def test_empty_tensors(op, row_target, rng):
    for m, n in [(0, 19), (3, 0), (0, 0)]:
        results = op.run(op.draw(rng, (m, n)), row_target)
        assert results["y"].shape == results["dx"].shape == (m, n)
        for name in results.keys() & _SUMS_OVER_ROWS:
            assert_same_bits(results[name], np.zeros(n, DTYPES[op.weight or op.dtype]))


@pytest.mark.parametrize("op", ROW_OPS, ids=str)
def test_deterministic_on_any_thread_count(op, row_target, rng):
    for shape in [(1031, 131), (37, 4099)]:
        operands = op.draw(rng, shape)
        mp.set_num_threads(1)
        expected = op.run(operands, row_target)
        for threads in (2, 3, 7):
            mp.set_num_threads(threads)
            _assert_same_results(op.run(operands, row_target), expected)


@pytest.mark.parametrize("op", ROW_OPS, ids=str)
def test_rows_are_batch_invariant(op, row_target, rng):
    operands = op.draw(rng, (301, 333))
    # Nor on the values of its neighbours.
    operands["x"][[1, 150], 7] = np.nan, np.inf
    whole = op.run(operands, row_target)
    for rows in [slice(0, 1), slice(2, 5), slice(151, 290), slice(300, 301)]:
        part = op.run({**operands, **{n: operands[n][rows] for n in ("x", "dy")}}, row_target)
        for name in part.keys() - _SUMS_OVER_ROWS:
            assert np.isfinite(widen(part[name])).all()
            assert_same_bits(part[name], whole[name][rows])


@pytest.mark.parametrize("op", ROW_OPS, ids=str)
def test_any_strides(op, rng):
    operands = op.draw(rng, (13, 45))
    expected = op.run(operands, "host")
    for place in [
        np.asfortranarray,
        lambda array: np.repeat(array, 2, axis=-1)[..., ::2],
        lambda array: np.repeat(array, 3, axis=0)[1::3],
        lambda array: np.flip(np.flip(array).copy()),
    ]:
        _assert_same_results(op.run(operands, "host", place), expected)

    repeated = {**operands, "x": np.broadcast_to(operands["x"][0], (13, 45))}
    op.check(repeated, op.run(repeated, "host"))


@pytest.mark.parametrize(
    ("op", "shape"),
    [
        (LayerNorm("f32", axis=0), (37,)),
        (LayerNorm("f32", axis=0), (3, 5, 7)),
        (LayerNorm("f32", axis=-2), (3, 5, 7)),
        (LayerNorm("f16", "f16", "f32", axis=2), (3, 5, 19)),
        (RmsNorm("f16", axis=1), (3, 5, 7)),
        (RmsNorm("bf16", "bf16", axis=-2), (2, 3, 5, 7)),
        (Softmax("f32", axis=0), (37,)),
        (Softmax("bf16", axis=0), (19, 35)),
        (Softmax("f16", axis=1), (3, 19, 9)),
        (Softmax("f32", axis=3), (2, 3, 5, 19)),
    ],
    ids=str,
)
def test_any_axis(op, shape, rng):
    operands = op.draw(rng, shape)
    op.check(operands, op.run(operands, "host"))


@pytest.mark.parametrize("weight", [None, "bf16"])
@pytest.mark.parametrize("bias", [None, "bf16"])
def test_paddle_composite_case(weight, bias, rng):
    op = LayerNorm("bf16", weight, bias, axis=1)
    operands = op.draw(rng, (2, 6, 6, 3))
    expected = op.run(operands, "host")
    op.check(operands, expected)

    # Paddle's parameters are flat.
    flat = {name: a if a.ndim == 4 else a.ravel() for name, a in operands.items()}
    if weight:
        expected |= {name: expected[name].ravel() for name in _SUMS_OVER_ROWS}
    _assert_same_results(op.run(flat, "host"), expected)


@pytest.mark.parametrize(
    "op", [LayerNorm("bf16", "bf16", "bf16", axis=1), RmsNorm("f16", axis=1)], ids=str
)
def test_dimensions_that_no_view_merges(op, rng):
    def with_gaps(array):
        return np.concatenate([array, np.full_like(array, np.nan)], -1)[..., : array.shape[-1]]

    operands = op.draw(rng, (4, 5, 7))
    _assert_same_results(op.run(operands, "host", with_gaps), op.run(operands, "host"))


def test_merged_dimensions_need_no_kernel_of_their_own(monkeypatch):
    mp.rms_norm(np.ones((2, 12), np.float16))
    monkeypatch.setattr(mp._native, "compile", None)
    batch = np.ones((4, 3, 1, 4), np.float16)
    for x in [batch, batch[::2], batch[:, :2], torch.from_numpy(batch)[1:]]:
        assert mp.rms_norm(x, axis=1).shape == x.shape


@pytest.mark.parametrize(
    "op", [LayerNorm("bf16", "bf16", "bf16", axis=1), RmsNorm("f16", axis=1), SOFTMAXES[0]], ids=str
)
def test_out(op, rng):
    operands = op.draw(rng, (4, 35) if op in SOFTMAXES else (4, 5, 7))
    expected = op.run(operands, "host")["y"]
    for out in [np.empty_like(expected), np.empty_like(expected, order="F"), operands["x"]]:
        assert op.forward(operands, "host", out=out) is out
        assert_same_bits(out, expected)


@torch.no_grad()
def test_torch_in_gives_torch_out(rng):
    op = LayerNorm("f32", axis=1)
    operands = op.draw(rng, (4, 5, 7))
    results = op.run(operands, "host", lambda array: torch.nn.Parameter(torch.as_tensor(array)))
    _assert_same_results({n: t.numpy() for n, t in results.items()}, op.run(operands, "host"))


@pytest.mark.parametrize("op", [LAYER_NORMS["bf16"], RmsNorm("f16"), Softmax("f32")], ids=str)
def test_the_interpreter_agrees(op, rng):
    with mp.testing.checked():
        op.run(op.draw(rng, (5, 43)), "host")


def test_a_large_mean_does_not_swamp_the_variance(row_target):
    x = np.array([[40000, 40001, 40002, 40003]], np.float32)
    y, mean, variance = mp.layer_norm(x, return_stats=True, target=row_target)
    assert (mean[0], variance[0]) == (40001.5, 1.25)
    # Half a unit of the six decimals, and four of f32.
    tolerance = 5e-7 + 4 * 2.0**-23
    np.testing.assert_allclose(y[0], [-1.341635, -0.447212, 0.447212, 1.341635], 0, tolerance)


def test_a_constant_row_gives_zeros(row_target):
    for n in (3, 1001, 4099):
        x = np.repeat(np.array([[40000.1], [-1e10 / 3], [0.1]], np.float32), n, axis=1)
        y, mean, variance = mp.layer_norm(x, return_stats=True, target=row_target)
        assert_same_values(y, np.zeros_like(x))
        assert_same_values(mean, x[:, 0])
        assert_same_values(variance, np.zeros(3, np.float32))


@pytest.mark.parametrize("norm", [mp.layer_norm, mp.rms_norm])
def test_an_epsilon_too_small_for_f16(norm, row_target):
    zeros = np.zeros((2, 37), np.float16)
    assert_same_values(norm(zeros, eps=1e-12, target=row_target), zeros)


def test_sums_over_rows_do_not_stall_in_bf16(row_target, rng):
    op = LAYER_NORMS["bf16"]
    operands = op.draw(rng, (1600, 20))
    operands["dy"][:] = 1
    operands["x"][:] = [1, -1] * 10
    results = op.run(operands, row_target)
    assert results["dbias"].tolist() == [1600] * 20
    assert results["dweight"].tolist() == [1600, -1600] * 10


def test_the_gradient_of_a_wide_row_is_summed_in_blocks(target):
    n = 2**20
    x = np.resize(np.float32([1, -1]), (1, n))
    dy, weight = np.full((1, n), 0.1, np.float32), np.ones(n, np.float32)
    mean, variance = np.zeros(1, np.float32), np.ones(1, np.float32)
    dx, _, _ = mp.layer_norm_grad(dy, x, mean, variance, weight, target=target)
    # A constant dy cancels its mean, but for 512 blocks of at most 256 terms a lane. One chain
    # of all terms would be 1% off.
    assert np.abs(dx).max() <= 0.1 * (512 + 256) * 2.0**-24


def test_dy_may_be_narrower_than_x(rng):
    x, dy = rng.standard_normal((2, 3, 70), np.float32)
    dy = dy.astype(np.float16)
    _, *statistics = mp.layer_norm(x, return_stats=True)
    for differentiate in (
        lambda g: mp.layer_norm_grad(g, x, *statistics),
        lambda g: mp.rms_norm_grad(g, x),
        lambda g: [mp.softmax_grad(g, mp.softmax(x))],
    ):
        wide = differentiate(dy.astype(np.float32))
        for result, expected in zip(differentiate(dy), wide, strict=True):
            assert_same_bits(result, expected)


def test_epsilon_is_used(rng):
    for op in (LAYER_NORMS["f32"], RmsNorm("f32", "f32")):
        op = dataclasses.replace(op, eps=3)
        operands = op.draw(rng, (3, 20))
        op.check(operands, op.run(operands, "host"))


@pytest.mark.parametrize("op", SOFTMAXES, ids=str)
def test_masked_logits(op, row_target, rng):
    operands = op.draw(rng, (70, 70))
    for mask in [~np.tri(70, dtype=bool), np.tri(70, k=-1, dtype=bool)]:
        masked = {**operands, "x": narrow(np.where(mask, -np.inf, widen(operands["x"])), op.dtype)}
        results = op.run(masked, row_target)
        op.check(masked, results)
        assert not widen(results["y"])[mask].any()
        assert not widen(results["dx"])[mask].any()


@pytest.mark.parametrize("op", SOFTMAXES, ids=str)
def test_extreme_logits(op, row_target):
    top = float(finfo(op.dtype).max)
    rows = {
        (top, top): (0.5, 0.5),
        (-top, -top): (0.5, 0.5),
        (top, -top): (1, 0),
        (-1000, 0): (0, 1),
        (-np.inf, -top): (0, 1),
        (-np.inf, -np.inf): (np.nan, np.nan),
        (np.inf, 0): (np.nan, np.nan),
        (0, np.nan): (np.nan, np.nan),
    }
    for n in (2, 67):
        x, expected = np.full((len(rows), n), -np.inf), np.zeros((len(rows), n))
        x[:, [0, -1]], expected[:, [0, -1]] = list(rows), list(rows.values())
        expected[np.isnan(expected[:, 0])] = np.nan
        y = op.forward({"x": narrow(x, op.dtype)}, row_target)
        assert_same_values(y, narrow(expected, op.dtype))


def test_the_tolerances_catch_a_result_one_unit_further_off(rng):
    op = LAYER_NORMS["bf16"]
    operands = op.draw(rng, (4, 50))
    results = op.run(operands, "host")
    for name in ("y", "dx", *_SUMS_OVER_ROWS):
        wrong = (results[name].view(np.uint16) + 1).view(DTYPES["bf16"])
        with pytest.raises(AssertionError, match=f"{name} of .* is wrong"):
            op.check(operands, {**results, name: wrong})
