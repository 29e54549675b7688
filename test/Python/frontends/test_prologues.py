"""Products of weights that plain linalg dequantizes, against NumPy and the interpreter."""

import numpy as np
import pytest

import gpu
import mp_mlir as mp
from cuda_tools import assert_clean
from oracle import DTYPES, assert_same_bits, normal

N, GROUP = 70, 32
PARALLEL = 'iterator_types = ["parallel", "parallel", "parallel"]'
ALL, FIRST_TWO = "affine_map<(n, g, i) -> (n, g, i)>", "affine_map<(n, g, i) -> (n, g)>"


def write(k, per_word, dtype):
    """`x @ ((codes - 8) * scales).T`. A word is a byte, or an i32 of eight codes."""
    word = "i32" if per_word == 8 else "i8"
    words, codes = f"tensor<{N}x{k // per_word}x{word}>", f"tensor<{N}x{k}x{word}>"
    apart, groups = f"tensor<{N}x{k // per_word}x{per_word}x{word}>", f"{N}x{k // GROUP}x{GROUP}"
    shifts, scales = f"tensor<{per_word}x{word}>", f"tensor<{N}x{k // GROUP}xf16>"
    x, w, y = f"tensor<?x{k}x{dtype}>", f"tensor<{N}x{k}x{dtype}>", f"tensor<?x{N}xf32>"
    rounding = "" if dtype == "f32" else f"%rounded = arith.truncf %weight : f32 to {dtype}"
    return f"""func.func @f(%x: {x}, %words: {words}, %scales: {scales}) -> {y} {{
      %mask = arith.constant 15 : {word}
      %zero = arith.constant 8.0 : f32
      %shifts = arith.constant dense<{list(range(0, 4 * per_word, 4))}> : {shifts}
      %e = tensor.empty() : {apart}
      %apart = linalg.generic {{{PARALLEL},
          indexing_maps = [{FIRST_TWO}, affine_map<(n, g, i) -> (i)>, {ALL}]}}
          ins(%words, %shifts : {words}, {shifts}) outs(%e : {apart}) {{
      ^bb0(%word: {word}, %shift: {word}, %old: {word}):
        %shifted = arith.shrsi %word, %shift : {word}
        %code = arith.andi %shifted, %mask : {word}
        linalg.yield %code : {word}
      }} -> {apart}
      %codes = tensor.collapse_shape %apart [[0], [1, 2]] : {apart} into {codes}
      %groups = tensor.expand_shape %codes [[0], [1, 2]] output_shape [{groups.replace("x", ",")}]
          : {codes} into tensor<{groups}x{word}>
      %f = tensor.empty() : tensor<{groups}x{dtype}>
      %d = linalg.generic {{{PARALLEL}, indexing_maps = [{ALL}, {FIRST_TWO}, {ALL}]}}
          ins(%groups, %scales : tensor<{groups}x{word}>, {scales})
          outs(%f : tensor<{groups}x{dtype}>) {{
      ^bb0(%code: {word}, %scale: f16, %old: {dtype}):
        %number = arith.uitofp %code : {word} to f32
        %centered = arith.subf %number, %zero : f32
        %wide = arith.extf %scale : f16 to f32
        %weight = arith.mulf %wide, %centered : f32
        {rounding}
        linalg.yield %{"rounded" if rounding else "weight"} : {dtype}
      }} -> tensor<{groups}x{dtype}>
      %w = tensor.collapse_shape %d [[0], [1, 2]] : tensor<{groups}x{dtype}> into {w}
      %y = mp.matmul %x, %w acc f32 transpose_b : {x}, {w} -> {y}
      return %y : {y}
    }}"""


def draw_weights(rng, k, per_word):
    """The words, the scales, and the weights that they stand for."""
    codes, scales = rng.integers(16, size=(N, k)), 2.0 ** rng.integers(-2, 2, (N, k // GROUP))
    words = (codes.reshape(N, -1, per_word) << 4 * np.arange(per_word)).sum(-1)
    words = words.astype(np.int32 if per_word == 8 else np.int8)
    return words, scales.astype(np.float16), (codes - 8) * scales.repeat(GROUP, axis=1)


@pytest.mark.parametrize(("per_word", "dtype"), [(1, "f32"), (2, "bf16"), (8, "f32")])
def test_every_path_has_the_bits_of_the_plain_product(rng, per_word, dtype):
    k = 2144
    module = mp.compile(write(k, per_word, dtype))
    assert not module.remarks
    words, scales, weights = draw_weights(rng, k, per_word)
    x = normal(rng, (40, k), dtype)
    expected = mp.matmul(x, weights.T.astype(DTYPES[dtype]), out_dtype="f32")
    for rows in (1, 3, 8, 9, 40):
        assert_same_bits(module.f(x[:rows], words, scales), expected[:rows])


@pytest.mark.parametrize(("per_word", "dtype", "kind"), [(1, "f16", "mma"), (8, "f32", "fma")])
def test_on_the_simulated_gpu(rng, tmp_path, monkeypatch, per_word, dtype, kind):
    monkeypatch.setenv("MP_DUMP_DIR", str(tmp_path))
    function = mp.compile(write(160, per_word, dtype), gpu.TARGET).f
    (ptx,) = tmp_path.glob("*.ptx")
    assert_clean(ptx.read_text(), "sm_80")
    words, scales, weights = draw_weights(rng, 160, per_word)
    for rows, kernel in [(1, "few_rows"), (20, kind)]:
        x = rng.integers(-3, 4, (rows, 160)).astype(DTYPES[dtype])
        result, counts = gpu.launched(lambda: function(x, words, scales))  # noqa: B023
        np.testing.assert_array_equal(result, x.astype(float) @ weights.T)
        assert gpu.get_kinds(counts) == [kernel]


def write_blocks(k, dtype):
    """The codes are a list of blocks, as GGUF stores them, with no dimension for the rows."""
    blocks, w = f"{N * k // GROUP}x{GROUP}", f"tensor<{N}x{k}x{dtype}>"
    codes, scales = f"tensor<{blocks}xi8>", f"tensor<{N * k // GROUP}x{dtype}>"
    x, y, flat = f"tensor<?x{k}x{dtype}>", f"tensor<?x{N}x{dtype}>", f"tensor<{N * k}x{dtype}>"
    return f"""func.func @f(%x: {x}, %codes: {codes}, %scales: {scales}) -> {y} {{
      %e = tensor.empty() : tensor<{blocks}x{dtype}>
      %d = linalg.generic {{iterator_types = ["parallel", "parallel"], indexing_maps = [
          affine_map<(b, i) -> (b, i)>, affine_map<(b, i) -> (b)>, affine_map<(b, i) -> (b, i)>]}}
          ins(%codes, %scales : {codes}, {scales}) outs(%e : tensor<{blocks}x{dtype}>) {{
      ^bb0(%code: i8, %scale: {dtype}, %old: {dtype}):
        %number = arith.sitofp %code : i8 to {dtype}
        %weight = arith.mulf %number, %scale : {dtype}
        linalg.yield %weight : {dtype}
      }} -> tensor<{blocks}x{dtype}>
      %flat = tensor.collapse_shape %d [[0, 1]] : tensor<{blocks}x{dtype}> into {flat}
      %w = tensor.expand_shape %flat [[0, 1]] output_shape [{N}, {k}] : {flat} into {w}
      %y = mp.matmul %x, %w acc {dtype} transpose_b : {x}, {w} -> {y}
      return %y : {y}
    }}"""


@pytest.mark.parametrize("target", ["host", gpu.TARGET])
@pytest.mark.parametrize("dtype", ["f32", "f64"])
def test_a_list_of_blocks_is_not_materialized(rng, target, dtype):
    k = 160
    module = mp.compile(write_blocks(k, dtype), target)
    assert not module.remarks
    codes = rng.integers(-128, 128, (N * k // GROUP, GROUP + 3), np.int8)[:, :GROUP]
    scales = rng.integers(1, 4, len(codes)).astype(DTYPES[dtype])
    for rows, given in [(1, codes.copy()), (20, codes.copy()), (3, codes)]:
        x = rng.integers(-3, 4, (rows, k)).astype(DTYPES[dtype])
        expected = x @ (codes * scales[:, None]).reshape(N, k).T
        np.testing.assert_array_equal(module.f(x, given, scales), expected)
