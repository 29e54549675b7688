"""Average pooling, interpolation and their gradients: weighted sums within each channel."""

import math

import torch

from .balls import Ball, get_accumulator, get_magnitude, get_unit, round_to

FILTERS = [
    name + direction
    for name in [
        *("avg_pool2d", "_adaptive_avg_pool2d", "upsample_linear1d", "upsample_bilinear2d"),
        *("upsample_bicubic2d", "_upsample_bilinear2d_aa", "_upsample_bicubic2d_aa"),
    ]
    for direction in ("", "_backward")
]
# The magnitudes of a cubic filter's weights add up to 1.375 times their sum in each dimension.
CUBIC_GAIN = 2


def apply_filter(bounds, op, result, x, *arguments):
    name, dtype = op.overloadpacket.__name__, result.dtype
    rank, is_gradient = 1 if "1d" in name else 2, name.endswith("backward")
    arguments = [a.double() if torch.is_tensor(a) else a for a in arguments]
    centre, radius = bounds[x]
    high = get_magnitude(centre) + radius
    sizes = [sorted(pair) for pair in zip(x.shape[-rank:], result.shape[-rank:], strict=True)]
    # A gradient adds in its own type.
    unit = get_unit(dtype if is_gradient else get_accumulator(dtype))

    def spread(tensor):
        return tensor.amax(list(range(-rank, 0)), True)

    if "avg_pool" in name:
        kernel = arguments[is_gradient] if name.startswith("avg") else None
        terms = max(kernel) ** 2 if kernel else math.prod(b // a + 2 for a, b in sizes)
        radius = op(radius + math.expm1((terms + 2) * unit) * high, *arguments)
    else:
        # Weights come from rounded positions, and are rounded to `dtype`. So their error is
        # absolute, and any element of the channel may be one that counts.
        taps = 4 if "cubic" in name else 2
        ratio = math.prod(b // a + 1 for a, b in sizes) if is_gradient or "_aa" in name else 1
        error = 8 * max(b for _, b in sizes) * get_unit(get_accumulator(dtype)) + 2 * get_unit(
            dtype
        )
        growth = math.expm1(min(taps**rank * ratio * unit, 99)) + rank * error
        gain = (CUBIC_GAIN if taps == 4 else 1) * spread(op(torch.ones_like(high), *arguments))
        is_odd = ~spread(centre.abs()).isfinite()
        radius = (gain * spread(radius + growth * high)).masked_fill(is_odd, math.inf)
    radius = radius.nan_to_num(math.inf, math.inf).expand(result.shape)
    return round_to(Ball(op(centre, *arguments), radius), dtype)
