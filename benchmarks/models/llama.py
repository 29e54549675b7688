"""A Llama with the sizes of SmolLM2-360M and random weights, against llama.cpp.

Both sides have the same weights. Ours are bf16, or i8 and i4 in groups of 32 with f32 activations,
and go through torch.compile. With Q8_0 and Q4_0, llama.cpp rounds its activations to int8.
"""

import copy
import functools
import tempfile
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

import mp_mlir.torch as mpt

from ..harness import machine
from ..harness.accuracy import make_norm_check
from ..harness.suite import Measurement, Settings, Table, workload
from ..harness.timing import compare
from ..harness.worker import Call
from ..ops.weights import GROUP_SIZE, Grouped
from ..peers import gguf_peer
from .common import compile_with_mp, count_weights, make_cache, make_decoder, make_model

_ENCODINGS = ["BF16", "Q8_0", "Q4_0"]
_SIZES = {
    "hidden_size": 960,
    "intermediate_size": 2560,
    "num_attention_heads": 15,
    "num_key_value_heads": 5,
    "vocab_size": 49152,
    "max_position_embeddings": 8192,
    "tie_word_embeddings": True,
}

TABLES = [
    Table(
        "SmolLM2-360M, prefill, against llama.cpp (layers x tokens)",
        [f"llama 32x256 prefill {encoding}" for encoding in _ENCODINGS],
        geomean=machine.choose_target(2.5, 1.3),
        floor=machine.choose_target(1.3, 1.0),
        slow=True,
    ),
    Table(
        "SmolLM2-360M, decode, against llama.cpp (layers x context)",
        [f"llama 32x{n} decode {encoding}" for encoding in _ENCODINGS for n in (256, 2048)],
        geomean=machine.choose_target(2.0, 1.3),
        floor=machine.choose_target(1.3, 1.0),
        slow=True,
    ),
]


@functools.lru_cache(1)
def _make_models(layers: int, encoding: str) -> tuple[Any, Any]:
    """Returns the model in f32, with weights that the encoding holds exactly, and ours."""
    exact = make_model(
        "AutoModelForCausalLM", "llama", torch.bfloat16, num_hidden_layers=layers, **_SIZES
    )
    if encoding == "BF16":
        return exact, mpt.freeze(copy.deepcopy(exact).bfloat16(), "bf16")
    bits = gguf_peer.BITS[encoding]
    for w in exact.parameters():
        if w.ndim == 2:
            w.copy_(Grouped.quantize(w, bits).dequantize())
    return exact, mpt.freeze(exact, f"i{bits}", group_size=GROUP_SIZE, inplace=False)


def _make_step(model: Any, cache: Any, tokens: Tensor, seen: int) -> Call:
    """Each call gives the last token's logits, from a cache that holds the first `seen` tokens."""
    return make_decoder(model, cache, seen, tokens[None, seen:].clone(), logits_to_keep=1)


@workload("llama", "LAYERSxTOKENS", ["prefill", "decode"], _ENCODINGS)
def _measure(
    settings: Settings, sizes: list[int], phase: str, encoding: str
) -> Iterator[Measurement]:
    layers, length = sizes
    seen, new = (0, length) if phase == "prefill" else (length, 1)
    exact, frozen = _make_models(layers, encoding)
    tokens = torch.randint(exact.config.vocab_size, (seen + new,))
    filled, cache = make_cache(exact, len(tokens)), make_cache(frozen, len(tokens))
    expected = _make_step(exact, filled, tokens, 0)()
    for ours, theirs in zip(cache.layers, filled.layers, strict=True):
        ours.keys[:, :, :seen] = theirs.keys[:, :, :seen]
        ours.values[:, :, :seen] = theirs.values[:, :, :seen]
    count, footprint = count_weights(frozen)
    # The output layer sees only the last token.
    head = exact.config.vocab_size * exact.config.hidden_size
    # Activations of 8 bits, in bf16 or int8, leave about 2%. A wrong layer leaves far more.
    narrowed = make_norm_check(expected, 2**-4)
    with tempfile.TemporaryDirectory() as folder:
        gguf_peer.write(exact, encoding, f"{folder}/model.gguf")
        yield from compare(
            _make_step(compile_with_mp(frozen, settings.target), cache, tokens, seen),
            gguf_peer.make_peers(f"{folder}/model.gguf", tokens, seen),
            narrowed if encoding == "BF16" else make_norm_check(expected, 2**-14),
            settings,
            flops=2 * (new * (count - head) + head),
            # The cache counts as llama.cpp's, in f16.
            footprint=footprint + sum(4 * layer.keys.numel() for layer in cache.layers),
            arithmetic="bf16" if encoding == "BF16" else "int8",
            verify_peer=narrowed,
        )
