"""Whole functions that mix mp ops with upstream ones."""

import math

import numpy as np
import pytest

import mp_mlir as mp
from bounds import Bounded
from oracle import (
    assert_same_bits,
    assert_same_values,
    narrow,
    normal,
    product,
    rounding_error,
    small_integers,
    widen,
)
from row_ops import RmsNorm, Softmax, row_shapes

_PRELUDE = """
    !m = tensor<?x?xf32>
    !v = tensor<?xf32>
    !half = tensor<?x?xbf16>
    #all = affine_map<(i, j) -> (i, j)>
    #row = affine_map<(i, j) -> (i)>
    #column = affine_map<(i, j) -> (j)>
    #unary = {indexing_maps = [#all, #all], iterator_types = ["parallel", "parallel"]}
    #by_row = {indexing_maps = [#all, #row, #all], iterator_types = ["parallel", "parallel"]}
    #by_column = {indexing_maps = [#all, #column, #all], iterator_types = ["parallel", "parallel"]}
    #reduce = {indexing_maps = [#all, #row], iterator_types = ["parallel", "reduction"]}
"""
_SIZES_OF_X = """
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %m = tensor.dim %x, %c0 : {0}
    %n = tensor.dim %x, %c1 : {0}
    %matrix = tensor.empty(%m, %n) : !m
    %vector = tensor.empty(%m) : !v
    %zero = arith.constant 0.0 : f32
    %zeros = linalg.fill ins(%zero : f32) outs(%vector : !v) -> !v
"""


def _compile(source, target="host"):
    return mp.compile(_PRELUDE + source, target).f


def _assert_near(result, bounded, dtype):
    assert result.shape == bounded.value.shape
    assert (np.abs(widen(result) - bounded.value) <= bounded.tolerance(dtype)).all()


def test_rms_norm_in_plain_linalg(row_target, rng):
    f = _compile(
        f"""
        func.func @f(%x: !half, %weight: !v) -> !half {{
          {_SIZES_OF_X.format("!half")}
          %wide = linalg.copy ins(%x : !half) outs(%matrix : !m) -> !m
          %squares = linalg.square ins(%wide : !m) outs(%matrix : !m) -> !m
          %sums = linalg.reduce {{ arith.addf }} ins(%squares : !m) outs(%zeros : !v)
              dimensions = [1]
          %count = arith.index_cast %n : index to i64
          %length = arith.sitofp %count : i64 to f32
          %scales = linalg.map ins(%sums : !v) outs(%vector : !v) (%sum: f32, %unused: f32) {{
            %epsilon = arith.constant 1.0e-5 : f32
            %mean = arith.divf %sum, %length : f32
            %padded = arith.addf %mean, %epsilon : f32
            %scale = math.rsqrt %padded : f32
            linalg.yield %scale : f32
          }}
          %spread = linalg.broadcast ins(%scales : !v) outs(%matrix : !m) dimensions = [1]
          %normed = linalg.mul ins(%wide, %spread : !m, !m) outs(%matrix : !m) -> !m
          %y = linalg.generic #by_column ins(%normed, %weight : !m, !v) outs(%x : !half) {{
          ^bb0(%h: f32, %w: f32, %unused: bf16):
            %product = arith.mulf %h, %w : f32
            %narrow = arith.truncf %product : f32 to bf16
            linalg.yield %narrow : bf16
          }} -> !half
          return %y : !half
        }}""",
        row_target,
    )
    op = RmsNorm("bf16", "f32")
    for shape in row_shapes(rng):
        operands = op.draw(rng, shape)
        _, expected, _ = op.expect(operands, None)["y"]
        _assert_near(f(operands["x"], operands["weight"]), expected, "bf16")


def test_softmax_in_plain_linalg(row_target, rng):
    f = _compile(
        f"""
        func.func @f(%x: !m) -> (!m, !v) {{
          {_SIZES_OF_X.format("!m")}
          %lowest = arith.constant 0xFF800000 : f32
          %floor = linalg.fill ins(%lowest : f32) outs(%vector : !v) -> !v
          %peaks = linalg.reduce {{ arith.maximumf }} ins(%x : !m) outs(%floor : !v)
              dimensions = [1]
          %powers = linalg.generic #by_row ins(%x, %peaks : !m, !v) outs(%matrix : !m) {{
          ^bb0(%logit: f32, %peak: f32, %unused: f32):
            %below = arith.subf %logit, %peak : f32
            %power = math.exp %below : f32
            linalg.yield %power : f32
          }} -> !m
          %sums = linalg.generic #reduce ins(%powers : !m) outs(%zeros : !v) {{
          ^bb0(%power: f32, %sum: f32):
            %next = arith.addf %power, %sum : f32
            linalg.yield %next : f32
          }} -> !v
          %y = linalg.generic #by_row ins(%powers, %sums : !m, !v) outs(%matrix : !m) {{
          ^bb0(%power: f32, %sum: f32, %unused: f32):
            %share = arith.divf %power, %sum : f32
            linalg.yield %share : f32
          }} -> !m
          return %y, %peaks : !m, !v
        }}""",
        row_target,
    )
    op = Softmax("f32")
    for shape in row_shapes(rng):
        operands = op.draw(rng, shape)
        # All negative, so that a spare lane of zeros would be the maximum.
        x = operands["x"] = operands["x"] * 10 - 100
        y, peaks = f(x)
        _assert_near(y, op.expect(operands, {"y": y})["y"][1], "f32")
        assert_same_bits(peaks, x.max(1))


def test_gelu_in_several_steps_after_a_product(rng):
    f = _compile(f"""
        func.func @f(%a: !m, %b: !m) -> !m {{
          %x = mp.matmul %a, %b acc f32 : !m, !m -> !m
          {_SIZES_OF_X.format("!m")}
          %half = arith.constant 0.5 : f32
          %root = arith.constant 0.707106781 : f32
          %halves = linalg.fill ins(%half : f32) outs(%matrix : !m) -> !m
          %roots = linalg.fill ins(%root : f32) outs(%matrix : !m) -> !m
          %scaled = linalg.mul ins(%x, %roots : !m, !m) outs(%matrix : !m) -> !m
          %erf = linalg.erf ins(%scaled : !m) outs(%matrix : !m) -> !m
          %halved = linalg.mul ins(%erf, %halves : !m, !m) outs(%matrix : !m) -> !m
          %gate = linalg.add ins(%halved, %halves : !m, !m) outs(%matrix : !m) -> !m
          %y = linalg.mul ins(%x, %gate : !m, !m) outs(%matrix : !m) -> !m
          return %y : !m
        }}""")
    a, b = small_integers(rng, (23, 19), "f32") / 4, small_integers(rng, (19, 37), "f32")
    x = product(a, b)
    exact = x / 2 * (1 + np.vectorize(math.erf)(x / math.sqrt(2)))
    # The product is exact. The gate is at most 1, and off by erf's 8 roundings and 4 more.
    assert (np.abs(f(a, b) - exact) <= 12 * rounding_error(np.abs(x), "f32")).all()


def test_fusion_keeps_the_roundings_around_a_norm(row_target, rng):
    f = _compile(
        """
        func.func private @add(%a: !half, %b: !half) -> !half {
          %sum = linalg.add ins(%a, %b : !half, !half) outs(%a : !half) -> !half
          return %sum : !half
        }
        func.func @f(%x: !half, %skip: !half) -> (!half, !half, !v) {
          %sum = call @add(%x, %skip) : (!half, !half) -> !half
          %normed, %mean, %variance = mp.layer_norm %sum axis -1 epsilon 1.0e-5 acc f32
              : !half -> !half, !v, !v
          %y = call @add(%normed, %x) : (!half, !half) -> !half
          return %y, %sum, %variance : !half, !half, !v
        }""",
        row_target,
    )
    for shape in row_shapes(rng):
        x, skip = normal(rng, shape, "bf16"), normal(rng, shape, "bf16")
        total = narrow(widen(x) + widen(skip), "bf16")
        normed, _, variance = mp.layer_norm(total, return_stats=True, target=row_target)
        expected = narrow(widen(normed) + widen(x), "bf16"), total, variance
        for result, value in zip(f(x, skip), expected, strict=True):
            assert_same_bits(result, value)


def test_a_loop_carries_a_tensor_through_mp_ops(rng):
    f = _compile("""
        func.func @f(%x: !m, %w: !m, %steps: index) -> !m {
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %y = scf.for %i = %c0 to %steps step %c1 iter_args(%state = %x) -> !m {
            %normed = mp.rms_norm %state axis -1 epsilon 1.0e-5 acc f32 : !m -> !m
            %update = mp.matmul %normed, %w acc f32 : !m, !m -> !m
            %next = linalg.add ins(%state, %update : !m, !m) outs(%state : !m) -> !m
            scf.yield %next : !m
          }
          return %y : !m
        }""")
    x, w = normal(rng, (21, 19), "f32"), normal(rng, (19, 19), "f32")
    expected = x.copy()
    for steps in range(4):
        assert_same_bits(f(x, w, steps), expected)
        expected = expected + mp.matmul(mp.rms_norm(expected), w)


def test_a_loop_yields_the_result_of_an_mp_op(rng):
    f = _compile("""
        func.func @f(%x: !m, %w: !m, %steps: index) -> !m {
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %y = scf.for %i = %c0 to %steps step %c1 iter_args(%state = %x) -> !m {
            %logits = mp.matmul %state, %w acc f32 : !m, !m -> !m
            %next = mp.softmax %logits axis -1 acc f32 : !m -> !m
            scf.yield %next : !m
          }
          return %y : !m
        }""")
    x, w = normal(rng, (21, 19), "f32"), normal(rng, (19, 19), "f32")
    expected = x.copy()
    for steps in range(4):
        assert_same_bits(f(x, w, steps), expected)
        expected = mp.softmax(mp.matmul(expected, w))


def test_a_branch_chooses_between_mp_ops(rng):
    f = _compile("""
        func.func @f(%x: !m, %weight: !v, %normalize: i1) -> !m {
          %y = scf.if %normalize -> !m {
            %normed = mp.rms_norm %x weight %weight axis -1 epsilon 1.0e-5 acc f32 : !m, !v -> !m
            scf.yield %normed : !m
          } else {
            %shares = mp.softmax %x axis -1 acc f32 : !m -> !m
            scf.yield %shares : !m
          }
          return %y : !m
        }""")
    x, weight = normal(rng, (21, 19), "f32"), normal(rng, 19, "f32")
    assert_same_bits(f(x, weight, True), mp.rms_norm(x, weight))
    assert_same_bits(f(x, weight, False), mp.softmax(x))
    # Only the branch that is taken has its sizes checked.
    assert_same_bits(f(x, weight[1:], False), mp.softmax(x))
    with pytest.raises(ValueError, match="rms_norm"):
        f(x, weight[1:], True)


def test_slices_column_sums_and_a_scalar_result(rng):
    f = _compile(f"""
        func.func @f(%a: !m, %b: !m) -> (!m, !v, f32) {{
          %x = mp.matmul %a, %b acc f32 : !m, !m -> !m
          {_SIZES_OF_X.format("!m")}
          %c2 = arith.constant 2 : index
          %width = arith.divui %n, %c2 : index
          %right = tensor.extract_slice %x[0, %width][%m, %width][1, 1] : !m to !m
          %shares = mp.softmax %right axis -1 acc f32 : !m -> !m
          %y = tensor.insert_slice %shares into %x[0, 0][%m, %width][1, 1] : !m into !m
          %columns = tensor.empty(%n) : !v
          %start = linalg.fill ins(%zero : f32) outs(%columns : !v) -> !v
          %sums = linalg.reduce {{ arith.addf }} ins(%x : !m) outs(%start : !v) dimensions = [0]
          %first = tensor.extract %sums[%c0] : !v
          %size = math.absf %first : f32
          return %y, %sums, %size : !m, !v, f32
        }}""")
    for m, n in [(1, 2), (23, 38), (700, 130)]:
        a, b = small_integers(rng, (m, 9), "f32"), small_integers(rng, (9, n), "f32")
        x = product(a, b)
        y, sums, size = f(a, b)
        right = x[:, n // 2 :]
        powers = Bounded.exact(right - right.max(1, keepdims=True), "f32").exp()
        _assert_near(y[:, : n // 2], powers * powers.sum(1).reciprocal(), "f32")
        assert_same_values(y[:, n // 2 :], narrow(right, "f32"))
        assert_same_values(sums, narrow(x.sum(0), "f32"))
        assert size == abs(x[:, 0].sum())


def test_results_that_start_from_one_tensor(rng):
    f = _compile(f"""
        func.func @f(%x: !m) -> (!v, !v) {{
          {_SIZES_OF_X.format("!m")}
          %sums = linalg.reduce {{ arith.addf }} ins(%x : !m) outs(%zeros : !v) dimensions = [1]
          %peaks = linalg.reduce {{ arith.maximumf }} ins(%x : !m) outs(%zeros : !v)
              dimensions = [1]
          return %sums, %peaks : !v, !v
        }}""")
    x = small_integers(rng, (23, 19), "f32")
    sums, peaks = f(x)
    assert_same_values(sums, x.sum(1))
    assert_same_values(peaks, x.max(1, initial=0))


def test_softmax_has_the_same_bits_along_any_axis(rng):
    x = normal(rng, (2, 300, 50), "f32")
    assert_same_bits(mp.softmax(x[1], axis=0), mp.softmax(x, axis=1)[1])
    assert_same_bits(mp.softmax(x[1], axis=0), mp.softmax(x[1].T.copy()).T)


def test_fusing_a_cast_keeps_the_order_of_a_sum(rng):
    f = _compile("""
        func.func @f(%x: !m) -> !v {
          %h = mp.cast %x rounding nearest_even : !m -> !half
          %y, %mean, %variance = mp.layer_norm %h axis -1 epsilon 1.0e-5 acc f32
              : !half -> !half, !v, !v
          return %variance : !v
        }""")
    x = normal(rng, (200, 777), "f32")
    assert_same_bits(f(x), mp.layer_norm(mp.cast(x, "bf16"), return_stats=True)[2])


def test_an_epilogue_updates_in_place_and_selects(rng):
    f = _compile("""
        func.func @f(%a: !m, %b: !v, %keep: tensor<?x?xi1>) -> !m {
          %p = mp.matmul %a, %a acc f32 : !m, !m -> !m
          %biased = linalg.generic {indexing_maps = [#column, #all],
                                    iterator_types = ["parallel", "parallel"]}
              ins(%b : !v) outs(%p : !m) {
          ^bb0(%x: f32, %old: f32):
            %sum = arith.addf %x, %old : f32
            linalg.yield %sum : f32
          } -> !m
          %above = arith.cmpf ogt, %biased, %a : !m
          %both = arith.andi %above, %keep : tensor<?x?xi1>
          %r = arith.select %both, %biased, %a : tensor<?x?xi1>, !m
          return %r : !m
        }""")
    a, b = small_integers(rng, (37, 37), "f32"), small_integers(rng, 37, "f32")
    keep = rng.random((37, 37)) < 0.5
    assert_same_values(f(a, b, keep), np.where((a @ a + b > a) & keep, a @ a + b, a))


def test_narrow_results_are_rounded_once(row_target):
    f = _compile(
        """
        !h = tensor<?xbf16>
        func.func @f(%a: !h, %b: !h, %c: !h, %i: tensor<?xi64>) -> (!h, !h, !h) {
          %fused = math.fma %a, %b, %c : !h
          %signed = arith.sitofp %i : tensor<?xi64> to !h
          %unsigned = arith.uitofp %i : tensor<?xi64> to !h
          return %fused, %signed, %unsigned : !h, !h, !h
        }""",
        row_target,
    )
    # 257 and 259 are ties, and so is 2^60 + 2^52.
    a, b, c = [7, 1, -7, 7, 2], [37, 256, 37, 37, 3], [-1e-30, 1, 1e-30, 0, np.inf]
    tie = 2**60 + 2**52
    integers = np.int64([tie + 1, tie, -tie - 1, 257, -(2**63) + 2**55 + 1])
    fused, signed, unsigned = f(*(narrow(np.float64(v), "bf16") for v in (a, b, c)), integers)
    assert widen(fused).tolist() == [258, 256, -258, 260, np.inf]
    above = 2.0**60 + 2.0**53
    assert widen(signed).tolist() == [above, 2.0**60, -above, 256, -(2.0**63) + 2.0**55]
    assert widen(unsigned).tolist() == [above, 2.0**60, 15 * 2.0**60, 256, 2.0**63 + 2.0**56]
