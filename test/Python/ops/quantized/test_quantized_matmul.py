"""quantized_matmul. Each combination of types, ranks and parameters compiles a kernel, so tests
share them where they can.
"""

import re
from pathlib import Path

import numpy as np
import pytest
import torch

import mp_mlir as mp
from integers import (
    INTEGERS,
    assert_equal,
    clamp,
    draw,
    exact_sum,
    per_column,
    per_row,
    requantize,
    round_scaled,
    run_onnx,
)
from oracle import assert_same_bits, narrow

ROUNDINGS = ["nearest_even", "single", "double"]
# One for each integer instruction: the two that are named after CPUs have VNNI of 256 and 512 bits.
LEVELS = ["x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4", "alderlake", "cascadelake", "host"]
# AMD's cores have AVX-VNNI too, but lack other features of alderlake.
NARROW_HOST = "host:-avx512f:-amx-tile"
LEVELS.append(NARROW_HOST)


@pytest.fixture(params=LEVELS)
def level(request):
    if not mp.target_runs_here(request.param):
        pytest.skip(f"this CPU cannot run {request.param}")
    return request.param


def test_the_host_without_avx512_takes_avx_vnni_if_it_has_it(rng, tmp_path, monkeypatch):
    monkeypatch.setenv("MP_DUMP_DIR", str(tmp_path))
    source = """func.func @f(%a: tensor<?x?xi8>, %b: tensor<?x?xi8>) -> tensor<?x?xi32> {
      %c = mp.quantized_matmul %a, %b acc i32 : tensor<?x?xi8>, tensor<?x?xi8> -> tensor<?x?xi32>
      return %c : tensor<?x?xi32>
    }"""
    function = mp.compile(source, NARROW_HOST).f
    (assembly,) = tmp_path.glob("*.s")
    has_it = "avx_vnni" in Path("/proc/cpuinfo").read_text().split()
    assert bool(re.search(r"\{vex\}\s+vpdpbusd", assembly.read_text())) == has_it
    for m, n, k in draw_sizes(rng):
        a, b = (rng.integers(-128, 128, shape, np.int8) for shape in [(m, k), (k, n)])
        np.testing.assert_array_equal(function(a, b), a.astype(np.int64) @ b)


def draw_sizes(rng, count=20):
    """(M, N, K): empty, ragged, and larger than a block in each direction."""
    yield from [(0, 3, 3), (3, 0, 3), (4, 4, 0), (1, 1, 1), (1, 300, 1031), (2, 67, 9001)]
    yield from [(150, 130, 257), (700, 18, 35), (5, 1100, 34)]
    for _ in range(count):
        yield tuple(int(size) for size in np.exp2(rng.uniform(0, 7, 3)))


def extremes(dtype):
    info = np.iinfo(INTEGERS[dtype])
    return [np.int64(info.min), np.int64(info.max)]


def test_zero_points_per_row_and_column(level, rng):
    for i, (m, n, k) in enumerate(draw_sizes(rng)):
        mp.set_num_threads(1 + i % 3)
        a, b = draw(rng, (2, m, k), "u8"), draw(rng, (2, k, n), "i8")
        za, zb = draw(rng, (2, m), "u8"), draw(rng, (2, n), "i8")
        result = mp.quantized_matmul(a, za, b, zb, target=level)
        assert_equal(result, exact_sum(a, za, b, zb), np.int32)


def test_transposed_and_requantized(level, rng):
    for m, n, k in draw_sizes(rng):
        n = n if n != 1 else 2
        a, w = draw(rng, (m, k), "i8"), draw(rng, (n, k), "u8")
        za, zb, zo = (rng.choice(extremes(dtype)) for dtype in ("i8", "u8", "i8"))
        bias = rng.integers(-(2**20), 2**20, n, np.int32)
        multiplier, shift = rng.integers(0, 2**31, n, np.int32), rng.integers(-20, -8, n, np.int8)
        result = mp.quantized_matmul(
            a, za, w, zb, transpose_b=True, bias=bias, multiplier=multiplier, shift=shift,
            out_zero_point=zo, rounding="double", target=level,
        )  # fmt: skip
        rounded = requantize(exact_sum(a, za, w.T, zb, bias), multiplier, shift, "double")
        assert_equal(result, clamp(rounded + int(zo), "i8"), np.int8)


def test_prepacked(level, rng):
    for m, n, k in draw_sizes(rng):
        a, w = draw(rng, (m, k), "u8"), draw(rng, (n, k), "u8")
        packed = mp.pack_weights(w, "u8", target=level)
        for za in extremes("u8"):
            for zb in extremes("u8"):
                result = mp.quantized_matmul(a, za, packed, zb, target=level)
                assert_equal(result, exact_sum(a, za, w.T, zb), np.int32)


@pytest.mark.parametrize("dtype", ["u8", "i8"])
def test_prepacked_in_the_steps_of_vnni(dtype, rng):
    """Without the instruction, portable ops stand in for it."""
    packed = f"!mp.packed<?x?xi8, word16_v1{', unsigned' * (dtype == 'u8')}>"
    f = mp.compile(f"""
        !a = tensor<?x?xi8>
        func.func @f(%a: !a {{mp.unsigned}}, %za: i32, %w: {packed}) -> tensor<?x?xi32> {{
          %c = mp.quantized_matmul %a, %w acc i32 unsigned_a {"unsigned_b" * (dtype == "u8")}
              a_zero_point(%za : i32) {{mp.schedule = {{dot_k = 4, tile_k = 1}}}}
              : !a, {packed} -> tensor<?x?xi32>
          return %c : tensor<?x?xi32>
        }}""").f
    for m, n, k in draw_sizes(rng):
        a, w, za = draw(rng, (m, k), "u8"), draw(rng, (n, k), dtype), rng.integers(256)
        assert_equal(f(a, za, mp.pack_weights(w, dtype)), exact_sum(a, za, w.T, 0), np.int32)


def test_a_parameter_broadcasts_over_the_batch(rng):
    a, b, zb = draw(rng, (2, 3, 5), "u8"), draw(rng, (2, 5, 4), "i8"), draw(rng, (1, 1, 4), "i8")
    assert_equal(mp.quantized_matmul(a, 0, b, zb), exact_sum(a, 0, b, zb[0, 0]), np.int32)


def test_16_bits(level, rng):
    for m, n, k in draw_sizes(rng, 5):
        a, b = draw(rng, (m, k), "i16"), draw(rng, (k, n), "i16")
        za, zb = rng.choice(extremes("i16"), 2)
        result = mp.quantized_matmul(a, za, b, zb, acc="i64", target=level)
        assert_equal(result, exact_sum(a, za, b, zb), np.int64)


def test_inputs_that_broke_other_systems(level):
    def multiply(a, b, **options):
        a, b = np.array(a, np.uint8), np.array(b, np.int8)
        return mp.quantized_matmul(a, 0, b, 0, target=level, **options).tolist()

    assert multiply([[255, 255]], [[127], [127]]) == [[64770]]
    assert multiply([[255, 255]] * 40, [[-128] * 40] * 2) == [[-65280] * 40] * 40
    assert multiply(np.zeros((4, 0)), np.zeros((0, 4))) == [[0] * 4] * 4
    assert multiply([[100]], [[100, -100]], scale=5.0) == [[255, 0]]


@pytest.mark.parametrize(
    ("lhs", "rhs", "acc", "layout"),
    [
        ("i8", "i8", "i32", "packed"),
        ("i8", "i8", "i64", "transposed_a"),
        ("i16", "i8", "i32", "plain"),
        ("i16", "u8", "i64", "packed"),
        ("i8", "i16", "i64", "plain"),
        ("u8", "i16", "i32", "packed"),
    ],
)
def test_other_pairings(lhs, rhs, acc, layout, rng):
    for m, n, k in [(1, 70, 120), (23, 19, 127), (6, 33, 2)]:
        a, b = draw(rng, (m, k), lhs), draw(rng, (k, n), rhs)
        za, zb = rng.choice(extremes(lhs)), rng.choice(extremes(rhs))
        flips = layout == "transposed_a"
        given_a = np.ascontiguousarray(a.T) if flips else a
        with mp.testing.checked():
            given_b = mp.pack_weights(b, rhs, transposed=True) if layout == "packed" else b
            result = mp.quantized_matmul(given_a, za, given_b, zb, acc=acc, transpose_a=flips)
        assert_equal(result, exact_sum(a, za, b, zb), f"int{acc[1:]}")


@pytest.mark.parametrize(
    "shapes",
    [
        [
            ((1, 4, 8, 32), (1, 4, 32, 8)),
            ((3, 1, 5, 7), (1, 2, 7, 9)),
            ((2, 0, 5, 7), (1, 1, 7, 2)),
        ],
        [((7,), (2, 7, 9))],
        [((5, 7), (7,))],
        [((7,), (7,))],
    ],
    ids=["mobilebert", "row", "column", "dot"],
)
def test_ranks_match_numpy_and_onnx(shapes, rng):
    for a_shape, b_shape in shapes:
        a, b = draw(rng, a_shape, "u8"), draw(rng, b_shape, "u8")
        za, zb = np.uint8(250), np.uint8(3)
        with mp.testing.checked():
            result = mp.quantized_matmul(a, za, b, zb)
        assert_equal(result, exact_sum(a, za, b, zb), np.int32)
        if result.size:
            assert_equal(result, run_onnx("MatMulInteger", [a, b, za, zb], np.int32), np.int32)


def test_parameters_broadcast_with_their_operand(rng):
    for lhs_batch, rhs_batch in [(1, 3), (3, 1)]:
        a, b = draw(rng, (lhs_batch, 5, 7), "u8"), draw(rng, (rhs_batch, 7, 9), "i8")
        za, zb = draw(rng, (lhs_batch, 5), "u8"), draw(rng, (rhs_batch, 9), "i8")
        expected = exact_sum(a, za, b, zb)
        with mp.testing.checked():
            assert_equal(mp.quantized_matmul(a, za, b, zb), expected, np.int32)
        # The shapes that ONNX gives them.
        assert_equal(mp.quantized_matmul(a, per_row(za), b, per_column(zb)), expected, np.int32)


def test_matches_onnx_runtime(rng):
    for m, n, k in [(1, 70, 300), (33, 47, 129), (128, 96, 64)]:
        a, b = draw(rng, (m, k), "u8"), draw(rng, (k, n), "u8")
        za, zb, zo = np.array([rng.integers(120, 136)], np.uint8), draw(rng, n, "u8"), np.uint8(99)
        raw = run_onnx("MatMulInteger", [a, b, za, zb], np.int32)
        assert_equal(mp.quantized_matmul(a, za, b, zb), raw, np.int32)

        sa, sb = np.float32(0.021), rng.uniform(0.001, 0.01, n).astype(np.float32)
        so = np.float32(0.2)
        expected = run_onnx("QLinearMatMul", [a, sa, za, b, sb, zb, so, zo], np.uint8)
        assert len(np.unique(expected)) > 30
        result = mp.quantized_matmul(a, za, b, zb, scale=sa * sb / so, out_zero_point=zo)
        assert_equal(result, expected, np.uint8)


def scale_bias(sums, multiplier, shift, zero_point, **options):
    """With K = 0 the sums are the bias, so any of them can be had."""
    a, b = np.zeros((2, 0), np.int8), np.zeros((0, len(sums)), np.int8)
    with mp.testing.checked():
        return mp.quantized_matmul(
            a, 0, b, 0, bias=sums, multiplier=multiplier, shift=shift,
            out_zero_point=np.int64(zero_point), **options,
        )[1]  # fmt: skip


@pytest.mark.parametrize(
    ("rounding", "expected"),
    [
        ("nearest_even", [0, 2, -2, 1, 0]),
        ("single", [1, 3, -2, 1, 0]),
        ("double", [1, 3, -2, 2, -1]),
    ],
)
def test_rounding_examples(rounding, expected):
    sums, shifts = np.array([1, 5, -5, 5, -2]), np.array([0, 0, 0, -1, -1])
    assert scale_bias(sums, np.full(5, 2**30), shifts, 0, rounding=rounding).tolist() == expected


@pytest.mark.parametrize(
    ("rounding", "acc", "dtype"),
    [
        *((rounding, "i32", "i8") for rounding in ROUNDINGS),
        ("nearest_even", "i64", "i32"),
        ("single", "i64", "i16"),
        ("double", "i64", "i32"),
    ],
)
def test_roundings_over_the_whole_range(rounding, acc, dtype, rng):
    count, bits = 4000, int(acc[1:]) - 1
    sums = rng.integers(-(2**bits) + 1, 2**bits, count) >> rng.integers(0, bits, count)
    multiplier = rng.integers(0, 2**31, count) >> rng.integers(0, 8, count)
    multiplier[::3] = 2**30  # Many ties.
    shift = rng.integers(-31, 30, count)
    sums[:4], multiplier[:4], shift[:4] = (
        [2**bits - 1, 1 - 2**bits] * 2,
        2**31 - 1,
        [29, 29, -31, -31],
    )
    rounded = requantize(sums, multiplier, shift, rounding)
    for zero_point in (0, *extremes(dtype)):
        result = scale_bias(
            sums, multiplier, shift, zero_point, rounding=rounding, acc=acc, out_dtype=dtype
        )
        assert_equal(result, clamp(rounded + int(zero_point), dtype), INTEGERS[dtype])


def test_scale_that_overflows_f32_clamps():
    a, b = np.array([[255]], np.uint8), np.array([[127, -128, 0]], np.int8)
    for scale in (3e38, -3e38, 1e-45, 0.0):
        with np.errstate(over="ignore"):
            expected = clamp(round_scaled(exact_sum(a, 0, b, 0), scale), "u8")
        assert_equal(mp.quantized_matmul(a, 0, b, 0, scale=scale), expected, np.uint8)


@pytest.mark.parametrize(("dtype", "real"), [(None, "f32"), ("bf16", "f32"), ("f64", "f64")])
def test_float_results(dtype, real, rng):
    a, w = draw(rng, (2, 13, 900), "i8"), draw(rng, (37, 900), "i8")
    scale, row_scale = rng.uniform(-1, 1, 37), rng.random((2, 13), np.float32)
    bias = rng.integers(-(2**30), 2**30, 37)
    with mp.testing.checked():
        result = mp.quantized_matmul(
            a, 0, mp.pack_weights(w, "i8"), 0, bias=bias, scale=scale, row_scale=row_scale,
            out_dtype=dtype,
        )  # fmt: skip
    sums = narrow(exact_sum(a, 0, w.T, 0, bias), real)
    assert_same_bits(result, narrow(sums * narrow(scale, real) * per_row(row_scale), dtype or real))


def test_views_and_torch(rng):
    a, b = draw(rng, (20, 90), "u8")[::2, 3:50], draw(rng, (47, 80), "i8")[::-1, ::2]
    assert_equal(mp.quantized_matmul(a, 0, b, 0), exact_sum(a, 0, b, 0), np.int32)
    out = torch.empty(10, 40, dtype=torch.int32)
    assert mp.quantized_matmul(torch.tensor(a), 0, torch.tensor(b.copy()), 0, out=out) is out
    assert_equal(out.numpy(), exact_sum(a, 0, b, 0), np.int32)


@pytest.mark.parametrize(
    ("dtype", "value", "zero_point", "bias", "safe"),
    [
        ("i8", -128, 0, 0, 131071),
        ("i8", -128, 127, 0, 33025),
        ("i8", -128, 0, 16383, 131071),
        ("i8", -128, 0, 16384, 131070),
        ("i8", -128, 0, -(2**31) + 1, 0),
        ("u8", 255, 0, 0, 33025),
        ("u8", 0, 128, 0, 131071),
    ],
)
def test_the_largest_safe_k(dtype, value, zero_point, bias, safe):
    def multiply(k, **options):
        a, z = np.full((2, k), value, INTEGERS[dtype]), np.int64(zero_point)
        return mp.quantized_matmul(
            a, z, a, z, transpose_b=True, bias=np.array([0, bias]), **options
        )

    def expect(k):
        return [[k * (value - zero_point) ** 2 + addend for addend in (0, bias)]] * 2

    with mp.testing.checked():
        assert multiply(safe).tolist() == expect(safe)
    out = np.full((2, 2), 7, np.int32)
    message = f"K is {safe + 1}, but the largest safe K is {safe}; use acc i64"
    with pytest.raises(OverflowError, match=message):
        multiply(safe + 1, out=out)
    assert (out == 7).all()
    if dtype == "i8":
        assert multiply(3 * safe + 1, acc="i64").tolist() == expect(3 * safe + 1)


def test_one_far_zero_point_limits_k():
    a, b = np.zeros((2, 40, 70000), np.uint8), np.zeros((2, 70000, 3), np.int8)
    za, zb = np.full((2, 40), 128, np.uint8), np.zeros((2, 3), np.int8)
    assert not mp.quantized_matmul(a, za, b, zb).any()
    za[1, 38] = 255
    with pytest.raises(OverflowError, match="the largest safe K is 65793"):
        mp.quantized_matmul(a, za, b, zb)


@pytest.mark.parametrize(("bias", "acc"), [(2**31, "i32"), (-(2**31), "i32"), (-(2**63), "i64")])
def test_bias_beyond_the_accumulator(bias, acc):
    a, z = np.zeros((2, 0), np.int8), np.int64(0)
    with pytest.raises(OverflowError, match="the magnitude of 'bias' must fit the accumulator"):
        mp.quantized_matmul(a, z, a, z, transpose_b=True, bias=np.array([0, bias]), acc=acc)
