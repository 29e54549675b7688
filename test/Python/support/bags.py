"""Random batches, and embedding training in float64 PyTorch."""

from dataclasses import dataclass

import numpy as np
import torch

import mp_mlir as mp
from oracle import normal, widen

# Around each width of a vector step, with two tables that have nothing to read.
SHAPES = [(9, 1), (30, 7), (5, 8), (40, 33), (3, 64), (11, 127), (6, 136), (4, 0)]
FEATURES = [3, 0, 1, 2, 3, 4, 5, 6, 7, 1]


def draw_tables(rng, dtype, shapes=SHAPES):
    return [normal(rng, shape, dtype) for shape in shapes]


def draw_batch(rng, rows, samples, *, longest=6, dtype=np.int32, skipped=0, pruned=False):
    """Returns indices and offsets for features with these numbers of `rows`."""
    lengths = rng.integers(0, longest + 1, (len(rows), samples))
    lengths[np.array(rows) == 0] = 0
    parts = [
        rng.integers(-pruned, max(count, 1), total)
        for count, total in zip(rows, lengths.sum(1), strict=True)
    ]
    indices = np.concatenate([np.full(skipped, 2**30), *parts])
    return indices.astype(dtype), np.append(0, lengths).cumsum().astype(dtype) + skipped


def as_doubles(array):
    return torch.from_numpy(widen(array))


@dataclass
class Model:
    """What EmbeddingTables must compute, from PyTorch's own ops, autograd and optimizers."""

    tables: list
    features: list
    pooling: str = "sum"
    optimizer: object = None

    def __post_init__(self):
        self.tables = [as_doubles(table).requires_grad_() for table in self.tables]
        self.states = [{} for _ in self.tables]
        self.step = 0

    def forward(self, indices, offsets, weights=None):
        indices, offsets = torch.as_tensor(indices).long(), torch.as_tensor(offsets).long()
        samples = (len(offsets) - 1) // len(self.features)
        self.weights = None if weights is None else as_doubles(weights).requires_grad_()
        self.touched = [torch.zeros(len(table), dtype=torch.bool) for table in self.tables]
        parts = []
        for t, number in enumerate(self.features):
            own = offsets[t * samples : (t + 1) * samples + 1]
            span, lengths = slice(own[0], own[-1]), own.diff()
            kept = indices[span] >= 0
            self.touched[number][indices[span][kept]] = True
            rows = self.tables[number][indices[span].clamp(min=0)] * kept[:, None]
            if weights is not None:
                rows = rows * self.weights[span, None]
            if self.pooling != "none":
                bags = torch.repeat_interleave(lengths)
                rows = rows.new_zeros(samples, rows.shape[1]).index_add(0, bags, rows)
            parts.append(rows / lengths.clamp(min=1)[:, None] if self.pooling == "mean" else rows)
        if self.pooling == "none":
            return torch.cat([parts[0].new_zeros(offsets[0], parts[0].shape[1]), *parts])
        return torch.cat(parts, 1)

    def differentiate(self, grad, indices, offsets, weights=None):
        """Sets each table's `grad`, and returns that of the weights."""
        grad = as_doubles(grad)
        if self.optimizer and self.optimizer.max_gradient is not None:
            grad = grad.clamp(-self.optimizer.max_gradient, self.optimizer.max_gradient)
        for table in self.tables:
            table.grad = torch.zeros_like(table)
        self.forward(indices, offsets, weights).backward(grad)
        return None if weights is None else self.weights.grad.numpy()

    def backward(self, *batch):
        result = self.differentiate(*batch)
        self.step += 1
        with torch.no_grad():
            for table, touched, state in zip(self.tables, self.touched, self.states, strict=True):
                if table.numel():
                    self._update(table, touched, state)
        return result

    def _update(self, table, touched, state):
        """Runs a dense optimizer on the touched rows."""
        o, w, g = self.optimizer, table[touched], table.grad[touched]
        names = {mp.SGD: [], mp.Adam: ["exp_avg", "exp_avg_sq"]}.get(type(o), ["sum"])
        for name in names:
            state.setdefault(name, torch.zeros_like(table))
        own = {name: state[name][touched] for name in names}
        if isinstance(o, mp.RowwiseAdagrad):
            is_l2 = o.weight_decay_mode == "l2"
            own["sum"] += (g + is_l2 * o.weight_decay * w).square().mean(1, keepdim=True)
            rate = o.lr / (own["sum"].sqrt() + o.eps)
            w = (1 - (rate if is_l2 else o.lr) * o.weight_decay) * w - rate * g
        else:
            w.grad = g
            dense = self._make_dense([w])
            dense.state[w].update(own, step=torch.tensor(self.step - 1.0))
            dense.step()
        table[touched] = w
        for name in names:
            state[name][touched] = own[name]

    def _make_dense(self, parameters):
        o = self.optimizer
        if isinstance(o, mp.SGD):
            return torch.optim.SGD(parameters, o.lr)
        if isinstance(o, mp.Adagrad):
            return torch.optim.Adagrad(parameters, o.lr, eps=o.eps)
        return torch.optim.AdamW(parameters, o.lr, o.betas, o.eps, o.weight_decay)


def assert_same_state(state, expected):
    assert list(state) == list(expected)
    for name, array in state.items():
        assert np.asarray(array).tobytes() == np.asarray(expected[name]).tobytes(), name
