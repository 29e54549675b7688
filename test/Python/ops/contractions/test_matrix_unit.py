"""The tiles of AMX, which `tile_k = 16` asks for on any CPU.

Where the host has no AMX, portable ops stand in for it. test_amx_simulator.py runs this file again
with the instructions themselves.
"""

import functools

import numpy as np
import pytest

import mp_mlir as mp
from guard_pages import fence
from integers import assert_equal, draw, exact_sum
from oracle import DTYPES, assert_near_product, assert_same_bits, multiply_as_tdpbf16ps, normal

_TINY = ", block_m = 32, block_k = 32, strip_n = 32, block_n = 64"
# (M, N, K): empty, around each edge of a register, and across each kind of block.
_SHAPES = [
    *[(0, 5, 3), (5, 0, 3), (19, 37, 0), (1, 1, 1), (1, 70, 131), (6, 16, 64), (15, 17, 63)],
    *[(16, 32, 32), (17, 33, 65), (31, 31, 33), (32, 48, 128), (33, 65, 31), (48, 15, 190)],
    *[(49, 5, 2), (3, 531, 1031), (70, 131, 1100), (531, 33, 40), (150, 300, 20)],
]


def _place(matrix, transposes):
    return fence(np.ascontiguousarray(matrix.T if transposes else matrix), at_end=True)


@functools.cache
def _compile_floats(layout):
    op, flags, b, blocks = {
        "plain": ("matmul", "", "!a", ""),
        "transposed": ("matmul", "transpose_a transpose_b reassociate", "!a", _TINY),
        "packed": ("linear", "", "!mp.packed<?x?xbf16, panel16_v1>", ""),
    }[layout]
    return mp.compile(f"""
        !a = tensor<?x?xbf16>
        func.func @f(%a: !a, %b: {b}) -> tensor<?x?xf32> {{
          %c = mp.{op} %a, %b acc f32 {flags} flush_subnormals
              {{mp.schedule = {{tile_k = 16{blocks}}}}} : !a, {b} -> tensor<?x?xf32>
          return %c : tensor<?x?xf32>
        }}""").f


def _multiply_floats(layout, a, b):
    flips = layout == "transposed"
    rhs = mp.pack_weights(b, "bf16", transposed=True) if layout == "packed" else _place(b, flips)
    return _compile_floats(layout)(_place(a, flips), rhs)


@pytest.mark.parametrize("layout", ["plain", "transposed", "packed"])
def test_bf16_sums_in_the_order_of_the_manual(layout, rng):
    """So a row is batch-invariant, and deterministic across layouts and thread counts."""
    for i, (m, n, k) in enumerate(_SHAPES):
        mp.set_num_threads(1 + i % 3)
        a, b = normal(rng, (m, k), "bf16"), normal(rng, (k, n), "bf16")
        result = _multiply_floats(layout, a, b)
        assert_near_product(result, a, b)
        assert_same_bits(result, multiply_as_tdpbf16ps(a, b))


@pytest.mark.parametrize("layout", ["plain", "transposed", "packed"])
def test_what_lies_beyond_k_meets_no_infinity(layout):
    for k in (1, 3, 32, 67):
        ones = np.ones((20, k), DTYPES["bf16"])
        infinite = np.full_like(ones, np.inf)
        assert np.all(_multiply_floats(layout, infinite, ones.T) == np.inf)
        if layout != "packed":  # Packing would clamp them.
            assert np.all(_multiply_floats(layout, ones, infinite.T) == np.inf)


def test_the_contract_and_the_interpreter_have_that_order(rng):
    f = _compile_floats("plain")
    (order,) = f.contract["operations"][0]["orders"]
    assert order["when"] is None
    assert order["stages"] == [
        "a chain of min(ceil(K / 2), 16) interleaved terms",
        "a tree of 2 chains",
        "a chain of min(ceil(K / 32), 64) steps",
        "a tree of ceil(K / 2048) groups",
    ]
    f.check(normal(rng, (3, 999), "bf16"), normal(rng, (999, 5), "bf16"))


@pytest.mark.parametrize(
    ("a_type", "b_type", "layout", "zero_points", "blocks"),
    [
        ("u8", "i8", "", "ab", ""),
        ("u8", "u8", "transpose_a transpose_b", "", _TINY),
        ("u8", "i8", "packed", "a", _TINY),
        ("i8", "i8", "packed", "", ""),
        ("u8", "u8", "packed", "b", _TINY),
    ],
)
def test_bytes(a_type, b_type, layout, zero_points, blocks, rng):
    flags = [
        f"unsigned_{x}" for x, dtype in zip("ab", (a_type, b_type), strict=True) if dtype == "u8"
    ]
    a_marks, b_marks = ("{mp.unsigned}" * (f"unsigned_{x}" in flags) for x in "ab")
    flags += [f"{x}_zero_point(%z{x} : i32)" for x in zero_points]
    rhs, is_packed = "tensor<?x?xi8>", layout == "packed"
    if is_packed:
        rhs, b_marks = f"!mp.packed<?x?xi8, word16_v1{', unsigned' * (b_type == 'u8')}>", ""
    else:
        flags.append(layout)
    f = mp.compile(f"""
        !a = tensor<?x?xi8>
        func.func @f(%a: !a {a_marks}, %za: i32, %b: {rhs} {b_marks}, %zb: i32)
            -> tensor<?x?xi32> {{
          %c = mp.quantized_matmul %a, %b acc i32 {" ".join(flags)}
              {{mp.schedule = {{tile_k = 16{blocks}}}}} : !a, {rhs} -> tensor<?x?xi32>
          return %c : tensor<?x?xi32>
        }}""").f

    flips = "transpose" in layout
    for i, (m, n, k) in enumerate(_SHAPES):
        mp.set_num_threads(1 + i % 3)
        a, b = draw(rng, (m, k), a_type), draw(rng, (k, n), b_type)
        za, zb = (int(rng.integers(1, 128)) * (x in zero_points) for x in "ab")
        weights = mp.pack_weights(b, b_type, transposed=True) if is_packed else _place(b, flips)
        assert_equal(f(_place(a, flips), za, weights, zb), exact_sum(a, za, b, zb), np.int32)
