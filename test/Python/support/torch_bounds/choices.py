"""Ops whose results jump: the position of a maximum, and a rounded quotient.

Each rule takes the `Bounds`, the op, its results and its arguments. Where rounding could change the
choice, nothing is known.
"""

import functools
import math

import torch

from .balls import Ball, exactly, get_magnitude, get_unit, round_to


def rank(ball, dim, k, largest):
    """The radius of the first `k` along `dim`, and whether each could swap with a neighbour."""
    centre, radius = (torch.atleast_1d(part).double() for part in ball)
    ordered, radius = centre.sort(dim, largest).values, radius.amax(dim, True)
    edge = torch.zeros_like(radius, dtype=torch.bool)
    is_near = ~(ordered.diff(dim=dim).abs() > 2 * radius)
    is_close = torch.cat([edge, is_near], dim) | torch.cat([is_near, edge], dim)
    return radius, is_close.narrow(dim, 0, k)


def find_extreme(bounds, op, results, x, dim=None, keepdim=False):
    ball, largest = bounds[x], "max" in op.name()
    centres = op(ball.centre, dim, keepdim)
    position = centres if torch.is_tensor(centres) else centres[1]
    flat = Ball(*(part.flatten() for part in ball)) if dim is None else ball
    radius, is_close = rank(flat, dim or 0, 1, largest)
    radius, is_close = radius.view(position.shape), is_close.view(position.shape)
    positions = exactly(position).forget(is_close & (radius > 0))
    return positions if torch.is_tensor(centres) else [Ball(centres[0], radius), positions]


def find_top(bounds, op, results, x, k, dim=-1, largest=True, is_sorted=True):
    """PyTorch leaves the order of equal elements open."""
    values, positions = op(bounds[x].centre, k, dim, largest)
    radius, is_close = rank(bounds[x], dim, k, largest)
    return [Ball(values, radius), exactly(positions).forget(is_close)]


def pool_maximum(bounds, op, results, x, *options):
    centre, radii = bounds[x]
    (best, index), (radius, _) = op(centre, *options), op(radii, *options)
    # Each rival in a window differs from the winner in some bit of its index.
    places = torch.arange(x.shape[-2] * x.shape[-1]).view(x.shape[-2:])
    is_close = radius.isinf()
    for bit in range(places.numel().bit_length()):
        for side in (0, 1):
            rivals = centre.double().masked_fill((places >> bit) % 2 != side, -math.inf)
            is_near = ~(best - op(rivals, *options)[0] > 2 * radius)
            is_close |= is_near & ((index >> bit) % 2 != side)
    return [Ball(best, radius), exactly(index).forget(is_close & (radius > 0))]


def divide(mode, gives_remainder, bounds, op, result, a, b, rounding_mode=None):
    dtype = result.dtype
    a, b = bounds.read(a, dtype), bounds.read(b, dtype)
    is_exact = a.radius + b.radius == 0
    find_rest = torch.remainder if mode == "floor" else torch.fmod
    function = find_rest if gives_remainder else functools.partial(torch.div, rounding_mode=mode)
    if not dtype.is_floating_point:
        return exactly(function(a.centre, b.centre.where(b.centre != 0, 1))).forget(~is_exact)
    quotient, least = a.centre / b.centre, (b.centre.abs() - b.radius).clamp(min=0)
    size = get_magnitude(quotient)
    reach = (a.radius + size * b.radius) / least + 4 * get_unit(dtype) * size
    jumps = ~((quotient - quotient.round()).abs() > reach)
    if gives_remainder or mode == "floor":
        # Both start from fmod, which is exact.
        jumps &= ~(is_exact & (gives_remainder | (reach < 0.5)))
    radius = a.radius + (size + 1) * b.radius if gives_remainder else torch.zeros_like(reach)
    return round_to(Ball(function(a.centre, b.centre), radius), dtype).forget(jumps)


RULES = {
    **dict.fromkeys(["argmax", "argmin", "max.dim", "min.dim"], find_extreme),
    **dict.fromkeys(["max_pool2d_with_indices", "adaptive_max_pool2d"], pool_maximum),
    **dict.fromkeys(["floor_divide", "div.floor"], functools.partial(divide, "floor", False)),
    "div.trunc": functools.partial(divide, "trunc", False),
    "remainder": functools.partial(divide, "floor", True),
    "fmod": functools.partial(divide, "trunc", True),
    "topk": find_top,
}
