"""The constraints that only IR can break: the kernel and the interpreter each refuse them."""

import runpy

import numpy as np
import pytest

import mp_mlir as mp
from processes import BUILD, ROOT

SOURCE = """
!layout = tensor<?x?xi64>
!longs = tensor<?xi64>
!state = memref<?xf32>
!rows = tensor<?x?xf32>

func.func @update(%tables: !state, %sums: !state, %grad: !rows, %width: index, %limit: f64,
                  %step: i64, %layout: !layout, %features: !longs, %indices: !longs,
                  %offsets: !longs) {
  %rate = arith.constant 0.5 : f64
  mp.embedding_bag_update %tables, %grad max_width %width max_gradient %limit
      optimizer adagrad(%rate, %rate) state(%sums : !state) stochastic %step step %step
      bags(%layout, %features, %indices, %offsets : !layout, !longs, !longs, !longs)
      pooling sum bounds error index i64 acc f32 : !state, !rows
  return
}

func.func @nibbles(%tables: tensor<?xi8>, %width: index, %layout: !layout, %features: !longs,
                   %indices: !longs, %offsets: !longs) -> !rows {
  %y = mp.embedding_bag %tables format u4 columns %width
      bags(%layout, %features, %indices, %offsets : !layout, !longs, !longs, !longs)
      pooling none bounds error index i64 acc f32 : tensor<?xi8> -> !rows
  return %y : !rows
}
"""
BAGS = {"layout": [[0, 3, 2]], "features": [0], "indices": [1, 2], "offsets": [0, 2]}
STATE = np.zeros(6, np.float32)
SOUND = {
    "update": {"tables": STATE, "sums": STATE, "grad": np.ones((1, 2), np.float32)}
    | {"width": 2, "limit": 1.0, "step": 1, **BAGS},
    "nibbles": {"tables": np.zeros(15, np.int8), "width": 2, **BAGS},
}
# The function, what is wrong, and what the kernel and the interpreter say.
FAULTS = [
    ("update", {"layout": [[0, 3]]}, "layout must have 3 columns", "layout must have 3 columns"),
    ("update", {"layout": [[0, -1, 2]]}, "table 0 cannot have -1 rows", "table 0 is impossible"),
    ("update", {"layout": [[0, 3, -2]]}, "3 rows of width -2", "table 0 is impossible"),
    ("update", {"layout": [[1, 3, 2]]}, "must lie from 0 up to 6", "table 0 is impossible"),
    ("update", {"layout": [[0, 2**60, 2**60]]}, "must lie from 0", "table 0 is impossible"),
    (
        "update",
        {"layout": [[0, 2, 2], [2, 1, 2]]},
        "table 1 must lie from 4 up to 6",
        "table 1 is impossible",
    ),
    ("nibbles", {"layout": [[0, 3, 1]]}, "must be even, but is 1", "table 0 is impossible"),
    ("update", {"features": [1]}, "names table 1, but there are 1", "feature 0 names no table"),
    ("update", {"features": [-1]}, "feature 0 names table -1", "feature 0 names no table"),
    (
        "update",
        {"layout": [[0, 0, 2**60]], "features": [0] * 8, "indices": [], "offsets": [0] * 9},
        "the features are too wide to address",
        "the features are too wide",
    ),
    ("nibbles", {"width": 4}, "the widths are from 2 to 2", "do not give 4 columns"),
    ("update", {"limit": np.nan}, "max_gradient must be 0 or", "max_gradient must be 0 or"),
    ("update", {"width": 1}, "max_width is 1, but a feature has width 2", "is wider than 1"),
    ("update", {"width": -1}, "max_width must not be negative", "is wider than -1"),
    (
        "update",
        {"layout": [[0, 3, 2], [6, 2**60, 0]], "indices": [0] * 8, "offsets": [0, 8]},
        "cannot sort 8 indices into 1152921504606846979 rows",
        "there are too many indices and rows",
    ),
    ("update", {"sums": STATE[:5]}, "have 6 elements, but has 5", "state must have 6 elements"),
    ("update", {"step": 0}, "the step counts from 1, but is 0", "step must be 1 or more"),
]
each_fault = pytest.mark.parametrize(("name", "fault", "of_kernel", "of_interpreter"), FAULTS)


def make_arguments(name, fault):
    return [
        np.array(value, np.int64 if isinstance(value, list) else None)
        for value in (SOUND[name] | fault).values()
    ]


def call(function, arguments):
    return function(*(array if array.ndim else array.item() for array in arguments))


@pytest.fixture(scope="module")
def module():
    module = mp.compile(SOURCE)
    for name in SOUND:
        call(module[name].check, make_arguments(name, {}))
    return module


@each_fault
def test_the_kernel_refuses_and_writes_nothing(module, name, fault, of_kernel, of_interpreter):
    arguments = make_arguments(name, fault)
    with pytest.raises((ValueError, OverflowError), match=of_kernel):
        call(module[name], arguments)
    assert not arguments[0].any()


@each_fault
def test_the_interpreter_refuses(name, fault, of_kernel, of_interpreter, monkeypatch):
    monkeypatch.setenv("PATH", str(BUILD / "bin"))
    check = runpy.run_path(str(ROOT / "test/Inputs/capi.py"))["check"]
    arguments = make_arguments(name, fault)
    results = arguments[:2] if name == "update" else [np.zeros((2, 2), np.float32)]
    assert of_interpreter in check(SOURCE, arguments, results, name=name)[1]
