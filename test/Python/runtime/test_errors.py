"""Bad input is refused with a message that names it, and changes nothing."""

import re

import numpy as np
import pytest

import mp_mlir as mp
from oracle import DTYPES


def ones(*shape, dtype="f32"):
    return np.ones(shape, DTYPES.get(dtype, dtype))


def _read_only(array):
    array.flags.writeable = False
    return array


FLOATS = "f8E4M3FN, f8E5M2, f16, bf16, f32 or f64"
NAMES = "'f16', 'bf16', 'f32' or 'f64'"

MATMUL = [
    ({"a": [[1.0]]}, TypeError, "a must be an array (*), but is list"),
    ({"b": None}, TypeError, "b must be an array (*), but is None"),
    ({"bias": 1.0}, TypeError, "bias must be an array (*), but is float"),
    ({"a": np.ma.array(ones(2, 3))}, TypeError, "a must be a plain array, but is a masked array"),
    ({"a": ones(2, 3, dtype=np.int8)}, TypeError, f"a must have dtype {FLOATS}, but has i8"),
    ({"b": ones(3, 4, dtype=bool)}, TypeError, f"b must have dtype {FLOATS}, but has i1"),
    ({"bias": b"1234"}, TypeError, f"bias must have dtype {FLOATS}, but has u8"),
    ({"a": ones(2, 3, dtype=complex)}, TypeError, "a has dtype complex128"),
    ({"a": ones(2, 3, dtype=object)}, TypeError, "a has dtype object"),
    ({"a": ones(2, 3, dtype=np.longdouble)}, TypeError, "a has dtype float128"),
    ({"a": ones()}, ValueError, "a must have rank 1 or more, but is a scalar"),
    ({"b": np.float32(1)}, ValueError, "b must have rank 1 or more, but is a scalar"),
    ({"bias": ones(1, 4)}, ValueError, "bias must have rank 1, but has rank 2"),
    ({"a": ones(3), "transpose_a": True}, ValueError, "a has rank 1 and cannot be transposed"),
    ({"b": ones(5, 4)}, ValueError, "'a' has shape [2, 3], 'b' has shape [5, 4]"),
    ({"b": ones(4, 5).T}, ValueError, "'b.mT' has shape [4, 5]"),
    ({"bias": ones(1)}, ValueError, "'bias' has shape [1]"),
    ({"a": ones(2, 2, 3), "b": ones(3, 3, 4)}, ValueError, "one of them is 1*[2, 2, 3]*[3, 3, 4]"),
    ({"acc": "f16"}, TypeError, "acc must hold every f32 value of a, but is f16: set acc to f32"),
    ({"b": ones(3, 4, dtype="f64")}, TypeError, "every f64 value of b, but is f32: set acc to f64"),
    ({"bias": ones(4, dtype="f64")}, TypeError, "every f64 value of bias"),
    ({"a": ones(2, 3, dtype="f16"), "acc": "bf16"}, TypeError, "every f16 value of a"),
    ({"a": ones(2, 3, dtype="bf16"), "acc": "f16"}, TypeError, "every bf16 value of a"),
    ({"acc": "f32 reassociate"}, ValueError, f"acc must be {NAMES}, but is 'f32 reassociate'"),
    ({"acc": "f8E5M2"}, ValueError, f"acc must be {NAMES}, but is 'f8E5M2'"),
    ({"acc": None}, TypeError, f"acc must be {NAMES}, but is None"),
    ({"acc": ["f32"]}, TypeError, f"acc must be {NAMES}, but is ['f32']"),
    ({"acc": np.floating}, TypeError, "acc must be *numpy.floating"),
    ({"out_dtype": "i8"}, ValueError, f"out_dtype must be 'f8E4M3FN', *{NAMES}, but is 'i8'"),
    ({"out_dtype": np.int8}, TypeError, f"out_dtype must be {FLOATS}, but is i8"),
    ({"transpose_b": "no"}, TypeError, "transpose_b must be True or False, but is 'no'"),
    ({"reassociate": None}, TypeError, "reassociate must be True or False, but is None"),
    ({"flush_subnormals": 2}, TypeError, "flush_subnormals must be True or False, but is 2"),
    ({"target": "pentium9"}, ValueError, "unknown target 'pentium9'"),
    ({"target": "host\0"}, ValueError, "target must be a printable name"),
    ({"target": None}, TypeError, "target must be a string, but is None"),
    ({"out": [0.0]}, TypeError, "out must be an array (*), but is list"),
    ({"out": ones(2, 4, dtype="f16")}, TypeError, "out must have *dtype f32, but has f16"),
    ({"out": ones(4, 2)}, ValueError, "out must have shape [2, 4], but has shape [4, 2]"),
    ({"out": ones(1, 2, 4)}, ValueError, "out must have shape [2, 4], but has shape [1, 2, 4]"),
    ({"out": _read_only(ones(2, 4))}, ValueError, "out must be writable, but is read-only"),
    (
        {"out": np.lib.stride_tricks.as_strided(ones(8), (2, 4), (8, 4))},
        ValueError,
        "out must have memory for each element",
    ),
    ({"a": ones(2**40, 0), "b": ones(0, 2**40), "out": None}, OverflowError, "too large"),
    ({"a": ones(2**29, 0), "b": ones(0, 2**29), "out": None}, MemoryError, "cannot allocate"),
]

LINEAR = [
    ({"packed": ones(4, 3)}, TypeError, "packed must be the PackedWeights *, but is numpy.ndarray"),
    ({"packed": None}, TypeError, "packed must be the PackedWeights *, but is None"),
    ({"x": ones()}, ValueError, "x must have rank 1 or more, but is a scalar"),
    ({"x": ones(2, 5)}, ValueError, "'x' has shape [2, 5]"),
    ({"bias": ones(16)}, ValueError, "'bias' has shape [16]"),
    ({"x": ones(2, 3, dtype="bf16"), "acc": "bf16"}, TypeError, "every f16 value of packed"),
    ({"activation": "tanh"}, ValueError, "activation must be 'relu', * or 'silu', but is 'tanh'"),
    ({"activation": max}, TypeError, "activation must be 'relu', *, but is <built-in"),
]

PACK_WEIGHTS = [
    ({"w": ones(3)}, ValueError, "w must have rank 2, but has rank 1"),
    ({"w": ones(2, 3, dtype=np.int32)}, TypeError, "w must have dtype * or i16, but has i32"),
    (
        {"w": ones(2, 3, dtype=np.int32), "dtype": "i4"},
        TypeError,
        "w must have dtype *, but has i32",
    ),
    ({"dtype": "i2"}, ValueError, "dtype must be 'f8E4M3FN', * or 'i16', but is 'i2'"),
    ({"dtype": np.float64}, TypeError, "dtype must be f8E4M3FN, * or i16, but is f64"),
    ({"group_size": 32}, ValueError, "group_size must be None for f16 storage*, but is 32"),
    ({"transposed": "yes"}, TypeError, "transposed must be True or False, but is 'yes'"),
]

AXIS = [
    ({"axis": 3}, ValueError, "axis 3 is not a dimension of *, which has rank 3: use -3 to 2"),
    ({"axis": -4}, ValueError, "axis -4 is not a dimension of *: use -3 to 2"),
    ({"axis": 0.5}, TypeError, "axis must be an integer, but is 0.5"),
    ({"axis": 2**70}, ValueError, "axis must fit 64 bits"),
    ({"axis": None}, TypeError, "axis must be an integer, but is None"),
    ({"axis": (1, 2)}, TypeError, "axis must be an integer, but is (1, 2)"),
    ({"acc": "f16"}, ValueError, "acc must be 'f32' or 'f64', but is 'f16'"),
]

X = [
    ({"x": ones(2, 3, 4, dtype="f64")}, TypeError, "every f64 value of x, *: set acc to f64"),
    ({"x": [1.0]}, TypeError, "x must be an array (*), but is list"),
    ({"x": (1.0,), "axis": 0}, TypeError, "x must be an array (*), but is tuple"),
    ({"x": ones()}, ValueError, "x must have rank 1 or more, but is a scalar"),
    ({"x": ones(2, 3, 4, dtype=np.int8)}, TypeError, "x must have dtype f16, * f64, but has i8"),
    ({"x": ones(2, 3, 4, dtype="f8E5M2")}, TypeError, "x must have dtype f16, *, but has f8E5M2"),
]

NORM = [
    ({"eps": -1e-5}, ValueError, "'eps' must be 0, or positive and finite in f32; 'eps' is -1e-05"),
    ({"eps": np.nan}, ValueError, "'eps' must be 0, or positive and finite in f32; 'eps' is nan"),
    ({"eps": 1e39}, ValueError, "'eps' must be 0, or positive and finite in f32; 'eps' is 1e+39"),
    ({"eps": 1e-60}, ValueError, "'eps' must be 0, or positive and finite in f32; 'eps' is 1e-60"),
    ({"eps": np.complex64(1j)}, TypeError, "eps must be a number (f64), but is numpy.complex64"),
    ({"eps": np.array("0.5")}, TypeError, "eps must be a number (f64), but is numpy.ndarray"),
    ({"weight": ones(4, dtype=np.int32)}, TypeError, "dtype f16, bf16, f32 or f64, but has i32"),
    ({"eps": "1e-5"}, TypeError, "eps must be a number (f64), but is str"),
    ({"weight": ones(4, dtype="f16")}, TypeError, "weight must have the element type of x, 'f32'"),
    ({"weight": ones(1, 4)}, ValueError, "weight must have rank 1, but has rank 2"),
    ({"weight": ones(5)}, ValueError, "'weight' has shape [5]"),
]

FORWARD_NORM = [
    ({"weight": ones(), "axis": 0}, ValueError, "weight must have rank 3 or 1, but has rank 0"),
    ({"weight": ones(4, 3), "axis": 1}, ValueError, "'weight' has shape [4, 3]"),
    ({"weight": ones(4), "axis": 1}, ValueError, "'weight' has shape [4]"),
    ({"out": ones(2, 12), "axis": 1}, ValueError, "out must have shape [2, 3, 4], but has shape"),
]

LAYER_NORM = [
    ({"bias": ones(1)}, ValueError, "'bias' has shape [1]"),
    ({"bias": ones(4, dtype="f64")}, TypeError, "every f64 value of bias"),
    ({"return_stats": True}, TypeError, "out must be None with return_stats"),
    ({"return_stats": "no"}, TypeError, "return_stats must be True or False, but is 'no'"),
]

DY = [
    ({"dy": ones(2, 3, 4, dtype="f64")}, TypeError, "every f64 value of dy"),
    ({"dy": ones(6, 4)}, ValueError, "dy must have rank 3, but has rank 2"),
    ({"dy": ones(2, 1, 4)}, ValueError, "'dy' has shape [2, 1, 4]"),
]

STATISTICS = [
    ({"mean": ones(3), "variance": ones(3), "axis": 1}, ValueError, "'x' has shape [2, 3, 4]"),
    ({"mean": ones(2, 3, dtype="f16")}, TypeError, "mean must have the accumulator's type"),
    ({"variance": ones(2, 3, 1)}, ValueError, "variance must have rank 2, but has rank 3"),
    ({"mean": ones(3, 2)}, ValueError, "'mean' has shape [3, 2]"),
    ({"variance": ones(2, 1)}, ValueError, "'variance' has shape [2, 1]"),
]

CAST = [
    ({"x": ones(3, dtype=np.int8)}, TypeError, f"x must have dtype {FLOATS}, but has i8"),
    ({"x": ones(3, dtype="float8_e4m3fnuz")}, TypeError, "x has dtype float8_e4m3fnuz"),
    ({"dtype": np.int8}, TypeError, f"dtype must be {FLOATS}, but is i8"),
    ({"dtype": "fp8"}, ValueError, f"dtype must be 'f8E4M3FN', *{NAMES}, but is 'fp8'"),
    ({"rounding": "up"}, ValueError, "rounding must be * or 'stochastic', but is 'up'"),
    ({"saturate": "yes"}, TypeError, "saturate must be True or False, but is 'yes'"),
    ({"seed": 1.5}, TypeError, "seed must be an integer, but is 1.5"),
    ({"seed": 2**64}, OverflowError, f"seed must fit 64 bits, but is {2**64}"),
    ({"dtype": "f8E4M3FN"}, TypeError, "out must have *dtype f8E4M3FN, but has f8E5M2"),
    ({"x": ones(4)}, ValueError, "out must have shape [4], but has shape [3]"),
]


def each(cases):
    return pytest.mark.parametrize(("change", "error", "message"), cases, ids=[c[2] for c in cases])


def _raises(error, message):
    """`*` in the message stands for any text."""
    return pytest.raises(error, match=re.escape(message).replace(r"\*", ".*"))


@each(MATMUL)
def test_matmul(change, error, message):
    arguments = {"a": ones(2, 3), "b": ones(3, 4), "out": ones(2, 4), **change}
    before = np.copy(arguments["out"])
    with _raises(error, message):
        mp.matmul(**arguments)
    np.testing.assert_array_equal(arguments["out"], before)


@each(LINEAR)
def test_linear(change, error, message):
    out = ones(2, 4)
    with _raises(error, message):
        mp.linear(**{"x": ones(2, 3), "packed": mp.pack_weights(ones(4, 3)), **change}, out=out)
    assert (out == 1).all()


@each(PACK_WEIGHTS)
def test_pack_weights(change, error, message):
    with _raises(error, message):
        mp.pack_weights(**{"w": ones(2, 3), **change})


def _assert_refused(function, operands, change, error, message):
    """`operands` names the arguments that are like x."""
    arguments = {**{name: ones(2, 3, 4) for name in operands}, **change}
    with _raises(error, message):
        function(**arguments)
    assert np.all(arguments.get("out", 1) == 1)


@each(AXIS + X + NORM + FORWARD_NORM + LAYER_NORM)
def test_layer_norm(change, error, message):
    _assert_refused(mp.layer_norm, ["x", "out"], change, error, message)


@each(AXIS + X + NORM + DY + STATISTICS)
def test_layer_norm_grad(change, error, message):
    change = {"mean": ones(2, 3), "variance": ones(2, 3), **change}
    _assert_refused(mp.layer_norm_grad, ["dy", "x"], change, error, message)


@each(AXIS + X + NORM + FORWARD_NORM)
def test_rms_norm(change, error, message):
    _assert_refused(mp.rms_norm, ["x", "out"], change, error, message)


@each(AXIS + X + NORM + DY)
def test_rms_norm_grad(change, error, message):
    _assert_refused(mp.rms_norm_grad, ["dy", "x"], change, error, message)


@each(AXIS + X)
def test_softmax(change, error, message):
    _assert_refused(mp.softmax, ["x", "out"], change, error, message)


@each(AXIS + DY)
def test_softmax_grad(change, error, message):
    _assert_refused(mp.softmax_grad, ["dy", "y", "out"], change, error, message)


@each(CAST)
def test_cast(change, error, message):
    out = ones(3, dtype="f8E5M2")
    with _raises(error, message):
        mp.cast(
            **{"x": 2 * ones(3), "dtype": "f8E5M2", "rounding": "stochastic", **change}, out=out
        )
    assert (out == 1).all()


def test_packed_weights_cannot_be_made_empty():
    with pytest.raises(TypeError):
        mp.PackedWeights()


def test_target_that_this_cpu_cannot_run():
    # No CPU has both AMD's XOP and AVX-512.
    target = next(name for name in ("bdver2", "x86-64-v4") if not mp.target_runs_here(name))
    with _raises(mp.CompileError, f"this CPU cannot run code for target '{target}'"):
        mp.matmul(ones(2, 2), ones(2, 2), target=target)
    assert not mp.target_runs_here("pentium9")
