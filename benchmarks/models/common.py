"""What the rows of whole models share."""

import functools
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
