"""Linalg that mp did not write: fast where it is a contraction, and right everywhere."""

import numpy as np
import pytest

import mp_mlir as mp
from oracle import assert_same_values, narrow, normal, product, small_integers, widen

_MATMUL = """
    func.func @f(%a: tensor<?x?xf16>, %b: tensor<?x?xf16>, %c: tensor<?x?xf32>) -> tensor<?x?xf32> {
      %0 = linalg.matmul ins(%a, %b : tensor<?x?xf16>, tensor<?x?xf16>)
          outs(%c : tensor<?x?xf32>) -> tensor<?x?xf32>
      return %0 : tensor<?x?xf32>
    }"""


def test_named_matmul_adds_to_its_initial_value(target, rng):
    f = mp.compile(_MATMUL, target).f
    for m, n, k in [(1, 9, 40), (23, 37, 19), (4, 4, 0)]:
        a, b = small_integers(rng, (m, k), "f16"), small_integers(rng, (k, n), "f16")
        c = small_integers(rng, (m, n), "f32")
        before = c.copy()
        assert_same_values(f(a, b, c), narrow(product(a, b) + c, "f32"))
        assert_same_values(c, before)


def test_sizes_that_disagree_are_refused():
    a, c = np.ones((2, 3), np.float16), np.ones((2, 3), np.float32)
    message = r"dimension 0 of 'b' must equal dimension 1 of 'a'; 'a' has shape \[2, 3\], 'b' has"
    with pytest.raises(ValueError, match=message):
        mp.compile(_MATMUL).f(a, a, c)


@pytest.mark.parametrize(
    "spec",
    [
        "mk,kn->nm",
        "bk,bk->b",
        "kbm,nkb->bmn",
        "bkm,kn->bmn",
        "mbk,kn->bmn",
        "mk,knb->mnb",
        "mkb,knb->mnb",
        "k,k->",
    ],
)
def test_any_arrangement_of_dimensions(spec, rng):
    *inputs, output = spec.replace("->", ",").split(",")
    loops = sorted(set("".join(inputs)))
    maps = [f"affine_map<({', '.join(loops)}) -> ({', '.join(s)})>" for s in [*inputs, output]]
    kinds = ['"reduction"' if loop == "k" else '"parallel"' for loop in loops]
    a, b, c = (f"tensor<{'?x' * len(s)}f32>" for s in [*inputs, output])
    f = mp.compile(f"""
        func.func @f(%a: {a}, %b: {b}, %c: {c}) -> {c} {{
          %0 = linalg.generic {{indexing_maps = [{", ".join(maps)}],
                               iterator_types = [{", ".join(kinds)}]}}
              ins(%a, %b : {a}, {b}) outs(%c : {c}) {{
          ^bb0(%x: f32, %y: f32, %sum: f32):
            %product = arith.mulf %y, %x : f32
            %next = arith.addf %product, %sum : f32
            linalg.yield %next : f32
          }} -> {c}
          return %0 : {c}
        }}""").f
    for sizes in [(3, 1, 5, 7), (2, 19, 35, 41), (1, 1, 1, 1)]:
        size = dict(zip("bmnk", sizes, strict=True))
        x, y, z = (small_integers(rng, [size[d] for d in s], "f32") for s in [*inputs, output])
        assert_same_values(f(x, y, z), narrow(np.einsum(spec, widen(x), widen(y)) + z, "f32"))


def test_operands_and_results_with_inner_strides(rng):
    f = mp.compile("""
        func.func @f(%a: tensor<20x38xf16>, %b: tensor<40x42xf16>, %into: tensor<20x63xf16>)
            -> tensor<20x63xf16> {
          %x = tensor.extract_slice %a[0, 0][20, 19][1, 2] : tensor<20x38xf16> to tensor<20x19xf16>
          %y = tensor.extract_slice %b[1, 1][19, 21][2, 2] : tensor<40x42xf16> to tensor<19x21xf16>
          %c = mp.matmul %x, %y acc f32 : tensor<20x19xf16>, tensor<19x21xf16> -> tensor<20x21xf16>
          %0 = tensor.insert_slice %c into %into[0, 2][20, 21][1, 3]
              : tensor<20x21xf16> into tensor<20x63xf16>
          return %0 : tensor<20x63xf16>
        }""").f
    a, b, into = (small_integers(rng, shape, "f16") for shape in [(20, 38), (40, 42), (20, 63)])
    expected = into.copy()
    expected[:, 2::3] = product(a[:, ::2], b[1:39:2, 1::2])
    assert_same_values(f(a, b, into), expected)


def test_fused_consumers_keep_their_roundings(target, rng):
    f = mp.compile(
        """
        !m = tensor<?x?xbf16>
        #id = affine_map<(i, j) -> (i, j)>
        func.func @f(%a: !m, %b: !m, %rows: tensor<?xbf16>, %flipped: !m, %scale: bf16) -> !m {
          %c = mp.matmul %a, %b acc f32 : !m, !m -> !m
          %0 = linalg.generic {
              indexing_maps = [#id, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (j, i)>, #id],
              iterator_types = ["parallel", "parallel"]}
              ins(%c, %rows, %flipped : !m, tensor<?xbf16>, !m) outs(%c : !m) {
          ^bb0(%x: bf16, %row: bf16, %other: bf16, %unused: bf16):
            %sum = arith.addf %x, %row : bf16
            %scaled = arith.mulf %sum, %scale : bf16
            %less = arith.cmpf olt, %scaled, %other : bf16
            %least = arith.select %less, %scaled, %other : bf16
            linalg.yield %least : bf16
          } -> !m
          return %0 : !m
        }""",
        target,
    ).f
    a, b = normal(rng, (21, 9), "bf16"), normal(rng, (9, 27), "bf16")
    rows, flipped = normal(rng, 21, "bf16"), normal(rng, (27, 21), "bf16")
    total = narrow(widen(mp.matmul(a, b, target=target)) + widen(rows)[:, None], "bf16")
    expected = np.minimum(narrow(widen(total) * 0.3125, "bf16"), flipped.T)
    assert_same_values(f(a, b, rows, flipped, 0.3125), expected)


def test_temporaries_share_memory_without_harm(rng):
    t = "tensor<?x?xf32>"
    steps = [("b", "a", "a"), ("c", "b", "a"), ("d", "c", "a"), ("e", "d", "b"), ("f", "e", "e")]
    body = "\n".join(f"%{z} = mp.matmul %{x}, %{y} acc f32 : {t}, {t} -> {t}" for z, x, y in steps)
    f = mp.compile(f"func.func @f(%a: {t}) -> ({t}, {t}) {{ {body} return %f, %c : {t}, {t} }}").f
    values = {"a": normal(rng, (23, 23), "f32")}
    for z, x, y in steps:
        values[z] = mp.matmul(values[x], values[y])
    for result, name in zip(f(values["a"]), "fc", strict=True):
        assert_same_values(result, values[name])


def test_an_index_out_of_bounds_fails_the_call():
    f = mp.compile("""
        func.func @f(%table: tensor<?xf32>, %indices: tensor<3xindex>) -> tensor<3xf32> {
          %empty = tensor.empty() : tensor<3xf32>
          %0 = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
                               iterator_types = ["parallel"]}
              ins(%indices : tensor<3xindex>) outs(%empty : tensor<3xf32>) {
          ^bb0(%i: index, %unused: f32):
            %value = tensor.extract %table[%i] : tensor<?xf32>
            linalg.yield %value : f32
          } -> tensor<3xf32>
          return %0 : tensor<3xf32>
        }""").f
    table = np.array([10, 20], np.float32)
    assert f(table, np.array([1, 0, 1])).tolist() == [20, 10, 20]
    for bad in (2, -1):
        with pytest.raises(ValueError, match="out-of-bounds"):
            f(table, np.array([1, 0, bad]))


def test_fast_math_regroups_nothing_but_sums(rng):
    function = mp.compile("""!x = tensor<200xf32>
    func.func @f(%x: !x) -> !x {
      %c = arith.constant dense<0.1> : !x
      %d = arith.constant dense<0.37> : !x
      %quotient = arith.divf %x, %c fastmath<fast> : !x
      %y = arith.mulf %quotient, %d fastmath<fast> : !x
      return %y : !x
    }""").f
    x = rng.random(200, np.float32)
    assert (function.check(x) == x / np.float32(0.1) * np.float32(0.37)).all()
