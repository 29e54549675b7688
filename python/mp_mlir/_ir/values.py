"""Tensors of the IR, and the views of them that need no op."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

from .scalars import Scalar
from .shapes import ONE, Shape, arrange
from .types import Type, drop_sign, tensor_type


@dataclass(frozen=True)
class Value:
    """A lazy view of a tensor: permuted or broadcast, with no op until it is materialized."""

    name: str
    dtype: str
    stored: Shape | None
    """The shape of `name`, or None if `name` is a scalar that is splatted."""
    shape: Shape
    axes: tuple[int | None, ...]
    """For each dimension, the axis of `name` that it reads, or None if it is broadcast."""
    is_strided: bool = False
    """Whether it may be non-contiguous, in which case collapsing its dimensions costs a copy."""

    @staticmethod
    def of(name: str, dtype: str, shape: Shape, *, is_strided: bool = False) -> "Value":
        return Value(name, dtype, shape, shape, tuple(range(len(shape))), is_strided)

    @staticmethod
    def splat(scalar: Scalar, shape: Shape = ()) -> "Value":
        return Value(scalar.name, scalar.dtype, None, shape, (None,) * len(shape))

    @property
    def type(self) -> Type:
        return (
            drop_sign(self.dtype) if self.stored is None else tensor_type(self.dtype, self.stored)
        )

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def order(self) -> list[int]:
        """The dimensions from the outermost in memory to the innermost."""
        dims = [d for d, axis in enumerate(self.axes) if axis is not None and self.shape[d] != 1]
        return arrange(self.rank, sorted(dims, key=lambda dim: self.axes[dim] or 0))

    @property
    def subscripts(self) -> list[str]:
        """The results of its indexing map, if its dimensions are the loops."""
        axes = range(len(self.stored or ()))
        return [f"d{self.axes.index(axis)}" if axis in self.axes else "0" for axis in axes]

    def along(self, dim: int, rank: int) -> "Value":
        """Places a vector at `dim` of `rank` dimensions."""
        return self.pick([0 if other == dim else None for other in range(rank)])

    def pick(self, dims: Sequence[int | None]) -> "Value":
        """Permutes. None adds a dimension of size 1, and only such ones may be left out."""
        shape = tuple(ONE if dim is None else self.shape[dim] for dim in dims)
        axes = tuple(None if dim is None else self.axes[dim] for dim in dims)
        return dataclasses.replace(self, shape=shape, axes=axes)

    def unpick(self, order: Sequence[int]) -> "Value":
        """The inverse of a permutation by `pick`."""
        return self.pick([order.index(dim) for dim in range(self.rank)])

    def broadcast(self, shape: Shape) -> "Value":
        padded = self.pick([*[None] * (len(shape) - self.rank), *range(self.rank)])
        axes = tuple(
            None if old == 1 and new != 1 else axis
            for old, new, axis in zip(padded.shape, shape, padded.axes, strict=True)
        )
        return dataclasses.replace(self, shape=shape, axes=axes)

    def unbroadcast(self, dims: range) -> "Value":
        """Gives size 1 to each of `dims` that is broadcast."""
        shape = (ONE if d in dims and self.axes[d] is None else s for d, s in enumerate(self.shape))
        return dataclasses.replace(self, shape=tuple(shape))


@dataclass(frozen=True)
class Windows(Value):
    """An input of `generic` that several loops move through: each axis sums those that read it."""

    steps: tuple[int, ...] = ()
    """How far each loop moves."""

    @property
    def subscripts(self) -> list[str]:
        terms = [f"d{loop}" + f" * {step}" * (step != 1) for loop, step in enumerate(self.steps)]
        return [
            " + ".join(term for term, read in zip(terms, self.axes, strict=True) if read == axis)
            for axis in range(len(self.stored or ()))
        ]
