"""What the ranks of test_torch_sharded.py run. They are forked, to import PyTorch once."""

import os
import sys
import warnings
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch import nn
from torch.distributed.checkpoint.state_dict import get_model_state_dict
from torch.nn.parallel import DistributedDataParallel

import mp_mlir as mp
import mp_mlir.torch as mpt
from torch_modules import assert_equal, draw_bags, fill, integers

SHAPES = [(6, 5), (40, 16), (9, 3), (7, 8)]
FEATURES = [0, 1, 2, 0, 3]
COLUMNS = sum(SHAPES[table][1] for table in FEATURES)


def make_bags(device="cpu"):
    tables = nn.ModuleList(
        nn.EmbeddingBag(*shape, mode="sum", padding_idx=2, include_last_offset=True, device=device)
        for shape in SHAPES
    )
    return nn.ModuleList(fill(np.random.default_rng(0), tables)[table] for table in FEATURES)


def draw_batch(seed, samples):
    """Returns indices, offsets and weights for each feature, and a gradient."""
    rng = np.random.default_rng(seed)
    bags = [draw_bags(rng, SHAPES[table][0], samples, torch.int32) for table in FEATURES]
    indices, offsets = zip(*bags, strict=True)
    weights = [integers(rng, len(i)).requires_grad_() for i in indices]
    return list(indices), list(offsets), weights, integers(rng, samples, COLUMNS)


def merge(batches):
    indices, offsets, weights, grads = zip(*batches, strict=True)
    ends = [torch.cat([o.diff() for o in each]).cumsum(0) for each in zip(*offsets, strict=True)]
    return (
        [torch.cat(each) for each in zip(*indices, strict=True)],
        [nn.functional.pad(each, (1, 0)) for each in ends],
        [torch.cat(each) for each in zip(*weights, strict=True)],
        torch.cat(grads),
    )


def assert_holds_its_part(sharded, whole):
    own, state = sharded.state_dict(), whole.state_dict()
    assert list(own) == [
        f"{t}.weight" for t, r in sharded.placement.items() if r == dist.get_rank()
    ]
    for name, table in own.items():
        assert_equal(table, state[name])


def step_both(sharded, whole, seed, sizes):
    """Each rank's loss is that of the whole batch, if DDP averages them."""
    rank, ranks = dist.get_rank(), len(sizes)
    *batch, grad = draw_batch([seed, rank], sizes[rank])
    batches = [draw_batch([seed, r], size) for r, size in enumerate(sizes)]
    *merged, merged_grad = merge(batches)
    output, expected = sharded(*batch), whole(*merged)
    assert_equal(output, expected.split(sizes)[rank])
    output.backward(grad * ranks)
    expected.backward(merged_grad)
    for mine, other in zip(batch[2], batches[rank][2], strict=True):
        assert_equal(mine.grad, other.grad * ranks)
    assert_holds_its_part(sharded, whole)


def make_pair(device="cpu", **options):
    common = {"optimizer": mp.RowwiseAdagrad(0.5), "dtype": torch.float16}
    sharded = mpt.ShardedEmbeddingTables(make_bags(device), **common, **options)
    return sharded, mpt.EmbeddingTables(make_bags(), **common)


def describe(tables):
    return {"model": nn.ModuleDict({"tables": tables}), "optimizer": tables.optimizer}


def train_and_save(folder):
    sharded, whole = make_pair()
    assert list(sharded.placement.values()) == [1, 0, 1, 1, 1]
    for seed, sizes in enumerate([[5, 9], [4, 0], [0, 0]]):
        step_both(sharded, whole, seed, sizes)
    sharded.optimizer.param_groups[0]["lr"] = whole.optimizer.param_groups[0]["lr"] = 0.125
    dcp.save(describe(sharded), checkpoint_id=folder / "checkpoint")
    torch.save(whole, folder / f"whole{dist.get_rank()}.pt")
    assert get_model_state_dict(sharded).keys() == sharded.state_dict().keys()


def resume(folder):
    sharded, _ = make_pair("meta", placement=[3, 0, 1, 3, 2])
    dcp.load(describe(sharded), checkpoint_id=folder / "checkpoint")
    step_both(sharded, torch.load(folder / "whole0.pt", weights_only=False), 7, [3, 1, 4, 2])
    assert sharded.optimizer.state_dict()["step"] == 4


def draw_and_load_whole(folder):
    torch.manual_seed(0)
    whole = mpt.EmbeddingTables(make_bags("meta"))
    torch.manual_seed(0)
    sharded = mpt.ShardedEmbeddingTables(make_bags("meta"))
    assert_holds_its_part(sharded, whole)
    sharded.load_state_dict(make_bags().state_dict())
    assert_holds_its_part(sharded, make_bags())


class Model(nn.Module):
    def __init__(self, kind):
        super().__init__()
        self.tables = kind(make_bags(), optimizer=mp.SGD(0.25))
        self.linear = fill(np.random.default_rng(1), mpt.Linear(COLUMNS, 1))

    def forward(self, indices, offsets):
        return self.linear(self.tables(indices, offsets)).mean()


def train_under_ddp(folder):
    model, whole = Model(mpt.ShardedEmbeddingTables), Model(mpt.EmbeddingTables)
    wrapped = DistributedDataParallel(model)
    for seed in range(3):
        batches = [draw_batch([seed, rank], 4) for rank in range(2)]
        wrapped(*batches[dist.get_rank()][:2]).backward()
        whole(*merge(batches)[:2]).backward()
    assert_equal(model.linear.weight.grad, whole.linear.weight.grad)
    assert_holds_its_part(model.tables, whole.tables)
    with pytest.raises(RuntimeError, match="use ShardedEmbeddingTables"):
        DistributedDataParallel(whole)(*batches[0][:2])


def refuse_on_every_rank(folder):
    rank, (sharded, whole) = dist.get_rank(), make_pair()
    indices, offsets, weights, _ = draw_batch(0, 5)
    with pytest.raises(ValueError, match="ranks 0 and 1 differ"):
        sharded(indices, offsets, weights if rank else None)
    indices[1][0] += 40 * rank
    error, message = [(RuntimeError, "rank 1 has a bad batch"), (IndexError, "of feature 1")][rank]
    with pytest.raises(error, match=message):
        sharded(indices, offsets)
    step_both(sharded, whole, 0, [2, 3])

    for message, bags, options in [
        ("same bags and placement", make_bags()[rank:], {}),
        ("each of 2 ranks needs a table", make_bags()[:1], {}),
        ("use each rank from 0 to 1", make_bags(), {"placement": [0, 1, 2, 0, 1]}),
        ("features that share a table", make_bags(), {"placement": [0, 1, 0, 1, 1]}),
        ("need bounds 'error'", make_bags(), {"bounds": "warn"}),
    ]:
        with pytest.raises(ValueError, match=message):
            mpt.ShardedEmbeddingTables(bags, **options)


def run_rank(rank, ranks, folder, cases):
    warnings.simplefilter("error")
    store = (folder / f"store{ranks}").as_uri()
    dist.init_process_group("gloo", store, timedelta(seconds=300), ranks, rank)
    for case in cases:
        case(folder)
        dist.barrier()
        if rank == 0:
            print(case.__name__, flush=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    two = [train_and_save, draw_and_load_whole, train_under_ddp, refuse_on_every_rank]
    for ranks, cases in [(2, two), (4, [resume])]:
        arguments = (ranks, Path(sys.argv[1]), cases)
        torch.multiprocessing.start_processes(run_rank, arguments, ranks, start_method="fork")
