"""No schedule changes a bit of a result.

Tiny blocks put every edge of the loop nest within reach of small shapes. The tiles of AVX-512 run
here on any CPU, because LLVM splits vectors that are wider than its registers.
"""

import numpy as np
import pytest

import mp_mlir as mp
from contractions import small_shapes
from oracle import assert_near_product, assert_same_bits, normal

_TINY = "block_k = 16, strip_n = 16, block_n = 32, few_block_k = 48, few_block_n = 128"
SCHEDULES = {
    "avx512": "lanes = 16, tile_m = 12, tile_n = 32",
    "tiny-blocks": f"lanes = 8, tile_m = 6, block_m = 12, few_strip_n = 64, {_TINY}",
    "one-row-tiles": "lanes = 2, tile_m = 1, tile_n = 2, unroll = 3, block_m = 5",
    "wide-tiles": "lanes = 4, tile_m = 3, tile_n = 32, unroll = 1",
}

_LAYOUTS = ["", "transpose_a", "transpose_b", "packed"]


def _compile(dtype, layout, schedule):
    t = f"tensor<?x?x{dtype}>"
    op, b = "matmul", t
    if layout == "packed":
        op, b, layout = "linear", f"!mp.packed<?x?x{dtype}, panel16_v1>", ""
    return mp.compile(f"""
        func.func @f(%a: {t}, %b: {b}, %bias: tensor<?x{dtype}>) -> {t} {{
          %c = mp.{op} %a, %b, %bias acc f32 {layout} {{mp.schedule = {{{schedule}}}}}
              : {t}, {b}, tensor<?x{dtype}> -> {t}
          return %c : {t}
        }}""").f


@pytest.mark.parametrize("schedule", SCHEDULES)
@pytest.mark.parametrize("layout", _LAYOUTS)
@pytest.mark.parametrize("dtype", ["f16", "f32"])
def test_schedule_gives_the_same_bits(dtype, layout, schedule, rng):
    kernel = _compile(dtype, layout, SCHEDULES[schedule])
    shapes = [*small_shapes(rng), (1, 277, 131), (5, 277, 131), (61, 150, 99)]
    for i, (m, n, k) in enumerate(shapes):
        mp.set_num_threads(1 + i % 3)
        a, b, bias = (normal(rng, shape, dtype) for shape in [(m, k), (k, n), n])
        left = a.T.copy() if layout == "transpose_a" else a
        right = b.T.copy() if layout == "transpose_b" else b
        if layout == "packed":
            right = mp.pack_weights(b, dtype, transposed=True)
        result = kernel(left, right, bias)
        assert_near_product(result, a, b, bias, dtype=dtype)
        assert_same_bits(result, mp.matmul(a, b, bias=bias))


@pytest.mark.parametrize("rows", [1, 2, 7, 20])
@pytest.mark.parametrize("transpose_b", [False, True])
def test_a_block_of_minus_zero_joins_plus_zero_on_every_path(rows, transpose_b):
    # Only a fused product underflows to -0.
    if not mp.target_runs_here("x86-64-v3"):
        pytest.skip("this CPU cannot run x86-64-v3")
    a, b = np.full((rows, 5), -1e-30, np.float32), np.full((40, 5), 1e-30, np.float32)
    for n in (5, 40):
        right = b[:n] if transpose_b else b[:n].T.copy()
        result = mp.matmul(a, right, transpose_b=transpose_b, target="x86-64-v3")
        assert_same_bits(result, np.zeros((rows, n), np.float32))


@pytest.mark.parametrize(("m", "n", "k"), [(1, 70, 40), (2, 3, 0), (5, 16, 1), (70, 33, 1100)])
@pytest.mark.parametrize("transposes", ["", "transpose_a transpose_b"])
def test_static_sizes_give_the_same_bits(m, n, k, transposes, rng):
    a, b = normal(rng, (m, k), "f16"), normal(rng, (k, n), "f16")
    left, right = (a.T.copy(), b.T.copy()) if transposes else (a, b)
    x, y, z = (f"tensor<{p}x{q}xf16>" for p, q in [left.shape, right.shape, (m, n)])
    kernel = mp.compile(f"""
        func.func @f(%a: {x}, %b: {y}) -> {z} {{
          %c = mp.matmul %a, %b acc f32 {transposes} : {x}, {y} -> {z}
          return %c : {z}
        }}""").f
    assert_same_bits(kernel(left, right), mp.matmul(a, b))
