"""The examples with language models from transformers, at small sizes and with random weights."""

import runpy
from collections import Counter

import pytest
import torch
import transformers
from torch._dynamo.utils import counters

import mp_mlir.torch as mpt
from processes import ROOT
from tracing import Compiled, quiet

pytestmark = quiet
TOKENS = {"vocab_size": 99, "bos_token_id": 1, "eos_token_id": None}


@pytest.fixture(autouse=True)
def _infer():
    torch.manual_seed(0)
    torch.compiler.reset()
    with torch.no_grad():
        yield


def load_example(name):
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"))


@pytest.fixture
def gpt2():
    sizes = {"n_embd": 32, "n_layer": 2, "n_head": 2, "initializer_range": 0.2}
    return transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes, **TOKENS)).eval()


def test_gpt2_generates_pytorchs_text(gpt2):
    # Otherwise the tied head repeats one token.
    gpt2.transformer.wpe.weight *= 10
    graphs = counters["stats"]["unique_graphs"]
    ours, theirs = load_example("gpt2")["generate_both"](gpt2, torch.tensor([[5, 17, 42]]), 12)
    assert ours.tolist() == theirs.tolist()
    assert len(set(ours[0].tolist())) > 6
    # One for the prompt, and one for all the tokens after it.
    assert counters["stats"]["unique_graphs"] - graphs == 2


def test_gpt2_has_all_flops_in_kernels(gpt2):
    explanation = mpt.explain(mpt.freeze(gpt2), torch.tensor([[5, 17, 42]]))
    assert (explanation.compiled_share, explanation.fallbacks) == (1, [])
    per_token = 2 * (2 * (12 * 32 * 32 + 2 * 3 * 32) + 32 * 99)
    assert sum(region.flops for region in explanation.regions) == 3 * per_token
    assert [region.layer for region in explanation.regions][1:3] == [
        "transformer.h.0",
        "transformer.h.1",
    ]


def test_the_table_of_gpt2(gpt2, capsys):
    load_example("gpt2")["print_table"](
        gpt2, torch.randint(99, (1, 6)), [("f16", torch.float16, "f16")]
    )
    *_, row = capsys.readouterr().out.splitlines()
    assert row.split()[:3] == ["f16", "f16", "f16"]
    # The logits reach 4, and each of two dozen roundings to f16 errs by 2^-11 of its value.
    assert 1e-4 < float(row.split()[3]) < 4 * 24 * 2**-11


def test_a_block_of_gpt2_is_called_from_c(gpt2, tmp_path):
    block, x = mpt.freeze(gpt2.transformer.h[0], "f16"), torch.randn(1, 7, 32)
    y = load_example("gpt2_block")["call_from_c"](block, x, tmp_path)
    torch.testing.assert_close(y, load_example("gpt2")["unpack"](block)(x), rtol=1e-5, atol=1e-4)


def test_llama_has_one_region_a_layer():
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2}
    config = transformers.LlamaConfig(**sizes, **heads, **TOKENS, initializer_range=0.2)
    model = transformers.LlamaForCausalLM(config).eval()
    caches = [transformers.StaticCache(config, max_cache_len=9) for _ in range(2)]
    for cache in caches:
        cache.early_initialization(1, 2, 8, torch.float32, "cpu")
    compiled = Compiled(model)
    for ids in torch.randint(99, (3, 1, 3)):
        ours, theirs = (
            f(ids, cache=c).logits for f, c in zip((compiled, model), caches, strict=True)
        )
        torch.testing.assert_close(ours, theirs)
    layers = Counter(kernel.region.layer for kernel in compiled.kernels if kernel.region.layer)
    assert list(layers.values()) == [1, 1]
    assert compiled.source.count("mp.write_slice") == 4
    assert set(compiled.fallbacks) == {"copy_"}


def test_distilbert_in_bf16_gives_pytorchs_labels():
    sizes = {"dim": 32, "hidden_dim": 48, "n_layers": 2, "n_heads": 2, "initializer_range": 0.2}
    config = transformers.DistilBertConfig(**sizes, vocab_size=99)
    model = transformers.DistilBertForSequenceClassification(config).eval()
    mask = (torch.arange(9) < torch.randint(2, 10, (16, 1))).long()
    batch = {"input_ids": torch.randint(99, (16, 9)), "attention_mask": mask}
    ((ours, exact),) = load_example("distilbert")["classify"](model, [batch])
    assert torch.equal(ours.argmax(-1), exact.argmax(-1))
    in_bf16 = load_example("gpt2")["unpack"](model)(**batch).logits
    assert (ours - exact).norm() <= 1.5 * (in_bf16 - exact).norm()
