"""Functions whose buffers and sizes take some work to plan: loops, branches and reshapes."""

import numpy as np
import pytest

import mp_mlir as mp
from oracle import assert_same_bits, normal


def _compile(arguments, results, body):
    return mp.compile(f"""
        !m = tensor<?x?xf32>
        !v = tensor<?xf32>
        func.func @f({arguments}) -> ({results}) {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          {body}
        }}""").f


@pytest.mark.parametrize(
    ("yielded", "step"),
    [
        ("%n, %p", lambda p, q: (p + q, p)),
        ("%q, %n", lambda p, q: (q, p + q)),
        ("%q, %p", lambda p, q: (q, p)),
    ],
)
def test_a_loop_moves_a_tensor_to_another_place(yielded, step):
    f = _compile(
        "%a: !v, %b: !v, %count: index",
        "!v, !v",
        f"""%r:2 = scf.for %i = %c0 to %count step %c1 iter_args(%p = %a, %q = %b) -> (!v, !v) {{
              %n = arith.addf %p, %q : !v
              scf.yield {yielded} : !v, !v
            }}
            return %r#0, %r#1 : !v, !v""",
    )
    expected = a, b = np.float32([1, 2]), np.float32([5, 9])
    for count in range(5):
        np.testing.assert_array_equal(f(a, b, count), expected)
        expected = step(*expected)


def test_a_while_loop_carries_a_tensor(rng):
    f = _compile(
        "%a: !m, %count: index",
        "!m",
        """%r:2 = scf.while (%x = %a, %i = %c0) : (!m, index) -> (!m, index) {
             %more = arith.cmpi ult, %i, %count : index
             scf.condition(%more) %x, %i : !m, index
           } do {
           ^bb0(%x: !m, %i: index):
             %y = mp.matmul %x, %x acc f32 : !m, !m -> !m
             %j = arith.addi %i, %c1 : index
             scf.yield %y, %j : !m, index
           }
           return %r#0 : !m""",
    )
    expected = a = normal(rng, (5, 5), "f32")
    for count in range(3):
        assert_same_bits(f(a, count), expected)
        expected = mp.matmul(expected, expected)


def test_a_switch_chooses_a_tensor(rng):
    f = _compile(
        "%a: !m, %which: index",
        "!m",
        """%r = scf.index_switch %which -> !m
           case 3 {
             %y = mp.softmax %a axis -1 acc f32 : !m -> !m
             scf.yield %y : !m
           } case 5 {
             %y = mp.matmul %a, %a acc f32 transpose_b : !m, !m -> !m
             scf.yield %y : !m
           } default {
             scf.yield %a : !m
           }
           return %r : !m""",
    )
    a = normal(rng, (3, 7), "f32")
    assert_same_bits(f(a, 3), mp.softmax(a))
    assert_same_bits(f(a, 5), mp.matmul(a, a.T))
    assert_same_bits(f(a, 4), a)


@pytest.mark.parametrize(
    "height",
    [
        "%left = arith.subi %m, %i : index\n %h = arith.minsi %left, %c4 : index",
        "%h = affine.min affine_map<(i)[m] -> (m - i, 4)>(%i)[%m]",
    ],
)
def test_a_tiled_loop_has_a_shorter_last_tile(height, rng):
    f = _compile(
        "%a: !m, %w: !m",
        "!m",
        f"""%m = tensor.dim %a, %c0 : !m
            %n = tensor.dim %a, %c1 : !m
            %c4 = arith.constant 4 : index
            %r = scf.for %i = %c0 to %m step %c4 iter_args(%done = %a) -> !m {{
              {height}
              %tile = tensor.extract_slice %a[%i, 0][%h, %n][1, 1] : !m to !m
              %p = mp.matmul %tile, %w acc f32 : !m, !m -> !m
              %y = mp.softmax %p axis -1 acc f32 : !m -> !m
              %next = tensor.insert_slice %y into %done[%i, 0][%h, %n][1, 1] : !m into !m
              scf.yield %next : !m
            }}
            return %r : !m""",
    )
    w = normal(rng, (37, 37), "f32")
    for rows in [0, 1, 4, 10]:
        a = normal(rng, (rows, 37), "f32")
        assert_same_bits(f(a, w), mp.softmax(mp.matmul(a, w)))


def test_a_branch_that_is_not_taken_needs_no_memory(rng):
    f = _compile(
        "%a: !m, %k: index",
        "!m",
        """%m = tensor.dim %a, %c0 : !m
           %n = tensor.dim %a, %c1 : !m
           %long = arith.cmpi sgt, %m, %k : index
           %r = scf.if %long -> !m {
             %h = arith.subi %m, %k : index
             %rest = tensor.extract_slice %a[%k, 0][%h, %n][1, 1] : !m to !m
             %y = mp.softmax %rest axis -1 acc f32 : !m -> !m
             %p = tensor.insert_slice %y into %a[%k, 0][%h, %n][1, 1] : !m into !m
             scf.yield %p : !m
           } else {
             scf.yield %a : !m
           }
           return %r : !m""",
    )
    a = normal(rng, (3, 2), "f32")
    assert_same_bits(f(a, 2), np.concatenate([a[:2], mp.softmax(a[2:])]))
    assert_same_bits(f(a, 5), a)


def test_reshaped_tensors_are_concatenated(rng):
    heads = "tensor<?x2x4xf32>"
    f = _compile(
        f"%x: tensor<?x8xf32>, %cache: {heads}, %tail: !v",
        f"{heads}, !v",
        f"""%k = mp.softmax %x axis -1 acc f32 : tensor<?x8xf32> -> tensor<?x8xf32>
            %n = tensor.dim %x, %c0 : tensor<?x8xf32>
            %split = tensor.expand_shape %k [[0], [1, 2]] output_shape [%n, 2, 4]
                : tensor<?x8xf32> into {heads}
            %longer = tensor.concat dim(0) %cache, %split : ({heads}, {heads}) -> {heads}
            %flat = tensor.collapse_shape %k [[0, 1]] : tensor<?x8xf32> into !v
            %joined = tensor.concat dim(0) %flat, %tail : (!v, !v) -> !v
            return %longer, %joined : {heads}, !v""",
    )
    x, cache, tail = (normal(rng, shape, "f32") for shape in [(2, 8), (3, 2, 4), 5])
    longer, joined = f(x, cache, tail)
    assert_same_bits(longer, np.concatenate([cache, mp.softmax(x).reshape(2, 2, 4)]))
    assert_same_bits(joined, np.concatenate([mp.softmax(x).ravel(), tail]))


def test_a_result_is_less_static_than_its_op(rng):
    f = _compile(
        "%a: tensor<?x4xf32>",
        "!m",
        "%r = mp.softmax %a axis -1 acc f32 : tensor<?x4xf32> -> !m\n return %r : !m",
    )
    a = normal(rng, (3, 4), "f32")
    assert_same_bits(f(a), mp.softmax(a))


def test_a_guard_on_data_leaves_the_result_unwritten():
    f = _compile(
        "%table: !v, %indices: tensor<?xi32>",
        "!v",
        """%n = tensor.dim %indices, %c0 : tensor<?xi32>
           %empty = tensor.empty(%n) : !v
           %r = linalg.map ins(%indices : tensor<?xi32>) outs(%empty : !v) (%i: i32, %old: f32) {
             %j = arith.index_cast %i : i32 to index
             %x = tensor.extract %table[%j] : !v
             linalg.yield %x : f32
           }
           return %r : !v""",
    )
    out = np.zeros(3, np.float32)
    with pytest.raises(ValueError, match=r"tensor\.extract"):
        f(np.ones(2, np.float32), np.int32([0, 1, 7]), out=out)
    assert not out.any()


@pytest.mark.parametrize("shape", [(0, 2**40), (2**40, 0)])
def test_an_empty_softmax_takes_no_memory_and_no_time(shape):
    assert mp.softmax(np.empty(shape, np.float32)).shape == shape
