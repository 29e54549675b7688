# RUN: %run_python
"""A wrong file gets a message with its name, the argument, what was expected and what came."""

import gzip
import io
import pickle
from pathlib import Path

import ml_dtypes
import numpy as np
from harness import fail, function, identity, run

TYPE = "tensor<?x3xf32>"
SOURCE = function({"x": TYPE}, [TYPE], f"%0 = tensor.cast %x : {TYPE} to {TYPE}")
ARRAY = np.ones((2, 3), np.float32)


def encode(array, save=np.save):
    file = io.BytesIO()
    save(file, array)
    return file.getvalue()


def with_header(text):
    return b"\x93NUMPY\1\0" + bytes([len(text), 0]) + text.encode("latin-1")


def with_shape(shape):
    return with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}")


GOOD = encode(ARRAY)
NOT_NPY = "expected a .npy file, but found"
for contents, message in [
    (encode(ARRAY.astype(np.float64)), "expected float32, but found float64"),
    (encode(ARRAY.astype(np.int32)), "expected float32, but found int32"),
    (encode(ARRAY.astype(ml_dtypes.bfloat16)), "expected float32, but found bfloat16"),
    (encode(ARRAY.astype(np.complex64)), "expected float32, but found complex64"),
    (encode(ARRAY.astype(object)), "expected float32, but found pickled Python objects"),
    (encode(ARRAY.astype(str)), "expected float32, but found strings"),
    (encode(np.zeros(2, "M8[s]")), "expected float32, but found the NumPy type 'M8[s]'"),
    (encode(np.zeros(2, "f4,f4")), "expected an array of numbers, but found one of records"),
    (encode(ARRAY[0]), "expected rank 2, shape [?, 3], but found rank 1, shape [3]"),
    (encode(ARRAY.T), "expected shape [?, 3], but found [3, 2]"),
    (GOOD[:-1], "expected 24 bytes of data for shape [2, 3], but found 23: the file is cut off"),
    (GOOD + GOOD, "expected 24 bytes of data for shape [2, 3], but found 176: something follows"),
    (GOOD[:60], "expected a whole header, but the file is cut off after 60 bytes"),
    (GOOD[:9], "expected a whole header, but the file is cut off after 9 bytes"),
    (GOOD[:6], "expected a whole header, but the file is cut off after 6 bytes"),
    (GOOD[:6] + b"\4" + GOOD[7:], "expected .npy version 1.0, 2.0 or 3.0, but found 4.0"),
    (b"", f"{NOT_NPY} an empty file"),
    (encode(ARRAY, np.savez), f"{NOT_NPY} a zip archive, such as .npz"),
    (gzip.compress(GOOD), f"{NOT_NPY} a gzip file"),
    (pickle.dumps(ARRAY), f"{NOT_NPY} a pickle"),
    (GOOD.decode("latin-1").encode(), f"{NOT_NPY} one with a damaged start"),
    (b"1,1,1\n1,1,1\n", f"{NOT_NPY} another kind of file"),
    (with_shape((2**40, 3)), "expected 13194139533312 bytes of data for shape"),
    (with_shape((2**62, 3)), "expected an array of less than 2^63 bytes, but found shape"),
    (with_shape((2**64 + 2, 3)), "expected a size from 0 to 2^63 - 1 in the header"),
    (with_shape((-1, 3)), 'expected a size from 0 to 2^63 - 1 in the header, but found "-1, 3)}"'),
    (with_shape("(2 3)"), "expected ',' or ')' in the header"),
    (with_shape([2, 3]), "expected a tuple of sizes in the header"),
    (with_shape("(0, 3), 'shape': (2, 3)"), "expected 'descr', 'fortran_order' and 'shape' once"),
    (with_shape("(0, 3)} {"), "expected only spaces after '}' in the header"),
    (with_header("{'descr': '<f4'}"), "expected all of 'descr', 'fortran_order' and 'shape'"),
    (with_header("{'fortran_order': 0}"), "expected True or False in the header"),
    (with_header("{'descr"), "expected a closing quote in the header, but found its end"),
]:
    Path("bad.npy").write_bytes(contents)
    fail(f"mp-run: error: bad.npy, for argument 0 (x): {message}", SOURCE, "--input", "bad.npy")

# Types of the same size are not interchangeable.
for element, dtype, message in [
    ("bf16", np.float16, "expected bfloat16, but found float16"),
    ("bf16", np.uint16, "expected bfloat16, but found uint16"),
    ("f8E4M3FN", ml_dtypes.float8_e5m2, "expected float8_e4m3fn, but found float8_e5m2"),
    ("f8E5M2", np.uint8, "expected float8_e5m2, but found uint8"),
    ("i8", np.uint8, "expected int8, but found uint8"),
    ("i1", np.int8, "expected bool, but found int8"),
]:
    np.save("bad.npy", np.ones(2, dtype))
    fail(message, identity(f"tensor<2x{element}>"), "--input", "bad.npy")

Path("good.npy").write_bytes(GOOD)
fail("missing.npy, for argument 0 (x): cannot read it: No such", SOURCE, "--input", "missing.npy")
fail("., for argument 0 (x): cannot read it: Is a directory", SOURCE, "--input", ".")
fail(
    "expected 1 --input file, one for each argument, but got 2 (good.npy, bad.npy)\n"
    f"  argument 0 (x): {TYPE}",
    SOURCE,
    *["--input", "good.npy", "--input", "bad.npy"],
)

# Damage to any byte of a header is refused, or is harmless.
rng = np.random.default_rng(0)
intact = run(SOURCE, "--input", "good.npy")
for position in range(GOOD.index(b"}") + 2):
    damaged = bytearray(GOOD)
    damaged[position] ^= rng.integers(1, 256)
    Path("bad.npy").write_bytes(damaged)
    process = run(SOURCE, "--input", "bad.npy")
    assert (process.returncode, process.stdout) in [(1, ""), (0, intact.stdout)], damaged

# No 8-bit float passes for another, and bytes pass for none.
E4M3, E5M2 = "float8_e4m3fn", "float8_e5m2"
UNNAMED = "bytes that do not say their type: if it is that, save array.view(ml_dtypes."
for element, saved, message in [
    ("f8E5M2", ml_dtypes.float8_e4m3fn, f"expected {E5M2}, but found {E4M3} or another"),
    ("f8E5M2", ml_dtypes.float8_e5m2fnuz, f"expected {E5M2}, but found {E4M3} or another"),
    ("f8E5M2", [(E4M3, "V1")], f"expected {E5M2}, but found {E4M3}"),
    ("f8E5M2", "V1", f"{UNNAMED}{E5M2})"),
    ("f8E4M3FN", ml_dtypes.float8_e5m2, f"expected {E4M3}, but found {E5M2}"),
    ("f8E4M3FN", [(E5M2, "V1")], f"expected {E4M3}, but found {E5M2}"),
    ("f8E4M3FN", "V1", f"{UNNAMED}{E4M3})"),
    ("f8E4M3FN", np.uint8, f"expected {E4M3}, but found uint8"),
    ("i8", [(E4M3, "V1")], f"expected int8, but found {E4M3}"),
]:
    np.save("bytes.npy", np.arange(3, dtype=np.uint8).view(saved))
    fail(message, identity(f"tensor<3x{element}>"), "--input", "bytes.npy")
