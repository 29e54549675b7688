"""The ops that read packed weights, such as `mp::packed_linear`, and their handles."""

import itertools
import re
import weakref
from collections.abc import Sequence
from typing import Any

import torch

from ..._formats.packing import PACKED_FLOATS, PackedFilter, lookup_weights
from ..._native import PackedWeights
from ..._ops.contractions import linear
from ..._ops.convolution import conv
from .._dtypes import choose_accumulator

# Only tensors can be inputs of a graph, so a tensor with a key stands in for the packed weights.
_PACKED: dict[int, PackedWeights] = {}
_KEYS = itertools.count()
_FORMAT = re.compile(
    rf"(\d+)x(\d+)x(?:({'|'.join(PACKED_FLOATS)}), panel16_v1"
    r"|i[48], word16_v1, (?:per_channel|group \d+))",
    re.ASCII,
)


def make_handle(packed: PackedWeights) -> torch.Tensor:
    key = next(_KEYS)
    with torch.inference_mode(False):
        handle = torch.tensor(key, device="cpu")
    _PACKED[key] = packed
    weakref.finalize(handle.untyped_storage(), _PACKED.pop, key)
    return handle


def find_packed(handle: torch.Tensor) -> PackedWeights:
    return _PACKED[handle.item()]  # type: ignore[index]


def get_format(packed: PackedWeights) -> str:
    """What stands between the brackets of its MLIR type."""
    sizes = "{}x{}x{}, {}".format(*packed.shape, packed.dtype, packed.layout)
    if not packed.dtype.startswith("i"):
        return sizes
    return f"{sizes}, {f'group {packed.group_size}' if packed.group_size else 'per_channel'}"


def parse_format(format_: str) -> tuple[int, int, str]:
    match = _FORMAT.fullmatch(format_)
    if not match:
        raise ValueError(f"{format_!r} does not describe packed float weights")
    return int(match[1]), int(match[2]), match[3] or "f32"


@torch.library.custom_op("mp::packed_linear", mutates_args=())
def packed_linear(
    x: torch.Tensor, bias: torch.Tensor | None, handle: torch.Tensor, format: str
) -> torch.Tensor:
    y: torch.Tensor = linear(x, find_packed(handle), bias, acc=choose_accumulator(x.dtype))
    return y


@torch.library.custom_op("mp::packed_conv", mutates_args=())
def packed_conv(
    x: torch.Tensor,
    bias: torch.Tensor | None,
    handle: torch.Tensor,
    format: str,
    kernel: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    channels_last: bool,
) -> torch.Tensor:
    filters = PackedFilter(find_packed(handle), tuple(kernel))
    layout = torch.channels_last if channels_last else torch.contiguous_format
    y: torch.Tensor = conv(
        x.contiguous(memory_format=layout),
        filters,
        bias,
        stride=stride,
        padding=padding,
        dilation=dilation,
        acc=choose_accumulator(x.dtype),
    )
    return y.contiguous(memory_format=layout)


@packed_conv.register_fake
def _make_convolved(x: torch.Tensor, bias: Any, handle: Any, format_: str, *options: Any) -> Any:
    *windows, channels_last = options
    sizes = [
        (size + 2 * padding - dilation * (length - 1) - 1) // stride + 1
        for size, length, stride, padding, dilation in zip(x.shape[2:], *windows, strict=True)
    ]
    for size in sizes:
        torch._check(size > 0, lambda: "the kernel is larger than the padded input")
    layout = torch.channels_last if channels_last else torch.contiguous_format
    shape = x.shape[0], parse_format(format_)[0], *sizes
    return torch.empty(shape, dtype=x.dtype, device=x.device, memory_format=layout)


@torch.library.custom_op("mp::packed_rows", mutates_args=())
def packed_rows(
    indices: torch.Tensor, handle: torch.Tensor, format: str, dtype: torch.dtype
) -> torch.Tensor:
    rows: torch.Tensor = lookup_weights(find_packed(handle), indices, out_dtype=dtype)
    return rows


@torch.library.custom_op("mp::unpack", mutates_args=())
def unpack(handle: torch.Tensor, format: str, dtype: torch.dtype) -> torch.Tensor:
    matrix: torch.Tensor = find_packed(handle).unpack()
    return matrix.to(dtype)


packed_linear.register_fake(lambda x, b, h, f: x.new_empty(*x.shape[:-1], parse_format(f)[0]))
packed_rows.register_fake(lambda i, h, f, t: i.new_empty(*i.shape, parse_format(f)[1], dtype=t))
unpack.register_fake(lambda h, f, t: h.new_empty(parse_format(f)[:2], dtype=t))
