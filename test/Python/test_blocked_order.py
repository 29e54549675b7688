"""Products, bags and their gradients have the bits of the blocked order, as NumPy follows it.

`checked` holds the interpreter to the same bits.
"""

import numpy as np
import pytest

import mp_mlir as mp
import ptxsim  # noqa: F401
from oracle import assert_same_bits, normal, sum_in_blocks

# Around the ends of a block and of a group, and trees of 2, 3, 4, 5 and 7 groups.
LENGTHS = [0, 1, 64, 65, 129, 2048, 2049, 4096, 3 * 2048, 3 * 2048 + 1, 4 * 2048 + 70, 13000]


@pytest.mark.parametrize("dtype", ["f32", "f64"])
def test_products_without_fma(rng, dtype):
    for k in LENGTHS:
        a, b, bias = (normal(rng, shape, dtype) for shape in [(2, k), (k, 3), 3])
        with mp.testing.checked():
            result = mp.matmul(a, b, bias=bias, acc=dtype, target="x86-64")
        assert_same_bits(result, sum_in_blocks(a.T[:, :, None] * b[:, None]) + bias)


@pytest.mark.parametrize("dtype", ["f32", "f64"])
def test_the_fma_tile_has_the_bits_of_the_cpu(rng, dtype):
    if not mp.target_runs_here("x86-64-v3"):
        pytest.skip("this CPU has no FMA")
    for k in [65, 2048, 2049, 4 * 2048 + 70]:
        a, b = normal(rng, (9, k), dtype), normal(rng, (k, 40), dtype)
        results = [mp.matmul(a, b, acc=dtype, target=target) for target in ["sm_90", "x86-64-v3"]]
        assert_same_bits(*results)


@pytest.mark.parametrize(
    ("target", "acc"), [("x86-64", "f32"), ("host", "f32"), ("host", "f64"), ("sm_90", "f32")]
)
def test_bags(rng, target, acc):
    # Bags of several groups take at most 256 columns at once.
    for width, lengths in [(3, LENGTHS), (261, [2049, 70, 2100])]:
        table = normal(rng, (50, width), acc)
        offsets = np.cumsum([5, *lengths])
        indices, weights = rng.integers(-1, 50, offsets[-1]), normal(rng, offsets[-1], "f32")
        options = {"acc": acc, "out_dtype": acc, "allow_pruned": True, "target": target}
        tables = mp.EmbeddingTables([table], **options)
        terms = table[indices] * np.where(indices < 0, 0, weights)[:, None]
        expected = np.stack([sum_in_blocks(bag) for bag in np.split(terms, offsets)[1:-1]])
        assert_same_bits(tables.forward(indices, offsets, weights), expected)
        if width == 3:
            with mp.testing.checked():
                tables.forward(indices, offsets, weights)


def test_the_mean_of_a_bag_of_2_to_the_25_ones():
    """One chain stalls at half of the sum."""
    tables = mp.EmbeddingTables([np.ones((1, 2), np.float32)], pooling="mean")
    result = tables.forward(np.zeros(2**25, np.int32), np.int32([0, 2**25]))
    assert result.tolist() == [[1, 1]]


@pytest.mark.parametrize("target", ["x86-64", "host", "sm_90"])
def test_gradients_of_rows(rng, target):
    counts = LENGTHS[1:] if target != "sm_90" else [1, 64, 65, 129, 2049, 2 * 2048 + 70]
    indices = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    grad, weights = normal(rng, (1, 19), "f32"), normal(rng, len(indices), "f32")
    tables = mp.EmbeddingTables([np.zeros((len(counts), 19), np.float32)], target=target)
    _, sums = tables.row_gradients(grad, indices, np.int64([0, len(indices)]), weights)
    expected = [sum_in_blocks(weights[indices == row, None] * grad) for row in range(len(counts))]
    assert_same_bits(sums, np.stack(expected))
