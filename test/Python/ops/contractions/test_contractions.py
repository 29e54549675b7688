"""matmul and linear on every target, against the interpreter and float64."""

import numpy as np
import pytest

import mp_mlir as mp
from contractions import (
    BLOCK_SHAPES,
    F16,
    F16_ACCUMULATOR,
    F16_TRANSPOSED,
    KERNELS,
    LINEAR,
    Kernel,
    small_shapes,
)
from oracle import (
    DTYPES,
    assert_near_product,
    assert_same_bits,
    assert_same_values,
    finfo,
    narrow,
    normal,
    product,
    small_integers,
    widen,
)

each_kernel = pytest.mark.parametrize("kernel", KERNELS, ids=str)


@each_kernel
def test_random_values(kernel, target, rng):
    for shape in [*small_shapes(rng), (2, 17, 1103), (13, 19, 523)]:
        a, b, bias = kernel.draw(rng, normal, *shape)
        with mp.testing.checked():
            result = kernel.run(a, b, bias, target)
        assert_near_product(result, a, b, bias, acc=kernel.acc, dtype=kernel.out)


@each_kernel
def test_blocks_are_exact_on_small_integers(kernel, target, rng):
    for shape in BLOCK_SHAPES:
        a, b, bias = kernel.draw(rng, small_integers, *shape)
        # Sums that wander as far as 256, where bf16 stops being exact, are 8 sigma out.
        expected = narrow(product(a, b, bias), kernel.out)
        assert_same_values(kernel.run(a, b, bias, target), expected)


@pytest.mark.parametrize("kernel", [F16, F16_TRANSPOSED, LINEAR], ids=str)
def test_many_blocks_in_every_dimension(kernel, target, rng):
    for shape in [(1103, 1109, 517), (509, 4211, 263)]:
        a, b, bias = kernel.draw(rng, small_integers, *shape)
        expected = narrow(product(a, b, bias), kernel.out)
        assert_same_values(kernel.run(a, b, bias, target), expected)


def test_gemv_in_panels_of_its_own_width(target, rng):
    for threads, shape in [(1, (1, 65536 + 4211, 7)), (1, (1, 8300, 1103)), (3, (1, 70001, 33))]:
        mp.set_num_threads(threads)
        a, b, _ = F16.draw(rng, small_integers, *shape)
        assert_same_values(F16.run(a, b, None, target), narrow(product(a, b), F16.out))


@each_kernel
def test_bits_do_not_depend_on_threads(kernel, target, rng):
    for shape in [(1, 1103, 523), (5, 300, 1103), (131, 150, 270), (700, 9, 300)]:
        operands = kernel.draw(rng, normal, *shape)
        mp.set_num_threads(1)
        expected = kernel.run(*operands, target)
        for threads in (2, 3, 7):
            mp.set_num_threads(threads)
            assert_same_bits(kernel.run(*operands, target), expected)


@each_kernel
def test_bits_do_not_depend_on_other_rows_or_columns(kernel, target, rng):
    a, b, bias = kernel.draw(rng, normal, 250, 41, 1103)
    whole = kernel.run(a, b, bias, target)
    for m in [*range(1, 15), 31, 121]:
        rows = rng.choice(250, m)
        assert_same_bits(kernel.run(a[rows], b, bias, target), whole[rows])
    for n in (1, 7, 8, 9, 16, 17, 24, 25):
        part = kernel.run(a[:20], b[:, :n], None if bias is None else bias[:n], target)
        assert_same_bits(part, whole[:20, :n])


def test_bits_do_not_depend_on_layout_or_op(target, rng):
    others = [Kernel("f16", "f16", transposes=which) for which in ("a", "b", "ab")]
    others.append(Kernel("f16", "f16", packed=True))
    for shape in [(1, 70, 1103), (4, 33, 257), (50, 1, 600), (67, 131, 530)]:
        operands = F16.draw(rng, normal, *shape)
        expected = F16.run(*operands, target)
        for kernel in others:
            assert_same_bits(kernel.run(*operands, target), expected)


@each_kernel
def test_small_k_over_several_nc_blocks(kernel, target, rng):
    for threads, shape in enumerate([(53, 4200, 9), (25, 530, 128), (49, 530, 129)], 1):
        mp.set_num_threads(threads)
        a, b, bias = kernel.draw(rng, small_integers, *shape)
        expected = narrow(product(a, b, bias), kernel.out)
        assert_same_values(kernel.run(a, b, bias, target), expected)


@pytest.mark.parametrize(("m", "n", "k"), [(31, 70, 20), (31, 70, 600), (40, 1, 70), (7, 32, 0)])
def test_a_window_of_an_array_takes_the_result_and_nothing_else(m, n, k, target, rng):
    a, b, _ = F16.draw(rng, small_integers, m, n, k)
    whole = np.full((m + 2, n + 40), 7, np.float32)
    expected = whole.copy()
    expected[1:-1, 3 : 3 + n] = product(a, b)
    F16.run(a, b, None, target, out=whole[1:-1, 3 : 3 + n])
    assert_same_values(whole, expected)


@pytest.mark.parametrize("transpose_a", [False, True])
def test_one_column_in_a_free_order(transpose_a, target, rng):
    for m, k in [(8, 1), (37, 1103), (300, 70)]:
        a, b, _ = F16.draw(rng, small_integers, m, 1, k)
        left = a.T.copy() if transpose_a else a
        with mp.testing.checked():
            result = mp.matmul(
                left, b, out_dtype="f32", transpose_a=transpose_a, reassociate=True, target=target
            )
        assert_same_values(result, narrow(product(a, b), "f32"))


@each_kernel
def test_nan_and_infinity_stay_in_their_row_and_column(kernel, target, rng):
    for m, n, k in [(3, 19, 9), (21, 35, 300)]:
        a, b, bias = kernel.draw(rng, small_integers, m, n, k)
        a[0, -1], a[-1, 0], b[1, -1] = np.nan, np.inf, np.nan
        if not kernel.packed:
            b[-1, 2] = -np.inf
        with mp.testing.checked():
            result = kernel.run(a, b, bias, target)
        with np.errstate(invalid="ignore"):
            exact = (widen(a)[:, :, None] * widen(b)).sum(1) + (0 if bias is None else widen(bias))
        assert_same_values(result, narrow(exact, kernel.out))


@each_kernel
def test_subnormals_are_not_flushed(kernel, target, rng):
    for tiny_operand in ("a", "b"):
        for m in (1, 13):
            operands = dict(zip("ab", kernel.draw(rng, small_integers, m, 35, 21), strict=False))
            dtype = getattr(kernel, tiny_operand)
            scale = float(finfo(dtype).smallest_subnormal)
            operands[tiny_operand] = narrow(widen(operands[tiny_operand]) * scale, dtype)
            a, b = operands.values()
            bias = np.zeros(35, DTYPES[kernel.bias]) if kernel.bias else None
            assert_same_values(kernel.run(a, b, bias, target), narrow(product(a, b), kernel.out))


def _draw_batches(rng, rank_a, rank_b):
    """Batch sizes that broadcast, with 1 and 0 among them."""
    full = rng.choice([0, 1, 2, 3, 5], max(rank_a, rank_b), p=[0.04, 0.16, 0.3, 0.3, 0.2])
    return [
        tuple(int(size) if rng.random() < 0.7 else 1 for size in full[len(full) - rank :])
        for rank in (rank_a, rank_b)
    ]


@pytest.mark.parametrize(
    ("rank_a", "rank_b", "transpose_b"),
    [(1, 1, False), (1, 3, False), (3, 1, False), (3, 2, False), (4, 4, True), (3, 5, False)],
)
def test_ranks_and_broadcasting(rank_a, rank_b, transpose_b, target, rng):
    for _ in range(25):
        m, n, k = (int(size) for size in rng.choice([1, 2, 7, 16, 27], 3))
        batch_a, batch_b = _draw_batches(rng, max(rank_a - 2, 0), max(rank_b - 2, 0))
        a = normal(rng, (*batch_a, m, k) if rank_a > 1 else k, "f16")
        b = normal(rng, (*batch_b, k, n) if rank_b > 1 else k, "f16")
        bias = normal(rng, n if rank_b > 1 else 1, "f32")
        given = np.ascontiguousarray(b.mT) if transpose_b else b
        options = {"bias": bias, "transpose_b": transpose_b, "target": target}
        mp.set_num_threads(1)
        with mp.testing.checked():
            result = mp.matmul(a, given, **options)
        assert_near_product(result, a, b, bias, dtype="f16")
        mp.set_num_threads(3)
        assert_same_bits(mp.matmul(a, given, **options), result)


def test_head_split_views(target, rng):
    for batch, tokens, heads, width in [(2, 27, 3, 64), (1, 130, 12, 64), (70, 5, 7, 9)]:
        qkv = small_integers(rng, (batch, tokens, 3, heads, width), "f16")
        q, k, _ = qkv.transpose(2, 0, 3, 1, 4)
        bias = small_integers(rng, tokens, "f32")
        for threads in (1, 2, 7):
            mp.set_num_threads(threads)
            result = mp.matmul(q, k.mT, bias=bias, target=target)
            assert_same_values(result, narrow(product(q, k.mT, bias), "f16"))


@pytest.mark.parametrize("rank", [1, 4])
def test_linear_of_any_rank(rank, target, rng):
    w = normal(rng, (37, 29), "f16")
    packed = mp.pack_weights(w)
    for leading in [(2, 3, 5), (1, 1, 1), (3, 0, 2), (7, 1, 13)]:
        # A slice, so that the leading dimensions do not collapse to one stride.
        shape = (*leading[: rank - 1], 29)
        x = normal(rng, [size + 1 for size in shape], "f32")[tuple(map(slice, shape))]
        with mp.testing.checked():
            result = mp.linear(x, packed, target=target)
        assert_near_product(result, x, w.T)


def test_permissions_keep_the_error_bound(target, rng):
    for m, n, k in [(1, 40, 1103), (30, 1, 523), (19, 50, 70)]:
        a, b = normal(rng, (m, k), "bf16"), normal(rng, (n, k), "bf16").T
        options = {"reassociate": True, "flush_subnormals": True, "target": target}
        with mp.testing.checked():
            result = mp.matmul(a, b, out_dtype="f32", **options)
        assert_near_product(result, a, b)


def test_result_types_by_default(rng):
    f16, bf16 = normal(rng, (3, 3), "f16"), normal(rng, (3, 3), "bf16")
    assert mp.matmul(bf16, bf16).dtype == DTYPES["bf16"]
    assert mp.matmul(f16, bf16).dtype == np.float32
    assert mp.matmul(f16, bf16, acc="f64").dtype == np.float64
    assert mp.linear(bf16, mp.pack_weights(f16)).dtype == DTYPES["bf16"]


class TestInputsThatBrokeOtherSystems:
    def test_dot_of_4096_ones(self, target):
        row, column = np.ones((1, 4096), np.float16), np.ones((4096, 1), np.float16)
        assert F16.run(row, column, None, target) == 4096
        assert F16_ACCUMULATOR.run(row, column, None, target) == 2048

    def test_the_accumulator_decides(self, target):
        row, column = np.array([[2048, 1]], np.float16), np.ones((2, 1), np.float16)
        assert F16.run(row, column, None, target) == 2049
        assert F16_ACCUMULATOR.run(row, column, None, target) == 2048

    def test_empty_sum_overwrites_memory(self, target):
        a, b = np.ones((4, 0), np.float16), np.ones((0, 4), np.float16)
        out = np.full((4, 4), np.nan, np.float32)
        assert_same_bits(F16.run(a, b, None, target, out=out), np.zeros((4, 4), np.float32))

    @pytest.mark.parametrize("m", [119, 120, 121, 241, 1000])
    def test_linear_past_one_row_block(self, m, target, rng):
        x, w, bias = LINEAR.draw(rng, normal, m, 70, 600)
        assert_near_product(LINEAR.run(x, w, bias, target), x, w, bias)

    def test_linear_does_not_narrow_its_input(self, target):
        x = np.array([[1 + 2.0**-20], [1e30]], np.float32)
        y = LINEAR.run(x, np.ones((1, 1), np.float16), np.zeros(1, np.float32), target)
        assert_same_bits(y, x)


@pytest.mark.parametrize(("dtype", "acc"), [("f8E4M3FN", "f32"), ("f8E5M2", "f64")])
def test_an_fp8_product_has_the_type_of_its_sum(dtype, acc):
    x = narrow(np.full((2, 300), 16.0), dtype)
    expected = narrow(np.full((2, 2), 300 * 256.0), acc)
    assert_same_bits(mp.matmul(x, x.T, acc=acc), expected)
    assert_same_bits(mp.linear(x, mp.pack_weights(x, dtype), acc=acc), expected)
