"""How arrays get in and out: strides, protocols and `out`."""

import array
import ctypes

import numpy as np
import pytest

import mp_mlir as mp
from oracle import DTYPES, assert_same_bits, assert_same_values, narrow, normal, product


def _inside(values, step):
    """A view with the same values and these steps, of a larger array."""
    parent = np.zeros([size * abs(s) for size, s in zip(values.shape, step, strict=True)])
    view = parent.astype(values.dtype)[tuple(slice(None, None, s) for s in step)]
    view[...] = values
    return view


def _misaligned(values, offset=1, gap=0):
    rows, columns = values.shape
    pitch = columns * values.itemsize + gap
    memory = bytearray(offset + rows * pitch)
    view = np.ndarray(values.shape, values.dtype, memory, offset, (pitch, values.itemsize))
    view[...] = values
    return view


def _byte_swapped(values):
    bits = values.view(f"u{values.itemsize}").byteswap()
    return bits.view(values.dtype.newbyteorder())


LAYOUTS = {
    "row-major": np.copy,
    "column-major": np.asfortranarray,
    "every other row": lambda x: _inside(x, (2, 1)),
    "every other column": lambda x: _inside(x, (1, 2)),
    "rows reversed": lambda x: _inside(x, (-1, 1)),
    "both reversed": lambda x: _inside(x, (-3, -2)),
    "column-major and reversed": lambda x: _inside(x.T, (-1, 1)).T,
    "misaligned": _misaligned,
    "odd pitch": lambda x: _misaligned(x, offset=0, gap=1),
    "byte-swapped": _byte_swapped,
}
each_layout = pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)


@each_layout
@pytest.mark.parametrize("dtype", ["bf16", "f32"])
def test_any_strides_give_the_same_bits(dtype, layout, rng):
    for m, n, k in [(5, 19, 7), (1, 4, 9), (6, 1, 3), (4, 5, 1)]:
        a, b = normal(rng, (m, k), dtype), normal(rng, (k, n), dtype)
        expected = mp.matmul(a, b)
        assert_same_bits(mp.matmul(layout(a), b), expected)
        assert_same_bits(mp.matmul(a, layout(b)), expected)
        assert_same_bits(mp.matmul(a, layout(b.T.copy()), transpose_b=True), expected)

        out = layout(np.zeros((m, n), DTYPES[dtype]))
        assert mp.matmul(a, b, out=out) is out
        bits = np.dtype(f"u{out.itemsize}")
        written = out.view(bits if out.dtype.isnative else bits.newbyteorder())
        np.testing.assert_array_equal(written, expected.view(bits))


@each_layout
def test_any_strides_in_linear(layout, rng):
    x, w, bias = normal(rng, (5, 7), "f32"), normal(rng, (19, 7), "f16"), normal(rng, 19, "f32")
    expected = mp.linear(x, mp.pack_weights(w), bias)
    result = mp.linear(layout(x), mp.pack_weights(layout(w)), layout(bias[None])[0])
    assert_same_bits(result, expected)


def test_broadcast_operands():
    a = np.broadcast_to(np.arange(3, dtype=np.float32)[:, None], (3, 4))
    b = np.broadcast_to(np.float32(2), (4, 5))
    assert_same_values(mp.matmul(a, b), narrow(product(a, b), "f32"))


def test_out_may_overlap_an_operand(rng):
    for pick in (lambda x: x[:70], lambda x: x[70:140], lambda x: x[35:105], lambda x: x[71:]):
        memory = normal(rng, (141, 70), "f32")
        a, b, bias = memory[:70], memory[70:140], memory[140]
        expected = mp.matmul(a, b, bias=bias)
        assert_same_bits(mp.matmul(a, b, bias=bias, out=pick(memory)), expected)


class _Exporter:
    """An array of some other library, which speaks only DLPack."""

    def __init__(self, values):
        self.values = values

    def __dlpack__(self, **options):
        return self.values.__dlpack__(**options)


class _OldExporter(_Exporter):
    def __dlpack__(self, stream=None):
        return self.values.__dlpack__()


@pytest.mark.parametrize("wrap", [_Exporter, _OldExporter, memoryview])
def test_other_exporters(wrap, rng):
    a, b = normal(rng, (5, 14), "f32")[:, ::2], normal(rng, (3, 7), "f32").T
    result = mp.matmul(wrap(a), wrap(b))
    assert type(result) is np.ndarray
    assert_same_bits(result, mp.matmul(a, b))


def test_an_exporter_that_returns_no_capsule():
    broken = type("Broken", (), {"__dlpack__": lambda self, **_: 7})()
    with pytest.raises(TypeError, match=r"a.__dlpack__\(\) must return a capsule .* returned 7"):
        mp.matmul(broken, np.ones(2, np.float32))


@pytest.mark.parametrize("wrap", [_Exporter, memoryview])
def test_other_exporters_as_out(wrap):
    a, out = np.ones((3, 3), np.float32), np.zeros((3, 3), np.float32)
    mp.matmul(a, a, out=wrap(out))
    assert (out == 3).all()
    out.flags.writeable = False
    with pytest.raises(ValueError, match="out must be writable"):
        mp.matmul(a, a, out=wrap(out))


def test_an_exporter_that_fails():
    a = np.ones((3, 3), np.float32)
    with pytest.raises(TypeError, match=r"b must be a dense array.*_Exporter.*byte order"):
        mp.matmul(a, _Exporter(_byte_swapped(a)))


def test_buffers_of_the_standard_library():
    assert mp.matmul(array.array("f", [1, 2, 3]), (ctypes.c_float * 3)(4, 5, 6)) == 32


def test_subclasses_are_read_as_arrays(tmp_path):
    mapped = np.memmap(tmp_path / "a", np.float32, "w+", shape=(3, 3))
    mapped[:] = 2
    assert_same_bits(mp.matmul(mapped, mapped), np.full((3, 3), 12, np.float32))


@pytest.mark.parametrize("dtype", ["bf16", DTYPES["bf16"], np.dtype(DTYPES["bf16"])], ids=repr)
def test_spellings_of_a_dtype(dtype):
    a = np.ones((2, 2), np.float32)
    assert mp.matmul(a, a, acc=np.float32, out_dtype=dtype).dtype == DTYPES["bf16"]
