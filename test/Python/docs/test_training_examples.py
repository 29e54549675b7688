"""The DLRM, DistilBERT in int8, and the manual of training."""

import dataclasses
import re
import runpy

import pytest
import torch
from huggingface_hub import hf_hub_download

import mp_mlir as mp
from benchmarks.harness.suite import WORKLOADS, Settings
from benchmarks.harness.worker import close_workers
from benchmarks.models import dlrm as dlrm_rows
from processes import ROOT, run


@pytest.fixture(autouse=True)
def _one_thread():
    """These models are too small for more, whose barriers stall on a busy machine."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def test_dlrm_follows_pytorch_by_training_its_tables():
    dlrm = runpy.run_path(str(ROOT / "examples" / "dlrm.py"))
    config = dlrm["Config"](rows=[20, 50, 300, 1000], bag_sizes=[1, 2, 3, 1])
    steps = [
        dlrm["make_torch_step"](config),
        dlrm["make_mp_step"](config),
        dlrm["make_mp_step"](dataclasses.replace(config, table_rate=0)),
    ]
    batches = dlrm["draw_batches"](config, 128, 150)
    theirs, ours, untrained = torch.tensor([[step(b) for step in steps] for b in batches]).T
    assert (ours - theirs).abs().max() < 2.0**-11
    assert (untrained - theirs)[-30:].mean() > 10 * 2.0**-11


def test_dlrm_on_two_ranks():
    output = "\n".join(run("examples/dlrm.py", "--steps", "4", "--samples", "32"))
    assert len(re.findall(r"^ +[1-4] +0\.\d+ +0\.\d+$", output, re.MULTILINE)) == 8
    narrow, sharded = map(float, re.findall(r"at most (\S+)\.", output))
    # Neither run has had the time to drift from a rounding of the tables.
    assert max(narrow, sharded) < 2.0**-11


def test_the_dlrm_benchmark(monkeypatch):
    monkeypatch.setattr(dlrm_rows, "_ROWS", 100)
    (result,) = WORKLOADS["dlrm"](["8x16x2", "f16"], Settings([1], "host", 0))
    close_workers()
    assert result.peer == "PyTorch"


def test_distilbert_in_int8(monkeypatch, capsys):
    example = runpy.run_path(str(ROOT / "examples" / "distilbert_int8.py"))
    try:
        hf_hub_download(example["MODEL"], "config.json")
    except OSError as error:
        pytest.skip(f"the model cannot be downloaded: {error}")
    ranks, multiply = [], mp.quantized_matmul
    monkeypatch.setattr(
        mp, "quantized_matmul", lambda a, *r, **k: ranks.append(a.ndim) or multiply(a, *r, **k)
    )
    monkeypatch.setattr("sys.argv", ["", "Dull.", "Slow at first, and then quite wonderful."])
    example["main"]()
    assert (ranks.count(4), ranks.count(3)) == (6 * 2, 6 * 6)
    assert re.findall(r"([A-Z]+) \S+ +\1", capsys.readouterr().out) == ["NEGATIVE", "POSITIVE"]


def test_attention_in_int8_is_within_its_steps():
    attend = runpy.run_path(str(ROOT / "examples" / "distilbert_int8.py"))["attend"]
    generator = torch.Generator().manual_seed(0)
    q, k, v = (torch.randn(2, 9, 4, 32, generator=generator).transpose(1, 2) for _ in range(3))
    mask = torch.zeros(2, 1, 1, 9)
    mask[1, ..., 5:] = -torch.inf
    exact = torch.nn.functional.scaled_dot_product_attention(q, k, v, mask).transpose(1, 2)
    # Each of four operands is rounded to steps of about 1/50 of its deviation.
    assert (attend(None, q, k, v, mask, 32**-0.5)[0] - exact).norm() < exact.norm() / 50
