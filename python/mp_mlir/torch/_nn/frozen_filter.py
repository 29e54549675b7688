"""A tensor that stands for the packed filters of a convolution."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch._prims_common import suggest_memory_format

from ..._formats.packing import PackedFilter
from . import packed_ops
from .frozen import FrozenWeight

aten = torch.ops.aten


class FrozenFilter(FrozenWeight):
    """The `FrozenWeight` of a convolution, of shape `[F, C, *kernel]`.

    It remembers whether it had the memory format `channels_last`, as results follow that.
    """

    _kernel: tuple[int, ...]
    _channels_last: bool

    @staticmethod
    def __new__(
        cls,  # noqa: ANN001
        handle: torch.Tensor,
        format_: str,
        dtype: torch.dtype,
        kernel: tuple[int, ...],
        channels_last: bool,
    ) -> "FrozenFilter":
        filters, k, _ = packed_ops.parse_format(format_)
        shape = (filters, k // math.prod(kernel), *kernel)
        layout = torch.empty(shape, device="meta", memory_format=_get_format(channels_last))
        self: FrozenFilter = torch.Tensor._make_wrapper_subclass(
            cls, shape, layout.stride(), dtype=dtype, device=handle.device
        )
        self.handle, self._format, self._transposed = handle, format_, False
        self._kernel, self._channels_last = kernel, channels_last
        return self

    def unpack(self) -> torch.Tensor:
        matrix: torch.Tensor = packed_ops.unpack(self.handle, self._format, self.dtype)
        filters = matrix.view(self.shape[0], *self._kernel, self.shape[1]).movedim(-1, 1)
        return filters.clone(memory_format=_get_format(self._channels_last))

    def __reduce_ex__(self, protocol: Any) -> Any:
        packed = PackedFilter(self.packed, self._kernel)
        is_parameter = isinstance(self, torch.nn.Parameter)
        return wrap_filter, (packed, self.dtype, self._channels_last, is_parameter)

    def __deepcopy__(self, memo: dict[int, Any]) -> torch.Tensor:
        copy: torch.Tensor = _convert(self)
        return torch.nn.Parameter(copy, False) if isinstance(self, torch.nn.Parameter) else copy

    def __tensor_flatten__(self) -> tuple[list[str], Any]:
        return ["handle"], (self._format, self.dtype, self._kernel, self._channels_last)

    @staticmethod
    def __tensor_unflatten__(inner: Any, context: Any, shape: Any, strides: Any) -> "FrozenFilter":
        return FrozenFilter(inner["handle"], *context)


def _get_format(channels_last: bool) -> torch.memory_format:
    return torch.channels_last if channels_last else torch.contiguous_format


def has_channels_last(tensor: torch.Tensor) -> bool:
    return suggest_memory_format(tensor) == torch.channels_last


def wrap_filter(
    packed: PackedFilter, dtype: torch.dtype, channels_last: bool, is_parameter: bool
) -> torch.Tensor:
    handle, format_ = packed_ops.make_handle(packed.weights), packed_ops.get_format(packed.weights)
    weight = FrozenFilter(handle, format_, dtype, packed.kernel_size, channels_last)
    return torch.nn.Parameter(weight, requires_grad=False) if is_parameter else weight


def _convert(
    w: FrozenFilter, dtype: Any = None, device: Any = None, memory_format: Any = None, **_: Any
) -> Any:
    if device not in (None, w.device) or not (dtype is None or dtype.is_floating_point):
        return None
    keeps = memory_format in (None, torch.preserve_format)
    channels_last = w._channels_last if keeps else memory_format == torch.channels_last
    return FrozenFilter(w.handle, w._format, dtype or w.dtype, w._kernel, channels_last)


def _convolve(
    x: torch.Tensor,
    w: torch.Tensor,
    bias: torch.Tensor | None,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
) -> Any:
    if isinstance(x, FrozenWeight) or not isinstance(w, FrozenFilter) or transposed or groups != 1:
        return None
    # PyTorch raises the error for mismatched operands.
    if x.dtype != w.dtype or x.ndim != w.ndim or x.shape[1] != w.shape[1]:
        return None
    if bias is not None and (bias.dtype != w.dtype or bias.shape != w.shape[:1]):
        return None
    rank, is_last = len(w._kernel), w._channels_last or has_channels_last(x)
    options = ([*option] * (rank // len(option)) for option in (stride, padding, dilation))
    return packed_ops.packed_conv(x, bias, w.handle, w._format, w._kernel, *options, is_last)


FrozenFilter._handlers = {
    aten.detach.default: _convert,
    aten.alias.default: _convert,
    aten._to_copy.default: _convert,
    aten.convolution.default: _convolve,
}
