"""What a convolution must give: the matrix product of its windows, from NumPy."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Layer:
    """The shapes have their channels first."""

    x: tuple[int, ...]
    w: tuple[int, ...]
    stride: tuple[int, ...] | int = 1
    padding: tuple[tuple[int, int], ...] | int = 0
    dilation: tuple[int, ...] | int = 1

    @property
    def groups(self):
        return self.x[1] // self.w[1] if self.w[1] else 1

    @property
    def options(self):
        return {key: getattr(self, key) for key in ("stride", "padding", "dilation", "groups")}

    def unfold(self, x, fill=0):
        """Returns `[N, *positions, groups, K]`, with K in the order (kh, kw, c)."""
        count = x.ndim - 2
        sides = np.broadcast_to(self.padding, (count, 2))
        padded = np.pad(x, [(0, 0), (0, 0), *sides], constant_values=fill)
        stride, dilation = (np.broadcast_to(n, count) for n in (self.stride, self.dilation))
        spans = (np.array(self.w[2:]) - 1) * dilation + 1
        windows = np.lib.stride_tricks.sliding_window_view(padded, spans, range(2, x.ndim))
        windows = windows[:, :, *(slice(None, None, n) for n in (*stride, *dilation))]
        grouped = windows.reshape(len(x), self.groups, self.w[1], *windows.shape[2:])
        terms = np.moveaxis(grouped, (1, 2), (1 + count, -1))
        return terms.reshape(*terms.shape[: 2 + count], np.prod(self.w[1:]))

    def flatten(self, w):
        """Returns `[groups, F / groups, K]`."""
        shape = self.groups, len(w) // self.groups, np.prod(self.w[1:])
        return np.moveaxis(w, 1, -1).reshape(shape)

    def convolve(self, x, w):
        """In the type of the operands, and in any order."""
        sums = np.einsum("...gk,gfk->...gf", self.unfold(x), self.flatten(w))
        return np.moveaxis(sums.reshape(*sums.shape[:-2], len(w)), -1, 1)


def per_filter(values, layer):
    """Broadcasts over a result."""
    return np.reshape(values, (-1,) + (1,) * (len(layer.x) - 2))


def to_last(array):
    return np.ascontiguousarray(np.moveaxis(array, 1, -1))


LAYERS = {
    "3x3": Layer((2, 9, 7, 10), (19, 9, 3, 3), padding=1),
    "1x1": Layer((1, 70, 3, 5), (33, 70, 1, 1)),
    "uneven": Layer((2, 3, 11, 12), (5, 3, 2, 4), (3, 2), ((0, 3), (5, 1)), (2, 3)),
    "1-D": Layer((3, 20, 21), (17, 20, 5), 2, ((4, 0),)),
    "groups": Layer((2, 12, 6, 5), (6, 4, 3, 2), padding=1),
    "multiplier": Layer((1, 3, 19), (6, 1, 3), dilation=2),
    "depthwise": Layer((2, 18, 9, 20), (18, 1, 3, 3), (2, 1), 1),
}
