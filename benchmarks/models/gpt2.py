"""GPT-2 from transformers with f16 weights, against eager PyTorch and Inductor in f32.

The weights are random, so nothing is downloaded. Memory is measured in a process for each side,
which is this module.
"""

import dataclasses
import functools
import gc
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

import mp_mlir.torch as mpt

from ..harness.suite import Measurement, RowError, Settings, Table, workload
from ..harness.timing import Peer, compare
from ..harness.worker import Call, run_child
from .common import (
    compile_with_mp,
    count_weights,
    make_cache,
    make_decoder,
    make_inductor_peer,
    make_model,
)

TABLES = [
    Table("GPT-2 token by token, f16 weights (context)", ["gpt2 128", "gpt2 1000"], floor=1.6)
]
_MEMORY_TARGET = 0.7


def _make_model() -> Any:
    return make_model("AutoModelForCausalLM", "gpt2", torch.float16)


def _make_decoder(model: Any, context: int) -> Call:
    """Each call gives the logits of the token after `context` others, from a cache just as long."""
    cache, generator = make_cache(model, context + 1), torch.Generator().manual_seed(0)
    for layer in cache.layers:
        layer.keys.normal_(generator=generator)
        layer.values.normal_(generator=generator)
    token = torch.randint(model.config.vocab_size, (1, 1), generator=generator)
    return make_decoder(model, cache, context, token)


def _compare(context: int, settings: Settings) -> Iterator[Measurement]:
    model = _make_model()
    frozen = mpt.freeze(model, "f16", inplace=False)
    eager = Peer("eager", functools.partial(_make_decoder, model, context))
    expected = eager.make()()

    def verify(result: torch.Tensor) -> None:
        torch.testing.assert_close(
            result, expected, rtol=0, atol=1e-4 * float(expected.abs().max())
        )

    weights, footprint = count_weights(frozen)
    return compare(
        _make_decoder(compile_with_mp(frozen, settings.target), context),
        [eager, make_inductor_peer(_make_decoder, model, context)],
        verify,
        settings,
        flops=2 * weights,
        footprint=footprint,
        verify_peer=verify,
    )


def _get_resident_bytes() -> int:
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def _print_memory(side: str, context: str, target: str) -> None:
    """Prints the resident bytes after the imports, and after some tokens."""
    from transformers import GPT2LMHeadModel  # noqa: F401

    imported = _get_resident_bytes()
    model = _make_model()
    if side == "mp":
        model = compile_with_mp(mpt.freeze(model, "f16"), target)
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


@workload("gpt2", "CONTEXT")
def _measure(settings: Settings, sizes: list[int]) -> Iterator[Measurement]:
    (context,) = sizes
    if context > 1023:
        raise RowError("gpt2 CONTEXT, up to 1023")
    *results, last = _compare(context, settings)
    yield from results
    yield dataclasses.replace(last, note=_describe_memory(context, settings.target))


if __name__ == "__main__":
    _print_memory(*sys.argv[1:])
