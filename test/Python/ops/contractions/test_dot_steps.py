"""Contractions whose lanes take several k in one step, written as linalg.

`dot_k` asks for the packing and the tiles of VNNI or AVX512-BF16 on any CPU. Where the instruction
is missing, or the vectors are not its size, portable ops stand in for it.
"""

import numpy as np
import pytest

import mp_mlir as mp
from contractions import small_shapes
from oracle import assert_near_product, assert_same_bits, normal

_TINY = "block_k = 16, strip_n = 32, block_n = 64, few_block_k = 48, block_m = 24"
_SHAPES = [(1, 277, 531), (4, 277, 531), (61, 150, 299), (530, 37, 1100)]
_MAPS = {"": "mk kn", "a": "km kn", "b": "mk nk", "ab": "km nk"}


def _compile(a, b, acc, transposes, schedule, target):
    maps = [*_MAPS[transposes].split(), "m", "n", "mn"]
    maps = ", ".join(f"affine_map<(m, n, k) -> ({', '.join(s)})>" for s in maps)
    x, y = (f"i{np.iinfo(dtype).bits}" for dtype in (a, b))
    p, q = (f"arith.ext{'u' if np.iinfo(dtype).min == 0 else 's'}i" for dtype in (a, b))
    return mp.compile(
        f"""
        !a = tensor<?x?x{x}>
        !b = tensor<?x?x{y}>
        !z = tensor<?x{acc}>
        !c = tensor<?x?x{acc}>
        func.func @f(%a: !a, %b: !b, %za: !z, %zb: !z, %c: !c) -> !c {{
          %0 = linalg.generic {{indexing_maps = [{maps}],
                               iterator_types = ["parallel", "parallel", "reduction"]}}
              ins(%a, %b, %za, %zb : !a, !b, !z, !z) outs(%c : !c)
              attrs = {{mp.schedule = {{tile_k = 1{", " * bool(schedule)}{schedule}}}}} {{
          ^bb0(%x: {x}, %y: {y}, %zx: {acc}, %zy: {acc}, %sum: {acc}):
            %p = {p} %x : {x} to {acc}
            %q = {q} %y : {y} to {acc}
            %dp = arith.subi %p, %zx : {acc}
            %dq = arith.subi %q, %zy : {acc}
            %product = arith.muli %dp, %dq : {acc}
            %next = arith.addi %sum, %product : {acc}
            linalg.yield %next : {acc}
          }} -> !c
          return %0 : !c
        }}""",
        target,
    ).f


def _check(rng, a, b, acc="i32", transposes="", schedule="", target="host"):
    """Full-range data, whose sums wrap as the IR says."""
    f = _compile(a, b, acc, transposes, schedule, target)
    acc = np.dtype(acc.replace("i", "int"))

    def draw(shape, dtype):
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)

    def place(matrix, name):
        matrix = matrix.T.copy() if name in transposes else matrix
        return matrix.view(f"i{matrix.itemsize}")

    for i, (m, n, k) in enumerate([*small_shapes(rng), *_SHAPES]):
        mp.set_num_threads(1 + i % 3)
        x, y, c = draw((m, k), a), draw((k, n), b), draw((m, n), acc)
        zx, zy = draw(m, a).astype(acc), draw(n, b).astype(acc)
        expected = (x.astype(acc) - zx[:, None]) @ (y.astype(acc) - zy) + c
        np.testing.assert_array_equal(f(place(x, "a"), place(y, "b"), zx, zy, c), expected)


@pytest.mark.parametrize(
    ("a", "b", "transposes"),
    [
        ("uint8", "int8", ""),
        ("int8", "int8", "b"),
        ("uint8", "uint8", "a"),
        ("int8", "uint8", "ab"),
    ],
)
@pytest.mark.parametrize("schedule", ["dot_k = 4", f"dot_k = 4, lanes = 2, {_TINY}", "dot_k = 2"])
def test_bytes(a, b, transposes, schedule, rng):
    _check(rng, a, b, transposes=transposes, schedule=schedule)


def test_int16_on_each_level(target, rng):
    _check(rng, "int16", "int16", schedule=_TINY, target=target)


@pytest.mark.parametrize(
    ("a", "b", "acc"),
    [("uint16", "int8", "i32"), ("int16", "uint8", "i64"), ("uint32", "int32", "i64")],
)
def test_operands_that_fit_no_field(a, b, acc, rng):
    _check(rng, a, b, acc, transposes="b")


@pytest.mark.parametrize("transposes", ["", "transpose_a", "transpose_b"])
@pytest.mark.parametrize("schedule", ["dot_k = 2, tile_k = 1", f"dot_k = 2, lanes = 4, {_TINY}"])
def test_pairs_of_bf16(transposes, schedule, rng):
    f = mp.compile(f"""
        !t = tensor<?x?xbf16>
        func.func @f(%a: !t, %b: !t) -> tensor<?x?xf32> {{
          %c = mp.matmul %a, %b acc f32 {transposes} flush_subnormals
              {{mp.schedule = {{{schedule}}}}} : !t, !t -> tensor<?x?xf32>
          return %c : tensor<?x?xf32>
        }}""").f

    def run(a, b):
        return f(a.T.copy() if "_a" in transposes else a, b.T.copy() if "_b" in transposes else b)

    for m, n, k in [*small_shapes(rng), *_SHAPES]:
        a, b = normal(rng, (m, k), "bf16"), normal(rng, (k, n), "bf16")
        result = run(a, b)
        assert_near_product(result, a, b, None, dtype="f32")
        assert_same_bits(run(a[:1], b), result[:1])

    # The padding element beyond an odd K holds zero, and not a second infinity.
    ones = np.ones((20, 3), a.dtype)
    assert np.all(run(ones, np.full((3, 5), np.inf, a.dtype)) == np.inf)
    assert np.all(run(ones * a.dtype.type(np.inf), ones.T.copy()) == np.inf)


@pytest.mark.parametrize("dtype", ["f16", "f32"])
def test_gemv_may_reassociate(dtype, rng):
    """It then takes dot products along K, and does not transpose the right operand."""
    for m, n, k in [*small_shapes(rng), *_SHAPES[:2], (2, 9, 9000)]:
        a, w = normal(rng, (m, k), dtype), normal(rng, (n, k), dtype)
        result = mp.matmul(a, w, transpose_b=True, reassociate=True, out_dtype="f32")
        assert_near_product(result, a, w.T)
