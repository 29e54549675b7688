"""Convolutions."""

import torch
from torch import Tensor
from torch.nn import functional

from .case import Bench, Case, Expected, Trial, tensor, write_function

# N, C, the side of the image, and F.
_SMALL = [(2, 16, 9, 24), (1, 3, 11, 5)]
_LARGE = [(32, 64, 56, 64), (32, 512, 7, 512), (1, 128, 28, 128)]


def _conv(dtype: str, *, channels_last: bool, stride: int = 1) -> Case:
    """A 3x3 kernel with a bias. With `channels_last`, the kernel packs the filter too."""

    def store(x: Tensor) -> Tensor:
        return x.movedim(1, -1).contiguous() if channels_last else x

    def convolve(x: Tensor, w: Tensor, bias: Tensor) -> Tensor:
        return functional.conv2d(x, w, bias, stride, 1)

    def make_trial(bench: Bench, n: int, c: int, side: int, f: int) -> Trial:
        x, w = bench.normal(n, c, side, side, dtype=dtype), bench.normal(f, c, 3, 3, dtype=dtype)
        bias = bench.normal(f, dtype=dtype)
        exact = [operand.double() for operand in (x, w, bias)]
        value, magnitude = convolve(*exact), convolve(*map(torch.abs, exact))
        # Tensor cores truncate, which is off by as much as two roundings.
        expected = Expected.of_sum(store(value), store(magnitude), 2 * (9 * c + 2))
        arguments = [store(x), w, bias]
        x = arguments[0].movedim(-1, 1) if channels_last else x
        return Trial(arguments, [expected], lambda: convolve(x, w, bias), 18 * c * value.numel())

    name, image = f"conv_{dtype}_{'nhwc' if channels_last else 'nchw'}", tensor(dtype, 4)
    clauses = f"acc f32 stride [{stride}, {stride}] padding [1, 1, 1, 1]"
    body = f"%y = mp.conv %x, %w, %b {clauses} : {{x}}, {{w}}, {{b}} -> {{y}}"
    if channels_last:
        matrix, packed = tensor(dtype), f"!mp.packed<?x?x{dtype}, panel16_v1>"
        body = (
            f"%m = mp.flatten_filter %w : {{w}} -> {matrix}\n"
            f"  %p = mp.pack_weights %m : {matrix} -> {packed}\n"
            f"  %y = mp.conv %x, %p, %b {clauses} kernel [3, 3] channels_last"
            f" : {{x}}, {packed}, {{b}} -> {{y}}"
        )
    arguments = {"x": image, "w": f"tensor<?x?x3x3x{dtype}>", "b": tensor(dtype, 1)}
    source = write_function(name, arguments, body, {"y": image})
    return Case(name, source, make_trial, _SMALL, _LARGE)


CASES = [_conv("f16", channels_last=True), _conv("bf16", channels_last=False, stride=2)]
