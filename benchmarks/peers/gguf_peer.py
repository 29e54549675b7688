"""llama.cpp as a peer, on a GGUF file with the same weights as a Llama of transformers."""

import ctypes
import functools
import logging
import weakref
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..harness.timing import Peer
from ..harness.worker import Call
from ..ops.weights import Grouped

BITS = {"Q8_0": 8, "Q4_0": 4}


def _encode(w: Tensor, encoding: str) -> Tensor:
    """Returns the bytes of each row. Nothing is lost if `w` came from that encoding."""
    if encoding == "BF16":
        return w.bfloat16().view(torch.uint8)
    codes, scales = Grouped.quantize(w, BITS[encoding])
    if encoding == "Q4_0":
        low, high = (codes + 8).view(torch.uint8).chunk(2, -1)
        codes = low | high << 4
    return torch.cat([scales.view(torch.uint8), codes.view(torch.uint8)], -1).flatten(1)


def write(model: Any, encoding: str, path: str) -> None:
    import gguf

    config, writer = model.config, gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_vocab_size(config.vocab_size)
    writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, w in model.named_parameters():
        stored = names.get_name(name, try_suffixes=[".weight"])
        if w.ndim == 1:
            writer.add_tensor(stored, w.numpy())
            continue
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp rotates neighbours in a head, and transformers rotates its two halves.
            w = w.unflatten(0, (-1, 2, config.head_dim // 2)).transpose(1, 2).flatten(0, 2)
        kind = gguf.GGMLQuantizationType[encoding]
        writer.add_tensor(stored, _encode(w, encoding).numpy(), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _make_step(path: str, tokens: Tensor, seen: int, flash_attention: bool) -> Call:
    """Each call gives the last token's logits, from a cache that holds the first `seen` tokens."""
    import llama_cpp as api

    logging.getLogger("llama-cpp-python").setLevel(logging.CRITICAL)
    api.llama_backend_init()
    model = api.llama_model_load_from_file(path.encode(), api.llama_model_default_params())
    if not model:
        raise RuntimeError(f"llama.cpp cannot load {path}")
    options = api.llama_context_default_params()
    options.n_ctx = options.n_batch = max(len(tokens), options.n_ubatch)
    options.n_threads = options.n_threads_batch = torch.get_num_threads()
    options.flash_attn_type = int(flash_attention)
    context = api.llama_init_from_model(model, options)
    cache = api.llama_get_memory(context)
    vocabulary = api.llama_vocab_n_tokens(api.llama_model_get_vocab(model))

    def decode(ids: ctypes.Array[Any]) -> None:
        if status := api.llama_decode(context, api.llama_batch_get_one(ids, len(ids))):
            raise RuntimeError(f"llama_decode returned {status}")

    old, new = ((api.llama_token * len(x))(*x.tolist()) for x in (tokens[:seen], tokens[seen:]))
    if seen:
        decode(old)

    def step() -> Any:
        api.llama_memory_seq_rm(cache, 0, seen, -1)
        decode(new)
        return np.ctypeslib.as_array(api.llama_get_logits_ith(context, -1), [vocabulary])

    def free() -> None:
        api.llama_free(context)
        api.llama_model_free(model)

    weakref.finalize(step, free)
    return step


def make_peers(path: str, tokens: Tensor, seen: int) -> list[Peer]:
    return [
        Peer(name, functools.partial(_make_step, path, tokens, seen, flash), "llama.cpp")
        for name, flash in [("llama.cpp", False), ("llama.cpp, flash", True)]
    ]
