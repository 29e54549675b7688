"""How far arithmetic in a float type can stray from a formula, by running error analysis."""

from dataclasses import dataclass

import numpy as np

from oracle import finfo, rounding_error, widen

# What exp and rsqrt may be off by, in roundings: 4 units in the last place.
_FUNCTION_ROUNDINGS = 8


@dataclass(frozen=True)
class Bounded:
    """An exact value, and the most that computing it in `acc` can be off by."""

    value: np.ndarray
    error: np.ndarray
    acc: str

    @classmethod
    def exact(cls, value, acc):
        value = widen(value)
        return cls(value, np.zeros_like(value), acc)

    @property
    def magnitude(self):
        return np.abs(self.value) + self.error

    def _rounded(self, value, error, times=1):
        error = error + times * rounding_error(np.abs(value) + error, self.acc)
        return Bounded(value, error, self.acc)

    def constant(self, value):
        return self._rounded(np.float64(value), 0)

    def __add__(self, other):
        return self._rounded(self.value + other.value, self.error + other.error)

    def __sub__(self, other):
        return self._rounded(self.value - other.value, self.error + other.error)

    def __mul__(self, other):
        error = self.magnitude * other.error + np.abs(other.value) * self.error
        return self._rounded(self.value * other.value, error)

    def _apply(self, function, roundings):
        """`function` is monotonic."""
        value = function(self.value)
        ends = [np.abs(function(self.value + sign * self.error) - value) for sign in (-1, 1)]
        return self._rounded(value, np.maximum(*ends), roundings)

    def reciprocal(self):
        return self._apply(np.reciprocal, 1)

    def rsqrt(self):
        return self._apply(lambda value: value**-0.5, _FUNCTION_ROUNDINGS)

    def exp(self):
        return self._apply(np.exp, _FUNCTION_ROUNDINGS)

    def sum(self, axis):
        """In any order."""
        growth = np.expm1(self.value.shape[axis] * float(finfo(self.acc).eps) / 2)
        value, error = self.value, self.error + growth * self.magnitude
        return Bounded(value.sum(axis, keepdims=True), error.sum(axis, keepdims=True), self.acc)

    def mean(self):
        return self.sum(-1) * self.constant(1 / self.value.shape[-1])

    def tolerance(self, dtype):
        """For a result that is rounded to `dtype`, and compared with one computed in f64."""
        error = self.error * (1 + float(finfo("f64").eps) / float(finfo(self.acc).eps))
        return error + rounding_error(np.abs(self.value) + error, dtype)
