"""The number of threads that kernels use."""

from numbers import Integral

from . import _native


def set_num_threads(n: int | None) -> None:
    """Sets the most threads that a call uses, for the whole process. No result depends on it.

    None restores the default, which is OpenMP's or PyTorch's, within a container's CPU quota.
    """
    if n is None:
        _native.set_num_threads(0)
        return
    if not isinstance(n, Integral):
        raise TypeError(f"n must be an integer or None, but is {n!r}")
    if not 1 <= n < 2**31:
        raise ValueError(f"n must be from 1 to {2**31 - 1}, but is {n}")
    _native.set_num_threads(int(n))


def get_num_threads() -> int:
    """Returns the most threads that a call uses."""
    return _native.get_num_threads()
