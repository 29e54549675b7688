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


CONVOLUTION = """func.func @f(%x: !x, %w: !x, %y: !x) -> !x {
  %r = linalg.conv_1d_nwc_wcf ins(%x, %w : !x, !x) outs(%y : !x) -> !x
  return %r : !x
}"""


def test_a_gpu_sums_the_window_of_a_convolution_as_one_sum(rng):
    f = mp.compile("!x = tensor<?x?x?xf32>\n" + CONVOLUTION, "sm_90").f
    for window, channels in [(3, 0), (1, 1), (8, 8), (5, 13), (2, 1024), (3, 683), (7, 1500)]:
        shapes = [(1, window + 1, channels), (window, channels, 2), (1, 2, 2)]
        # Products of f16 values are exact, whether they fuse or not.
        x, w, y = (normal(rng, shape, "f16").astype(np.float32) for shape in shapes)
        with mp.testing.checked():
            result = f(x, w, y)
        sums = [sum_in_blocks((x[0, i : i + window, :, None] * w).reshape(-1, 2)) for i in (0, 1)]
        assert_same_bits(result, np.stack(sums) + y)


@pytest.mark.parametrize("order", "CF")
def test_gemv_on_a_gpu_restarts_its_chains(order):
    """After a first term of 2^24, a chain loses every 1 that follows."""
    a, b = np.ones((1, 2**16 + 77), np.float32), np.ones((2**16 + 77, 4), np.float32, order)
    a[0, 0], a[0, 1 : 2**15], a[0, -1] = 2**24, 0, 0
    with mp.testing.checked():
        result = mp.matmul(a, b, target="sm_90")
    assert result.tolist() == [[2**24 + 2**15 + 76] * 4]


def test_a_gpu_restarts_its_chains_over_rows():
    source = """!v = tensor<4xf32>
    func.func @f(%x: tensor<?x4xf32>, %y: !v) -> !v {
      %zero = arith.constant 0.0 : f32
      %z = linalg.fill ins(%zero : f32) outs(%y : !v) -> !v
      %r = linalg.reduce { arith.addf } ins(%x : tensor<?x4xf32>) outs(%z : !v) dimensions = [0]
      return %r : !v
    }"""
    x = np.ones((128 * 600, 4), np.float32)
    x[0], x[1:256] = 2**24, 0
    result = mp.compile(source, "sm_90").f(x, np.zeros(4, np.float32))
    assert result.tolist() == [2**24 + len(x) - 256] * 4


def test_a_product_over_several_loops_is_a_product_over_one(rng, row_target):
    source = """!a = tensor<?x?x?xf32>
    !c = tensor<?x?xf32>
    func.func @f(%a: !a, %b: !a, %c: !c) -> !c {
      %r = linalg.contract indexing_maps = [affine_map<(m, n, i, j) -> (m, i, j)>,
        affine_map<(m, n, i, j) -> (j, i, n)>, affine_map<(m, n, i, j) -> (m, n)>]
        ins(%a, %b : !a, !a) outs(%c : !c) -> !c
      return %r : !c
    }"""
    a, b, c = (normal(rng, shape, "f32") for shape in [(2, 47, 90), (90, 47, 3), (2, 3)])
    with mp.testing.checked():
        result = mp.compile(source, row_target).f(a, b, c)
    flat = a.reshape(2, -1), b.swapaxes(0, 1).reshape(-1, 3)
    assert_same_bits(result, mp.matmul(*flat, target=row_target) + c)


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
