"""Tensor ops and element types that other front ends bring, on both targets."""

import numpy as np
import pytest

import gpu
import mp_mlir as mp
from oracle import assert_same_bits, assert_same_values, narrow

on_both = pytest.mark.parametrize("device", ["host", gpu.TARGET])


def _compile_map(device, source, result, body):
    """Applies `body`, which takes %x and gives %y, to each element."""
    text = f"""
        func.func @f(%xs: tensor<?x{source}>, %dest: tensor<?x{result}>) -> tensor<?x{result}> {{
          %ys = linalg.map ins(%xs : tensor<?x{source}>) outs(%dest : tensor<?x{result}>)
              (%x: {source}, %old: {result}) {{
            {body}
            linalg.yield %y : {result}
          }}
          return %ys : tensor<?x{result}>
        }}"""
    return mp.compile(text, device).f


@on_both
def test_parts_without_elements(device):
    f = mp.compile(
        """
        !none = tensor<0xi32>
        !two = tensor<2xi32>
        func.func @f(%none: !none, %x: !two) -> (!two, !two, tensor<4x0xi32>) {
          %joined = tensor.concat dim(0) %x, %none : (!two, !none) -> !two
          %seven = arith.constant 7 : i32
          %padded = tensor.pad %none low[2] high[0] {
          ^bb0(%i: index):
            tensor.yield %seven : i32
          } : !none to !two
          %rows = tensor.expand_shape %none [[0, 1]] output_shape [2, 0]
              : !none into tensor<2x0xi32>
          %more = tensor.concat dim(0) %rows, %rows
              : (tensor<2x0xi32>, tensor<2x0xi32>) -> tensor<4x0xi32>
          return %joined, %padded, %more : !two, !two, tensor<4x0xi32>
        }""",
        device,
    ).f
    results = f(np.empty(0, np.int32), np.array([1, 2], np.int32))
    assert [result.tolist() for result in results] == [[1, 2], [7, 7], [[]] * 4]


@on_both
def test_complex_ops_beyond_the_four_of_arithmetic(device):
    body = """
        %z = complex.create %x, %x : complex<f32>
        %conjugate = complex.conj %z : complex<f32>
        %negative = complex.neg %conjugate : complex<f32>
        %is_zero = complex.eq %z, %negative : complex<f32>
        %length = complex.abs %negative : complex<f32>
        %real = complex.re %negative : complex<f32>
        %sum = arith.addf %length, %real : f32
        %y = arith.select %is_zero, %old, %sum : f32"""
    x = np.array([0, 1, -3, 1e30], np.float32)  # The last one's square overflows.
    y = _compile_map(device, "f32", "f32", body)(x, np.full_like(x, 7))
    np.testing.assert_allclose(y, np.where(x == 0, 7, np.abs(x) * 2**0.5 - x), rtol=1e-6)


@pytest.mark.parametrize(("dtype", "digits"), [("f8E5M2", 3), ("bf16", 8), ("f32", 24)])
def test_f80_is_rounded_once(dtype, digits):
    """The sum lies beside a tie, by less than an f64 can hold."""
    body = f"""
        %tie = arith.constant {1 + 2.0**-digits:.30e} : f80
        %wide = arith.extf %x : f32 to f80
        %sum = arith.addf %tie, %wide : f80
        %y = arith.truncf %sum : f80 to {dtype}"""
    x = np.array([2.0**-60, 0, -(2.0**-60), np.inf, np.nan], np.float32)
    expected = narrow([1 + 2.0 ** (1 - digits), 1, 1, np.inf, np.nan], dtype)
    assert_same_values(_compile_map("host", "f32", dtype, body)(x, expected), expected)


@on_both
@pytest.mark.parametrize("dtype", ["bf16", "f32", "f64"])
@pytest.mark.parametrize("op", ["maximumf", "minimumf"])
def test_extremes_order_the_two_zeros(device, op, dtype):
    a, b = narrow([0.0, 0.0, -0.0, -0.0], dtype), narrow([0.0, -0.0, 0.0, -0.0], dtype)
    expected = narrow([0.0] + [0.0 if op == "maximumf" else -0.0] * 2 + [-0.0], dtype)
    body = f"%y = arith.{op} %x, %old : {dtype}"
    assert_same_bits(_compile_map(device, dtype, dtype, body)(a, b), expected)
    for first, zero in enumerate(["0.0", "-0.0"]):
        body = f"%zero = arith.constant {zero} : {dtype} %y = arith.{op} %x, %zero : {dtype}"
        assert_same_bits(_compile_map(device, dtype, dtype, body)(a, b)[::2], expected[first::2])


@pytest.mark.parametrize("dtype", ["f32", "f64"])
def test_extremes_keep_nan_and_ties(dtype, row_target):
    values = narrow([np.nan, -np.nan, np.inf, -np.inf, 1.5, -1.5, 1e-40, 0], dtype)
    a, b = np.repeat(values, len(values)), np.tile(values, len(values))
    for name in "maximum", "minimum":
        t = f"tensor<64x{dtype}>"
        f = mp.compile(
            f"func.func @f(%a: {t}, %b: {t}) -> {t} {{"
            f" %r = arith.{name}f %a, %b : {t} return %r : {t} }}",
            row_target,
        ).f
        np.testing.assert_array_equal(f(a, b), getattr(np, name)(a, b))


def test_extremes_of_f80():
    a = np.array([0.0, -0.0, 1, 2, np.nan, 1])
    b = np.array([-0.0, 0.0, 2, 1, 1, np.nan])
    for op, zero, number in [("maximumf", 0.0, 2), ("minimumf", -0.0, 1)]:
        body = f"""
            %a = arith.extf %x : f64 to f80
            %b = arith.extf %old : f64 to f80
            %c = arith.{op} %a, %b : f80
            %y = arith.truncf %c : f80 to f64"""
        y = _compile_map("host", "f64", "f64", body)(a, b)
        assert_same_bits(y[:4], np.array([zero, zero, number, number]))
        assert np.isnan(y[4:]).all()


@on_both
@pytest.mark.parametrize(("op", "sign"), [("fptosi", -1), ("fptoui", 1)])
def test_a_cast_to_i1_rounds_toward_zero(device, op, sign):
    x = sign * np.array([0, 0.5, 1, 1.5, 7, -0.5, 2, np.nan], np.float32)
    f = _compile_map(device, "f32", "i1", f"%y = arith.{op} %x : f32 to i1")
    assert f(x, np.zeros(8, bool)).tolist() == [False] * 2 + [True] * 3 + [False] * 3


@on_both
def test_a_complex_element_reaches_a_later_op(device):
    f = mp.compile(
        """
        !v = tensor<3xf32>
        !z = tensor<3xcomplex<f32>>
        func.func @f(%x: !v, %y: !v, %i: index) -> !v {
          %empty = tensor.empty() : !z
          %zs = linalg.map { complex.create } ins(%x, %y : !v, !v) outs(%empty : !z)
          %z = tensor.extract %zs[%i] : !z
          %r = linalg.map ins(%zs : !z) outs(%x : !v) (%w: complex<f32>, %old: f32) {
            %product = complex.mul %w, %z : complex<f32>
            %imaginary = complex.im %product : complex<f32>
            linalg.yield %imaginary : f32
          }
          return %r : !v
        }""",
        device,
    ).f
    z = np.array([1 + 2j, 3 - 1j, -2 + 5j], np.complex64)
    assert_same_values(f(z.real, z.imag, 1), (z * z[1]).imag)


def test_a_function_that_would_lose_digits_of_f80_is_refused():
    body = """
        %wide = arith.extf %x : f64 to f80
        %less = math.expm1 %wide : f80
        %y = arith.truncf %less : f80 to f64"""
    with pytest.raises(mp.CompileError, match=r"'math\.expm1' takes no float wider than f64"):
        _compile_map("host", "f64", "f64", body)


@on_both
@pytest.mark.parametrize(("op", "within"), [("shli", [-8, -16, 0]), ("shrui", [-8, 2**63 - 4, 1])])
def test_a_shift_reads_all_bits_of_its_amount(device, op, within):
    amounts = np.array([0, 1, 63, 64, 2**32, 2**32 + 1, -(2**63), -1])
    f = _compile_map(device, "i64", "i64", f"%y = arith.{op} %x, %old : i64")
    assert f(np.full(8, -8), amounts).tolist() == within + [0] * 5


@on_both
def test_a_scalar_of_an_odd_width_reaches_a_body(device):
    f = mp.compile(
        """
        !v = tensor<3xi32>
        func.func @f(%xs: !v, %n: i32) -> !v {
          %narrow = arith.trunci %n : i32 to i24
          %ys = linalg.map ins(%xs : !v) outs(%xs : !v) (%x: i32, %old: i32) {
            %term = arith.trunci %x : i32 to i24
            %sum = arith.addi %term, %narrow : i24
            %y = arith.extsi %sum : i24 to i32
            linalg.yield %y : i32
          }
          return %ys : !v
        }""",
        device,
    ).f
    assert f(np.arange(3, dtype=np.int32), 2**24 + 2**23 - 2).tolist() == [
        2**23 - 2,
        2**23 - 1,
        -(2**23),
    ]


@on_both
@pytest.mark.parametrize(
    ("where", "taken"),
    [("[1, 0, %c0][1, 2, 1][1, 1, 1]", [4, 6]), ("[1, 1, %c0][1, 1, 2][3, 3, 1]", [6, 7])],
)
def test_a_slice_keeps_one_unit_dimension_and_drops_another(device, where, taken):
    f = mp.compile(
        f"""
        !all = tensor<2x2x2xi32>
        !part = tensor<1x2xi32>
        func.func @f(%x: !all, %new: !part) -> (!part, !all) {{
          %c0 = arith.constant 0 : index
          %old = tensor.extract_slice %x{where} : !all to !part
          %y = tensor.insert_slice %new into %x{where} : !part into !all
          return %old, %y : !part, !all
        }}""",
        device,
    ).f
    x = np.arange(8, dtype=np.int32)
    old, y = f(x.reshape(2, 2, 2), np.array([[-1, -2]], np.int32))
    x[taken] = -1, -2
    assert (old.tolist(), y.ravel().tolist()) == ([taken], x.tolist())


@on_both
def test_ops_that_upstream_folds_to_a_wrong_shape(device):
    f = mp.compile(
        """
        !v = tensor<?xi32>
        !none = tensor<2x0x1xi32>
        func.func @f(%x: !v, %y: tensor<?x0xi32>, %z: !none) -> (!v, !v, !none) {
          %zeros = arith.xori %x, %x : !v
          %flat = tensor.collapse_shape %y [[0, 1]] : tensor<?x0xi32> into !v
          %ones = arith.constant dense<1> : !none
          %sum = arith.addi %z, %ones : !none
          return %zeros, %flat, %sum : !v, !v, !none
        }""",
        device,
    ).f
    results = f(*(np.ones(shape, np.int32) for shape in [3, (4, 0), (2, 0, 1)]))
    assert [result.tolist() for result in results] == [[0, 0, 0], [], [[], []]]


@on_both
def test_operands_that_repeat_along_k(device):
    """A tile's steps beyond K must count as zeros, though they would read the same elements."""
    f = mp.compile(
        """
        !row = tensor<2x31xf32>
        !wide = tensor<2x3x31xf32>
        !c = tensor<2x31x31xf32>
        func.func @f(%a: !row, %b: !row) -> !c {
          %empty = tensor.empty() : !wide
          %as = linalg.broadcast ins(%a : !row) outs(%empty : !wide) dimensions = [1]
          %bs = linalg.broadcast ins(%b : !row) outs(%empty : !wide) dimensions = [1]
          %c = mp.matmul %as, %bs acc f32 transpose_a : !wide, !wide -> !c
          return %c : !c
        }""",
        device,
    ).f
    a = np.arange(1, 63, dtype=np.float32).reshape(2, 31)  # Its second row is not aligned.
    b = np.where(a == 5, np.inf, a)
    assert_same_values(f(a, b), 3 * a[:, :, None] * b[:, None])


@on_both
@pytest.mark.parametrize(("op", "last"), [("index_cast", -1), ("index_castui", 2**32 - 1)])
def test_an_index_loses_its_high_bits_in_an_i32(device, op, last):
    body = f"%narrow = arith.{op} %x : index to i32 %y = arith.{op} %narrow : i32 to index"
    x = np.array([5, 2**32 + 5, 2**32 - 1])
    assert _compile_map(device, "index", "index", body)(x, x).tolist() == [5, 5, last]


@on_both
def test_the_angle_of_constant_zeros(device):
    body = """
        %zero = arith.constant 0.0 : f32
        %negative = arith.constant -0.0 : f32
        %ahead = math.atan2 %zero, %zero : f32
        %behind = math.atan2 %negative, %negative : f32
        %is_set = arith.cmpf one, %x, %zero : f32
        %y = arith.select %is_set, %behind, %ahead : f32"""
    x = np.array([0, 1], np.float32)
    assert_same_bits(_compile_map(device, "f32", "f32", body)(x, x), narrow([0, -np.pi], "f32"))


def test_integer_powers_of_f80():
    body = """
        %base = arith.extf %old : f64 to f80
        %power = math.fpowi %base, %x : f80, i32
        %y = arith.truncf %power : f80 to f64"""
    powers = np.arange(-20, 20, dtype=np.int32)
    f = _compile_map("host", "i32", "f64", body)
    assert_same_values(f(powers, np.full(40, -2.0)), (-2.0) ** powers)
