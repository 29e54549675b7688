# RUN: %run_python
"""Every form in which NumPy saves an array of numbers is read, and written back the same."""

import io
from pathlib import Path

import ml_dtypes
import numpy as np
from harness import FLOATS, assert_same_bits, evaluate, identity, load, succeed, tensor_type

rng = np.random.default_rng(0)
TYPES = {
    **FLOATS,
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"ui{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    "index": np.int64,
    "i1": np.bool_,
}


def encode(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def round_trip(type_, files, expected):
    """Passes all `files` through one function, and expects each to come back as `expected`."""
    options = []
    for i, contents in enumerate(files):
        Path(f"in{i}.npy").write_bytes(contents)
        options += ["--input", f"in{i}.npy", "--output", f"out{i}.npy"]
    succeed(identity(*[type_] * len(files)), *options)
    for i in range(len(files)):
        assert_same_bits(load(f"out{i}.npy"), expected)
        assert Path(f"out{i}.npy").read_bytes() == encode(expected)


for name, dtype in TYPES.items():
    dtype = np.dtype(dtype)
    for shape in [(2, 3, 4), (5,), (), (3, 0, 2)]:
        # Random bits, so NaN payloads must survive too.
        size = (*shape, dtype.itemsize)
        bits = rng.integers(0, 2 if name == "i1" else 256, size, np.uint8)
        array = bits.view(dtype).reshape(shape)
        swapped = bits[..., ::-1].copy().view(dtype.newbyteorder(">")).reshape(shape)
        files = [encode(array, (major, 0)) for major in (1, 2, 3)]
        files += [encode(np.array(x, order=order)) for x in (array, swapped) for order in "CF"]
        round_trip(tensor_type("?" * len(shape), name), files, array)

# ml_dtypes saves '<V2', and NumPy saves that as '|V2' once it has loaded it.
halves = np.array([1.5, -2], FLOATS["bf16"])
assert b"'<V2'" in encode(halves)
round_trip("tensor<2xbf16>", [encode(halves.view("V2"))], halves)

# Both 8-bit floats come back as bytes with the name of their type, which NumPy can load.
patterns = np.arange(256, dtype=np.uint8)
for name, dtype in [("f8E4M3FN", ml_dtypes.float8_e4m3fn), ("f8E5M2", ml_dtypes.float8_e5m2)]:
    named = patterns.view([(dtype.__name__, "V1")])
    round_trip(tensor_type("?", name), [encode(patterns.view(dtype)), encode(named)], named)
    assert_same_bits(np.load("out0.npy").view(dtype), patterns.view(dtype))

# Headers as other writers spell them.
matrix = np.float32([[1, 2]])
headers = [
    b'{"shape":(1,2),"fortran_order":False,"descr":"<f4"}',
    b"{'descr': '=f4', 'fortran_order': False, 'shape': (1L, 2L), }\n",
    b" { 'descr' : 'f4' ,\n 'fortran_order' : True , 'shape' : ( 1 , 2 , ) }   \n",
]
files = [b"\x93NUMPY\1\0" + bytes([len(text), 0]) + text + matrix.tobytes() for text in headers]
round_trip("tensor<1x2xf32>", files, matrix)

# Any byte but zero is true.
round_trip("tensor<3xi1>", [encode(np.uint8([0, 2, 255]).view(bool))], np.array([0, 1, 1], bool))

# A scalar is an array of rank 0, and packed weights are their [N, K] matrix.
assert_same_bits(evaluate(identity("f32"), [np.float32(1.5)]), np.array(1.5, np.float32))
for shape in [(17, 3), (16, 1), (0, 3), (3, 0)]:
    weights = rng.standard_normal(shape).astype(np.float16)
    assert_same_bits(evaluate(identity("!mp.packed<?x?xf16, panel16_v1>"), [weights]), weights)
