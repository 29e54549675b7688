"""ShardedEmbeddingTables."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor

from ..._validation import as_integer
from .._transforms import uncompiled
from . import batches
from .batches import Batch
from .tables import Bags, EmbeddingTables, Indices, PerIndex, find_common, name_bags, number_tables

_DTYPES = [
    None,
    torch.int32,
    torch.int64,
    torch.float16,
    torch.bfloat16,
    torch.float32,
    torch.float64,
]


class ShardedEmbeddingTables(EmbeddingTables):
    """`EmbeddingTables` whose tables are divided among the ranks of a process group.

    Each rank passes its own samples of all features, and gets their result. The tables are trained
    on the mean of the ranks' gradients, as DDP trains the rest. All ranks must construct it, call
    it and run `backward` through it together. A rank's `state_dict` has its own tables.

    Args:
        bags: The same on every rank. Those on the meta device take memory on one rank only.
        placement: The rank in `group` of each feature. By default the memory is balanced.
        options: As in `EmbeddingTables`, but for `bounds`, which is "error".
    """

    def __init__(
        self,
        bags: Bags,
        *,
        group: dist.ProcessGroup | None = None,
        placement: Sequence[int] | None = None,
        **options: Any,
    ) -> None:
        bags = name_bags(bags)
        if options.get("bounds", "error") != "error":
            raise ValueError(
                f"sharded tables need bounds 'error', but that is {options['bounds']!r}"
            )
        # Of all bags, so that every rank raises.
        mode = find_common(bags, "mode", lambda bag: bag.mode)
        if options.get("dtype") is None:
            options["dtype"] = find_common(bags, "dtype", lambda bag: bag.weight.dtype)
        if options.get("optimizer") is not None:
            find_common(bags, "requires_grad", lambda bag: bag.weight.requires_grad)
        shapes = [tuple(bag.weight.shape) for bag in bags.values()]
        ranks, tables = dist.get_world_size(group), number_tables(bags)
        if placement is None:
            placement = _balance([rows * width for rows, width in shapes], tables, ranks)
        placement = [as_integer("each rank of placement", rank) for rank in placement]
        _check_agreement((list(bags), shapes, tables, mode, placement, options["dtype"]), group)
        _check_placement(placement, tables, ranks)

        rank = dist.get_rank(group)
        places = dict(zip(bags, placement, strict=True))
        super().__init__({n: bag for n, bag in bags.items() if places[n] == rank}, **options)
        self.placement = places
        self._group = group
        self._includes_last = [bag.include_last_offset for bag in bags.values()]
        self._whole_layout = np.array([(0, *shape) for shape in shapes], np.int64)
        self._owned = [[t for t, p in enumerate(placement) if p == r] for r in range(ranks)]

    @uncompiled
    def forward(
        self, indices: Indices, offsets: PerIndex = None, per_sample_weights: PerIndex = None
    ) -> Tensor:
        """As in `EmbeddingTables`. If one rank's batch is bad, all ranks raise."""
        batch, samples, counts = self._announce(indices, offsets, per_sample_weights)
        ranks, rank = len(samples), dist.get_rank(self._group)
        first = int(batch.offsets[0])
        lengths = batch.offsets.diff().long()
        lengths = self._send_to_owners(lengths, [[n] * len(self.placement) for n in samples])
        weights = batch.weights
        if weights is not None:
            # The loss of each rank counts in full here, as it does for all that DDP averages.
            weights = self._send_to_owners(weights[first:], counts, grad_scale=ranks)
        pooled = self._look_up(
            Batch(
                self._send_to_owners(batch.indices[first:], counts),
                torch.cat([lengths.new_zeros(1), lengths.cumsum(0)]),
                weights,
            )
        )

        widths = [self._whole_layout[features, 2].tolist() for features in self._owned]
        sent = [n * self._columns for n in samples]
        received = [samples[rank] * sum(row) for row in widths]
        blocks = _AllToAll.apply(pooled.flatten(), sent, received, self._group, 1 / ranks)
        columns: dict[int, Tensor] = {}
        for features, row, block in zip(self._owned, widths, blocks.split(received), strict=True):
            columns.update(
                zip(features, block.view(samples[rank], sum(row)).split(row, 1), strict=True)
            )
        return torch.cat([columns[t] for t in range(len(columns))], 1)

    def _announce(self, *arguments: Any) -> tuple[Batch, list[int], list[list[int]]]:
        """Returns the checked batch, each rank's samples, and its indices in each feature."""
        features, ranks = len(self.placement), len(self._owned)
        header, failure = [-1] * (5 + features), None
        try:
            batch = self._as_batch(*arguments)
            batches.check(batch, self._whole_layout, np.arange(features))
            weights, samples = batch.weights, (len(batch.offsets) - 1) // features
            header = [
                samples,
                _DTYPES.index(batch.indices.dtype),
                _DTYPES.index(None if weights is None else weights.dtype),
                weights is not None and weights.requires_grad and torch.is_grad_enabled(),
                self._is_trained(),
                *batch.offsets[torch.arange(features + 1) * samples].diff().tolist(),
            ]
        except Exception as error:
            # The other ranks would wait for this one forever.
            failure = error
        gathered = self._flat.new_empty(ranks, len(header), dtype=torch.int64)
        dist.all_gather(list(gathered), gathered.new_tensor(header), self._group)
        if failure is not None:
            raise failure
        headers = gathered.tolist()
        for rank, other in enumerate(headers):
            if other[0] < 0:
                raise RuntimeError(f"rank {rank} has a bad batch, and raises the cause")
        for rank, other in enumerate(headers):
            if other[1:5] != headers[0][1:5]:
                raise ValueError(
                    "all ranks must pass the same dtypes of indices and per_sample_weights, and "
                    f"need the same gradients, but ranks 0 and {rank} differ"
                )
        return batch, [other[0] for other in headers], [other[5:] for other in headers]

    def _send_to_owners(
        self, values: Tensor, counts: Sequence[Sequence[int]], grad_scale: float = 1
    ) -> Tensor:
        """Each rank `r` has `counts[r][t]` values of feature `t`, in order of `t`.

        Returns those of this rank's features, in order of feature and then of rank.
        """
        rank = dist.get_rank(self._group)
        own, parts = self._owned[rank], torch.split(values, list(counts[rank]))
        outgoing = torch.cat([parts[t] for t in itertools.chain(*self._owned)])
        sent = [sum(counts[rank][t] for t in features) for features in self._owned]
        received = [sum(row[t] for t in own) for row in counts]
        incoming = _AllToAll.apply(outgoing, sent, received, self._group, grad_scale)
        parts = incoming.split([row[t] for row in counts for t in own])
        return torch.cat([part for i in range(len(own)) for part in parts[i :: len(own)]])

    def _load_from_state_dict(self, state: Any, prefix: str, *rest: Any) -> None:
        """Ignores the tables of other ranks, so a whole model's state loads on each."""
        others = {f"{prefix}{name}.weight" for name in self.placement if name not in self._modules}
        own = {key: value for key, value in state.items() if key not in others}
        super()._load_from_state_dict(own, prefix, *rest)


class _AllToAll(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        values: Tensor,
        sent: list[int],
        received: list[int],
        group: Any,
        grad_scale: float,
    ) -> Tensor:
        ctx.way_back, ctx.grad_scale = (received, sent, group), grad_scale
        result = values.new_empty(sum(received))
        dist.all_to_all_single(result, values.contiguous(), received, sent, group)
        return result

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        return _AllToAll.apply(grad * ctx.grad_scale, *ctx.way_back, 1), None, None, None, None


def _balance(sizes: Sequence[int], tables: Sequence[int], ranks: int) -> list[int]:
    """Gives the largest table that is left to the rank that has the least."""
    size_of = dict(zip(tables, sizes, strict=True))
    loads, places = [0] * ranks, {}
    for table in sorted(size_of, key=lambda table: -size_of[table]):
        places[table] = rank = loads.index(min(loads))
        loads[rank] += max(size_of[table], 1)
    return [places[table] for table in tables]


def _check_agreement(description: object, group: dist.ProcessGroup | None) -> None:
    descriptions: list[object] = [None] * dist.get_world_size(group)
    dist.all_gather_object(descriptions, description, group)
    for rank, other in enumerate(descriptions):
        if other != descriptions[0]:
            raise ValueError(
                f"all ranks must have the same bags and placement, but ranks 0 and {rank} differ"
            )


def _check_placement(placement: Sequence[int], tables: Sequence[int], ranks: int) -> None:
    if max(tables) + 1 < ranks:
        raise ValueError(f"each of {ranks} ranks needs a table, but there are {max(tables) + 1}")
    if len(placement) != len(tables) or set(placement) != set(range(ranks)):
        raise ValueError(
            f"placement must have a rank for each of {len(tables)} features, and use each rank "
            f"from 0 to {ranks - 1}, but is {placement}"
        )
    if len(set(zip(tables, placement, strict=True))) != max(tables) + 1:
        raise ValueError("placement must give one rank to the features that share a table")
