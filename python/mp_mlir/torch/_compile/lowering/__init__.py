"""Writes ATen graphs as MLIR. Each module registers the rules of one kind of op."""

from ...._ir.scalars import UnsupportedError
from . import (  # noqa: F401
    contractions,
    convolutions,
    division,
    interpolation,
    lookups,
    norms,
    padding,
    pointwise,
    pooling,
    ranking,
    reductions,
    scatters,
    state,
    views,
)
from .region import Options, RegionWriter, is_free

__all__ = ["Options", "RegionWriter", "UnsupportedError", "is_free"]
