"""mp inside PyTorch. No other part of `mp_mlir` imports `torch`."""

from .. import _pickles
from ._compile.backend import backend
from ._compile.explain import Explanation, explain
from ._compile.export import export
from ._embedding.embedding_bag import EmbeddingBag
from ._embedding.fused_optimizer import FusedOptimizer
from ._embedding.sharded import ShardedEmbeddingTables
from ._embedding.tables import EmbeddingTables
from ._nn.freeze import freeze
from ._nn.frozen import FrozenWeight
from ._nn.layer_norm import LayerNorm
from ._nn.linear import Linear

__all__ = [
    "EmbeddingBag",
    "EmbeddingTables",
    "Explanation",
    "FrozenWeight",
    "FusedOptimizer",
    "LayerNorm",
    "Linear",
    "ShardedEmbeddingTables",
    "backend",
    "explain",
    "export",
    "freeze",
]

_pickles.register_old_modules()
