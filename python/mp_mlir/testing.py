"""Compares kernels with the reference interpreter."""

from collections.abc import Iterator
from contextlib import contextmanager

from . import _native

__all__ = ["checked"]


@contextmanager
def checked() -> Iterator[None]:
    """Has the interpreter repeat every op and compiled function that this thread calls.

    That includes the regions of `torch.compile`. A call raises AssertionError if the two disagree.
    The interpreter is thousands of times slower than a kernel.

        with mp.testing.checked():
            mp.matmul(a, b, acc="f16")
    """
    before = _native.set_checking(True)
    try:
        yield
    finally:
        _native.set_checking(before)
