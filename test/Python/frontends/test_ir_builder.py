"""The builder that writes the IR of the package's ops and of its front ends."""

import math

import ml_dtypes
import numpy as np
import pytest
import sympy

import mp_mlir as mp
from mp_mlir._ir.builder import Builder
from mp_mlir._ir.scalars import Scalar, UnsupportedError
from mp_mlir._ir.syntax import SsaValue
from mp_mlir._ir.tensors import TensorBuilder
from mp_mlir._ir.types import strided_memref_type, tensor_type
from mp_mlir._ir.values import Value
from processes import run_python

N = sympy.Symbol("n")


def build(b, *results):
    return mp.compile(b.finish("f", results, [None] * len(results))).f


def add_tensor(b, dtype, *sizes):
    type_ = tensor_type(dtype, sympy.sympify(sizes))
    name = b.argument(type_).name
    b.learn_sizes(name, type_)
    return Value.of(name, dtype, type_.shape)


def test_types():
    assert str(tensor_type("bf16", 0)) == "tensor<bf16>"
    assert str(tensor_type("u8", 2)) == "tensor<?x?xi8>"
    assert str(tensor_type("f32", [N + 1, sympy.Integer(3), None, 0])) == "tensor<?x3x?x0xf32>"
    assert str(strided_memref_type("i1", [N, 4])) == "memref<?x4xi1, strided<[?, 1], offset: ?>>"


def test_the_syntax_of_an_mp_op():
    b, x, w = Builder(), SsaValue("%x", "X"), SsaValue("%w", "W")
    results = b.mp_op("op", [x, None, x], ["acc f32"], "A", "B", mask=None, weight=w)
    assert results == [SsaValue("%0", "A"), SsaValue("%1", "B")]
    assert b.mp_op("store", [x], [], into=w) == []
    assert b.finish("f", [], []).splitlines()[2:4] == [
        "  %0, %1 = mp.op %x, %x weight %w acc f32 : X, X, W -> A, B",
        "  mp.store %x into %w : X, W",
    ]


def test_unsigned_tensors_keep_their_sign():
    b = Builder()
    x = np.array([255], np.uint8)
    np.testing.assert_array_equal(build(b, b.argument(tensor_type("u8", 1)))(x), x, strict=True)


@pytest.mark.parametrize("name", ["tensor<?xu8>", 'a"} %0 \\22', "é 文", "x // y"])
def test_names_stay_text(name):
    b = Builder()
    x = b.argument(tensor_type("f32", 1), name)
    function = mp.compile(b.finish(name, [x], [name]))[name]
    with pytest.raises(TypeError) as error:
        function(np.ones(1, np.int8))
    assert name in str(error.value)


def test_constants():
    b, numbers = Builder(), [1e20, 5e-324, -math.inf, 3.0]
    constants = [b.constant(number, "f64") for number in numbers]
    assert build(b, *constants, b.constant(math.inf, "f32"))() == (*numbers, math.inf)
    with pytest.raises(UnsupportedError, match="128 does not fit i8"):
        b.constant(128, "i8")


def test_dense_constants():
    b = TensorBuilder()
    arrays = {
        "bf16": np.arange(6).astype(ml_dtypes.bfloat16).reshape(2, 3).T,
        "i1": np.array([[True], [False]]),
        "i64": np.array(-5),
    }
    results = build(b, *(b.dense(array, dtype) for dtype, array in arrays.items()))()
    for result, array in zip(results, arrays.values(), strict=True):
        np.testing.assert_array_equal(result, array, strict=True)


def test_scalar_arithmetic():
    b = Builder()
    x = Scalar(b, b.argument("i32").name, "i32")
    f = build(b, x.compare("lt", 0).select(-x, x * 3).to("f64") / 2)
    assert (f(-3), f(5)) == (1.5, 7.5)
    with pytest.raises(UnsupportedError, match="no lowering for i32"):
        x / 2


def test_views_of_symbolic_shapes():
    b = TensorBuilder()
    x, row = add_tensor(b, "f32", 3, N), add_tensor(b, "f32", 3)
    total = b.map(Scalar.__add__, [x.pick([1, 0]), row], "f32")
    x, row = np.arange(15, dtype=np.float32).reshape(3, 5), np.array([1, 20, 300], np.float32)
    np.testing.assert_array_equal(build(b, b.flatten(total))(x, row), (x.T + row).ravel())


def test_a_checked_index():
    b = TensorBuilder()
    x, index = add_tensor(b, "i32", N), Scalar(b, b.argument("i64").name, "i64")
    f = build(b, b.extract(x, [b.check_index(index, b.size(N), wraps=True)]))
    x = np.array([4, 5, 6], np.int32)
    assert f(x, -1) == 6
    with pytest.raises(IndexError, match="index 3 is out of bounds for a dimension of size 3"):
        f(x, 3)


def test_it_needs_no_framework():
    output = run_python("""
        import sys, mp_mlir
        print("sympy" in sys.modules)
        import mp_mlir._ir.tensors
        print("torch" in sys.modules)
    """)
    assert output == ["False", "False"]
