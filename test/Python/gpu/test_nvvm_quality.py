"""What makes a kernel fast, as far as ptxas and the simulator's counters can tell."""

import numpy as np
import pytest

import mp_mlir as mp
import ptxsim
from cuda_tools import assert_clean
from gpu import TARGET, aligned, get_kinds, launched, unaligned
from integers import INTEGERS
from oracle import DTYPES, assert_same_bits, product, widen

TYPES = {**DTYPES, **INTEGERS}
PANELS = "!mp.packed<?x?xf16, panel16_v1>"
INT4_WEIGHTS = "!mp.packed<?x?xi4, word16_v1, group 128>"


def matrix(dtype):
    return f"tensor<?x?x{dtype}>"


def write(op, types, result):
    arguments = ", ".join(f"%{name}: {type_}" for name, type_ in zip("ab", types, strict=False))
    return f"""func.func @f({arguments}) -> {result} {{
      %y = mp.{op} : {", ".join(types)} -> {result}
      return %y : {result}
    }}"""


def zeros(dtype, *shape):
    return aligned(np.zeros(shape, TYPES[dtype]))


@pytest.fixture
def compile_clean(tmp_path, monkeypatch):
    """Compiles a function none of whose kernels may spill or have a stack frame."""
    monkeypatch.setenv("MP_DUMP_DIR", str(tmp_path))

    def compile_(source):
        function = mp.compile(source, TARGET).f
        (ptx,) = tmp_path.glob("*.ptx")
        for chip in ("sm_80", "sm_90"):
            assert_clean(ptx.read_text(), chip)
        return function

    return compile_


def assert_streams(sites):
    """Every global access moves 16 bytes a thread, and uses all of each sector."""
    accesses = [site for site in sites if site.global_requests]
    assert accesses
    assert not [site for site in accesses if site.width != 16 or 32 * site.sectors != site.bytes]


def get_main_loop(counts):
    """It ends with the last multiplication."""
    end = max(site.line for site in counts.sites if site.text.startswith(("mma.", "fma.")))
    return [site for site in counts.sites if site.line <= end]


def assert_tile_streams(counts, kind):
    assert get_kinds(counts) == [kind]
    assert_streams(counts.sites)
    loop = get_main_loop(counts)
    assert all(site.text.startswith("cp.async") for site in loop if site.global_requests)
    assert not [site for site in loop if site.conflicts]


def get_sector_use(sites):
    return sum(site.bytes for site in sites) / (32 * sum(site.sectors for site in sites))


def assert_tile_is_pipelined(counts, sector_use):
    """Only the chunks in which its operands begin are loaded by anything but `cp.async`."""
    reads = [site for site in get_main_loop(counts) if site.global_requests]
    assert get_sector_use(reads) >= sector_use
    waited_for = sum(site.bytes for site in reads if not site.text.startswith("cp.async"))
    assert waited_for < 3 * 16 * counts.grids[0][0]


@pytest.mark.parametrize(
    ("op", "dtype", "out", "kind"),
    [
        ("matmul %a, %b acc f32", "f16", "f16", "mma"),
        ("matmul %a, %b acc f32 transpose_a transpose_b", "bf16", "bf16", "mma"),
        ("matmul %a, %b acc f32", "f8E5M2", "f32", "mma"),
        ("quantized_matmul %a, %b acc i32", "i8", "i32", "mma"),
        ("matmul %a, %b acc f32", "f32", "f32", "fma"),
    ],
)
def test_tiles(op, dtype, out, kind, compile_clean, rng):
    schedule = "{mp.schedule = {min_blocks = 2}}"
    function = compile_clean(write(f"{op} {schedule}", [matrix(dtype)] * 2, matrix(out)))
    # Two blocks of 128x128, of 64x64, and of 32x32, which bytes lack.
    for m, n, blocks in [(128, 256, 2), (64, 128, 2), (32, 64, 2)][: 2 if dtype == "i8" else 3]:
        a, b = (rng.integers(-1, 2, shape).astype(TYPES[dtype]) for shape in [(m, 512), (512, n)])
        operands = [x.T if "transpose" in op else x for x in (a, b)]
        result, counts = launched(lambda: function(*map(aligned, operands)))  # noqa: B023
        np.testing.assert_array_equal(widen(result), product(a, b))
        assert counts.grids[0][0] == blocks
        assert_tile_streams(counts, kind)

        result, counts = launched(lambda: function(*map(unaligned, operands)))  # noqa: B023
        np.testing.assert_array_equal(widen(result), product(a, b))
        # A row straddles one sector more than it fills.
        sectors = min(m, 16 if kind == "fma" else 64) * a.itemsize // 32
        assert_tile_is_pipelined(counts, sectors / (sectors + 1))


def test_no_copy_straddles_the_end_of_an_unaligned_operand(rng):
    """compute-sanitizer would report it, whatever size it gives."""
    a, b = (rng.integers(-1, 2, shape).astype(np.float16) for shape in [(33, 77), (77, 131)])
    operands = ptxsim.to_device(a), ptxsim.to_device(b)
    result, counts = launched(lambda: mp.matmul(*operands, out_dtype="f32"))
    np.testing.assert_array_equal(result.numpy(), product(a, b))
    # Five blocks need the last chunk of a and four that of b, so they load its elements.
    loads = [site for site in counts.sites if site.text.startswith("ld.global")]
    assert sum(site.bytes for site in loads) == 5 * 10 + 2 * (8 + 14)


def test_tiles_with_zero_points(compile_clean, rng):
    function = compile_clean(f"""
        func.func @f(%a: {matrix("i8")}, %b: {matrix("i8")}, %z: i32) -> {matrix("i32")} {{
          %c = mp.quantized_matmul %a, %b acc i32 unsigned_a
              a_zero_point(%z : i32) b_zero_point(%z : i32) {{mp.schedule = {{min_blocks = 2}}}}
              : {matrix("i8")}, {matrix("i8")} -> {matrix("i32")}
          return %c : {matrix("i32")}
        }}""")
    for m, n in [(128, 256), (64, 64)]:
        a, b = rng.integers(0, 256, (m, 256)), rng.integers(-128, 128, (256, n))
        operands = aligned(a.astype(np.int8)), aligned(b.astype(np.int8))
        result, counts = launched(lambda: function(*operands, 3))  # noqa: B023
        np.testing.assert_array_equal(result, (a - 3) @ (b - 3))
        assert_tile_streams(counts, "mma")


@pytest.mark.parametrize(
    ("op", "dtype", "weights", "storage", "out", "kind"),
    [
        ("linear %a, %b acc f32", "f16", PANELS, "f16", "f16", "mma"),
        ("linear %a, %b acc f32", "f32", INT4_WEIGHTS, "i4", "f32", "fma"),
        (
            "quantized_matmul %a, %b acc i32",
            "i8",
            "!mp.packed<?x?xi8, word16_v1>",
            "i8",
            "i32",
            "mma",
        ),
    ],
)
def test_tiles_of_packed_weights(op, dtype, weights, storage, out, kind, compile_clean, rng):
    schedule = "{mp.schedule = {min_blocks = 2}}"
    function = compile_clean(write(f"{op} {schedule}", [matrix(dtype), weights], matrix(out)))
    for m, n in [(128, 256), (64, 128), (64, 64)]:
        x, w = (rng.integers(-1, 2, (rows, 256)).astype(TYPES[dtype]) for rows in (m, n))
        # This makes each scale 1.
        w[:, ::128] = 7
        packed = mp.pack_weights(w, storage)
        result, counts = launched(lambda: function(aligned(x), packed))  # noqa: B023
        np.testing.assert_array_equal(widen(result), product(x, w.T))
        assert_tile_streams(counts, kind)


@pytest.mark.parametrize(("dtype", "acc"), [("i8", "i32"), ("i16", "i64")])
def test_accumulators_for_zero_points_fit_the_registers(dtype, acc, compile_clean):
    compile_clean(f"""
        func.func @f(%a: {matrix(dtype)}, %z: {dtype}) -> {matrix(acc)} {{
          %c = mp.quantized_matmul %a, %a acc {acc}
              a_zero_point(%z : {dtype}) b_zero_point(%z : {dtype})
              : {matrix(dtype)}, {matrix(dtype)} -> {matrix(acc)}
          return %c : {matrix(acc)}
        }}""")


@pytest.mark.parametrize(
    ("op", "weights", "bits"),
    [
        ("linear %a, %b acc f32", PANELS, 16),
        ("linear %a, %b acc f32", INT4_WEIGHTS, 4),
        ("matmul %a, %b acc f32 transpose_b", matrix("f32"), 32),
    ],
)
def test_one_row_reads_the_weights_once(op, weights, bits, compile_clean):
    function = compile_clean(write(op, [matrix("f32"), weights], matrix("f32")))
    # Less than the unrolled loop takes at once, a multiple of that, and both.
    for k in (768, 2048, 2816):
        x, w = zeros("f32", 1, k), zeros("f32", 32, k)
        if bits < 32:
            w = mp.pack_weights(w, "f16" if weights == PANELS else "i4")
        _, counts = launched(lambda: function(x, w))  # noqa: B023
        assert (get_kinds(counts), counts.grids[0][0]) == (["few_rows"], 2 if bits < 32 else 4)
        # A warp's access of weights is 512 bytes. Those of scales and inputs are less, but
        # for weights that are not packed, where each warp reads the input alike.
        whole = [site for site in counts.sites if site.bytes == 512 * site.global_requests > 0]
        assert_streams(whole)
        assert sum(site.bytes for site in whole) == 32 * k * (bits if bits < 32 else 64) // 8


@pytest.mark.parametrize(
    ("dtype", "clause", "sector_use"),
    [("f16", "transpose_b", 0.9), ("f8E4M3FN", "transpose_b", 0.9), ("f16", "", 0.6)],
)
def test_one_row_reads_unaligned_weights_as_vectors(dtype, clause, sector_use, rng):
    x, w = (rng.integers(-1, 2, (rows, 2049)).astype(TYPES[dtype]) for rows in (1, 33))
    options = {"transpose_b": bool(clause), "out_dtype": "f32", "target": TARGET}
    result, counts = launched(lambda: mp.matmul(x, w if clause else w.T.copy(), **options))
    np.testing.assert_array_equal(result, product(x, w.T))
    wide = [site for site in counts.sites if site.width == 16 and site.global_requests]
    assert sum(site.bytes for site in wide) >= w.nbytes
    assert get_sector_use(wide) >= sector_use
    # Besides those it reads x, if that goes an element at a time, and the ends of each operand.
    narrow = counts.global_bytes - sum(site.bytes for site in wide)
    assert narrow < (0.02 if clause else 0.1) * w.nbytes


def test_a_short_row_rounds_alike_at_any_alignment(compile_clean, rng):
    """Its thread has one vector, so the first sum folds away if that is known to be whole."""
    rows = "tensor<?x128xf32>"
    function = compile_clean(write("rms_norm %a axis -1 epsilon 1.0e-5 acc f32", [rows], rows))
    x = rng.standard_normal((200, 128)).astype(np.float32)
    assert_same_bits(function(unaligned(x)), function(aligned(x)))


@pytest.mark.parametrize(
    ("op", "dtype", "out"),
    [
        ("rms_norm %a axis -1 epsilon 1.0e-5 acc f32", "bf16", "bf16"),
        ("softmax %a axis -1 acc f32", "f16", "f16"),
        ("cast %a rounding nearest_even", "f16", "bf16"),
    ],
)
def test_a_row_is_read_once(op, dtype, out, compile_clean):
    function = compile_clean(write(op, [matrix(dtype)], matrix(out)))
    for shape in [(5, 1024), (2, 8192)]:
        x = zeros(dtype, *shape)
        _, counts = launched(lambda: function(x))  # noqa: B023
        assert_streams(counts.sites)
        assert (counts.global_bytes, counts.bank_conflicts) == (2 * x.nbytes, 0)
        # With no branch between the loads, ptxas can have them all in flight.
        steps = [site.text for site in sorted(counts.sites, key=lambda s: s.line)]
        loads = [i for i, step in enumerate(steps) if "ld.global" in step]
        assert not [step for step in steps[loads[0] : loads[-1]] if "bra" in step]

    # A warp moves 32 neighbours at once: two sectors' worth, which straddle a third.
    x = unaligned(zeros(dtype, 9, 1001))
    _, counts = launched(lambda: function(x))
    assert get_sector_use(counts.sites) > 0.6
    # Threads past the end of a row read one of its elements again.
    assert counts.global_bytes < 2.1 * x.nbytes
