"""mp.compile, and calls of the functions that it returns."""

import gc
import math

import numpy as np
import pytest

import mp_mlir as mp
from oracle import DTYPES, assert_near_product, assert_same_bits, narrow, normal

SOURCE = """
!weights = !mp.packed<?x8xf16, panel16_v1>

func.func @product(%a: tensor<?x8xf16> {mp.name = "a"}, %b: tensor<8x5xf16> {mp.name = "b"})
    -> tensor<?x5xf32> {
  %c = mp.matmul %a, %b acc f32 : tensor<?x8xf16>, tensor<8x5xf16> -> tensor<?x5xf32>
  return %c : tensor<?x5xf32>
}

func.func @pack(%w: tensor<?x8xf32>) -> (!weights, tensor<?x8xf16>) {
  %p = mp.pack_weights %w : tensor<?x8xf32> -> !weights
  %u = mp.unpack_weights %p : !weights -> tensor<?x8xf16>
  return %p, %u : !weights, tensor<?x8xf16>
}

func.func @apply(%w: !weights {mp.name = "w"}, %x: tensor<?x8xf32> {mp.name = "x"})
    -> tensor<?x?xf32> {
  %y = mp.linear %x, %w acc f32 : tensor<?x8xf32>, !weights -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

func.func @three_rows(%w: !mp.packed<3x8xf16, panel16_v1> {mp.name = "w"}) -> tensor<3x8xf16> {
  %u = mp.unpack_weights %w : !mp.packed<3x8xf16, panel16_v1> -> tensor<3x8xf16>
  return %u : tensor<3x8xf16>
}

func.func @"no.results"() {
  return
}

func.func private @hidden() {
  return
}
"""

SCALARS = ["i1", "i8", "i32", "i64", "index", *DTYPES]
ELEMENTS = {"i1": bool, "i8": np.int8, "i16": np.int16, "i32": np.int32, "i64": np.int64, **DTYPES}


def _identity(name, type_):
    return f'func.func @{name}(%x: {type_} {{mp.name = "x"}}) -> {type_} {{ return %x : {type_} }}'


@pytest.fixture(scope="module")
def module():
    return mp.compile(SOURCE, source_name="layers.mlir")


@pytest.fixture(scope="module")
def identities():
    functions = [_identity(type_, type_) for type_ in SCALARS]
    functions += [_identity(f"tensor_{type_}", f"tensor<?x{type_}>") for type_ in ELEMENTS]
    return mp.compile("\n".join(functions).encode())


def test_functions_are_attributes_and_items(module):
    assert sorted(module) == ["apply", "no.results", "pack", "product", "three_rows"]
    assert module["product"] is module.product
    assert module["no.results"]() is None
    assert repr(module.product) == "<Function product(a: f16[?, 8], b: f16[8, 5]) -> (f32[?, 5])>"
    with pytest.raises(AttributeError, match=r"product.* has no public function 'hidden'"):
        module.hidden()


def test_call_and_check(module, rng):
    a, b = normal(rng, (13, 8), "f16"), normal(rng, (5, 8), "f16").T
    result = module.product(a, b)
    assert_near_product(result, a, b)
    assert_same_bits(module.product.check(a, b), result)
    out = np.zeros_like(result)
    assert module.product(a, b, out=out) is out
    assert_same_bits(out, result)


def test_a_function_outlives_its_module():
    function = mp.compile(_identity("f", "i32")).f
    gc.collect()
    assert function(7) == 7


def test_packed_weights_as_results_and_arguments(module, rng):
    w, x = normal(rng, (21, 8), "f32"), normal(rng, (3, 8), "f32")
    packed, stored = module.pack.check(w)
    assert packed.shape == (21, 8)
    assert_same_bits(stored, narrow(w, "f16"))
    assert_same_bits(module.apply.check(mp.pack_weights(w), x), mp.linear(x, packed))


def test_one_warning_a_call(module):
    with pytest.warns(RuntimeWarning, match="pack: clamped 16 weights") as caught:
        module.pack(np.full((2, 8), 1e9, np.float32))
    assert [warning.filename for warning in caught] == [__file__]


def test_wrong_packed_weights(module):
    x = np.ones((2, 8), np.float32)
    with pytest.raises(TypeError, match="w must be the PackedWeights"):
        module.apply(x, x)
    with pytest.raises(TypeError, match="'w' must have element type f16, but has bf16"):
        module.apply(mp.pack_weights(x, "bf16"), x)
    with pytest.raises(ValueError, match="'w' must have shape"):
        module.apply(mp.pack_weights(x[:, :7]), x)
    # Two rows fill as many panels as three.
    with pytest.raises(ValueError, match="'w'"):
        module.three_rows(mp.pack_weights(x))


def test_unknown_layout():
    module = mp.compile("""
        func.func @f(%w: tensor<?x?x16xf16> {mp.name = "w", mp.layout = "other", mp.part = 0},
                     %n: index {mp.name = "w", mp.layout = "other", mp.part = 1}) {
          return
        }""")
    with pytest.raises(TypeError, match=r"w must have the layout 'other'.*'panel16_v1'"):
        module.f(mp.pack_weights(np.ones((2, 2), np.float32)))


def test_wrong_arguments(module):
    a, b = np.ones((2, 8), np.float16), np.ones((8, 5), np.float16)
    with pytest.raises(TypeError, match=r"product\(a: .* takes 2 argument\(s\), but got 1"):
        module.product(a)
    with pytest.raises(TypeError, match="'a' must have element type f16, but has f32"):
        module.product(a.astype(np.float32), b)
    with pytest.raises(ValueError, match="'a' must have rank 2, but has rank 1"):
        module.product(a[0], b)
    with pytest.raises(ValueError, match=r"'b' must have shape \[8, 5\], but has \[8, 4\]"):
        module.product(a, b[:, :4])
    with pytest.raises(TypeError, match="out needs a function whose one result is an array"):
        module.pack(a.astype(np.float32), out=a)


@pytest.mark.parametrize("type_", ELEMENTS)
def test_element_types(identities, type_):
    values = np.arange(-3, 11).astype(ELEMENTS[type_])[::2]
    assert_same_bits(identities[f"tensor_{type_}"](values), values)


@pytest.mark.parametrize(
    ("type_", "given", "expected"),
    [
        ("i1", True, True),
        ("i1", np.False_, False),
        ("i8", -128, -128),
        ("i32", np.int64(2**31 - 1), 2**31 - 1),
        ("i64", -(2**63), -(2**63)),
        ("index", 5, 5),
        ("f16", 1 + 2.0**-11 + 2.0**-40, 1 + 2.0**-10),
        ("bf16", 1 + 2.0**-8 + 2.0**-40, 1 + 2.0**-7),
        ("bf16", 1.5 * 2.0**-133, 2.0**-132),
        ("bf16", -math.inf, -math.inf),
        ("f8E4M3FN", -(17 + 2.0**-40), -18.0),
        ("f8E4M3FN", 1.5 * 2.0**-9, 2.0**-8),
        ("f8E4M3FN", 464, 448.0),
        ("f8E5M2", 2.5 * 2.0**-16, 2.0**-15),
        ("f8E5M2", -math.inf, -math.inf),
        ("f32", 0.1, float(np.float32(0.1))),
        ("f64", 3, 3.0),
    ],
)
def test_scalars(identities, type_, given, expected):
    result = identities[type_](given)
    assert (type(result), result) == (type(expected), expected)


@pytest.mark.parametrize(
    ("type_", "given"),
    [
        ("i1", 2),
        ("i8", 128),
        ("i64", 2**63),
        ("f16", 65520.0),
        ("bf16", 3.4e38),
        ("bf16", 1.797e308),
        ("f8E4M3FN", 465.0),
        ("f8E4M3FN", math.inf),
        ("f8E5M2", 61440.0),
        ("f8E5M2", 1.797e308),
        ("f32", 1e39),
    ],
)
def test_scalars_that_do_not_fit(identities, type_, given):
    with pytest.raises(OverflowError, match=f"x must fit {type_}"):
        identities[type_](given)


def test_scalars_of_the_wrong_type(identities):
    with pytest.raises(TypeError, match=r"x must be an integer \(i32\), but is float"):
        identities.i32(1.5)
    with pytest.raises(TypeError, match=r"x must be a number \(f32\), but is str"):
        identities.f32("1")


def test_refused_ir():
    with pytest.raises(mp.CompileError, match=r"bad\.mlir:6:\d+: .*set acc to f32"):
        mp.compile(SOURCE.replace("acc f32", "acc bf16", 1), source_name="bad.mlir")
    with pytest.raises(mp.CompileError, match="error"):
        mp.compile(b"\xff\xfd")
    with pytest.raises(TypeError, match="mlir_text must be str or bytes, but is NoneType"):
        mp.compile(None)


def test_checked_reaches_the_interpreter_and_then_stops():
    # A kernel drops what nothing uses, and the interpreter evaluates it.
    count_bits = mp.compile("""
        func.func @f(%x: i32) -> i32 {
          %unused = tensor.empty() : tensor<4611686018427387904xi8>
          %y = math.ctpop %x : i32
          return %y : i32
        }""").f
    with pytest.raises(MemoryError):
        count_bits.check(7)
    with pytest.raises(MemoryError), mp.testing.checked():
        count_bits(7)
    assert count_bits(7) == 3
