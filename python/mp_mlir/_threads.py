"""The number of threads that kernels use."""

from . import _native
from ._validation import as_integer


def set_num_threads(n: int | None) -> None:
    """Sets the most threads that a call uses, for the whole process. No result depends on it.

    None restores the default, which is OpenMP's or PyTorch's, within a container's CPU quota.
    """
    count = 0 if n is None else as_integer("n", n)
    if n is not None and not 1 <= count < 2**31:
        raise ValueError(f"n must be from 1 to {2**31 - 1}, but is {n}")
    _native.set_num_threads(count)


def get_num_threads() -> int:
    """Returns the most threads that a call uses."""
    return _native.get_num_threads()
