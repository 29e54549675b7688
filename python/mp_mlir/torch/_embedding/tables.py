"""EmbeddingTables, the module."""

import copy
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from ..._ops import embedding
from ..._ops.optimizers import Optimizer
from .._dtypes import choose_accumulator
from . import batches
from .batches import NO_PADDING, Batch
from .fused_optimizer import FusedOptimizer
from .table_ops import embedding_tables

Bags = Iterable[torch.nn.EmbeddingBag] | Mapping[str, torch.nn.EmbeddingBag] | torch.nn.ModuleDict
Indices = Tensor | Sequence[Tensor]
PerIndex = Tensor | Sequence[Tensor | None] | None


def name_bags(bags: Bags) -> dict[str, torch.nn.EmbeddingBag]:
    """Checks them, and names them as a `ModuleList` or a `ModuleDict` does."""
    if not isinstance(bags, Iterable):
        raise TypeError(f"bags must be a list or a dict, but is {type(bags).__name__}")
    pairs = bags.items() if isinstance(bags, Mapping | torch.nn.ModuleDict) else enumerate(bags)
    named = {}
    for name, bag in pairs:
        if not isinstance(bag, torch.nn.EmbeddingBag):
            raise TypeError(f"bag {name!r} must be an EmbeddingBag, but is {type(bag).__name__}")
        batches.check_supported(f"bag {name!r}", bag)
        if bag.max_norm is not None:
            raise ValueError(f"bag {name!r} has a max_norm, which tables do not support")
        named[str(name)] = bag
    if not named:
        raise ValueError("bags must hold at least one EmbeddingBag")
    return named


def find_common(bags: Mapping[str, Any], what: str, get: Callable[[Any], Any]) -> Any:
    (first, value), *others = ((name, get(bag)) for name, bag in bags.items())
    for name, other in others:
        if other != value:
            raise ValueError(
                f"bag {name!r} must have the {what} of bag {first!r}, {value}, but has {other}"
            )
    return value


def number_tables(bags: Mapping[str, torch.nn.EmbeddingBag]) -> list[int]:
    """Returns the table of each bag. Those with the same weight share one."""
    numbers: dict[int, int] = {}
    return [numbers.setdefault(id(bag.weight), len(numbers)) for bag in bags.values()]


class Table(torch.nn.Module):
    """Stands where an `EmbeddingBag` stood, so that its weight keeps its name."""

    def __init__(self, tables: embedding.EmbeddingTables, number: int) -> None:
        super().__init__()
        self._tables, self._number = tables, number

    @property
    def weight(self) -> Tensor:
        """A writable view. It is no parameter, so neither optimizers nor DDP see it."""
        view: Tensor = self._tables.tables[self._number]
        return view.detach()

    def extra_repr(self) -> str:
        return "{}, {}".format(*self.weight.shape)

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        destination[f"{prefix}weight"] = self.weight

    def _load_from_state_dict(self, state: Any, prefix: str, metadata: Any, *rest: Any) -> None:
        # As a buffer is loaded, but never by assignment, which would leave the kernels' copy.
        holder = torch.nn.Module()
        holder.register_buffer("weight", self.weight)
        with self._tables._lock(writes=True):
            holder._load_from_state_dict(state, prefix, {}, *rest)


class EmbeddingTables(torch.nn.Module):
    """Many `EmbeddingBag`s that one kernel looks up, and one kernel trains during `backward`.

    Its `state_dict` is that of a `ModuleList` or `ModuleDict` of the bags.

    Args:
        bags: One for each feature, all of one mode. Their weights are copied, and those on the
            meta device drawn from N(0, 1). Bags with the same weight share a table.
        optimizer: `mp.SGD`, `mp.Adagrad`, `mp.RowwiseAdagrad` or `mp.Adam`. Its settings are
            copied into `self.optimizer`. Without one, the tables are not trained.
        dtype, device: Of the tables. By default those of the bags.
        out_dtype: Of the result. By default f32, or f64 for f64 tables.
        bounds, stochastic_rounding, seed: As in `mp.EmbeddingTables`.
    """

    def __init__(
        self,
        bags: Bags,
        *,
        optimizer: Optimizer | None = None,
        dtype: torch.dtype | None = None,
        device: torch.device | str | None = None,
        out_dtype: torch.dtype | None = None,
        bounds: embedding.Bounds = "error",
        stochastic_rounding: bool = False,
        seed: int = 0,
    ) -> None:
        super().__init__()
        bags = name_bags(bags)
        self._padding = [
            NO_PADDING if b.padding_idx is None else b.padding_idx for b in bags.values()
        ]
        if bounds != "error" and max(self._padding) != NO_PADDING:
            raise ValueError(f"a padding_idx needs bounds 'error', but that is {bounds!r}")
        if not isinstance(out_dtype, torch.dtype | None):
            raise TypeError(f"out_dtype must be a torch.dtype, but is {out_dtype!r}")
        self._includes_last = [bag.include_last_offset for bag in bags.values()]
        self._columns = sum(bag.weight.shape[1] for bag in bags.values())
        self._out_dtype = out_dtype
        numbers = number_tables(bags)
        self._options: dict[str, Any] = {
            "pooling": find_common(bags, "mode", lambda bag: bag.mode),
            "feature_to_table": numbers,
            "optimizer": copy.copy(optimizer),
            "bounds": bounds,
            "stochastic_rounding": stochastic_rounding,
            "seed": seed,
        }
        dtype = dtype or find_common(bags, "dtype", lambda bag: bag.weight.dtype)
        device = device or find_common(bags, "device", lambda bag: bag.weight.device)
        # A table goes by the name of its first feature.
        order = list(bags)
        names = [order[numbers.index(table)] for table in range(max(numbers) + 1)]
        weights = {name: bags[name].weight.detach() for name in names}
        like = torch.empty(0, dtype=dtype, device="cpu" if str(device) == "meta" else device)
        self._fill(weights, like)

        self.optimizer: FusedOptimizer | None = None
        self.anchor: torch.nn.Parameter | None = None
        if optimizer is not None:
            is_trained = find_common(bags, "requires_grad", lambda bag: bag.weight.requires_grad)
            # Autograd calls a backward function only on its way to a leaf that needs a gradient.
            self.anchor = torch.nn.Parameter(like.float(), is_trained)
            self.optimizer = FusedOptimizer(self._tables, self.anchor, names, self._padding)
        # Last, so that PyTorch refuses a bag with the name of an attribute.
        for name, number in zip(bags, numbers, strict=True):
            self.add_module(name, Table(self._tables, number))
            if bags[name].weight.is_meta and bags[name].padding_idx is not None:
                self[name].weight[bags[name].padding_idx] = 0

    def _fill(self, weights: Mapping[str, Tensor], like: Tensor) -> None:
        """Makes the tables one by one, so that no second copy of them all is needed."""
        blanks = [like.new_zeros(()).expand(weight.shape) for weight in weights.values()]
        acc = choose_accumulator(like.dtype)
        tables = embedding.EmbeddingTables(blanks, acc=acc, **self._options)
        is_meta = any(weight.is_meta for weight in weights.values())
        seed = int(torch.randint(2**32, (), device="cpu")) if is_meta else 0
        for (name, weight), table in zip(weights.items(), tables.tables, strict=True):
            if weight.is_meta:
                # By name, so that a table is the same wherever it is placed.
                generator = torch.Generator(like.device).manual_seed(
                    zlib.crc32(name.encode(), seed)
                )
                table.normal_(generator=generator)
            else:
                table.copy_(weight)
        self._tables, self._flat = tables, tables._arena.flat
        self._layout = torch.from_numpy(tables._layout)
        self._features = torch.from_numpy(tables._features)

    def __getstate__(self) -> dict[str, Any]:
        # The tables may be pickled from a snapshot, and lookups must then read that.
        state: dict[str, Any] = super().__getstate__()  # type: ignore[no-untyped-call]
        del state["_flat"]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        self._flat = self._tables._arena.flat

    def __getitem__(self, feature: int | str) -> Table:
        table = self._modules[str(feature)]
        assert isinstance(table, Table)
        return table

    def __iter__(self) -> Iterator[Table]:
        return (self[name] for name in self._modules)

    def forward(
        self, indices: Indices, offsets: PerIndex = None, per_sample_weights: PerIndex = None
    ) -> Tensor:
        """Returns the results of all bags side by side, as `[B, sum of their widths]`.

        The arguments are either lists of what each `EmbeddingBag` would take, or the three tensors
        of `mp.EmbeddingTables.forward`.
        """
        wrapper = DistributedDataParallel._active_ddp_module
        if wrapper is not None and self._is_trained() and wrapper.process_group.size() > 1:
            raise RuntimeError(
                "DDP cannot keep copies of EmbeddingTables equal: use ShardedEmbeddingTables"
            )
        return self._look_up(self._as_batch(indices, offsets, per_sample_weights))

    def _is_trained(self) -> bool:
        return self.anchor is not None and self.anchor.requires_grad and torch.is_grad_enabled()

    def _as_batch(self, indices: Indices, offsets: PerIndex, weights: PerIndex) -> Batch:
        if isinstance(indices, Tensor):
            if not isinstance(offsets, Tensor) or not (
                weights is None or isinstance(weights, Tensor)
            ):
                raise TypeError("as indices is a tensor, offsets and any weights must be tensors")
            return Batch(indices, offsets, weights)
        count = len(self._includes_last)
        lists: Any = [[None] * count if x is None else x for x in (indices, offsets, weights)]
        for name, given in zip(("indices", "offsets", "per_sample_weights"), lists, strict=True):
            if not isinstance(given, list | tuple) or len(given) != count:
                raise ValueError(
                    f"{name} must be a list with an entry for each of {count} features"
                )
        return batches.join(list(zip(*lists, self._includes_last, strict=True)))

    def _look_up(self, batch: Batch) -> Tensor:
        handle = None if self.optimizer is None else self.optimizer._handle
        output: Tensor = embedding_tables(
            *(self._flat, self._layout, self._features, *batch, self.anchor, handle),
            *(self._padding, self._columns, self._options["pooling"], self._options["bounds"]),
            self._out_dtype or choose_accumulator(self._flat.dtype),
        )
        return output

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Lets `to`, `half` and the like reach the tables. The optimizer's state stays f32."""
        like, old = fn(self._flat.new_empty(0)), self._tables
        if (like.dtype, like.device) != (self._flat.dtype, self._flat.device):
            self._fill({str(i): table for i, table in enumerate(old.tables)}, like)
            self._tables.load_state_dict(old.state_dict(tables=False, copy=False), tables=False)
            for user in (*self.children(), self.optimizer):
                if user is not None:
                    vars(user)["_tables"] = self._tables
        if like.is_cpu and like.is_shared():  # type: ignore[no-untyped-call]
            fn(self._flat)
        super()._apply(fn, recurse)  # type: ignore[no-untyped-call]
        return self

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        """Leaves out the anchor."""

    def _load_from_state_dict(self, state: Any, prefix: str, *rest: Any) -> None:
        anchor = {} if self.anchor is None else {f"{prefix}anchor": self.anchor}
        super()._load_from_state_dict({**state, **anchor}, prefix, {}, *rest[1:])

    def extra_repr(self) -> str:
        return f"mode={self._options['pooling']!r}, dtype={self._flat.dtype}"
