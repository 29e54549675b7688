"""The output of mp-to-linalg stays right and fast after a host's own passes."""

import re

import numpy as np
import pytest

import mp_mlir as mp
from oracle import assert_same_bits, assert_same_values, narrow, normal, product, small_integers
from programs import PROGRAMS, SIZES, call, mp_opt
from samples import EVERY_OP

GENERALIZE = "--linalg-generalize-named-ops"
FUSE = "--linalg-fuse-elementwise-ops"
FOLD = "--linalg-fold-unit-extent-dims"
# Folding leaves reshapes, across which more can be fused.
HOST_PASSES = [GENERALIZE, FUSE, FOLD, "--canonicalize", "--cse", FUSE]

SHAPES = {
    "static": (SIZES, ""),
    "dynamic": (SIZES, "".join(SIZES)),
    "one_row": ({**SIZES, "B": 1, "M": 1}, ""),
    "one_column": ({**SIZES, "H": 1, "N": 1}, "M"),
}
# The gradient's products lose their sums with one query. With dynamic heads, the passes leave
# a gather that runs as plain loops.
CASES = [(name, s) for name in PROGRAMS for s in ("dynamic", "one_row") if name != "attention_grad"]
CASES += [(name, "static") for name in ("broadcast", "layer_norm", "mlp", "attention_grad")]
CASES += [(name, "one_column") for name in ("matmul", "linear", "quantized", "layer_norm")]


def hand_off(text):
    return mp_opt(text, "--mp-to-linalg", *HOST_PASSES)


def describe_kernels(text):
    """The IR once the kernel families have taken what they can."""
    done = call("mp-opt", "--mp-to-x86", "--mlir-print-ir-after=mp-make-kernels", text=text)
    assert done.returncode == 0, done.stderr
    return done.stderr


@pytest.mark.parametrize(("name", "shapes"), CASES)
def test_every_op(name, shapes, tmp_path):
    program = PROGRAMS[name]
    handed = hand_off(program.write(*SHAPES[shapes]))
    remarks = program.check(handed, tmp_path, *SHAPES[shapes])
    # Packing is the one thing that may take plain loops.
    packs = "pack_weights" in program.body
    assert packs or "plain loops" not in remarks
    ops = re.findall(r"mp\.(\w*matmul|linear|conv|attention\w*)", program.body)
    if products := sum({"attention": 2, "attention_grad": 5}.get(op, 1) for op in ops):
        kernels = describe_kernels(handed)
        assert kernels.count("mpk.contract") == products, kernels
        assert ("field_bits" in kernels) == packs, kernels


@pytest.mark.parametrize("host_pass", ["--inline", "--remove-dead-values"])
def test_the_runtime_still_sorts_and_warns(host_pass):
    linalg = mp_opt(EVERY_OP, "--mp-to-linalg")

    def count_services(text):
        legal = mp_opt(text, "--mp-keep-runtime-calls")
        return [legal.count(f"mpk.{op} ") for op in ("sort", "warn")]

    assert min(count_services(linalg)) > 0
    assert count_services(mp_opt(linalg, host_pass)) == count_services(linalg)


def test_functions_that_lose_their_marks_are_inlined():
    linalg = mp_opt(EVERY_OP, "--mp-to-linalg")
    unmarked = re.sub(r'mp\.(runtime|warning) = "\w+", ', "", linalg)
    legal = mp_opt(unmarked, "--mp-legalize-pipeline")
    assert "call @" in unmarked
    assert not re.search(r"call @|mpk\.(sort|warn|detail)", legal)


def test_one_row_of_a_linear_layer_keeps_its_bits(rng):
    x, w, y = "tensor<1x300xf32>", "!mp.packed<32x300xf16, panel16_v1>", "tensor<1x32xf32>"
    text = f"""
        func.func @f(%x: {x}, %w: {w}) -> {y} {{
          %y = mp.linear %x, %w acc f32 : {x}, {w} -> {y}
          return %y : {y}
        }}"""
    inputs = normal(rng, (1, 300), "f32"), mp.pack_weights(normal(rng, (32, 300), "f16"))
    assert_same_bits(mp.compile(hand_off(text)).f(*inputs), mp.compile(text).f(*inputs))


def test_reshapes_that_split_the_loops_of_a_contraction(rng):
    packed = "!mp.packed<32x32xf16, panel16_v1>"
    handed = hand_off(f"""
        func.func @f(%x: tensor<?x2x16xf16>, %w: {packed}) -> tensor<?x4x8xf16> {{
          %c0 = arith.constant 0 : index
          %m = tensor.dim %x, %c0 : tensor<?x2x16xf16>
          %h = mp.cast %x rounding nearest_even : tensor<?x2x16xf16> -> tensor<?x2x16xf32>
          %a = tensor.collapse_shape %h [[0], [1, 2]] : tensor<?x2x16xf32> into tensor<?x32xf32>
          %y = mp.linear %a, %w acc f32 : tensor<?x32xf32>, {packed} -> tensor<?x32xf32>
          %z = tensor.expand_shape %y [[0], [1, 2]] output_shape [%m, 4, 8]
              : tensor<?x32xf32> into tensor<?x4x8xf32>
          %r = mp.cast %z rounding nearest_even : tensor<?x4x8xf32> -> tensor<?x4x8xf16>
          return %r : tensor<?x4x8xf16>
        }}""")
    assert '"parallel", "parallel", "parallel", "reduction", "reduction"' in handed
    kernels = describe_kernels(handed)
    assert kernels.count("mpk.contract") == 1
    assert "plain loops" not in kernels
    x, w = small_integers(rng, (5, 2, 16), "f16"), small_integers(rng, (32, 32), "f16")
    expected = narrow(product(x.reshape(5, 32), w.T), "f16").reshape(5, 4, 8)
    assert_same_values(mp.compile(handed).f(x, mp.pack_weights(w)), expected)


@pytest.mark.parametrize("count", ["?", "1"])
def test_embeddings(count, rng):
    types = f"tensor<{count}x3xi64>, tensor<{count}xi64>, tensor<?xi32>, tensor<?xi32>"
    names = ["%layout", "%features", "%indices", "%offsets"]
    bags = f"bags({', '.join(names)} : {types})"
    options = "bounds error index i32 acc f32"
    arguments = ", ".join(f"{n}: {t}" for n, t in zip(names, types.split(", "), strict=True))
    text = f"""
        !m = tensor<?x?xf32>
        func.func @f(%t: memref<?xf16>, %s: memref<?xf32>, %g: !m, %w: tensor<?xf32>, {arguments})
            -> (!m, tensor<?xf32>, !m) {{
          %d = arith.constant 19 : index
          %lr = arith.constant 0.5 : f64
          %y = mp.embedding_bag %t columns %d {bags} weights(%w : tensor<?xf32>) pooling sum
              {options} : memref<?xf16> -> !m
          %dw = mp.embedding_bag_weights_grad %t, %g {bags} {options}
              : memref<?xf16>, !m -> tensor<?xf32>
          %n, %rows, %sums = mp.embedding_bag_rows_grad %g max_width %d {bags} pooling mean
              {options} : !m -> tensor<?x2xi64>, !m
          mp.embedding_bag_update %t, %g max_width %d optimizer adagrad(%lr, %lr)
              state(%s : memref<?xf32>) {bags} pooling sum {options} : memref<?xf16>, !m
          return %y, %dw, %sums : !m, tensor<?xf32>, !m
        }}"""
    handed = hand_off(text)
    loops = [describe_kernels(ir).count("plain loops") for ir in (handed, text)]
    assert loops[0] <= loops[1]
    table = small_integers(rng, 6 * 19, "f16")
    inputs = [small_integers(rng, (3, 19), "f32"), small_integers(rng, 5, "f32")]
    inputs += [np.array([[0, 6, 19]]), np.array([0])]
    indices, offsets = np.int32([5, 0, 5, 2, 1]), np.int32([0, 3, 3, 5])
    wanted, state = ([table.copy(), np.zeros(6 * 19, np.float32)] for _ in range(2))
    with mp.testing.checked():
        expected = mp.compile(text).f(*wanted, *inputs, indices, offsets)
    f = mp.compile(handed).f
    results = f(*state, *inputs, indices, offsets)
    for got, want in zip([*results, *state], [*expected, *wanted], strict=True):
        assert_same_values(got, want)
    with pytest.raises(IndexError):
        f(*state, *inputs, indices + 1, offsets)
