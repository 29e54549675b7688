"""mp-raise-from-linalg and mp-widen-accumulators, run against NumPy."""

import numpy as np
import pytest

import mp_mlir as mp
from oracle import assert_same_values, narrow, small_integers, widen
from programs import mp_opt

SIZES = {"a": 2, "b": 3, "m": 5, "n": 19, "k": 7}


def raise_and_compile(text, op):
    raised = mp_opt(text, "--mp-raise-from-linalg")
    assert raised.count(f"mp.{op} ") == 1
    assert "arith.mulf" not in raised
    return mp.compile(raised).f


@pytest.mark.parametrize(
    "spec",
    ["km,nk->nm", "k,k->", "bk,bk->b", "bmk,bk->bm", "kbm,nkb->mbn", "amk,bkn->abmn", "k,bkn->nb"],
)
def test_any_arrangement_of_dimensions(spec, rng):
    *inputs, output = dims = spec.replace("->", ",").split(",")
    loops = ", ".join(sorted(set("".join(inputs))))
    maps = ", ".join(f"affine_map<({loops}) -> ({', '.join(s)})>" for s in dims)
    a, b = (f"tensor<{'?x' * len(s)}f16>" for s in inputs)
    c = f"tensor<{'?x' * len(output)}f32>"
    text = f"""
        func.func @f(%a: {a}, %b: {b}, %c: {c}) -> {c} {{
          %0 = linalg.contract indexing_maps = [{maps}] ins(%a, %b : {a}, {b}) outs(%c : {c}) -> {c}
          return %0 : {c}
        }}"""
    x, y = (small_integers(rng, [SIZES[d] for d in s], "f16") for s in inputs)
    z = small_integers(rng, [SIZES[d] for d in output], "f32")
    expected = narrow(np.einsum(spec, widen(x), widen(y)) + z, "f32")
    assert_same_values(raise_and_compile(text, "matmul")(x, y, z), expected)


@pytest.mark.parametrize("batch", ["", "?x"])
@pytest.mark.parametrize("constant", [None, -7, 200])
def test_integer_sums_still_wrap(batch, constant, rng):
    q, i = f"tensor<{batch}?x?xi8>", f"tensor<{batch}?x?xi32>"
    text = f"""
        func.func @f(%a: {q}, %b: {q}, %c: {i}, %za: i32, %zb: i32) -> {i} {{
          %z = arith.constant {constant or 0} : i32
          %0 = linalg.quantized_{"batch_" if batch else ""}matmul
              ins(%a, %b, {"%z" if constant else "%za"}, %zb : {q}, {q}, i32, i32)
              outs(%c : {i}) -> {i}
          return %0 : {i}
        }}"""
    f = raise_and_compile(text, "quantized_matmul")
    lead = (2,) if batch else ()
    for k, high, za, zb in [(9, 128, 3, -5), (9, 128, 70000, -90000), (150000, -125, 0, 0)]:
        a, b = (rng.integers(-128, high, lead + s, np.int8) for s in [(2, k), (k, 3)])
        c = rng.integers(-99, 99, (*lead, 2, 3), np.int32)
        exact = (a.astype(np.int64) - (constant or za)) @ (b.astype(np.int64) - zb) + c
        np.testing.assert_array_equal(f(a, b, c, za, zb), exact.astype(np.int32))


@pytest.mark.parametrize(("dtype", "stalled"), [("f16", 2048), ("bf16", 256)])
def test_widened_accumulators_do_not_stall(dtype, stalled):
    v, s = f"tensor<4096x{dtype}>", f"tensor<{dtype}>"
    text = f"""
        func.func @f(%x: {v}, %init: {s}) -> ({s}, {s}, {s}) {{
          %0 = mp.matmul %x, %x acc {dtype} : {v}, {v} -> {s}
          %1 = linalg.dot ins(%x, %x : {v}, {v}) outs(%init : {s}) -> {s}
          %2 = linalg.reduce {{ arith.addf }} ins(%x : {v}) outs(%init : {s}) dimensions = [0]
          return %0, %1, %2 : {s}, {s}, {s}
        }}"""
    ones, init = narrow(np.ones(4096), dtype), narrow(np.array(64.0), dtype)
    assert mp.compile(text).f(ones, init)[0] == stalled
    results = mp.compile(mp_opt(text, "--mp-widen-accumulators")).f(ones, init)
    for result, expected in zip(results, [4096.0, 4160.0, 4160.0], strict=True):
        assert_same_values(result, narrow(np.array(expected), dtype))


def test_widening_drops_the_spelled_out_rounding_of_a_product():
    """The body that `arith-emulate-unsupported-floats` makes of a 16-bit multiply-add."""
    text = """
        func.func @f(%x: tensor<2xf16>, %y: tensor<2xf16>, %c: tensor<f16>) -> tensor<f16> {
          %0 = linalg.dot ins(%x, %y : tensor<2xf16>, tensor<2xf16>)
              outs(%c : tensor<f16>) -> tensor<f16>
          return %0 : tensor<f16>
        }"""
    emulate = "--arith-emulate-unsupported-floats=source-types=f16 target-type=f32"
    spelled = mp_opt(text, "--linalg-generalize-named-ops", emulate)
    assert spelled.count("arith.truncf") == 2
    f = mp.compile(mp_opt(spelled, "--mp-widen-accumulators")).f
    # Each product overflows f16.
    x, y = np.float16([300, 300]), np.float16([301, -300])
    assert f(x, y, np.array(5, np.float16)) == 305
