"""What the rows of whole models share."""

import functools
import warnings
from collections.abc import Callable
from typing import Any

import torch

import mp_mlir.torch as mpt

from ..harness.timing import Peer
from ..harness.worker import Call


def make_model(kind: str, name: str, values: torch.dtype, **sizes: Any) -> Any:
    """A model of transformers in f32, with random weights that are exact in the type `values`."""
    import transformers

    config = transformers.AutoConfig.for_model(name, **sizes)
    model = getattr(transformers, kind).from_config(config).eval().requires_grad_(False)
    for parameter in model.parameters():
        parameter.copy_(parameter.to(values))
    return model


def count_weights(frozen: torch.nn.Module) -> tuple[int, int]:
    """Returns the number of packed weights, and their bytes."""
    weights = [w.packed for w in frozen.parameters() if isinstance(w, mpt.FrozenWeight)]
    return sum(w.shape[0] * w.shape[1] for w in weights), sum(w.nbytes for w in weights)


def make_step(model: Any, x: torch.Tensor) -> Call:
    return torch.no_grad()(lambda: model(x))


def export_onnx(model: Any, name: str, x: torch.Tensor, path: str) -> None:
    """`name` is that of the input."""
    with warnings.catch_warnings():
        # This exporter needs no other package. It is deprecated, and warns of each fixed size.
        warnings.simplefilter("ignore")
        torch.onnx.export(model, (x,), path, input_names=[name], dynamo=False)


def make_cache(model: Any, length: int) -> Any:
    """A static KV cache for one sequence."""
    import transformers

    config = model.config
    heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
    width = config.hidden_size // config.num_attention_heads
    cache: Any = transformers.StaticCache(config, max_cache_len=length)
    cache.early_initialization(1, heads, width, model.dtype, "cpu")
    return cache


def make_decoder(model: Any, cache: Any, seen: int, new: torch.Tensor, **options: Any) -> Call:
    """Each call gives the logits of `new`, from a cache that holds the `seen` tokens before."""

    @torch.no_grad()
    def step() -> Any:
        for layer in cache.layers:
            layer.cumulative_length.fill_(seen)
        return model(new, cache=cache, **options).logits

    return step


def compile_with_mp(model: Any, target: str) -> Any:
    # Dynamo compiles a function only so many times, whatever the model.
    torch.compiler.reset()
    return torch.compile(model, backend="mp", dynamic=False, options={"target": target})


def _compile_with_inductor(make_step: Callable[..., Call], model: Any, *arguments: Any) -> Call:
    from torch._inductor import config

    # Dynamo reads this too, so an option of the one compilation would come too late.
    config.freezing = True
    torch.compiler.reset()
    return make_step(torch.compile(model, dynamic=False), *arguments)


def make_inductor_peer(make_step: Callable[..., Call], model: Any, *arguments: Any) -> Peer:
    """Times `make_step(compiled model, *arguments)`. Freezing lets Inductor pack the weights."""
    make = functools.partial(_compile_with_inductor, make_step, model, *arguments)
    return Peer("Inductor", make, "Inductor")
