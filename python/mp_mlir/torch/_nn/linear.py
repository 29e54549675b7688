"""Linear, and the op `mp::linear`."""

import functools
import math
from typing import Any

import torch
from torch import Tensor

from ..._ops.contractions import matmul
from .._dtypes import choose_accumulator
from .._transforms import refuse_forward_mode
from .frozen import FrozenWeight


class Linear(torch.nn.Linear):
    """`torch.nn.Linear`, summed in f32 or f64 and rounded once. Each call reads the weight anew."""

    def forward(self, input: Tensor) -> Tensor:
        if isinstance(self.weight, FrozenWeight):
            return super().forward(input)
        output: Tensor = linear(input, self.weight, self.bias)
        return output


def _allocate(input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    if weight.ndim != 2 or input.ndim < 1 or input.shape[-1] != weight.shape[1]:
        raise ValueError(
            "input must be [..., K] and weight [N, K], "
            f"but they are {list(input.shape)} and {list(weight.shape)}"
        )
    for name, parameter in (("weight", weight), ("bias", bias)):
        if parameter is not None and parameter.dtype != input.dtype:
            raise TypeError(
                f"{name} must have dtype {input.dtype}, as input has, but has {parameter.dtype}"
            )
    return input.new_empty(*input.shape[:-1], weight.shape[0])


def _as_rows(tensor: Tensor) -> Tensor:
    if tensor.ndim == 2:
        return tensor
    return tensor.reshape(math.prod(tensor.shape[:-1]), tensor.shape[-1])


@torch.library.custom_op("mp::linear", mutates_args=())
def linear(input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    refuse_forward_mode()
    # Autograd lets nobody write to a result that is a view, as ReLU(inplace=True) does.
    output = _allocate(input, weight, bias)
    acc = choose_accumulator(input.dtype)
    matmul(_as_rows(input), weight, bias=bias, acc=acc, transpose_b=True, out=_as_rows(output))
    return output


def _save(ctx: Any, inputs: tuple[Tensor, Tensor, Tensor | None], output: Tensor) -> None:
    input, weight, _ = inputs
    needs_input, needs_weight = ctx.needs_input_grad[:2]
    ctx.save_for_backward(input if needs_weight else None, weight if needs_input else None)


def _differentiate(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    input, weight = ctx.saved_tensors
    needs_input, needs_weight, needs_bias = ctx.needs_input_grad
    rows = _as_rows(grad)
    return (
        linear(grad, weight.T, None) if needs_input else None,
        linear(rows.T, _as_rows(input).T, None) if needs_weight else None,
        rows.sum(0) if needs_bias else None,
    )


def _autocast(device: str, *operands: Tensor | None) -> Any:
    def narrow(operand: Tensor | None) -> Tensor | None:
        if operand is None or not operand.is_floating_point() or operand.dtype == torch.float64:
            return operand
        return operand.to(torch.get_autocast_dtype(device))

    # Autocast's own cache would keep a weight that has changed since.
    narrowed = [narrow(operand) for operand in operands]
    with torch.autocast(device, enabled=False):
        return linear(*narrowed)


linear.register_fake(_allocate)
linear.register_autograd(_differentiate, setup_context=_save)
# `register_autocast` takes one fixed dtype, and not that of the region.
for _device in ("cpu", "cuda"):
    _key = f"Autocast{_device.upper()}"
    torch.library.impl("mp::linear", _key, functools.partial(_autocast, _device))
