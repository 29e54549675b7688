"""GPT-2 and BERT from transformers with f16 weights, against eager PyTorch and Inductor in f32.

The weights are random, so nothing is downloaded. Memory is measured in a process for each side,
which is this module.
"""

import dataclasses
import functools
import gc
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch

import mp_mlir.torch as mpt

from .first_call import run_child
from .suite import Measurement, RowError, Settings, Table, Workload, parse_sizes
from .timing import Peer, compare

TABLES = [
    Table("GPT-2 token by token, f16 weights (context)", ["gpt2 128", "gpt2 1000"], floor=1.6),
    Table("BERT, f16 weights (tokens)", ["bert 128"], floor=1.05),
]
_MEMORY_TARGET = 0.7

Step = Callable[[], torch.Tensor]


def _make_model(name: str) -> Any:
    """Its weights are values of f16, so that both sides compute the same."""
    import transformers

    config = transformers.AutoConfig.for_model(name)
    kind: Any = transformers.AutoModelForCausalLM if name == "gpt2" else transformers.AutoModel
    model = kind.from_config(config).eval().requires_grad_(False)
    for parameter in model.parameters():
        parameter.copy_(parameter.half())
    return model


def _make_decoder(model: Any, context: int) -> Step:
    """Each call gives the logits of the token after `context` others, from a cache just as long."""
    import transformers

    config, generator = model.config, torch.Generator().manual_seed(0)
    cache: Any = transformers.StaticCache(config, max_cache_len=context + 1)
    cache.early_initialization(
        1, config.n_head, config.n_embd // config.n_head, torch.float32, "cpu"
    )
    for layer in cache.layers:
        layer.keys.normal_(generator=generator)
        layer.values.normal_(generator=generator)
    token = torch.randint(config.vocab_size, (1, 1), generator=generator)

    @torch.no_grad()
    def step() -> Any:
        for layer in cache.layers:
            layer.cumulative_length.fill_(context)
        return model(token, cache=cache).logits

    return step


def _make_encoder(model: Any, tokens: int) -> Step:
    generator = torch.Generator().manual_seed(0)
    ids = torch.randint(model.config.vocab_size, (1, tokens), generator=generator)
    return torch.no_grad()(lambda: model(ids).last_hidden_state)


def _compile(model: Any, target: str) -> Any:
    return torch.compile(model, backend="mp", dynamic=False, options={"target": target})


def _compare(
    name: str, make_step: Callable[[Any, int], Step], length: int, settings: Settings
) -> Iterator[Measurement]:
    torch.compiler.reset()
    model = _make_model(name)
    frozen = mpt.freeze(model, "f16", inplace=False)
    ours, eager = make_step(_compile(frozen, settings.target), length), make_step(model, length)
    # Inductor builds the thread count into its code, and Dynamo compiles again for each.
    peers = [Peer("eager", functools.partial(make_step, model, length))]
    expected = eager()
    weights = [w.packed for w in frozen.parameters() if isinstance(w, mpt.FrozenWeight)]
    rows = expected.shape[1]

    def verify(result: torch.Tensor) -> None:
        torch.testing.assert_close(
            result, expected, rtol=0, atol=1e-4 * float(expected.abs().max())
        )

    flops = 2 * rows * sum(packed.shape[0] * packed.shape[1] for packed in weights)
    footprint = sum(packed.nbytes for packed in weights)
    return compare(ours, peers, verify, settings, flops=flops, footprint=footprint)


def _parse_length(arguments: Sequence[str], usage: str, limit: int) -> int:
    length, *excess = parse_sizes(arguments, usage, at_least=1)
    if excess or arguments[1:] or length > limit:
        raise RowError(f"{usage}, up to {limit}")
    return length


def _get_resident_bytes() -> int:
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def _print_memory(side: str, context: str, target: str) -> None:
    """Prints the resident bytes after the imports, and after some tokens."""
    from transformers import GPT2LMHeadModel  # noqa: F401

    imported = _get_resident_bytes()
    model = _make_model("gpt2")
    if side == "mp":
        model = _compile(mpt.freeze(model, "f16"), target)
    step = _make_decoder(model, int(context))
    for _ in range(3):
        step()
    print(imported, _get_resident_bytes())


def _describe_memory(context: int, target: str) -> str:
    (ours_before, ours), (theirs_before, theirs) = (
        map(int, run_child(__name__, side, str(context), target).split())
        for side in ("mp", "eager")
    )
    verdict = f"{'meets' if ours <= _MEMORY_TARGET * theirs else 'MISSES'} {_MEMORY_TARGET}"
    return (
        f"resident {ours / 1e6:.0f} MB, {ours / theirs:.2f} of eager's ({verdict});"
        f" {(ours - ours_before) / (theirs - theirs_before):.2f} beyond the imports"
    )


def _measure_gpt2(arguments: Sequence[str], settings: Settings) -> Iterator[Measurement]:
    context = _parse_length(arguments, "gpt2 CONTEXT", 1023)
    *results, last = _compare("gpt2", _make_decoder, context, settings)
    yield from results
    yield dataclasses.replace(last, note=_describe_memory(context, settings.target))


def _measure_bert(arguments: Sequence[str], settings: Settings) -> Iterator[Measurement]:
    return _compare("bert", _make_encoder, _parse_length(arguments, "bert TOKENS", 512), settings)


WORKLOADS: dict[str, Workload] = {"gpt2": _measure_gpt2, "bert": _measure_bert}

if __name__ == "__main__":
    _print_memory(*sys.argv[1:])
