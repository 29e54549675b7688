"""Our forms of the composite ops whose arithmetic depends on the layout, or changes in tracing.

Dynamo has traced PyTorch's own form by then, so the operands are valid, and the code that follows
may count on the layout of that form's result.
"""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._decomp.decompositions import upsample_compute_output_size
from torch.fx.experimental.symbolic_shapes import guard_or_false
from torch.utils._python_dispatch import is_traceable_wrapper_subclass

aten = torch.ops.aten

_KEY = torch._C.DispatchKey.CompositeImplicitAutograd
_AUTOGRAD = torch._C.DispatchKey.Autograd
_ATTENTION_RANK = 4
_INTERPOLATIONS = [
    *(getattr(aten, f"upsample_nearest{rank}d") for rank in (1, 2, 3)),
    *(getattr(aten, f"_upsample_nearest_exact{rank}d") for rank in (1, 2, 3)),
    aten.upsample_linear1d,
    aten.upsample_bilinear2d,
    aten.upsample_bicubic2d,
    aten.upsample_trilinear3d,
]


def _is_ordinary(x: Tensor) -> bool:
    return x.is_cpu and x.layout == torch.strided and not is_traceable_wrapper_subclass(x)


def _linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Any:
    """PyTorch rounds before it adds the bias, unless the input is a matrix or contiguous."""
    if (
        bias is None
        or bias.dtype != input.dtype
        or any(size != 1 for size in bias.shape[:-1])
        or input.ndim == 2
        or weight.ndim != 2
        or weight.layout != torch.strided
        or not _is_ordinary(input)
    ):
        return aten.linear.default._op_dk(_KEY, input, weight, bias)
    *batch, width = input.shape
    rows = torch.addmm(bias.flatten(), input.reshape(math.prod(batch), width), weight.t())
    return aten._unsafe_view(rows, [*batch, weight.shape[0]])


def _raise_rank(x: Tensor) -> Tensor:
    return x[(None,) * (_ATTENTION_RANK - x.ndim)] if x.ndim < _ATTENTION_RANK else x


def _conform_heads(x: Tensor, batch: Any) -> Tensor:
    x = _raise_rank(x)
    if x.stride(-1) != 1:
        x = x.clone(memory_format=torch.contiguous_format)
    is_shared = guard_or_false(x.shape[0] == 1) and not guard_or_false(batch == 1)
    return x.expand(batch, -1, -1, -1) if is_shared else x


def _attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    *args: Any,
    **kwargs: Any,
) -> Any:
    """PyTorch keeps attention whole only at rank 4, with one batch size and contiguous rows."""

    def attend(*operands: Tensor | None) -> Any:
        op = aten.scaled_dot_product_attention.default
        return op._op_dk(_KEY, *operands, dropout_p, *args, **kwargs)

    heads = (query, key, value)
    original = attend(*heads, attn_mask)
    if dropout_p or original.ndim > _ATTENTION_RANK or not all(map(_is_ordinary, heads)):
        return original
    sizes = [x.shape[0] for x in heads if x.ndim == _ATTENTION_RANK]
    batch = next((size for size in sizes if not guard_or_false(size == 1)), 1)
    operands = [_conform_heads(x, batch) for x in heads]
    mask = attn_mask if attn_mask is None or attn_mask.ndim == 2 else _raise_rank(attn_mask)
    if mask is attn_mask and all(new is old for new, old in zip(operands, heads, strict=True)):
        return original
    # The original only tells the layout now, and is removed as dead code.
    result = attend(*operands, mask).view(original.shape)
    return result.contiguous() if original.is_contiguous() else result


def _pad_circular(x: Tensor, pad: Sequence[int]) -> Any:
    """PyTorch copies within the result, which regions cannot."""
    if not _is_ordinary(x) or any(width < 0 for width in pad):
        return aten._pad_circular.default._op_dk(_KEY, x, pad)
    for i, (low, high) in enumerate(zip(pad[::2], pad[1::2], strict=True)):
        dim = -1 - i
        x = torch.cat([x.narrow(dim, x.shape[dim] - low, low), x, x.narrow(dim, 0, high)], dim)
    return x.contiguous()


def _keep_whole(interpolation: Any) -> Callable[..., Any]:
    """Tracing would take it apart into lookups, which pick other pixels than PyTorch's kernel."""

    def interpolate(x: Tensor, sizes: Sequence[int] | None, *options: Any) -> Any:
        *corners, factors = options
        sizes = upsample_compute_output_size(x.shape, sizes, factors)  # type: ignore[no-untyped-call]
        return interpolation.default(x, sizes, *corners, *(factors or ()))

    return interpolate


COMPOSITES: dict[Any, Any] = {
    aten.linear.default: _linear,
    aten.scaled_dot_product_attention.default: _attend,
    aten._pad_circular.default: _pad_circular,
    **{interpolation.vec: _keep_whole(interpolation) for interpolation in _INTERPOLATIONS},
}


KEPT_WHOLE = [interpolation.default for interpolation in _INTERPOLATIONS]


@contextlib.contextmanager
def override_composites(*, exports: bool = False) -> Iterator[None]:
    """Autograd takes these ops apart before a table of decompositions would see them.

    Only tracing reads `py_kernels`, and Dynamo compiles one frame at a time. `torch.export`
    replaces the composite kernels by those of its table, and fails if one is missing.
    """
    saved = {op: op.py_kernels for op in [*COMPOSITES, *KEPT_WHOLE]}
    try:
        for op, kernels in saved.items():
            hidden = {_AUTOGRAD} if exports else {_AUTOGRAD, _KEY}
            op.py_kernels = {key: kernels[key] for key in kernels.keys() - hidden}
            if op in COMPOSITES and not exports:
                op.py_kernels[_KEY] = COMPOSITES[op]
            op._dispatch_cache.clear()
        yield
    finally:
        for op, kernels in saved.items():
            op.py_kernels = kernels
            op._dispatch_cache.clear()
