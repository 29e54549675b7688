"""A tensor without elements costs no time, however large its other sizes are."""

import contextlib
import itertools
import math
import re

import numpy as np
import pytest

import gpu
import mp_mlir as mp
from oracle import DTYPES
from programs import FIXED_SIZES, PROGRAMS, Program
from samples import Sample

HUGE = 2**50
TARGETS = ["host", gpu.TARGET]
TOO_LARGE = (MemoryError, OverflowError)
_NUMPY = DTYPES | {f"i{bits}": np.dtype(f"int{bits}") for bits in (8, 32, 64)}
_SHAPED = re.compile(r"<((?:[A-Z]x)+)(\w+)")


def find_shapes(types, sizes):
    return [[sizes[size] for size in shape[::2]] for shape, _ in _SHAPED.findall(types)]


def is_small(shape):
    return math.prod(shape) < HUGE


def list_sizes(arguments):
    """Each way to make one size huge, and the others 0 or 2, that leaves the arguments small."""
    used = {size for shape, _ in _SHAPED.findall(arguments) for size in shape[::2]}
    names = sorted(used - FIXED_SIZES.keys())
    for values in itertools.product((0, 2, HUGE), repeat=len(names)):
        sizes = dict(zip(names, values, strict=True), **FIXED_SIZES)
        if values.count(HUGE) == 1 and all(map(is_small, find_shapes(arguments, sizes))):
            yield sizes


def make_argument(text, sizes):
    if not (shaped := _SHAPED.search(text)):
        return 1
    array = np.ones(find_shapes(text, sizes)[0], _NUMPY[shaped[2]])
    return mp.pack_weights(array) if "packed" in text else array


def with_other_result(source):
    """Adds a result that is never empty, so that a call has to run its ops."""
    source = source.replace(") -> (", ", %other: i8) -> (i8, ", 1)
    return re.sub(r"return (.*?) :", r"return %other, \1 : i8,", source)


def run(function, *arguments):
    """Returns the shapes of the results, once the interpreter has confirmed them."""
    with mp.testing.checked():
        results = function(*arguments)
    return [list(np.shape(r)) for r in (results if isinstance(results, tuple) else [results])]


def has_huge_temporary(name, sizes, target):
    """Whether steps of a program pass each other a huge tensor, unless they are fused."""
    if name == "attention_grad" and sizes["K"] * sizes["N"] > 0:
        return True
    shapes = {"layer_norm_grad": "M", "mlp": "MN", "attention": "BMN"}
    if target == gpu.TARGET:
        shapes["attention_grad"] = "HMN"
    return not is_small([sizes[size] for size in shapes.get(name, "")])


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", PROGRAMS)
def test_every_op(name, target):
    program = PROGRAMS[name]
    source = program.write(dynamic="BHMNK")
    is_alone = name in ("fused_attention", "attention_grad")
    function = mp.compile(source if is_alone else with_other_result(source), target=target).f
    for sizes in list_sizes(program.arguments):
        arguments = [make_argument(text, sizes) for text in program.arguments.split("%")[1:]]
        shapes = find_shapes(program.body.split("->")[-1], sizes)
        if not is_alone:
            arguments, shapes = [*arguments, 0], [[], *shapes]
        # The longest safe sum is a constraint, which holds for empty results too.
        is_too_deep = name.startswith("quantized") and sizes["K"] == HUGE
        if is_too_deep or not all(map(is_small, shapes)):
            with pytest.raises(TOO_LARGE):
                function(*arguments)
            continue
        with contextlib.suppress(*TOO_LARGE * has_huge_temporary(name, sizes, target)):
            assert run(function, *arguments) == shapes


@pytest.mark.parametrize("target", TARGETS)
def test_statistics_of_empty_rows(target):
    x = np.empty((2**55, 0), np.float32)
    assert run(lambda: mp.layer_norm(x, target=target)) == [[2**55, 0]]
    with pytest.raises(MemoryError, match="cannot allocate"):
        mp.layer_norm(x, return_stats=True, target=target)
    with mp.testing.checked():
        _, mean, _ = mp.layer_norm(x[:3], return_stats=True, target=target)
    assert np.isnan(mean).tolist() == [True] * 3


def test_attention_that_only_has_empty_rows_to_give():
    t = "tensor<BxMxKxf32>"
    program = Program(f"%x: {t}", f"\n%y = mp.attention %x, %x, %x acc f32 : {t}, {t}, {t} -> {t}")
    function = mp.compile(with_other_result(program.write(dynamic="BMK"))).f
    for shape in ([HUGE, 2, 0], [2, HUGE, 0]):
        assert run(function, np.empty(shape, np.float32), 0) == [[], shape]


@pytest.mark.parametrize("target", TARGETS)
def test_linalg_that_runs_as_plain_loops(target):
    source = """func.func @f(%x: tensor<?x?xf32>, %start: tensor<f32>) -> tensor<f32> {
      %y = linalg.reduce { arith.mulf } ins(%x : tensor<?x?xf32>) outs(%start : tensor<f32>)
          dimensions = [0, 1]
      return %y : tensor<f32>
    }"""
    function = mp.compile(source, target=target).f
    start = np.full((), 3, np.float32)
    assert function(np.empty((HUGE, 0), np.float32), start) == 3
    assert function(np.full((2, 2), 2, np.float32), start) == 48


@pytest.mark.parametrize("target", TARGETS)
def test_embeddings_of_no_bags(target):
    sample = Sample("embedding_bag")
    function = getattr(mp.compile(sample.source, target=target), sample.name)
    for rows, width in [(0, HUGE), (HUGE, 0)]:
        bags = np.int64([[0, rows, width]]), np.int64([0]), np.int32([]), np.int32([0])
        assert run(function, np.float32([]), width, *bags) == [[0, width]]


def test_empty_results_spare_no_check_of_the_data():
    with pytest.raises(ValueError, match="scale"):
        mp.quantize(np.empty((HUGE, 0, 2), np.float32), np.float32([1, 0]), axis=2)
