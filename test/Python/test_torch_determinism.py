"""A compiled Llama gives the same logits, bit for bit, however it is compiled and called.

MP_LLAMAS=all takes every way for many more models. MP_LLAMAS=FOLDER does so for a checkpoint.
"""

import os
from dataclasses import dataclass

import pytest
import torch
import transformers

import mp_mlir as mp
import mp_mlir.torch as mpt
from conftest import get_other_cpu
from tracing import Compiled, quiet

pytestmark = quiet
CHOICE = os.environ.get("MP_LLAMAS")
# The last steps of decoding cross from one tile of attention's keys into the next.
LENGTH, STEPS = 514, 4


@dataclass(frozen=True)
class Way:
    target: str = "host"
    threads: int = 1
    dynamic: bool = False
    rows: int = 1
    """The sequences in the batch. Those after the first are padded on the right."""
    cache: str | None = None
    """With one, the last tokens come one by one."""


def make_model(dtype, weights, attention):
    options = {"dtype": dtype, "attn_implementation": attention}
    if CHOICE in (None, "all"):
        config = transformers.LlamaConfig(
            hidden_size=144,
            intermediate_size=200,
            num_hidden_layers=2 if CHOICE else 1,
            num_attention_heads=6,
            num_key_value_heads=2,
            vocab_size=99,
            initializer_range=0.2,
        )
        model = transformers.AutoModelForCausalLM.from_config(config, **options)
    else:
        model = transformers.AutoModelForCausalLM.from_pretrained(CHOICE, **options)
    return mpt.freeze(model.eval(), weights) if weights else model.eval()


def make_cache(model, way):
    config = model.config
    if way.cache != "static":
        return transformers.DynamicCache(config=config)
    cache = transformers.StaticCache(config, max_cache_len=LENGTH + 600)
    heads = config.num_key_value_heads
    cache.early_initialization(way.rows, heads, config.head_dim, model.dtype, "cpu")
    return cache


def get_logits(model, tokens, way):
    mp.set_num_threads(way.threads)
    compiled = Compiled(model, way.dynamic, target=way.target)
    cache, tokens, logits = make_cache(model, way), tokens[: way.rows], []
    # Every length is a graph of its own if the cache grows and sizes are static.
    steps = STEPS if way.dynamic or way.cache == "static" else 1
    ends = range(LENGTH - steps, LENGTH + 1) if way.cache else [LENGTH]
    lengths = torch.tensor([LENGTH, 70, 300])[: way.rows, None]
    for start, end in zip([0, *ends], ends, strict=False):
        mask = (torch.arange(end) < lengths).long() if way.rows > 1 else None
        part = tokens[:, start:end].clone()
        logits.append(compiled(part, attention_mask=mask, past_key_values=cache).logits)
    # Only copies are left to PyTorch, whose arithmetic depends on the CPU and the threads.
    assert set(compiled.fallbacks) <= {"constant_pad_nd", "copy_"}
    return torch.cat(logits, 1)


def list_ways(cache):
    other = get_other_cpu()
    if not CHOICE:
        return [Way(other, threads=3, dynamic=True, rows=3, cache=cache)]
    return [
        Way(other, threads=2),
        Way(threads=3, dynamic=True, rows=3),
        Way(cache="dynamic"),
        Way(other, threads=5, rows=2, cache="static"),
        Way(other, dynamic=True, cache="dynamic"),
        Way(threads=2, dynamic=True, cache="static"),
    ]


CASES = [(torch.float32, None, "sdpa", "dynamic"), (torch.bfloat16, "i4", "eager", "static")]
if CHOICE:
    CASES = [
        (dtype, weights, attention, None)
        for dtype in (torch.float32, torch.bfloat16)
        for weights in (None, "f16", "bf16", "i8", "i4")
        for attention in ("sdpa", "eager")
    ]


@pytest.mark.parametrize(("dtype", "weights", "attention", "cache"), CASES, ids=str)
@torch.no_grad()
def test_llama(dtype, weights, attention, cache, monkeypatch):
    monkeypatch.delenv("MP_VERIFY_EACH")  # To save time.
    torch.manual_seed(0)
    model = make_model(dtype, weights, attention)
    tokens = torch.randint(model.config.vocab_size, (3, LENGTH))
    (expected,) = get_logits(model, tokens, Way())
    assert expected.isfinite().all()
    assert len(expected.unique(dim=0)) == LENGTH
    differences = {}
    for way in list_ways(cache):
        logits = get_logits(model, tokens, way)[0]
        differs = (logits.view(torch.uint8) != expected.view(torch.uint8)).any(1)
        if differs.any():
            differences[way] = f"{differs.sum()} tokens, from {differs.nonzero()[0].item()}"
    assert not differences, "\n".join(map(str, differences.items()))


def test_floats_that_follow_from_sizes_alone_are_not_left_to_pytorch():
    def make_table(x):
        return (torch.arange(len(x)) * 0.37).cos().bfloat16()

    compiled, x = Compiled(make_table, dynamic=True), torch.zeros(70)
    torch.testing.assert_close(compiled(x), make_table(x))
    assert not compiled.fallbacks
