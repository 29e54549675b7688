"""Writes ATen graphs as MLIR. Each module registers the rules of one kind of op."""

from ...._ir.scalars import UnsupportedError
from . import contractions, lookups, norms, pointwise, state, views  # noqa: F401
from .region import Options, RegionWriter, is_free

__all__ = ["Options", "RegionWriter", "UnsupportedError", "is_free"]
