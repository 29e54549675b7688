"""A compiled Llama gives the same logits, bit for bit, however it is compiled and called.

MP_LLAMAS=all takes every way for many more models. MP_LLAMAS=FOLDER does so for a checkpoint.
"""

import os
from dataclasses import dataclass

import pytest
import torch
import transformers
from torch.nn import functional

import mp_mlir as mp
import mp_mlir.torch as mpt
from cpus import get_other_cpu
from tracing import Compiled, check, quiet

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


def assert_equal(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)


def make_exact_operands():
    """Their sums are exact in f32, and too long for bf16."""
    torch.manual_seed(0)
    return [torch.randint(-30, 30, shape).bfloat16() for shape in ((2, 5, 16), (8, 16), (8,))]


@pytest.mark.parametrize("mode", ["inference", "frozen", "training"])
def test_linear_rounds_once_in_any_layout(mode):
    x, weight, bias = make_exact_operands()
    layer = torch.nn.Linear(16, 8)
    layer.weight.data, layer.bias.data = weight, bias
    if mode == "frozen":
        mpt.freeze(layer, "bf16")

    def list_views(x):
        return x, x[:, 1:], x.transpose(0, 1)[None], x[0, 0]

    compiled = Compiled(lambda x: [layer(view) for view in list_views(x)], mode == "training")
    with torch.enable_grad() if mode == "training" else torch.inference_mode():
        results = compiled(x)
    exact = x.float() @ weight.float().T + bias.float()
    assert_equal(results, list_views(exact.bfloat16()))
    assert not compiled.fallbacks
    if mode == "training":
        results[1].sum().backward()
        assert_equal(layer.weight.grad, x[:, 1:].sum((0, 1)).expand(8, 16))


def test_a_sum_that_is_spelled_out_rounds_twice():
    x, weight, bias = make_exact_operands()
    product = x[:, 1:].float() @ weight.float().T
    twice = product.bfloat16() + bias
    assert not torch.equal(twice, (product + bias).bfloat16())
    assert_equal(Compiled(lambda x: x[:, 1:] @ weight.T + bias)(x), twice)


@torch.no_grad()
def test_multihead_attention_is_batch_invariant():
    torch.manual_seed(0)
    layer = torch.nn.MultiheadAttention(16, 2, batch_first=True).bfloat16().eval()
    layer.in_proj_bias.normal_()
    x, memory = torch.randn(2, 2, 5, 16).bfloat16()
    compiled = Compiled(lambda x, memory: layer(x, memory, memory, need_weights=False)[0])
    assert_equal(compiled(x[:1], memory[:1]), compiled(x, memory)[:1])


def test_attention_stays_whole_in_any_layout():
    def attend_all(q, k, v):
        def attend(*operands):
            return functional.scaled_dot_product_attention(*operands, is_causal=True)

        strided = [x.mT.contiguous().mT for x in (q, k, v)]
        return attend(q, k, v), attend(*strided), attend(q[0], k[0], v[0]), attend(q, k[:1], v[:1])

    torch.manual_seed(0)
    q, k, v = torch.randn(3, 2, 2, 9, 8)
    v[..., 5, :] = torch.nan
    compiled = Compiled(attend_all)
    expected, strided, unbatched, shared = compiled(q, k, v)
    assert expected[..., :5, :].isfinite().all()
    assert_equal((strided, unbatched, shared[0]), (expected, expected[0], expected[0]))
    assert compiled.source.count("mp.attention") == 4


def test_strided_attention_has_the_layout_that_pytorch_gives_it():
    def attend(q, k, mask):
        q, rows = q.transpose(1, 2), k.mT.contiguous()
        cases = (q, k.mT, k.mT, mask), (q[0], rows[0], rows[0])
        return [functional.scaled_dot_product_attention(*case) for case in cases]

    operands = torch.randn(2, 5, 3, 8), torch.randn(2, 3, 8, 7), torch.randn(3, 5, 7)
    source = check(attend, *operands, dynamic=True).source
    assert source.count("mp.attention") == 2
    assert "mp.matmul" not in source
