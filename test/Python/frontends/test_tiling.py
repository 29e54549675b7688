"""The transform dialect tiles and fuses mp ops, and the tiles compute what the whole op does."""

import re

import numpy as np
import pytest

import mp_mlir as mp
from programs import PROGRAMS, SIZES, call, mp_opt

EVERY_SIZE = "".join(SIZES)


def with_script(text, op, sizes, how="tile_using_for"):
    kind = "tile_sizes"
    if how == "num_threads":
        how, kind = "tile_using_forall", how
    loops = [f"%loop{i}" for i, size in enumerate(sizes) if size]
    if how == "tile_using_forall":
        loops = loops[:1]
    results = ", ".join(["!transform.any_op"] * (1 + len(loops)))
    return f"""{text}
        module attributes {{transform.with_named_sequence}} {{
          transform.named_sequence @__transform_main(%root: !transform.any_op) {{
            %op = transform.structured.match ops{{["mp.{op}"]}} in %root
                : (!transform.any_op) -> !transform.any_op
            %tile, {", ".join(loops)} = transform.structured.{how} %op {kind} {sizes}
                : (!transform.any_op) -> ({results})
            transform.yield
          }}
        }}"""


def tile(text, op, sizes, how="tile_using_for"):
    tiled = mp_opt(with_script(text, op, sizes, how), "--transform-interpreter", "--cse")
    return re.sub(r"(?ms)^  module attributes.*?^  }$", "", tiled)


def count_outside_loops(text):
    return len(re.findall(r"(?m)^    %\S+(, %\S+)* = mp\.(?!packed_dim|(un)?pack_w)", text))


@pytest.mark.parametrize(
    ("name", "op", "sizes", "dynamic", "how"),
    [
        ("matmul", "matmul", [4, 16, 32], "", "tile_using_for"),
        ("matmul", "matmul", [4, 16], EVERY_SIZE, "tile_using_forall"),
        ("broadcast", "matmul", [2, 1, 4, 24], EVERY_SIZE, "tile_using_for"),
        ("vector", "matmul", [2, 16, 0], "", "tile_using_for"),
        ("linear", "linear", [4], EVERY_SIZE, "tile_using_for"),
        ("linear", "linear", [3, 2], "MN", "num_threads"),
        ("linear_i4", "linear", [0, 16], "", "tile_using_for"),
        ("quantized", "quantized_matmul", [2, 4, 24], EVERY_SIZE, "tile_using_for"),
        ("conv", "conv", [2, 24, 2, 2], EVERY_SIZE, "tile_using_for"),
        ("conv", "conv", [1], "", "tile_using_forall"),
        ("quantized_conv", "conv", [0, 2, 24], "", "tile_using_for"),
        ("quantize", "quantize", [4, 16], "N", "tile_using_for"),
        ("dequantize", "dequantize", [4, 16], "", "tile_using_forall"),
        ("cast", "cast", [4, 16], EVERY_SIZE, "tile_using_for"),
        ("layer_norm", "layer_norm", [5], "", "num_threads"),
        ("rms_norm", "rms_norm", [2, 4], "", "tile_using_forall"),
        ("given_epsilon", "rms_norm", [4], EVERY_SIZE, "tile_using_for"),
        ("softmax", "softmax", [2, 0, 16], EVERY_SIZE, "tile_using_for"),
        ("softmax_grad", "softmax_grad", [4], "", "tile_using_for"),
        ("quantized_packed", "quantized_matmul", [4, 24], "", "fuse"),
        ("mlp", "matmul", [4, 16], EVERY_SIZE, "fuse"),
    ],
)
def test_tiles_match_the_interpreter(name, op, sizes, dynamic, how, tmp_path):
    program = PROGRAMS[name]
    tiled = tile(program.write(dynamic=dynamic), op, sizes, how)
    if how == "fuse":
        tiled = mp_opt(tiled, "--resolve-ranked-shaped-type-result-dims", "--canonicalize")
    assert f"mp.{op} " in tiled
    assert count_outside_loops(tiled) == 0, tiled
    program.check(tiled, tmp_path, dynamic=dynamic)


def test_a_fused_producer_computes_whole_rows(rng):
    text = """
        func.func @f(%x: tensor<?x40xf32>) -> tensor<?x40xf64> {
          %p = mp.softmax %x axis -1 acc f32 : tensor<?x40xf32> -> tensor<?x40xf32>
          %y = mp.cast %p rounding nearest_even : tensor<?x40xf32> -> tensor<?x40xf64>
          return %y : tensor<?x40xf64>
        }"""
    tiled = tile(text, "cast", [4, 16], "fuse")
    assert re.search(r"(?m)^        %\S+ = mp.softmax", tiled)
    x = rng.standard_normal((7, 40), np.float32)
    np.testing.assert_array_equal(mp.compile(tiled).f(x), mp.softmax(x))


def test_tiles_refuse_what_the_whole_op_would():
    f = mp.compile(tile(PROGRAMS["matmul"].write(dynamic="MN"), "matmul", [4, 16])).f
    a, b, bias = (np.ones(shape, np.float16) for shape in [(7, 32), (32, 40), 41])
    with pytest.raises(ValueError, match="dimension 0 of operand 2 must equal dimension 1 of"):
        f(a, b, bias)


def test_tiles_of_a_convolution_with_groups(rng):
    text = """
        !x = tensor<1x4x?xf32>
        func.func @f(%x: !x, %w: tensor<4x1x3xf32>) -> !x {
          %y = mp.conv %x, %w acc f32 stride [2] padding [1, 0] groups 4
              : !x, tensor<4x1x3xf32> -> !x
          return %y : !x
        }"""
    f = mp.compile(tile(text, "conv", [0, 0, 4])).f
    x, w = (rng.standard_normal(shape, np.float32) for shape in [(1, 4, 21), (4, 1, 3)])
    np.testing.assert_array_equal(f(x, w), mp.compile(text).f(x, w))
    with pytest.raises(ValueError, match="the kernel does not fit the width"):
        f(x[..., :1], w)
    done = call("mp-opt", "--transform-interpreter", text=with_script(text, "conv", [0, 2]))
    assert "cannot be tiled along loop 1: a tile of the filters" in done.stderr


@pytest.mark.parametrize(
    ("name", "op", "sizes", "message"),
    [
        ("matmul", "matmul", [0, 0, 8], "loop 2: it is K, and the sum is rounded only once"),
        ("softmax", "softmax", [1, 4], "loop 1: each result depends on its whole row"),
        ("stochastic", "cast", [4], "loop 0: stochastic rounding depends on the position"),
    ],
)
def test_a_split_that_would_change_the_result_is_refused(name, op, sizes, message):
    text = with_script(PROGRAMS[name].write(), op, sizes)
    done = call("mp-opt", "--transform-interpreter", text=text)
    assert done.returncode == 1
    assert f"'mp.{op}' op cannot be tiled along {message}" in done.stderr


def test_an_inner_loop_leaves_the_outer_tensor_alone_while_that_is_needed():
    f = mp.compile("""
        !v = tensor<3xf32>
        func.func @f(%x: !v, %n: index) -> (!v, !v) {
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %0:2 = scf.for %i = %c0 to %n step %c1 iter_args(%a = %x, %b = %x) -> (!v, !v) {
            %doubled = scf.for %j = %c0 to %n step %c1 iter_args(%t = %a) -> !v {
              %twice = arith.addf %t, %t : !v
              scf.yield %twice : !v
            }
            %sum = arith.addf %a, %doubled : !v
            scf.yield %doubled, %sum : !v, !v
          }
          return %0#0, %0#1 : !v, !v
        }""").f
    doubled, total = f(np.float32([1, 2, 3]), 2)
    assert (doubled.tolist(), total.tolist()) == ([16, 32, 48], [20, 40, 60])
