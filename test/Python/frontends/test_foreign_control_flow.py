"""Tensors that cross loops and branches, on both targets."""

import numpy as np
import pytest

import gpu
import mp_mlir as mp

pytestmark = pytest.mark.parametrize("device", ["host", gpu.TARGET])

X, Y = np.array([1, 2, 3], np.float32), np.array([10, 20, 30], np.float32)


def _compile(device, results, body, size="?"):
    source = f"""
        !v = tensor<{size}xf32>
        func.func @f(%x: !v, %y: !v, %n: index) -> ({results}) {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          {body}
        }}"""
    return mp.compile(source, device).f


@pytest.mark.parametrize("size", ["3", "?"])
def test_a_loop_leaves_the_tensors_that_it_starts_from(device, size):
    body = """
        %twice = arith.addf %x, %x : !v
        %a, %b = scf.for %i = %c0 to %n step %c1 iter_args(%p = %twice, %q = %y) -> (!v, !v) {
          %sum = arith.addf %p, %q : !v
          scf.yield %sum, %p : !v, !v
        }
        return %a, %b, %twice, %y : !v, !v, !v, !v"""
    f, (a, b) = _compile(device, "!v, !v, !v, !v", body, size), (2 * X, Y)
    for n in range(4):
        np.testing.assert_array_equal(f(X, Y, n), [a, b, 2 * X, Y])
        a, b = a + b, a


@pytest.mark.parametrize("end", ["%c1", "%n"])
def test_a_loop_exchanges_tensors_through_views(device, end):
    """Canonicalization takes the body out of a loop of one iteration."""
    body = f"""
        %a, %b = scf.for %i = %c0 to {end} step %c1 iter_args(%p = %x, %q = %y) -> (!v, !v) {{
          %wide = tensor.expand_shape %p [[0, 1]] output_shape [1, 3] : !v into tensor<1x3xf32>
          %row = tensor.extract_slice %wide[0, 0][1, 3][1, 1] : tensor<1x3xf32> to !v
          scf.yield %q, %row : !v, !v
        }}
        return %a, %b, %x : !v, !v, !v"""
    f = _compile(device, "!v, !v, !v", body, size=3)
    for n in range(4) if end == "%n" else [1]:
        np.testing.assert_array_equal(f(X, Y, n), [Y, X, X] if n % 2 else [X, Y, X])


def test_a_while_loop_starts_from_a_tensor_that_is_read_later(device):
    body = """
        %count, %z = scf.while (%i = %c0, %p = %x) : (index, !v) -> (index, !v) {
          %goes_on = arith.cmpi slt, %i, %n : index
          scf.condition(%goes_on) %i, %p : index, !v
        } do {
        ^bb0(%i: index, %p: !v):
          %next = arith.addi %i, %c1 : index
          %sum = arith.addf %y, %p : !v
          scf.yield %next, %sum : index, !v
        }
        %product = arith.mulf %z, %x : !v
        return %product : !v"""
    f = _compile(device, "!v", body)
    for n in range(3):
        np.testing.assert_array_equal(f(X, Y, n), (X + n * Y) * X)


_BRANCH = """
    %z = scf.if %first -> !v {
      %twice = arith.addf %x, %x : !v
      scf.yield %twice : !v
    } else {
      scf.yield %y : !v
    }
    %both = tensor.concat dim(0) %z, %z : (!v, !v) -> !v
    %squares = arith.mulf %both, %both : !v
    return %squares : !v"""


def test_a_temporary_has_the_size_that_a_scalar_chooses(device):
    f = _compile(device, "!v", "%first = arith.cmpi eq, %n, %c0 : index" + _BRANCH)
    assert f(X, Y[:2], 0).tolist() == [4, 16, 36] * 2
    assert f(X, Y[:2], 1).tolist() == [100, 400] * 2


def test_tensor_data_chooses_between_equal_sizes(device):
    choice = """
        %zero = arith.constant 0.0 : f32
        %element = tensor.extract %x[%c0] : !v
        %first = arith.cmpf ogt, %element, %zero : f32"""
    f = _compile(device, "!v", choice + _BRANCH)
    assert f(X, Y, 0).tolist() == [4, 16, 36] * 2
    assert f(-X, Y, 0).tolist() == [100, 400, 900] * 2
    with pytest.raises(ValueError, match="tensor data chooses between two sizes"):
        f(X, Y[:2], 0)
