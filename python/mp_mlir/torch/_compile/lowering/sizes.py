"""The symbolic sizes and the layouts that tracing gave to the tensors of a graph."""

from collections.abc import Sequence
from typing import Any

import sympy
import torch
from torch.fx import Node

from ...._ir.shapes import Shape, Size, arrange


def as_size(size: Any) -> Size:
    """`size` is a number, a `SymInt` or a node that gives one."""
    if isinstance(size, Node):
        size = size.meta["val"]
    return size.node.expr if isinstance(size, torch.SymInt) else sympy.sympify(size)


def get_traced_size(size: Any) -> int:
    """What a size was in tracing, or 0 if it depends on data."""
    return int((size.node.hint or 0) if isinstance(size, torch.SymInt) else size)


def _specialize(size: Any) -> Size:
    """Specializes a size such as `n // 2` that is traced as 0 or 1. Dynamo then guards on it."""
    hint = size.node.hint if isinstance(size, torch.SymInt) else None
    return as_size(hint if hint in (0, 1) and size == hint else size)


def get_shape(tensor: Node | torch.Tensor) -> Shape:
    return tuple(
        map(_specialize, (tensor.meta["val"] if isinstance(tensor, Node) else tensor).shape)
    )


def _sample(tensor: torch.Tensor) -> tuple[list[int], list[int]]:
    """Example sizes and strides. Any sizes above 1 put the strides in the same order."""
    given: list[Any] = [*tensor.shape, *tensor.stride()]
    numbers: list[Any] = [
        size.node.hint if isinstance(size, torch.SymInt) else size for size in given
    ]
    if None in numbers:
        # A size that depends on data has no value from tracing.
        sizes = map(as_size, given)
        numbers = [s.xreplace(dict.fromkeys(s.free_symbols, sympy.Integer(5040))) for s in sizes]
    return [*map(int, numbers[: tensor.ndim])], [*map(int, numbers[tensor.ndim :])]


def get_memory_order(tensor: torch.Tensor) -> list[int]:
    """The dimensions from the outermost in memory to the innermost."""
    _, strides = _sample(tensor)
    dims = [dim for dim, size in enumerate(get_shape(tensor)) if size != 1 and strides[dim]]
    return arrange(tensor.ndim, sorted(dims, key=lambda dim: -strides[dim]))


def is_dense(tensor: torch.Tensor, order: Sequence[int]) -> bool:
    """Whether the elements follow each other without gaps, with the dimensions in `order`."""
    (sizes, strides), reach = _sample(tensor), 1
    for dim in reversed(order):
        if sizes[dim] != 1 and strides[dim] != reach:
            return False
        reach *= sizes[dim]
    return bool(as_size(tensor.storage_offset()) == 0)
