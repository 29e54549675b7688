"""Opts out of the PyTorch transforms that would give wrong results."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch

_Function = TypeVar("_Function", bound=Callable[..., Any])


def uncompiled(function: _Function) -> _Function:
    """Makes each call a graph break."""
    wrapped: _Function = torch.compiler.disable(function)  # type: ignore[no-untyped-call]
    return wrapped


def refuse_forward_mode() -> None:
    """PyTorch would give the result of a custom op a tangent of zero."""
    if torch.autograd.forward_ad._current_level >= 0:
        raise NotImplementedError("the modules of mp_mlir.torch have no forward-mode derivatives")
