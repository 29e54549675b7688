"""The norms and softmax, each with its gradient, and what they must give.

Values come from PyTorch in float64, and tolerances from the ops' formulas. Compiling is what takes
time, so the tests share these few kernels and draw many shapes for each.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

import mp_mlir as mp
from bounds import Bounded
from oracle import DTYPES, FLOATS, normal, widen


def _tensor(array):
    return torch.from_numpy(widen(array).copy()).requires_grad_()


@dataclass(frozen=True)
class RowOp:
    """Operands and results are dictionaries of arrays. An absent operand has no entry."""

    dtype: str
    weight: str | None = None
    bias: str | None = None
    axis: int = -1
    eps: float = 1e-5

    def __str__(self):
        parameters = [f"{name}_{dtype}" for name, dtype in self._parameters().items()]
        return "-".join([type(self).__name__, self.dtype, *parameters, f"axis_{self.axis}"])

    @property
    def acc(self):
        return "f64" if self.dtype == "f64" else "f32"

    def _parameters(self):
        return {name: getattr(self, name) for name in ("weight", "bias") if getattr(self, name)}

    def draw(self, rng, shape):
        operands = {name: normal(rng, shape, self.dtype) for name in ("x", "dy")}
        for name, dtype in self._parameters().items():
            operands[name] = normal(rng, shape[self.axis :], dtype)
        return operands

    def check(self, operands, results):
        expected = self.expect(operands, results)
        assert results.keys() == expected.keys()
        for name, (exact, bounded, dtype) in expected.items():
            result, exact = results[name], exact.detach().numpy()
            assert (result.dtype, result.shape) == (DTYPES[dtype], exact.shape), name
            tolerance = bounded.tolerance(dtype).reshape(exact.shape)
            wrong = ~(np.abs(widen(result) - exact) <= tolerance)
            assert not wrong.any(), (
                f"{name} of {operands['x'].shape} is wrong at {np.argwhere(wrong)[:5].tolist()}"
            )


class _Norm(RowOp):
    def options(self, target):
        return {"axis": self.axis, "eps": self.eps, "acc": self.acc, "target": target}

    def _prepare(self, operands):
        """Returns x, dy, weight and bias as tensors, and as bounded matrices."""
        row = operands["x"].shape[self.axis :]
        defaults = {"weight": np.ones(row), "bias": np.zeros(row)}
        arrays = [{**defaults, **operands}[name] for name in ("x", "dy", "weight", "bias")]
        matrices = [Bounded.exact(a.reshape(-1, math.prod(row)), self.acc) for a in arrays]
        return map(_tensor, arrays), matrices


class LayerNorm(_Norm):
    def forward(self, operands, target, **options):
        x, weight, bias = map(operands.get, ("x", "weight", "bias"))
        return mp.layer_norm(x, weight, bias, **self.options(target), **options)

    def run(self, operands, target, place=lambda array: array):
        operands = {name: place(array) for name, array in operands.items()}
        y, mean, variance = self.forward(operands, target, return_stats=True)
        dy, x, weight = map(operands.get, ("dy", "x", "weight"))
        statistics = place(mean), place(variance)
        dx, dweight, dbias = mp.layer_norm_grad(dy, x, *statistics, weight, **self.options(target))
        sums = {"dweight": dweight, "dbias": dbias}
        return {"y": y, "mean": mean, "variance": variance, "dx": dx, **sums}

    def expect(self, operands, _):
        (tx, tdy, tw, tb), (x, dy, w, b) = self._prepare(operands)
        y = functional.layer_norm(tx, tw.shape, tw, tb, self.eps)
        dx, dw, db = torch.autograd.grad(y, (tx, tw, tb), tdy)
        rows = tx.flatten(self.axis)

        # The correction cancels the error of the first mean, whatever that was.
        first = x.mean()
        spread = Bounded.exact(np.abs(x.value - first.value) + first.error, self.acc)
        correction = Bounded(np.zeros_like(first.value), (spread + spread).mean().error, self.acc)
        mean = Bounded.exact(first.value, self.acc) + correction
        d = x - mean
        variance = (d * d).mean()
        r = (variance + x.constant(self.eps)).rsqrt()
        h, u = d * r, dy * w
        return {
            "y": (y, h * w + b, self.dtype),
            "mean": (rows.mean(-1), mean, self.acc),
            "variance": (
                (rows - rows.mean(-1, keepdim=True)).square().mean(-1),
                variance,
                self.acc,
            ),
            "dx": (dx, r * (u - u.mean() - h * (u * h).mean()), self.dtype),
            "dweight": (dw, (dy * h).sum(0), self.weight or self.dtype),
            "dbias": (db, dy.sum(0), self.weight or self.dtype),
        }


class RmsNorm(_Norm):
    def forward(self, operands, target, **options):
        return mp.rms_norm(operands["x"], operands.get("weight"), **self.options(target), **options)

    def run(self, operands, target, place=lambda array: array):
        operands = {name: place(array) for name, array in operands.items()}
        dy, x, weight = map(operands.get, ("dy", "x", "weight"))
        dx, dweight = mp.rms_norm_grad(dy, x, weight, **self.options(target))
        return {"y": self.forward(operands, target), "dx": dx, "dweight": dweight}

    def expect(self, operands, _):
        (tx, tdy, tw, _), (x, dy, w, _) = self._prepare(operands)
        y = functional.rms_norm(tx, tw.shape, tw, self.eps)
        dx, dw = torch.autograd.grad(y, (tx, tw), tdy)

        r = ((x * x).mean() + x.constant(self.eps)).rsqrt()
        h, u = x * r, dy * w
        return {
            "y": (y, h * w, self.dtype),
            "dx": (dx, r * (u - h * (r * (u * x).mean())), self.dtype),
            "dweight": (dw, (dy * h).sum(0), self.weight or self.dtype),
        }


class Softmax(RowOp):
    def options(self, target):
        return {"axis": self.axis, "acc": self.acc, "target": target}

    def forward(self, operands, target, **options):
        return mp.softmax(operands["x"], **self.options(target), **options)

    def run(self, operands, target, place=lambda array: array):
        y = self.forward({"x": place(operands["x"])}, target)
        dx = mp.softmax_grad(place(operands["dy"]), place(y), **self.options(target))
        return {"y": y, "dx": dx}

    def expect(self, operands, results):
        exact = _tensor(operands["x"]).softmax(self.axis)
        # What autograd calls, but on the rounded y that the kernel was given.
        backward = torch.ops.aten._softmax_backward_data
        dx = backward(_tensor(operands["dy"]), _tensor(results["y"]), self.axis, torch.float64)

        # To the bounds, -inf is a logit so low that its exp is 0.
        logits = widen(operands["x"])
        peak = logits.max(self.axis, keepdims=True)
        logits = np.maximum(logits - peak, -1e4)
        e = (Bounded.exact(logits, self.acc) - Bounded.exact(0, self.acc)).exp()
        y, dy = Bounded.exact(results["y"], self.acc), Bounded.exact(operands["dy"], self.acc)
        return {
            "y": (exact, e * e.sum(self.axis).reciprocal(), self.dtype),
            "dx": (dx, y * (dy - (dy * y).sum(self.axis)), self.dtype),
        }


LAYER_NORMS = {
    "bf16": LayerNorm("bf16", "bf16", "bf16"),
    "f16": LayerNorm("f16", "f32", "f16"),
    "f32": LayerNorm("f32"),
    "f64": LayerNorm("f64", "f64", "f32"),
}
RMS_NORMS = [RmsNorm("bf16", "f32"), RmsNorm("f16"), RmsNorm("f32", "f32"), RmsNorm("f64", "f64")]
SOFTMAXES = [Softmax(dtype) for dtype in FLOATS]
ROW_OPS = [*LAYER_NORMS.values(), *RMS_NORMS, *SOFTMAXES]


def row_shapes(rng):
    """(M, N): every length around the edges of a few vectors, then more rows than a block."""
    for n in [1, 2, 3, *(edge + step for edge in (8, 16, 32, 64, 128) for step in (-1, 0, 1))]:
        yield int(rng.integers(1, 10)), n
    yield from [(3, 1001), (2, 4099), (531, 35)]
