"""Row programs on the simulator, against float64."""

import numpy as np
import pytest

import mp_mlir as mp
import ptxsim
from gpu import TARGET, aligned, launched, unaligned
from oracle import DTYPES, assert_same_bits, assert_same_values, hard_roundings, normal
from row_ops import LAYER_NORMS, RmsNorm, Softmax

OPS = [LAYER_NORMS["bf16"], LAYER_NORMS["f32"], RmsNorm("f64", "f64"), Softmax("f16")]
each_op = pytest.mark.parametrize("op", OPS, ids=str)


@each_op
def test_against_float64(op, rng):
    # Each size of team, and rows that are longer than its registers.
    shapes = [(5, 1), (3, 7), (9, 8), (6, 264), (2, 1001), (3, 1032), (2, 2056), (1, 9000)]
    for shape in [*shapes, (131, 24)]:
        operands = op.draw(rng, shape)
        op.check(operands, op.run(operands, TARGET, aligned))


@each_op
def test_bits_depend_on_neither_alignment_nor_order_nor_batch(op, rng):
    for shape in [(37, 40), (3, 2056), (1, 9000)]:
        operands = op.draw(rng, shape)
        expected = op.run(operands, TARGET, aligned)
        with ptxsim.device(reverse=True):
            for name, result in op.run(operands, TARGET, unaligned).items():
                assert_same_bits(result, expected[name])
        alone = {**operands, "x": operands["x"][1:2], "dy": operands["dy"][1:2]}
        for name, result in op.run(alone, TARGET).items():
            if name not in ("dweight", "dbias"):
                assert_same_bits(result, expected[name][1:2])


@each_op
def test_empty_tensors(op, rng):
    for shape in [(0, 8), (3, 0)]:
        operands = op.draw(rng, shape)
        expected = op.run(operands, "host")
        for name, result in op.run(operands, TARGET).items():
            assert_same_values(result, expected[name])


def test_empty_rows_take_no_time():
    _, counts = launched(lambda: mp.softmax(np.empty((2**40, 0), np.float16), target=TARGET))
    assert counts.launches == 0


def test_inputs_that_broke_other_systems():
    def normalize(values):
        return LAYER_NORMS["f32"].forward({"x": np.float32([values])}, TARGET, return_stats=True)[0]

    expected = [[-1.341635, -0.447212, 0.447212, 1.341635]]
    np.testing.assert_allclose(normalize([40000, 40001, 40002, 40003]), expected, atol=1e-6)
    assert not normalize([40000.1] * 1001).any()

    ones = np.ones((1600, 8), DTYPES["bf16"])
    operands = {"x": ones, "dy": ones, "weight": ones[0], "bias": ones[0]}
    assert (LAYER_NORMS["bf16"].run(operands, TARGET)["dbias"] == 1600).all()


def test_softmax_over_an_outer_axis(rng):
    op = Softmax("f32", axis=1)
    operands = op.draw(rng, (2, 70, 5))
    operands["x"][0, 3:] = -np.inf
    op.check(operands, op.run(operands, TARGET))


@pytest.mark.parametrize(
    ("source", "dtype", "options"),
    [
        ("f32", "f16", {}),
        ("f32", "bf16", {}),
        ("f64", "f16", {"rounding": "toward_zero"}),
        ("f32", "f8E4M3FN", {"saturate": True}),
        ("f32", "bf16", {"rounding": "stochastic", "seed": 7}),
    ],
)
def test_casts_round_as_the_cpu_does(source, dtype, options):
    x = hard_roundings(source, dtype)[::7]
    for given in (aligned(x[: x.size // 16 * 16]), unaligned(x[-1001:])):
        result = mp.cast(given, dtype, **options, target=TARGET)
        assert_same_values(result, mp.cast(given, dtype, **options))


def test_quantize_and_its_guard_on_tensor_data(rng):
    x, scale = normal(rng, (5, 33), "f32"), rng.uniform(0.01, 0.1, 33).astype(np.float32)
    with mp.testing.checked():
        q = mp.quantize(x, scale, 3, "i8", axis=1, target=TARGET)
        mp.dequantize(q, scale, 3, axis=1, target=TARGET)
    scale[20] = np.nan
    with pytest.raises(ValueError, match="'scale' must be"):
        mp.quantize(x, scale, 3, "i8", axis=1, target=TARGET)


def test_packing_counts_what_it_clamps(rng):
    w = normal(rng, (19, 70), "f32")
    w[3, 5], w[18, 69], w[7, 7] = 1e9, -np.inf, np.nan
    with pytest.warns(RuntimeWarning, match="clamped 2 weights"), mp.testing.checked():
        packed, counts = launched(lambda: mp.pack_weights(w, "f16", target=TARGET))
    assert "mp_pack_weights_linalg" in counts.kernels
    assert_same_values(packed.unpack(target=TARGET), np.clip(w, -65504, 65504).astype(np.float16))
