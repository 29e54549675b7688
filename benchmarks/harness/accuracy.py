"""Checks results against float64, so that no wrong answer is timed."""

import math
from collections.abc import Callable
from typing import Any

import torch

Check = Callable[[torch.Tensor], None]


def make_product_check(
    a: torch.Tensor, b: torch.Tensor, bias: torch.Tensor | None, dtype: torch.dtype
) -> Check:
    """Returns a check that a result is `a @ b + bias`, summed in f32 and rounded to `dtype`.

    The terms must have random signs. A partial sum is then within a few `magnitude / sqrt(K)`, and
    so is what each of K roundings acts on. The bound for all terms would pass any long sum.
    """
    a, b = a.double(), b.double()
    exact, magnitude = a @ b, a.abs() @ b.abs()
    if bias is not None:
        exact, magnitude = exact + bias, magnitude + bias.abs()
    k = a.shape[-1]
    return make_check(exact, magnitude, min(k + 1, 4 * math.isqrt(k) + 32), dtype)


def make_check(
    exact: torch.Tensor, magnitude: torch.Tensor, roundings: int, dtype: torch.dtype
) -> Check:
    """Returns a check that a result is `exact`, computed in f32 and rounded to `dtype`.

    `magnitude` is what `exact` would be if no terms cancelled. A term is off by at most
    `roundings` roundings to f32.
    """
    bound = math.expm1(roundings * 2.0**-24) * magnitude
    info = torch.finfo(dtype)
    bound += (exact.abs() + bound).clamp(min=info.tiny) * info.eps / 2

    def verify(result: torch.Tensor) -> None:
        if result.dtype != dtype or result.shape != exact.shape:
            raise AssertionError(f"the result is {result.dtype} of {list(result.shape)}")
        wrong = int((~((result - exact).abs() <= bound)).sum())
        if wrong:
            raise AssertionError(f"{wrong} of {result.numel()} results are wrong")

    return verify


def make_norm_check(expected: torch.Tensor, tolerance: float) -> Callable[[Any], None]:
    """Returns a check of the relative error in the L2 norm, where no bound for an element is known.

    It suits a whole model, and a peer that narrows its operands.
    """

    def verify(result: Any) -> None:
        difference = torch.as_tensor(result).double().reshape(expected.shape) - expected
        if not (error := float(difference.norm() / expected.double().norm())) <= tolerance:
            raise AssertionError(f"the result is off by {error:.2g}, more than {tolerance:.2g}")

    return verify


def share_wrong(result: Any, exact: torch.Tensor, slack: int) -> float:
    """Returns the share of the integers in `result` that are more than `slack` from `exact`."""
    values = torch.as_tensor(result)
    if values.is_quantized:
        values = values.int_repr()
    if values.dtype != exact.dtype or values.shape != exact.shape:
        raise AssertionError(f"the result is {values.dtype} of {list(values.shape)}")
    return float(((values.long() - exact.long()).abs() > slack).double().mean())
