"""Many arrays in one flat buffer."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._cuda import is_on_device
from .._memory import (
    allocate_zeros,
    assign,
    duplicate,
    get_dtype,
    is_tensor,
    view_anywhere,
    view_as_tensor,
)
from .._validation import as_integer

_CACHE_LINE = 64


def _place(sizes: Iterable[int], multiple: int = 1) -> list[int]:
    """Returns the offset of each block, padded to `multiple`, and then the total size."""
    return [0, *itertools.accumulate(size + -size % multiple for size in sizes)]


@dataclass(frozen=True, eq=False)
class Arena:
    flat: Any
    """A NumPy array, a PyTorch tensor, or an array on a CUDA device."""
    starts: Sequence[int]
    shapes: Sequence[tuple[int, ...]]

    @classmethod
    def copy(cls, tables: Iterable[Any]) -> Self:
        """Each table starts a cache line, so that its rows span as few as they can."""
        if not isinstance(tables, Iterable):
            raise TypeError(f"tables must be a list of arrays, but is {type(tables).__name__}")
        given = list(tables)
        arrays = [view_anywhere(f"tables[{i}]", table) for i, table in enumerate(given)]
        if not arrays:
            raise ValueError("tables must hold at least one table")
        dtype = get_dtype(arrays[0])
        if dtype.hasobject or not dtype.itemsize:
            raise TypeError(f"tables[0] must hold numbers, but has dtype {dtype}")
        for i, array in enumerate(arrays):
            if array.ndim != 2:
                raise ValueError(f"tables[{i}] must have rank 2, but has rank {array.ndim}")
            if is_on_device(array) and not is_on_device(arrays[0]):
                raise TypeError(f"tables[{i}] must be on the CPU, as tables[0] is")
            if get_dtype(array) != dtype:
                raise TypeError(
                    f"tables[{i}] must have dtype {dtype}, as tables[0] has, but has {array.dtype}"
                )
        shapes = [tuple(array.shape) for array in arrays]
        *starts, size = _place(map(math.prod, shapes), -(-_CACHE_LINE // dtype.itemsize))
        flat = allocate_zeros(size, dtype, arrays[0])
        is_view = is_tensor(given[0]) and not is_tensor(flat)
        arena = cls(view_as_tensor(flat) if is_view else flat, starts, shapes)
        for view, array in zip(arena.split(flat), arrays, strict=True):
            assign(view, array)
        return arena

    @classmethod
    def adopt(cls, flat: Any, shapes: Iterable[tuple[int, int]]) -> Self:
        array = view_anywhere("flat", flat)
        if array.ndim != 1:
            raise ValueError(f"flat must have rank 1, but has rank {array.ndim}")
        if is_on_device(array):
            # The array API has no strides, so for other libraries each call checks them.
            is_plain = not is_tensor(array) or array.is_contiguous()
        else:
            is_plain = array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative
        if not is_plain or (is_tensor(flat) and flat.is_neg()):
            raise ValueError("flat must be contiguous, aligned and in native byte order")
        if not isinstance(shapes, Iterable):
            raise TypeError(f"shapes must be a list of (rows, D), but is {shapes!r}")
        checked = [_as_shape(f"shapes[{i}]", shape) for i, shape in enumerate(shapes)]
        if not checked:
            raise ValueError("shapes must hold at least one table")
        *starts, size = _place(map(math.prod, checked))
        if size != array.shape[0]:
            raise ValueError(
                f"flat must have the {size} elements of shapes, but has {array.shape[0]}"
            )
        return cls(flat.detach() if is_tensor(flat) else array, starts, checked)

    def make_state(self, is_rowwise: bool) -> "Arena":
        """Returns f32 zeros: one for each row, or one for each element."""
        dtype = np.dtype(np.float32)
        if is_rowwise:
            *starts, size = _place(shape[0] for shape in self.shapes)
            shapes = [shape[:1] for shape in self.shapes]
            return Arena(allocate_zeros(size, dtype, self.flat), starts, shapes)
        return Arena(allocate_zeros(self.flat.shape[0], dtype, self.flat), self.starts, self.shapes)

    def duplicate(self) -> "Arena":
        flat = duplicate(self.view())
        is_view = is_tensor(self.flat) and not is_tensor(flat)
        return Arena(view_as_tensor(flat) if is_view else flat, self.starts, self.shapes)

    def view(self) -> Any:
        """A NumPy array, unless the memory is a device's."""
        return view_anywhere("flat", self.flat)

    def split(self, flat: Any) -> list[Any]:
        return [
            flat[start : start + math.prod(shape)].reshape(shape)
            for start, shape in zip(self.starts, self.shapes, strict=True)
        ]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.split(self.flat))


def _as_shape(name: str, shape: object) -> tuple[int, ...]:
    if not isinstance(shape, Iterable):
        raise TypeError(f"{name} must be (rows, D), but is {shape!r}")
    sizes = tuple(as_integer(f"each size of {name}", size) for size in shape)
    if len(sizes) != 2 or not all(0 <= size < 2**61 for size in sizes):
        raise ValueError(f"{name} must be (rows, D), each from 0 up to 2^61, but is {sizes}")
    return sizes
