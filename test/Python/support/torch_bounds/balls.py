"""A centre and a radius for each element, and what rounding does to them."""

import itertools
import math
from typing import NamedTuple

import torch


class Ball(NamedTuple):
    centre: torch.Tensor
    radius: torch.Tensor

    def forget(self, where):
        return Ball(self.centre, torch.where(where, math.inf, self.radius))

    def contains(self, tensor, slack=1):
        value = widen(tensor.detach())
        is_same = (value == self.centre) | (value.isnan() & self.centre.isnan())
        error = (value.double() - self.centre.double()).abs()
        return is_same | self.radius.isinf() | ((error <= slack * self.radius) & (self.radius > 0))


def widen(tensor):
    return tensor.double() if tensor.is_floating_point() else tensor


def exactly(tensor):
    return Ball(widen(tensor).clone(), torch.zeros(tensor.shape, dtype=torch.float64))


def get_accumulator(dtype):
    return torch.promote_types(dtype, torch.float32)


def get_unit(dtype):
    """The relative error of a rounding. In float64, centres and radii have such errors too."""
    return torch.finfo(dtype).eps * (2 if dtype == torch.float64 else 0.5)


def get_magnitude(tensor):
    return tensor.double().abs().nan_to_num(0, 0)


def round_to(ball, dtype, roundings=1):
    """Adds `roundings` in the accumulator's type, and one more if `dtype` is narrower."""
    info, wide = torch.finfo(dtype), get_accumulator(dtype)
    unit = roundings * get_unit(wide) + (dtype != wide) * get_unit(dtype)
    reach = get_magnitude(ball.centre) + ball.radius
    radius = ball.radius + unit * reach + info.smallest_normal * info.eps
    if roundings > 2:
        # A function may flush what is subnormal.
        radius = radius + torch.finfo(wide).smallest_normal
    if roundings <= 1 and dtype != torch.float64:
        radius = radius.masked_fill((ball.radius == 0) & (ball.centre.to(dtype) == ball.centre), 0)
    radius = radius.masked_fill(~ball.centre.isfinite() & ball.radius.isfinite(), 0)
    return Ball(ball.centre, radius).forget(reach * (1 + unit) > info.max)


def convert(ball, old, new):
    centre, radius = ball
    if old == new:
        return ball
    if new == torch.bool:
        is_open = (radius > 0) & ~(centre.double().abs() > radius)
        return Ball(centre != 0, is_open.double())
    if new.is_floating_point:
        ball = Ball(centre.double(), radius)
        holds = old == torch.bool or (old.is_floating_point and old.itemsize < new.itemsize)
        return ball if holds else round_to(ball, new)
    if old.is_floating_point:
        low, high = (centre - radius).trunc(), (centre + radius).trunc()
        is_known = (low == high) & (centre.abs() < torch.iinfo(new).max)
        return exactly(centre.where(is_known, 0).to(new)).forget(~is_known)
    return Ball(centre.to(new), radius).forget((radius > 0) & (old != torch.bool))


def apply_to_corners(function, balls):
    """Between the corners of a small box, these functions stray no further from the centre."""
    centre = function(*(ball.centre for ball in balls))
    radius = torch.zeros_like(centre)
    ends = [(c - r, c + r) if r.any() else (c,) for c, r in balls]
    for corner in itertools.product(*ends):
        value = function(*corner)
        is_same = (value == centre) | (value.isnan() & centre.isnan())
        distance = (value - centre).abs().nan_to_num(math.inf, math.inf)
        radius = radius.maximum(distance.masked_fill(is_same, 0))
    return Ball(centre, radius).forget(sum(ball.radius for ball in balls).isinf())
