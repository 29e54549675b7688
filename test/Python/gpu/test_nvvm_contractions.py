"""Contractions on the simulator, against the interpreter, float64 and exact integers."""

import numpy as np
import pytest

import integers
import mp_mlir as mp
import ptxsim
from contractions import F16, F16_ACCUMULATOR, F16_TRANSPOSED, LINEAR, Kernel
from gpu import EDGES, TARGET, aligned, get_kinds, launched, unaligned
from oracle import (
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

F32 = Kernel("f32", "f32")
MMA = [
    F16,
    F16_TRANSPOSED,
    F16_ACCUMULATOR,
    Kernel("bf16", "bf16", "f32", out="bf16", transposes="a"),
    Kernel("bf16", "bf16", out="bf16", packed=True),
    Kernel("f8E4M3FN", "f8E5M2", "f8E4M3FN", out="f8E5M2"),
]
FMA = [
    F32,
    LINEAR,
    Kernel("f16", "f32", "bf16", acc="f64", out="f16", transposes="ab"),
    Kernel("bf16", "bf16", acc="bf16", out="bf16", transposes="b"),
]
each_kernel = pytest.mark.parametrize("kernel", MMA + FMA, ids=str)


def draw_shapes(rng):
    """(M, N, K): empty, GEMV, and tiles, each also with more of K than the stages hold."""
    yield from [(0, 5, 3), (5, 0, 3), (4, 4, 0), (19, 37, 0), (1, 1, 1)]
    yield from [(1, 40, 2100), (7, 17, 1100), (9, 72, 200), (130, 70, 333)]
    for m in (2, 4, 5, 8, 16, 33, 65):
        yield m, int(rng.choice(EDGES)), int(rng.choice(EDGES))


@each_kernel
def test_exact_on_small_integers(kernel, rng):
    for shape in draw_shapes(rng):
        a, b, bias = kernel.draw(rng, small_integers, *shape)
        expected = narrow(product(a, b, bias), kernel.out)
        for place in (aligned, unaligned):
            assert_same_values(kernel.run(a, b, bias, TARGET, place=place), expected)


@each_kernel
def test_random_values_give_one_result(kernel, rng):
    for shape in [(3, 24, 1100), (21, 40, 150)]:
        operands = kernel.draw(rng, normal, *shape)
        with mp.testing.checked():
            result, counts = launched(lambda: kernel.run(*operands, TARGET, place=aligned))  # noqa: B023
        tile = "mma" if kernel in MMA else "fma"
        assert get_kinds(counts) == ["few_rows" if shape[0] == 3 else tile]
        assert_near_product(result, *operands, acc=kernel.acc, dtype=kernel.out)
        with ptxsim.device(reverse=True):
            assert_same_bits(kernel.run(*operands, TARGET, place=unaligned), result)


@pytest.mark.parametrize("kernel", FMA, ids=str)
def test_the_fma_tile_has_the_bits_of_the_cpu(kernel, rng):
    operands = kernel.draw(rng, normal, 35, 70, 130)
    if not mp.target_runs_here("x86-64-v3"):
        pytest.skip("this CPU cannot run x86-64-v3")
    assert_same_bits(kernel.run(*operands, TARGET), kernel.run(*operands, "x86-64-v3"))


@pytest.mark.parametrize("kernel", [F16, F16_TRANSPOSED, F32], ids=str)
def test_large_blocks_have_the_bits_of_small_ones(kernel, rng):
    a, b, bias = kernel.draw(rng, normal, 128 * 12 + 3, 128 * 12 + 8, 24)
    whole, large = launched(lambda: kernel.run(a, b, bias, TARGET))
    assert large.grids[0][0] == 13 * 13
    assert_near_product(whole, a, b, bias, dtype=kernel.out)
    for rows, blocks in [(64 * 7, 7 * 25), (20, 49)]:
        part, small = launched(lambda: kernel.run(a[-rows:], b, bias, TARGET))  # noqa: B023
        assert small.grids[0][0] == blocks
        assert_same_bits(part, whole[-rows:])


@each_kernel
def test_nan_infinity_and_subnormals(kernel, rng):
    for m, n, k in [(3, 19, 9), (21, 35, 70)]:
        a, b, bias = kernel.draw(rng, small_integers, m, n, k)
        tiny = narrow(widen(a) * float(finfo(kernel.a).smallest_subnormal), kernel.a)
        zeros = None if bias is None else np.zeros_like(bias)
        assert_same_values(kernel.run(tiny, b, zeros, TARGET), narrow(product(tiny, b), kernel.out))

        a[0, -1], a[-1, 0], b[-1, -1] = np.nan, np.inf, np.nan
        with np.errstate(invalid="ignore"):
            exact = (widen(a)[:, :, None] * widen(b)).sum(1) + (0 if bias is None else widen(bias))
        assert_same_values(kernel.run(a, b, bias, TARGET), narrow(exact, kernel.out))


def test_inputs_that_broke_other_systems():
    for m in (1, 16):
        ones = np.ones((m, 4096), np.float16)
        assert (F16.run(ones, ones.T, None, TARGET) == 4096).all()
        a, b = np.tile(np.float16([2048, 1]), (m, 1)), np.ones((2, 1), np.float16)
        assert (F16.run(a, b, None, TARGET) == 2049).all()
        assert (F16_ACCUMULATOR.run(a, b, None, TARGET) == 2048).all()


def test_batches_broadcast_and_head_split_views(rng):
    def multiply(a, b):
        result = mp.matmul(a, b, transpose_b=True, out_dtype="f32", target=TARGET)
        assert_same_values(result, narrow(product(a, b.mT), "f32"))

    for m in (2, 27):
        for batch_a, batch_b in [((2, 3), (2, 3)), ((2, 1), (1, 3)), ((0, 3), (1, 3))]:
            a = small_integers(rng, (*batch_a, m, 40), "f16")
            multiply(a, small_integers(rng, (*batch_b, 19, 40), "f16"))
        q, k = small_integers(rng, (2, 2, m, 3, 16), "f16").transpose(0, 1, 3, 2, 4)
        multiply(q, k)


@pytest.mark.parametrize("shapes", [[(300,), (300,)], [(3, 5, 40), (40,)], [(3, 5, 40), (40, 9)]])
def test_vectors_and_rows_of_several_dimensions(shapes, rng):
    a, b = (small_integers(rng, shape, "bf16") for shape in shapes)
    # The slices have rows that are not evenly spaced, and rows that are.
    for rows in [a] if a.ndim == 1 else [a, a[:, :4], np.tile(a, (4, 1, 1))[:, 2:3]]:
        result = mp.matmul(rows, b, out_dtype="f32", target=TARGET)
        assert_same_values(result, narrow(product(rows, b), "f32"))


@pytest.mark.parametrize(("dtype", "group_size"), [("i8", None), ("i4", 16)])
def test_integer_weights(dtype, group_size, rng):
    for m, n, k in [(1, 40, 1100), (6, 17, 37), (20, 35, 70), (2, 3, 0)]:
        w, x = normal(rng, (n, k), "f32"), normal(rng, (m, k), "f32")
        with mp.testing.checked():
            packed = mp.pack_weights(w, dtype, group_size=group_size, target=TARGET)
        values = packed.unpack(target=TARGET)
        assert_same_bits(values, mp.pack_weights(w, dtype, group_size=group_size).unpack())
        result = mp.linear(aligned(x), packed, target=TARGET)
        assert_near_product(result, x, values.T)
        assert_same_bits(mp.linear(unaligned(x), packed, target=TARGET), result)


@pytest.mark.parametrize(
    ("lhs", "rhs", "acc", "layout"),
    [
        ("u8", "i8", "i32", "plain"),
        ("i8", "u8", "i32", "transposed"),
        ("u8", "u8", "i32", "packed"),
        ("i16", "i8", "i64", "plain"),
    ],
)
def test_integers_with_zero_points(lhs, rhs, acc, layout, rng):
    for m, n, k in [*draw_shapes(rng), (70, 40, 500)]:
        a, b = integers.draw(rng, (m, k), lhs), integers.draw(rng, (k, n), rhs)
        za, zb = integers.draw(rng, (m,), lhs), integers.draw(rng, (n,), rhs)
        expected = integers.exact_sum(a, za, b, zb)
        for place in (aligned, unaligned):
            given = place(b.T if layout == "transposed" else b)
            if layout == "packed":
                given = mp.pack_weights(b, rhs, transposed=True)
            result = mp.quantized_matmul(
                place(a), za, given, zb, acc=acc, transpose_b=layout == "transposed", target=TARGET
            )
            np.testing.assert_array_equal(result, expected)


def test_requantized_with_a_transposed_left_operand(rng):
    for m, n, k in [(3, 20, 50), (48, 40, 150), (37, 9, 33)]:
        a, b = integers.draw(rng, (k, m), "i8").T, integers.draw(rng, (k, n), "i8")
        multiplier, shift = rng.integers(0, 2**31, n, np.int32), rng.integers(-14, -8, n, np.int8)
        options = {"multiplier": multiplier, "shift": shift, "rounding": "double"}
        result = mp.quantized_matmul(a, 0, b, 0, **options, target=TARGET)
        rounded = integers.requantize(integers.exact_sum(a, 0, b, 0), multiplier, shift, "double")
        integers.assert_equal(result, integers.clamp(rounded, "i8"), np.int8)


def test_a_sum_that_could_overflow_is_refused():
    a, b = np.zeros((1, 140_000), np.uint8), np.zeros((140_000, 2), np.int8)
    with pytest.raises(OverflowError, match="the sum could overflow: K is 140000"):
        mp.quantized_matmul(a, np.zeros(1, np.uint8), b, np.zeros(2, np.int8), target=TARGET)


@pytest.mark.parametrize(
    ("dtype", "flags", "schedule"),
    [
        ("f16", "transpose_a", "block_m = 16, block_n = 256, warp_m = 16, warp_n = 32, stages = 2"),
        ("bf16", "", "block_m = 256, block_n = 16, warp_m = 32, warp_n = 16, stages = 2"),
        ("f8E5M2", "", 'tile = "fma", block_m = 16, warp_m = 16, warp_n = 32, stages = 5'),
    ],
)
def test_schedules(dtype, flags, schedule, rng):
    matrix = f"tensor<?x?x{dtype}>"
    source = f"""
        func.func @f(%a: {matrix}, %b: {matrix}) -> tensor<?x?xf32> {{
          %c = mp.matmul %a, %b acc f32 {flags}
              {{mp.schedule = {{{schedule}, min_blocks = 0, few_rows = 0}}}}
              : {matrix}, {matrix} -> tensor<?x?xf32>
          return %c : tensor<?x?xf32>
        }}"""
    function = mp.compile(source, TARGET).f
    for m, n, k in [(1, 9, 5), (270, 20, 150), (19, 270, 150)]:
        a, b = small_integers(rng, (m, k), dtype), small_integers(rng, (k, n), dtype)
        result = function(aligned(a.T if flags else a), aligned(b))
        assert_same_values(result, narrow(product(a, b), "f32"))


def test_an_activation_has_the_bits_of_the_cpu(rng):
    if not mp.target_runs_here("x86-64-v3"):
        pytest.skip("this CPU cannot run x86-64-v3")
    x, w, bias = LINEAR.draw(rng, normal, 20, 40, 9)
    packed = mp.pack_weights(w, transposed=True)
    on_gpu, on_cpu = (
        mp.linear(x, packed, bias, activation="gelu", target=target)
        for target in (TARGET, "x86-64-v3")
    )
    assert_same_bits(on_gpu, on_cpu)


def test_offsets_past_32_bits(rng):
    a, b, _ = F16.draw(rng, small_integers, 9, 16, 64)
    far = ptxsim.empty((9, 2**28 + 8), np.float16)[:, :64]
    for i, row in enumerate(a):
        far[i].assign(row)
    for rows in (9, 2):
        every = slice(None, None, 8 // (rows - 1))
        result = mp.matmul(far[every], b, out_dtype="f32", target=TARGET)
        assert_same_values(result.numpy(), narrow(product(a[every], b), "f32"))
    assert_same_values(mp.cast(far, "f32", target=TARGET).numpy(), narrow(a, "f32"))
