"""FBGEMM's table-batched embeddings on the CPU, from the arguments of `mp.EmbeddingTables`."""

from collections.abc import Sequence
from typing import Any

import torch
from fbgemm_gpu import split_table_batched_embeddings_ops_training as tbe
from fbgemm_gpu.split_embedding_configs import EmbOptimType, SparseType

import mp_mlir as mp


def make_tables(
    tables: Sequence[torch.Tensor],
    *,
    optimizer: mp.SGD | mp.RowwiseAdagrad,
    pooling: str = "sum",
    feature_to_table: Sequence[int] | None = None,
) -> Any:
    """Bounds are checked, as they are by default."""
    options: dict[str, Any] = {"optimizer": EmbOptimType.EXACT_SGD}
    if isinstance(optimizer, mp.RowwiseAdagrad):
        options = {"optimizer": EmbOptimType.EXACT_ROWWISE_ADAGRAD, "eps": optimizer.eps}
    module = tbe.SplitTableBatchedEmbeddingBagsCodegen(
        [(*table.shape, tbe.EmbeddingLocation.HOST, tbe.ComputeDevice.CPU) for table in tables],
        feature_table_map=feature_to_table,
        weights_precision=SparseType.from_dtype(tables[0].dtype),
        pooling_mode=tbe.PoolingMode[pooling.upper()],
        learning_rate=optimizer.lr,
        stochastic_rounding=False,
        **options,
    )
    for theirs, table in zip(module.split_embedding_weights(), tables, strict=True):
        theirs.copy_(table)
    return module
