"""Embedding lookups and training steps, against FBGEMM and PyTorch. Bounds are checked."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn.functional import embedding_bag

import mp_mlir as mp

from ..harness import machine
from ..harness.accuracy import make_check
from ..harness.suite import Measurement, Settings, Table, workload
from ..harness.timing import Peer, compare
from ..harness.worker import Call

_CASES = [
    f"{case} {dtype} {index}"
    for dtype in ["f32", "f16"]
    for case, indices in [("uniform", ["i32", "i64"]), ("zipf", ["i32"]), ("mixed", ["i32"])]
    for index in indices
]
TABLES = [
    Table(
        "embedding forward: 32 tables of 100,000 x 128, 512 bags of 20",
        [f"lookup {case}" for case in _CASES],
        floor=1.1,
    ),
    Table(
        "embedding forward: one table of 700,000 x 96, 4096 bags of 13 and of 1",
        [f"lookup uniform f32 i64 1x700000x96x4096x{length}" for length in (13, 1)],
        floor=1.1,
    ),
    Table(
        "embedding training step, against FBGEMM",
        [f"train {case} {optimizer}" for optimizer in ["sgd", "rowwise"] for case in _CASES],
        geomean=1.5,
        floor=1.0,
    ),
    Table(
        "embedding training step, against PyTorch's sparse EmbeddingBag",
        [f"train {case} f32 i32 torch" for case in ["uniform", "zipf", "mixed", "hot"]],
        floor=3.0,
    ),
]

_DTYPES = {"f32": torch.float32, "f16": torch.float16, "i32": torch.int32, "i64": torch.int64}
_FIELDS = ["uniform", "zipf", "mixed", "hot"], ["f32", "f16"], ["i32", "i64"]
_SIZES = "[TABLESxROWSxWIDTHxBAGSxLENGTH]"
_RATE = 2.0**-7


class _Sizes(NamedTuple):
    tables: int = 32
    rows: int = 100_000
    width: int = 128
    samples: int = 512
    length: int = 20


@functools.lru_cache(1)
def _draw_tables(sizes: _Sizes, is_mixed: bool, dtype: torch.dtype) -> list[torch.Tensor]:
    count, rows, width = sizes[:3]
    # As FBGEMM's benchmark mixes them: multiples of 4, from half to one and a half of the width.
    mixed = np.random.default_rng(0).integers(width // 8, width * 3 // 8 + 1, count) * 4
    widths = mixed.tolist() if is_mixed else [width] * count
    generator = torch.Generator().manual_seed(0)
    pool = torch.randn(rows * max(widths) + count, generator=generator).to(dtype)
    return [pool[t : t + rows * width].view(rows, width) for t, width in enumerate(widths)]


def _make_optimizer(name: str) -> mp.SGD | mp.RowwiseAdagrad:
    return mp.RowwiseAdagrad(_RATE) if name == "rowwise" else mp.SGD(_RATE)


@functools.lru_cache(1)
def _make_fbgemm(sizes: _Sizes, is_mixed: bool, dtype: torch.dtype, optimizer: str) -> Any:
    # It takes seconds to load.
    from ..peers.fbgemm import make_tables

    return make_tables(_draw_tables(sizes, is_mixed, dtype), optimizer=_make_optimizer(optimizer))


@functools.lru_cache(4)
def _draw_indices(sizes: _Sizes, case: str) -> torch.Tensor:
    rng = np.random.default_rng(0)
    # A batch comes round again only after more rows than a cache holds, even of 16 bits.
    batch_bytes = 2 * sizes.tables * sizes.samples * sizes.length * sizes.width
    count = min(max(machine.count_uncached_bytes() // batch_bytes, 16), 256)
    shape = (count, sizes.tables, sizes.samples * sizes.length)
    indices = rng.integers(0, sizes.rows, shape)
    if case == "zipf":
        chances = np.cumsum(np.arange(1, sizes.rows + 1) ** -1.15)
        indices = rng.permutation(sizes.rows)[
            np.searchsorted(chances, rng.random(shape) * chances[-1])
        ]
    if case == "hot":
        indices[..., ::2] = 0
    return torch.from_numpy(indices)


class _Problem:
    """It follows from the row alone, so a peer's process draws it again."""

    def __init__(self, case: str, dtype: str, index: str, sizes: Sequence[int]) -> None:
        self.case, self.sizes = case, _Sizes(*sizes)
        bags = self.sizes.tables * self.sizes.samples
        self.offsets = torch.arange(bags + 1, dtype=_DTYPES[index]) * self.sizes.length
        self.tables = _draw_tables(self.sizes, case == "mixed", _DTYPES[dtype])
        self.batches = _draw_indices(self.sizes, case).to(_DTYPES[index])
        """`[batch, table, position]`."""
        self._row = case, dtype, index, sizes

    def __reduce__(self) -> tuple[Any, ...]:
        return _Problem, self._row

    def make_fbgemm(self, optimizer: str) -> Any:
        return _make_fbgemm(self.sizes, self.case == "mixed", self.tables[0].dtype, optimizer)

    def feed(self, call: Callable[[torch.Tensor], Any]) -> Call:
        """Gives each call another batch."""
        batches = itertools.cycle(self.batches)
        return lambda: call(next(batches))

    def draw_gradient(self) -> torch.Tensor:
        shape = self.sizes.samples, sum(table.shape[1] for table in self.tables)
        return torch.randn(shape, generator=torch.Generator().manual_seed(1))

    def count_bytes(self) -> int:
        """Those of the distinct rows of a batch."""
        pairs = zip(self.tables, self.batches[0], strict=True)
        return sum(table[0].nbytes * len(indices.unique()) for table, indices in pairs)

    def is_from_memory(self) -> bool:
        total = sum(table.nbytes for table in self.tables)
        return self.case in ("uniform", "mixed") and total >= machine.count_uncached_bytes()


def _make_fbgemm_lookup(p: _Problem) -> Call:
    fbgemm = p.make_fbgemm("sgd")
    return p.feed(torch.no_grad()(lambda batch: fbgemm(batch.view(-1), p.offsets)))


def _make_torch_lookup(p: _Problem) -> Call:
    # The tables of the problem overlap, and FBGEMM's copies do not.
    tables, starts = p.make_fbgemm("sgd").split_embedding_weights(), p.offsets[: p.sizes.samples]

    def run(batch: torch.Tensor) -> object:
        pairs = zip(batch, tables, strict=True)
        return [embedding_bag(indices, table, starts, mode="sum") for indices, table in pairs]

    return p.feed(run)


@workload("lookup", *_FIELDS, _SIZES)
def _measure_lookup(settings: Settings, *row: Any) -> Iterator[Measurement]:
    p = _Problem(*row)
    ours = mp.EmbeddingTables(p.tables, target=settings.target)

    def verify(answer: tuple[torch.Tensor, torch.Tensor]) -> None:
        batch, result = answer
        rows = torch.cat([table[i] for table, i in zip(p.tables, batch, strict=True)], 1)
        terms = rows.double().view(p.sizes.samples, p.sizes.length, -1)
        make_check(terms.sum(1), terms.abs().sum(1), p.sizes.length, torch.float32)(result)

    return compare(
        p.feed(lambda batch: (batch, ours.forward(batch.view(-1), p.offsets))),
        [
            Peer("FBGEMM", functools.partial(_make_fbgemm_lookup, p)),
            Peer("PyTorch", functools.partial(_make_torch_lookup, p)),
        ],
        verify,
        settings,
        footprint=p.count_bytes(),
        from_memory=p.is_from_memory(),
    )


def _make_fbgemm_step(p: _Problem, rule: str) -> Call:
    fbgemm, grad = p.make_fbgemm(rule), p.draw_gradient()
    return p.feed(lambda batch: fbgemm(batch.view(-1), p.offsets).backward(grad))


def _make_torch_step(p: _Problem) -> Call:
    grad = p.draw_gradient()
    bags = [
        torch.nn.EmbeddingBag.from_pretrained(table.clone(), freeze=False, mode="sum", sparse=True)
        for table in p.tables
    ]
    optimizer = torch.optim.SGD([bag.weight for bag in bags], _RATE)
    grads = [part.contiguous() for part in torch.split(grad, [t.shape[1] for t in p.tables], 1)]

    def step(batch: torch.Tensor) -> None:
        optimizer.zero_grad()
        results = [bag(i, p.offsets[: p.sizes.samples]) for bag, i in zip(bags, batch, strict=True)]
        torch.autograd.backward(results, grads)
        optimizer.step()

    return p.feed(step)


def _check_step(ours: mp.EmbeddingTables, p: _Problem, grad: torch.Tensor) -> None:
    """Takes a first step, and compares the last table with float64."""
    batch, before = p.batches[-1], p.tables[-1].double()
    ours.backward(grad, batch.view(-1), p.offsets)
    terms = grad[:, -before.shape[1] :].double().repeat_interleave(p.sizes.length, 0)
    g, size = (torch.zeros_like(before).index_add(0, batch[-1], x) for x in (terms, terms.abs()))
    rate = torch.tensor(_RATE)
    if isinstance(ours.optimizer, mp.RowwiseAdagrad):
        rate = _RATE / (g.square().mean(1, keepdim=True).sqrt() + ours.optimizer.eps)
    roundings = int(batch[-1].bincount().max()) + before.shape[1] + 8
    table = ours.tables[-1]
    make_check(before - rate * g, before.abs() + rate * size, roundings, table.dtype)(table)


@workload("train", *_FIELDS, ["sgd", "rowwise", "torch"], _SIZES)
def _measure_training(
    settings: Settings, case: str, dtype: str, index: str, rule: str, sizes: list[int]
) -> Iterator[Measurement]:
    p = _Problem(case, dtype, index, sizes)
    ours = mp.EmbeddingTables(p.tables, optimizer=_make_optimizer(rule), target=settings.target)
    grad = p.draw_gradient()
    _check_step(ours, p, grad)

    def step(batch: torch.Tensor) -> None:
        ours.forward(batch.view(-1), p.offsets)
        ours.backward(grad, batch.view(-1), p.offsets)

    if rule == "torch":
        peer = Peer("PyTorch", functools.partial(_make_torch_step, p))
    else:
        peer = Peer("FBGEMM", functools.partial(_make_fbgemm_step, p, rule))
    return compare(
        p.feed(step),
        [peer],
        lambda _: None,
        settings,
        footprint=2 * p.count_bytes(),
        from_memory=p.is_from_memory(),
    )
