"""The general path against NumPy, at sizes that reach its threads, tiles and edges."""

import numpy as np
import pytest

import gpu
import mp_mlir as mp
from oracle import assert_same_bits, sum_in_row_order

CPUS = [cpu for cpu in ("host", "x86-64-v3", "x86-64") if mp.target_runs_here(cpu)]
on_cpus = pytest.mark.parametrize("target", CPUS)
on_all_targets = pytest.mark.parametrize("target", [*CPUS, gpu.TARGET])
TYPES = {"float32": "f32", "float64": "f64", "float16": "f16"}
TYPES |= {f"{sign}int{bits}": f"i{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}


def compile_generic(target, loops, inputs, outputs, body, *, tables=(), static=False):
    """A function of the inputs, the outputs' first values and the tables, all `(array, index)`.

    Capitals in `loops` are reductions. The body's elements are %a, %b and so on, and the tables
    %t0 and so on.
    """
    arrays = [array for array, _ in [*inputs, *outputs]] + list(tables)
    elements = [TYPES[array.dtype.name] for array in arrays]
    types = [
        f"tensor<{''.join(f'{size}x' if static else '?x' for size in array.shape)}{element}>"
        for array, element in zip(arrays, elements, strict=True)
    ]
    count, first = len(inputs) + len(outputs), len(inputs)
    names = [f"%v{i}" for i in range(count)] + [f"%t{i}" for i in range(len(tables))]
    maps = (f"affine_map<({', '.join(loops.lower())}) -> ({at})>" for _, at in [*inputs, *outputs])
    kinds = ('"reduction"' if loop.isupper() else '"parallel"' for loop in loops)
    results = ", ".join(types[first:count])
    source = f"""
        func.func @f({", ".join(map("{}: {}".format, names, types))}) -> ({results}) {{
          %y:{len(outputs)} = linalg.generic
              {{indexing_maps = [{", ".join(maps)}], iterator_types = [{", ".join(kinds)}]}}
              ins({", ".join(names[:first])} : {", ".join(types[:first])})
              outs({", ".join(names[first:count])} : {results}) {{
          ^bb0({", ".join(map("%{}: {}".format, "abcde", elements[:count]))}):
            {body.format(*types[count:])}
          }} -> ({results})
          return {", ".join(f"%y#{i}" for i in range(len(outputs)))} : {results}
        }}"""
    module = mp.compile(source, target)
    assert not [remark for remark in module.remarks if "plain loops" in remark]
    return module.f


def run_generic(target, loops, inputs, outputs, body, *, tables=(), static=False):
    function = compile_generic(target, loops, inputs, outputs, body, tables=tables, static=static)
    arrays = [array for array, _ in [*inputs, *outputs]] + list(tables)
    mp.set_num_threads(3)
    signed = [a.view(a.dtype.name.replace("uint", "int")) for a in arrays]
    results = function(*signed)
    return [np.asarray(y) for y in (results if len(outputs) > 1 else [results])]


def get_shape(target, rows, columns):
    """The simulator is slow, and has no threshold for threads."""
    return (rows % 64 + 3, columns % 128 + 3) if target == gpu.TARGET else (rows, columns)


@on_all_targets
@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32, np.float64])
def test_transpose(target, dtype, rng):
    x = rng.integers(-100, 100, (2, *get_shape(target, 293, 421))).astype(dtype)
    dest = np.empty_like(x.transpose(0, 2, 1), order="C")
    body = f"linalg.yield %a : {TYPES[x.dtype.name]}"
    (y,) = run_generic(target, "nij", [(x, "n, j, i")], [(dest, "n, i, j")], body)
    assert_same_bits(y, x.transpose(0, 2, 1))


@on_all_targets
def test_a_single_window_spans_less_than_its_operand(target, rng):
    x, indices = rng.standard_normal((50, 40), np.float32), rng.integers(9, size=50)
    dest = np.empty((1, 40, 20), np.float32)
    outputs, body = [(dest, "o, i, k")], "linalg.yield %a : f32"
    (y,) = run_generic(target, "oik", [(x, "o + k, i")], outputs, body, static=True)
    assert_same_bits(y[0], x[:20].T)

    indices[20:] = 99
    body = """
        %at = arith.index_cast %a : i64 to index
        %element = tensor.extract %t0[%at] : {}
        linalg.yield %element : f32"""
    table = x[0, :9].copy()
    (y,) = run_generic(
        target, "oik", [(indices, "o + k")], outputs, body, tables=[table], static=True
    )
    assert_same_bits(y, np.broadcast_to(table[indices[:20]], y.shape))


ARGMAX = """
    %here = linalg.index 1 : index
    %number = arith.index_cast %here : index to i64
    %wins = arith.cmpf ogt, %a, %b : f32
    %best = arith.maximumf %a, %b : f32
    %at = arith.select %wins, %number, %c : i64
    linalg.yield %best, %at : f32, i64"""


@on_all_targets
@pytest.mark.parametrize("along_rows", [True, False])
def test_argmax_keeps_the_order_of_its_loop(target, along_rows, rng):
    """This body, torch-mlir's, is not associative: it stops at a NaN."""
    x = rng.integers(-50, 50, get_shape(target, 70, 3001)).astype(np.float32)
    x[0], x[1], x[2] = np.arange(x.shape[1]), 7, -np.inf
    x[3:6, 40] = np.nan
    x[4, 41:] = 99
    given = (x, "i, j") if along_rows else (x.T.copy(), "j, i")
    first = [(np.full(len(x), -np.inf, np.float32), "i"), (np.zeros(len(x), np.int64), "i")]
    best, at = run_generic(target, "iJ", [given], first, ARGMAX)
    np.testing.assert_array_equal(best, x.max(1))
    before_nan = np.where(np.isnan(x).cumsum(1) > 0, -np.inf, x)
    np.testing.assert_array_equal(at, before_nan.argmax(1))


@on_all_targets
def test_the_greatest_magnitude_of_all(target, rng):
    """JAX's reducers treat both of their operands alike."""
    x = rng.standard_normal(1001, np.float32)
    body = """
        %new = math.absf %a : f32
        %old = math.absf %b : f32
        %most = arith.maximumf %old, %new : f32
        linalg.yield %most : f32"""
    for first in (-0.5, -9):
        (y,) = run_generic(target, "I", [(x, "i")], [(np.array(first, np.float32), "")], body)
        assert y == max(abs(x).max(), -first)


@on_all_targets
@pytest.mark.parametrize("axis", [0, 1])
def test_scan_has_the_bits_of_a_loop(target, axis, rng):
    x = rng.standard_normal(get_shape(target, 277, 549), np.float32)
    outputs = [(np.empty_like(x), "i, j"), (np.zeros(x.shape[1 - axis], np.float32), "ji"[axis])]
    body = "%s = arith.addf %c, %a : f32\n linalg.yield %s, %s : f32, f32"
    y, total = run_generic(target, ["Ij", "iJ"][axis], [(x, "i, j")], outputs, body)
    assert_same_bits(y, x.cumsum(axis))
    assert_same_bits(total, x.cumsum(axis).take(-1, axis))


@on_all_targets
@pytest.mark.parametrize(("op", "scan"), [("addi", np.cumsum), ("maxsi", np.maximum.accumulate)])
def test_one_row_of_integers_is_scanned_on_vectors(target, op, scan, rng):
    x = rng.integers(-1000, 1000, 333) + np.arange(333)
    outputs = [(np.empty_like(x), "i"), (np.array(7), "")]
    body = f"%s = arith.{op} %c, %a : i64\n linalg.yield %c, %s : i64, i64"
    before, total = run_generic(target, "I", [(x, "i")], outputs, body)
    np.testing.assert_array_equal([*before, total], scan(np.append(7, x)))


@on_cpus
@pytest.mark.parametrize("static", [False, True])
@pytest.mark.parametrize(("size", "stride"), [(3, 1), (3, 2), (2, 4), (7, 3), (50, 5)])
def test_a_window_sums_in_the_row_order(target, static, size, stride, rng):
    x = rng.standard_normal((size + 2 * stride, size + 76 * stride), np.float32)
    windows = np.lib.stride_tricks.sliding_window_view(x, (size, size))[::stride, ::stride]
    inputs = [(x, f"i * {stride} + k, j * {stride} + l"), (x[:size, :size], "k, l")]
    dest = np.zeros(windows.shape[:2], np.float32)
    body = "%s = arith.addf %c, %a : f32\n linalg.yield %s : f32"
    (y,) = run_generic(target, "ijKL", inputs, [(dest, "i, j")], body, static=static)
    assert_same_bits(y, sum_in_row_order(windows.reshape(dest.size, -1).T).reshape(dest.shape))


@on_cpus
@pytest.mark.parametrize("shape", [(5000,), (3, 1700), (450, 11)])
def test_gathered_terms_sum_in_the_row_order(target, shape, rng):
    table, indices = rng.standard_normal(999, np.float32), rng.integers(999, size=shape)
    loops = "IJ"[: len(shape)]
    body = """
        %at = arith.index_cast %a : i64 to index
        %term = tensor.extract %t0[%at] : {}
        %s = arith.addf %b, %term : f32
        linalg.yield %s : f32"""
    inputs, outputs = [(indices, ", ".join(loops.lower()))], [(np.zeros((), np.float32), "")]
    (y,) = run_generic(target, loops, inputs, outputs, body, tables=[table])
    assert y == sum_in_row_order(table[indices.reshape(-1)])


def divide(op, a, b):
    a, b = a.astype(object), b.astype(object)
    truncated = np.where((a < 0) != (b < 0), -(abs(a) // abs(b)), abs(a) // abs(b))
    return {"div": truncated, "rem": a - truncated * b, "floordiv": a // b, "ceildiv": -(-a // b)}[
        op
    ]


@pytest.mark.parametrize("target", CPUS[:2])
@pytest.mark.parametrize("bits", [8, 16, 32, 64])
@pytest.mark.parametrize(
    "op", ["divsi", "divui", "remsi", "remui", "floordivsi", "ceildivsi", "ceildivui"]
)
def test_division_is_exact(target, bits, op, rng):
    dtype = np.dtype(f"{'u' * op.endswith('ui')}int{bits}")
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    # Whole vectors of each magnitude, with dividends next to a multiple of the divisor.
    limits = [min(2**width, most) for width in (7, 15, 24, 31, 32, 53, 64)]
    a, b = (
        np.concatenate([rng.integers(max(-n, least), n, 256, dtype, True) for n in limits])
        for _ in range(2)
    )
    b[::2] >>= bits // 3
    b[b == 0] = 1
    a[1::4] = a[1::4] // 2 // b[1::4] * b[1::4] - 1
    edges = [n for n in (least, -(2**31), 1 - 2**31, 2**31 - 1, 2**31, most) if least <= n <= most]
    pairs = [(x, y) for x in edges for y in [*edges, 1, *[-1] * (least < x < 0)] if y]
    a, b = np.concatenate([[a, b], np.array(pairs, dtype).repeat(64, 0).T], axis=1)
    a[(a == least) & (b.view(f"int{bits}") == -1)] += 1
    body = f"%q = arith.{op} %a, %b : i{bits}\n linalg.yield %q : i{bits}"
    a, b = a[:-3], b[:-3]
    (y,) = run_generic(target, "i", [(a, "i"), (b, "i")], [(a.copy(), "i")], body)
    assert y.view(dtype).tolist() == divide(op[:-2], a, b).tolist()


@on_cpus
def test_threads_report_the_first_guard_that_fails(target, rng):
    """The guards stand in a branch, so they stay in the op, and in its threads."""
    table, indices = rng.standard_normal(50, np.float32), rng.integers(-9, 50, 400_000)
    dest = np.ones(len(indices), np.float32)
    body = """
        %zero = arith.constant 0 : i64
        %odd = arith.constant 77 : i64
        %wanted = arith.cmpi sge, %a, %zero : i64
        %r = scf.if %wanted -> f32 {{
          %is_fine = arith.cmpi ne, %a, %odd : i64
          cf.assert %is_fine, "the index is 77"
          %at = arith.index_cast %a : i64 to index
          %element = tensor.extract %t0[%at] : {}
          scf.yield %element : f32
        }} else {{
          scf.yield %b : f32
        }}
        linalg.yield %r : f32"""
    f = compile_generic(target, "i", [(indices, "i")], [(dest, "i")], body, tables=[table])
    for threads in (1, 2, 5):
        mp.set_num_threads(threads)
        assert_same_bits(f(indices, dest, table), np.where(indices < 0, dest, table[indices]))
        for early, late, message in [(77, 2**40, "is 77"), (2**40, 77, "out-of-bounds")]:
            bad, out = indices.copy(), np.full_like(dest, 5)
            bad[190_000], bad[200_001], bad[-1] = early, late, late
            with pytest.raises(ValueError, match=message):
                f(bad, dest, table, out=out)
            assert (out == 5).all()


def test_the_gpu_reads_whole_sectors(rng):
    x = rng.standard_normal((64, 256), np.float32)
    scan = "%s = arith.addf %c, %a : f32\n linalg.yield %s, %s : f32, f32"
    cases = [
        ("ij", (x, "j, i"), [(x.T.copy(), "i, j")], "linalg.yield %a : f32"),
        ("iJ", (x, "i, j"), [(x[:, 0].copy(), "i"), (np.zeros(64, np.int64), "i")], ARGMAX),
        ("iJ", (x, "i, j"), [(x, "i, j"), (x[:, 0].copy(), "i")], scan),
    ]
    for loops, given, outputs, body in cases:
        f = compile_generic(gpu.TARGET, loops, [given], outputs, body)
        arrays = [array for array, _ in [given, *outputs]]
        _, counts = gpu.launched(lambda f=f, arrays=arrays: f(*arrays))
        assert {"transpose", "ordered"} & set(gpu.get_kinds(counts))
        assert counts.bank_conflicts == 0
        wide = [site for site in counts.sites if site.sectors and site.bytes >= x.nbytes // 8]
        # NumPy's rows may start inside a sector, and then 32 elements touch five.
        assert wide
        assert all(site.bytes >= 0.8 * 32 * site.sectors for site in wide)
