"""Gloo ranks on the loopback interface have the bits of one process."""

import pytest
import torch
import torch.distributed.checkpoint as dcp
from sharded_ranks import make_bags
from torch import nn

from processes import run
from torch_modules import assert_equal


@pytest.mark.filterwarnings("ignore:torch.distributed is disabled")
def test_ranks_match_one_process(tmp_path):
    assert run("test/Python/torch/sharded_ranks.py", str(tmp_path))[-1] == "resume"

    # What the ranks saved also loads into PyTorch's own bags.
    plain = nn.ModuleDict({"tables": make_bags()})
    dcp.load({"model": plain}, checkpoint_id=tmp_path / "checkpoint", no_dist=True)
    whole = torch.load(tmp_path / "whole0.pt", weights_only=False)
    for t, bag in enumerate(plain["tables"]):
        assert_equal(bag.weight.detach(), whole[t].weight)
