"""Kernels touch only their operands, and calls allocate only what they must."""

import mmap
import resource
import sys

import numpy as np
import pytest

import mp_mlir as mp
from contractions import KERNELS, small_shapes
from guard_pages import fence
from oracle import DTYPES, assert_same_bits, assert_same_values, narrow, product, small_integers
from row_ops import ROW_OPS, row_shapes


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
def test_contractions_between_guard_pages(kernel, target, rng):
    for m, n, k in [*small_shapes(rng), (1, 1103, 259), (245, 35, 519)]:
        a, b, bias = kernel.draw(rng, small_integers, m, n, k)
        for at_end in (True, False):
            out = fence(np.full((m, n), np.nan, DTYPES[kernel.out]), at_end)
            kernel.run(a, b, bias, target, place=lambda x, end=at_end: fence(x, end), out=out)
            assert_same_values(out, narrow(product(a, b, bias), kernel.out))


def _with_gaps(array):
    wide = np.full((*array.shape[:-1], array.shape[-1] + 5), np.nan, array.dtype)
    wide[..., 2:-3] = array
    return wide[..., 2:-3]


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
def test_gaps_between_rows_are_neither_used_nor_written(kernel, target, rng):
    for m, n, k in [*small_shapes(rng), (70, 131, 519)]:
        a, b, bias = kernel.draw(rng, small_integers, m, n, k)
        out = _with_gaps(np.full((m, n), 7, DTYPES[kernel.out]))
        kernel.run(a, b, bias, target, place=_with_gaps, out=out)
        assert_same_values(out.base, _with_gaps(narrow(product(a, b, bias), kernel.out)).base)


@pytest.mark.parametrize(("source", "dtype"), [("f32", "f8E4M3FN"), ("f8E5M2", "bf16")])
def test_casts_between_guard_pages(source, dtype, target, rng):
    for n in [*range(70), 1103]:
        x = small_integers(rng, (3, n), source)
        for at_end in (True, False):
            out = fence(np.full(x.shape, np.nan, DTYPES[dtype]), at_end)
            mp.cast(fence(x, at_end), dtype, out=out, target=target)
            assert_same_bits(out, narrow(x, dtype))


@pytest.mark.parametrize(("source", "transposed"), [("f32", False), ("f16", True)])
def test_packing_between_guard_pages(source, transposed, target, rng):
    for _, n, k in small_shapes(rng):
        w = small_integers(rng, (k, n) if transposed else (n, k), source)
        for at_end in (True, False):
            packed = mp.pack_weights(fence(w, at_end), transposed=transposed, target=target)
            out = fence(np.full((n, k), np.nan, np.float16), at_end)
            packed.unpack(out=out, target=target)
            assert_same_bits(out, narrow(w.T if transposed else w, "f16"))


@pytest.mark.parametrize("op", ROW_OPS, ids=str)
def test_row_ops_between_guard_pages_and_gaps(op, row_target, rng):
    for shape in row_shapes(rng):
        operands = op.draw(rng, shape)
        expected = op.run(operands, row_target)
        for place in (lambda x: fence(x, True), lambda x: fence(x, False), _with_gaps):
            for name, result in op.run(operands, row_target, place).items():
                assert_same_bits(result, expected[name])
            out = place(np.zeros_like(expected["y"]))
            op.forward(operands, row_target, out=out)
            assert_same_bits(out, expected["y"])
            if place is _with_gaps:
                assert_same_bits(out.base, _with_gaps(expected["y"]).base)


def test_offsets_past_32_bits(target, rng):
    # Only the pages that hold a row are ever touched.
    stride = 2**31 + 8
    flags = mmap.MAP_PRIVATE | 0x4000  # MAP_NORESERVE
    memory = mmap.mmap(-1, (2 * stride + 64) * 2, flags)
    sparse = np.ndarray((3, 19), np.float16, memory, strides=(stride * 2, 2))
    sparse[...] = small_integers(rng, (3, 19), "f16")
    left, right = small_integers(rng, (20, 3), "f16"), small_integers(rng, (19, 5), "f16")
    for a, b in [(sparse, right), (left, sparse)]:
        result = mp.matmul(a, b, out_dtype="f32", target=target)
        assert_same_values(result, narrow(product(a, b), "f32"))


def _count_page_faults(call):
    call()
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    call()
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before


@pytest.mark.parametrize("column_major", [False, True])
def test_views_are_not_copied(column_major):
    # A copy of these 256 MB would fault in 128 pages even if they were huge.
    b = np.broadcast_to(np.ones(2**12, np.float32), (2**14, 2**12))
    b = b.T if column_major else b
    a = np.ones((1, len(b)), np.float32)
    mp.set_num_threads(1)
    assert _count_page_faults(lambda: mp.matmul(a, b)) < 128
    assert (mp.matmul(a, b) == len(b)).all()


def test_results_are_aligned_and_outlive_their_operands():
    for n in (1, 3, 100, 1500):
        result = mp.matmul(np.ones((n, 2), np.float32), np.ones((2, n), np.float32))
        assert result.ctypes.data % 64 == 0
        assert result.flags.c_contiguous
        assert result.flags.writeable
        assert (result == 2).all()


def test_calls_leak_no_references():
    a, out = np.ones((4, 4), np.float32), np.ones((4, 4), np.float32)
    packed = mp.pack_weights(a)
    counts = [sys.getrefcount(x) for x in (a, out, packed)]
    for _ in range(10):
        mp.linear(a, packed, out=out)
        mp.matmul(a, a[::-1])
        with pytest.raises(ValueError, match="must equal"):
            mp.matmul(a, a[:3], out=out)
    assert [sys.getrefcount(x) for x in (a, out, packed)] == counts
