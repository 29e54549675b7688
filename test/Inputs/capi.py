"""mpCheck through ctypes, so that a test can hand it results that are wrong on purpose."""

import ctypes
import shutil
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_size_t, c_uint8, c_void_p
from pathlib import Path

OK, VALUE, UNSUPPORTED, COMPILE = 0, 2, 6, 7

Diagnose = ctypes.CFUNCTYPE(None, c_void_p, c_int32, c_char_p)


class Options(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("target", c_char_p),
        ("source_name", c_char_p),
        ("cache_dir", c_char_p),
        ("diagnose", Diagnose),
        ("user", c_void_p),
    )


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


library = ctypes.CDLL(Path(shutil.which("mp-run")).parents[1] / "lib" / "libmp.so")
library.mpCheck.argtypes = (c_char_p, c_size_t, POINTER(Options), c_char_p, c_void_p, c_void_p)


def describe(array):
    """A descriptor of a NumPy array, with a byte offset that has to be honored."""
    sizes = c_int64 * array.ndim
    return Tensor(
        data=array.ctypes.data - 64,
        byte_offset=64,
        device_type=1,
        ndim=array.ndim,
        code={"i": 0, "u": 1, "f": 2, "b": 6}[array.dtype.kind],
        bits=8 * array.itemsize,
        lanes=1,
        shape=sizes(*array.shape),
        strides=sizes(*(stride // array.itemsize for stride in array.strides)),
    )


def check(source, arguments, results, target="x86-64-v3", name="f"):
    """Returns the status and the diagnostics. Each operand is an array or a descriptor."""
    messages = []
    diagnose = Diagnose(lambda user, severity, message: messages.append(message.decode()))
    options = Options(ctypes.sizeof(Options), target.encode(), diagnose=diagnose)
    descriptors = [
        (Tensor * len(group))(*(x if isinstance(x, Tensor) else describe(x) for x in group))
        for group in (arguments, results)
    ]
    text = source.encode()
    status = library.mpCheck(text, len(text), options, name.encode(), *descriptors)
    return status, "".join(f"{message}\n" for message in messages)


def accept(*call, **keywords):
    outcome = check(*call, **keywords)
    assert outcome == (OK, ""), outcome


def reject(message, *call, status=VALUE, **keywords):
    outcome = check(*call, **keywords)
    assert outcome[0] == status, outcome
    assert message in outcome[1], outcome
