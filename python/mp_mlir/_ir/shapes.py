"""Symbolic shapes, and orders of dimensions."""

from collections.abc import Iterable, Sequence
from typing import Any

import sympy

Size = Any
"""A SymPy expression of integers."""
Shape = tuple[Size, ...]

ONE: Size = sympy.Integer(1)


def product(sizes: Iterable[Size]) -> Size:
    return sympy.expand(sympy.Mul(*sizes))


def arrange(rank: int, ordered: Sequence[int]) -> list[int]:
    """Returns all dimensions: those of `ordered` in that order, and the others in place."""
    moved = iter(ordered)
    return [next(moved) if dim in ordered else dim for dim in range(rank)]


def locate(dims: Iterable[int], among: Sequence[int]) -> list[int | None]:
    return [among.index(dim) if dim in among else None for dim in dims]


def group_reshape(old: Shape, new: Shape) -> list[tuple[list[int], list[int]]]:
    """The reassociation of a reshape: the shortest runs of dimensions with equal sizes."""
    ends = {product(new[:end]): end for end in range(1, len(new))}
    cuts = [(0, 0)]
    for end in range(1, len(old)):
        if other := ends.get(product(old[:end])):
            cuts.append((end, other))
    return [
        (list(range(a, b)), list(range(c, d)))
        for (a, c), (b, d) in zip(cuts, [*cuts[1:], (len(old), len(new))], strict=True)
    ]
