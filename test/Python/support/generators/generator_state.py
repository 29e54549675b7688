"""The generator's steps on state and on tables, whose arguments must be valid together."""

import numpy as np

from generators.generator_writer import Writer
from oracle import FLOATS

# The parameters of each, and how many arrays of state it has.
_OPTIMIZERS = {
    "sgd": ([0.125], 0),
    "adagrad": ([0.125, 0.01], 1),
    "rowwise_adagrad": ([0.125, 0.01], 1),
    "rowwise_adagrad_l2": ([0.125, 0.01, 0.25], 1),
    "rowwise_adagrad_decoupled": ([0.125, 0.01, 0.25], 1),
    "adam": ([0.125, 0.9, 0.99, 0.01, 0.25], 2),
}


def _cut(rng, total, count):
    """The `count + 1` ends of pieces of any length, which may be zero."""
    return np.array(
        [0, *np.sort(rng.integers(total + 1, size=max(count - 1, 0))), total][: count + 1]
    )


class StateSteps(Writer):
    def _cache(self, x):
        """Writes x to state and reads another slice, which must outlast a second write."""
        axis, capacity, length = (
            self._rng.integers(len(x.dims)),
            self._add_derived_dim(),
            self._add_dim(),
        )
        before, after = x.dims[:axis], x.dims[axis + 1 :]
        state = self._add_argument(x.dtype, *before, capacity, *after, kind="memref")
        starts = [self._add_argument("index", kind="scalar") for _ in range(3)]
        lengths = (x.dims[axis], length, x.dims[axis])

        def draw(rng, sizes):
            sizes[capacity] = max(sizes[d] for d in lengths) + int(rng.integers(4))
            room = [sizes[capacity] - sizes[d] for d in lengths]
            return {start: int(rng.integers(n + 1)) for start, n in zip(starts, room, strict=True)}

        def write(start):
            self._lines.append(
                f"mp.write_slice {x.name} into {state.name} axis {axis} start {start.name}"
                f" : {self._types([x, state])}"
            )

        self._drawers.append(draw)
        write(starts[0])
        clauses = f"axis {axis} start {starts[1].name} length {self._add_size(length)}"
        y = self._emit(
            "read_slice", [state], clauses, [self._add_value(x.dtype, *before, length, *after)]
        )
        if self._flip(0.3):
            write(starts[2])
        return y

    def _embedding(self, x):
        """Looks up rows as wide as those of x, after any ops of a backward pass."""
        shape = (x.dims[-2] if len(x.dims) == 2 else self._add_dim(), x.dims[-1])
        pooling, pruned = self._pick(["sum", "sum", "mean", "none"]), self._maybe("allow_pruned")
        trains, index = self._flip(0.6), self._pick(["i32", "i64"])
        elements, rows, count = (self._add_derived_dim() for _ in range(3))
        tables = self._add_argument(
            self._pick(FLOATS), elements, kind="memref" if trains else "tensor"
        )
        bags = [
            self._add_argument("i64", self._add_derived_dim(), 3),
            self._add_argument("i64", self._add_derived_dim()),
            self._add_argument(index, count),
            self._add_argument(self._pick(["i32", "i64"]), self._add_derived_dim()),
        ]

        def draw(rng, sizes):
            arrays = _draw_bags(rng, *(sizes[d] for d in shape), pooling, pruned)
            layout = arrays[0]
            sizes[elements] = int(layout[-1, 0] + layout[-1, 1] * layout[-1, 2])
            sizes[rows], sizes[count] = int(layout[:, 1].sum()), len(arrays[2])
            return {v: a.astype(f"int{v.dtype[1:]}") for v, a in zip(bags, arrays, strict=True)}

        self._drawers.append(draw)
        grad = x if len(x.dims) == 2 else self._add_argument(x.dtype, *shape)
        acc, width = self._choose_acc(tables, grad), self._add_size(shape[1])
        batch = f"bags({', '.join(v.name for v in bags)} : {self._types(bags)})"
        options = f"bounds {self._pick(['error', 'warn', 'none'])} {pruned} index {index} acc {acc}"
        pooled = f"pooling {pooling} {options}"
        if pooling == "sum" and self._flip():
            weights = self._add_argument("f32", count)
            pooled = f"weights({weights.name} : {self._type(weights)}) {pooled}"
            gradient = self._add_value("f32", count)
            self.results.append(
                self._emit(
                    "embedding_bag_weights_grad", [tables, grad], f"{batch} {options}", [gradient]
                )
            )
        backward = f"max_width {width} " + self._maybe(
            f"max_gradient {self._add_constant('f64', 0.5)}"
        )
        if self._flip(0.3):
            self._add_rows_grad(grad, f"{backward} {batch} {pooled}", count, acc)
        if trains:
            self._lines.append(
                f"mp.embedding_bag_update {tables.name}, {grad.name} {backward}"
                f" {self._add_optimizer(elements, rows)} {batch} {pooled}"
                f" : {self._types([tables, grad])}"
            )
        clauses = f"columns {width} {batch} {pooled}"
        return self._combine(
            x, self._emit("embedding_bag", [tables], clauses, [self._add_result(*shape)])
        )

    def _add_rows_grad(self, grad, clauses, count, acc):
        used = self._add_value("index", kind="scalar")
        arrays = [self._add_value("i64", count, 2), self._add_value(acc, count, grad.dims[1])]
        self.results += [used, *arrays]
        self._lines.append(
            f"{used.name}, {arrays[0].name}, {arrays[1].name} = mp.embedding_bag_rows_grad"
            f" {grad.name} {clauses} : {self._type(grad)} -> {self._types(arrays)}"
        )

    def _add_optimizer(self, elements, rows):
        """Returns its clauses."""
        name = self._pick(list(_OPTIMIZERS))
        parameters, count = _OPTIMIZERS[name]
        dim = rows if name.startswith("rowwise") else elements
        state = [self._add_argument("f32", dim, kind="memref") for _ in range(count)]
        self._drawers.append(
            lambda rng, sizes: {v: rng.random(sizes[dim], np.float32) for v in state}
        )
        clauses = f"optimizer {name}({', '.join(self._add_constant('f64', p) for p in parameters)})"
        if state:
            clauses += f" state({', '.join(v.name for v in state)} : {self._types(state)})"
        stochastic = self._maybe(f" stochastic {self._add_constant('i64', 7)}")
        step = f" step {self._add_constant('i64', 3)}" if stochastic or name == "adam" else ""
        return clauses + stochastic + step


def _draw_bags(rng, length, columns, pooling, pruned):
    """The layout, features, indices and offsets of a result of shape [length, columns]."""
    count = rng.integers(1, 4)
    if pooling == "none" or (columns % count == 0 and rng.random() < 0.5):
        # Features of one width may share a table.
        widths = np.full(count, columns if pooling == "none" else columns // count)
        features = rng.integers(count, size=count)
    else:
        widths, features = np.diff(_cut(rng, columns, count)), rng.permutation(count)
    rows = rng.integers(1, 12, count)
    ends = np.cumsum(rows * widths + rng.integers(3, size=count))
    layout = np.stack([ends - rows * widths, rows, widths], axis=1)

    # Narrow rows are cheap enough for sums of several groups.
    most = 7000 if columns < 10 else 700
    samples, positions = length, rng.choice([0, 5, 40, most]) if length else 0
    if pooling == "none":
        samples, positions = rng.integers(1, 5), length
    offsets = _cut(rng, positions, count * samples)
    limits = np.repeat(np.repeat(rows[features], samples), np.diff(offsets))
    return layout, features, rng.integers(-1 if pruned else 0, limits), offsets
