"""Every function, and the PyTorch back end, on arrays of any layout and of absurd sizes."""

import numpy as np
import pytest
import torch
from torch.nn import functional as F

import mp_mlir as mp
from oracle import assert_same_bits
from test_arrays import LAYOUTS
from tracing import quiet

pytestmark = quiet

_W = np.linspace(-1, 1, 8 * 8, dtype=np.float32).reshape(8, 8)


def _train(x, indices):
    tables = mp.EmbeddingTables([_W], optimizer=mp.SGD(0.5), pooling="none")
    offsets = np.array([0, len(x)])
    tables.backward(x, indices[:, 0], offsets)
    return tables.forward(indices[:, 0], offsets)


# Each takes [M, 8] arrays: `x` and `y` of f32, `q` of i8, and `i` of indices below 8.
FUNCTIONS = {
    "attention": lambda x, y, **_: mp.attention(x, y, y),
    "attention_grad": lambda x, y, **_: mp.attention_grad(x, x, y, y),
    "cast": lambda x, **_: mp.cast(x, "bf16"),
    "dequantize": lambda q, **_: mp.dequantize(q, 0.5),
    "EmbeddingTables": lambda x, i, **_: _train(x, i),
    "layer_norm": lambda x, **_: mp.layer_norm(x),
    "layer_norm_grad": lambda x, y, **_: mp.layer_norm_grad(x, y, x[:, 0], y[:, 0]),
    "linear": lambda x, **_: mp.linear(x, mp.pack_weights(_W)),
    "lookup_weights": lambda i, **_: mp.lookup_weights(mp.pack_weights(_W), i),
    "matmul": lambda x, y, **_: mp.matmul(x, y, transpose_b=True),
    "pack_weights": lambda x, **_: mp.pack_weights(x).unpack(),
    "quantize": lambda x, **_: mp.quantize(x, 0.5),
    "quantized_matmul": lambda q, **_: mp.quantized_matmul(q, 1, q, 0, transpose_b=True),
    "rms_norm": lambda x, **_: mp.rms_norm(x),
    "rms_norm_grad": lambda x, y, **_: mp.rms_norm_grad(x, y),
    "softmax": lambda x, **_: mp.softmax(x),
    "softmax_grad": lambda x, y, **_: mp.softmax_grad(x, y),
}
each_function = pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
# None makes a function compile another kernel, as a column-major operand does.
ODD_LAYOUTS = [
    *(LAYOUTS[name] for name in ("rows reversed", "both reversed", "misaligned", "odd pitch")),
    lambda x: np.lib.stride_tricks.as_strided(x, strides=(x.itemsize, x.itemsize)),
    lambda x: np.broadcast_to(x[:1], x.shape),
]


def draw(rng):
    x, y = rng.random((2, 5, 8), np.float32)
    return {
        "x": x,
        "y": y,
        "q": rng.integers(-9, 9, (5, 8), np.int8),
        "i": rng.integers(8, size=(5, 8)),
    }


def call(function, arrays):
    results = function(**arrays)
    return results if isinstance(results, tuple) else [results]


@each_function
def test_read_only_arrays_of_any_layout_give_the_same_bits(function, rng):
    for layout in ODD_LAYOUTS:
        views = {name: layout(array) for name, array in draw(rng).items()}
        for view in views.values():
            view.flags.writeable = False
        expected = call(function, {name: view.copy() for name, view in views.items()})
        for got, want in zip(call(function, views), expected, strict=True):
            assert_same_bits(got, want)


@each_function
def test_a_result_that_cannot_be_allocated(function, rng):
    arrays = {name: np.broadcast_to(a[0], (2**55, 8)) for name, a in draw(rng).items()}
    with pytest.raises((MemoryError, OverflowError), match=r"cannot allocate|too large"):
        function(**arrays)


def test_the_pytorch_back_end():
    def model(x):
        return F.softmax(F.layer_norm(x, [8]) * 2, -1)

    compiled = torch.compile(model, backend="mp", dynamic=True)
    x = torch.randn(5, 8)
    misaligned = torch.frombuffer(bytearray(161), dtype=torch.float32, offset=1).view(5, 8)
    misaligned.numpy()[...] = x.numpy()
    assert torch.equal(compiled(misaligned), compiled(x))
    for view in (x[0].expand(5, 8), x.as_strided((5, 8), (1, 1))):
        assert torch.equal(compiled(view), compiled(view.contiguous()))
    with pytest.raises((MemoryError, RuntimeError), match="allocate"):
        compiled(x[0].expand(2**55, 8))
