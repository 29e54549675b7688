"""EmbeddingTables."""

import functools
import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Self, get_args

import numpy as np
from numpy.typing import NDArray

from .._cuda import is_on_device
from .._memory import (
    assign,
    duplicate,
    get_dtype,
    is_tensor,
    may_share_memory,
    view_anywhere,
    view_as_numpy,
    view_as_tensor,
)
from .._native import MemoryLock
from .._validation import (
    FLOATS,
    as_choice,
    as_dtype,
    as_flag,
    as_integer,
    as_real,
    as_seed,
    as_text,
)
from . import bag_kernels
from .arena import Arena
from .optimizers import Optimizer

Pooling = Literal["sum", "mean", "none"]
Bounds = Literal["error", "warn", "ignore", "none"]
RowFormat = Literal["u8", "u4"]


class EmbeddingTables:
    """Tables that one kernel looks up, and one kernel trains in place.

    With T features and B samples, `offsets` has `T * B + 1` elements, and bag `(t, b)` is
    `indices[offsets[t * B + b] : offsets[t * B + b + 1]]`. Each may be i32 or i64.

    Any thread may call any method. Lookups run side by side, and an update runs alone.

    Args:
        tables: `[rows, D]` arrays of one dtype, which are copied into one buffer. That, and the
            optimizer's state, are on a CUDA device if the first table is.
        pooling: "sum" and "mean" give `[B, sum of the features' D]`. "none" gives a row for each
            index, and needs one D.
        feature_to_table: The table of each feature. By default each table is one feature.
        optimizer: What `backward` applies.
        bounds: "error" raises before anything is written. "warn" and "ignore" take row 0 for a
            bad index, and repair the offsets. With "none", bad input may corrupt memory.
        acc: The accumulator's type.
        out_dtype: The type of what `forward` returns.
        allow_pruned: Index -1 is skipped.
        stochastic_rounding, seed: Round updated weights so that their mean is exact.
        row_format: The tables are bytes in PyTorch's 8-bit or 4-bit row format, for inference.
        target: "host", an LLVM x86 CPU name such as "x86-64-v3", or a chip such as "sm_90".
    """

    def __init__(
        self,
        tables: Iterable[Any],
        *,
        pooling: Pooling = "sum",
        feature_to_table: Sequence[int] | None = None,
        optimizer: Optimizer | None = None,
        bounds: Bounds = "error",
        acc: object = "f32",
        out_dtype: object = "f32",
        allow_pruned: bool = False,
        stochastic_rounding: bool = False,
        seed: int = 0,
        row_format: RowFormat | None = None,
        target: str = "host",
    ) -> None:
        self._options = bag_kernels.Options(
            pooling=as_choice("pooling", pooling, get_args(Pooling)),
            bounds=as_choice("bounds", bounds, get_args(Bounds)),
            allow_pruned=as_flag("allow_pruned", allow_pruned),
            acc=as_dtype("acc", acc, FLOATS),
            out_dtype=as_dtype("out_dtype", out_dtype, FLOATS),
            row_format=(
                None
                if row_format is None
                else as_choice("row_format", row_format, get_args(RowFormat))
            ),
        )
        self._target = as_text("target", target)
        seed = as_seed(seed)
        self._seed = seed if as_flag("stochastic_rounding", stochastic_rounding) else None
        if optimizer is not None and not isinstance(optimizer, Optimizer):
            raise TypeError(
                "optimizer must be mp.SGD, mp.Adagrad, mp.RowwiseAdagrad, mp.Adam or None, "
                f"but is {optimizer!r}"
            )
        if optimizer is not None and row_format is not None:
            raise ValueError("optimizer must be None with a row_format, which is for inference")
        self._optimizer = optimizer

        self._arena = tables if isinstance(tables, Arena) else Arena.copy(tables)
        self._check_dtype()
        widths = [self._get_width(i, shape) for i, shape in enumerate(self._arena.shapes)]
        rows = [shape[0] for shape in self._arena.shapes]
        self._layout = np.array([self._arena.starts, rows, widths], np.int64).T.copy()
        self._features = _as_features(feature_to_table, len(widths))
        used = [widths[table] for table in self._features]
        if pooling == "none" and len(set(used)) > 1:
            raise ValueError(
                f"pooling 'none' needs one width, but the tables have {sorted(set(used))}"
            )
        self._columns = used[0] if pooling == "none" else sum(used)
        self._max_width = max(used)

        self._step = np.zeros((), np.int64)
        self._states: dict[str, Arena] = {}
        if optimizer is not None:
            self._states = {
                name: self._arena.make_state(optimizer.is_rowwise) for name in optimizer.state_names
            }

    @classmethod
    def from_buffer(cls, flat: Any, shapes: Iterable[tuple[int, int]], **options: Any) -> Self:
        """Adopts `flat`, which holds the tables of `shapes` one after another, without a copy."""
        return cls(Arena.adopt(flat, shapes), **options)

    @property
    def tables(self) -> "_Views":
        """Writable views of the tables, of the library that they came from."""
        return self._views

    @functools.cached_property
    def _views(self) -> "_Views":
        return _Views(self._arena)

    @property
    def optimizer(self) -> Optimizer | None:
        """Its fields, such as `lr`, may be set between steps."""
        return self._optimizer

    @property
    def step(self) -> int:
        """How many calls of `backward` have updated the tables."""
        return int(self._step)

    def forward(
        self, indices: Any, offsets: Any, per_sample_weights: Any = None, *, out: Any = None
    ) -> Any:
        """Returns the pooled rows. An empty bag gives zeros."""
        batch = self._describe_batch(indices, offsets, per_sample_weights)
        operands = (*batch, self._arena.flat, self._columns)
        return bag_kernels.forward(operands, (self._options,), self._target, out)

    def backward(
        self, grad: Any, indices: Any, offsets: Any, per_sample_weights: Any = None
    ) -> Any:
        """Updates each distinct row once, given the gradient of what `forward` returned.

        Returns the gradient of `per_sample_weights`, from the tables before the update, or None.
        """
        if self._optimizer is None:
            raise ValueError(
                "backward needs an optimizer: pass one such as mp.SGD(0.1), or use row_gradients"
            )
        rule, parameters = self._optimizer.get_rule()
        operands = (
            *self._describe_batch(indices, offsets, per_sample_weights),
            *(grad, self._max_width, self._optimizer.get_limit(), self._seed),
            *(self._arena.flat, self._step, *(state.flat for state in self._states.values())),
            *parameters.values(),
        )
        kernel = bag_kernels.get_backward(rule, tuple(parameters), tuple(self._states))
        return kernel(operands, (self._options,), self._target, None)

    def row_gradients(
        self,
        grad: Any,
        indices: Any,
        offsets: Any,
        per_sample_weights: Any = None,
        *,
        max_gradient: float | None = None,
    ) -> tuple[Any, Any]:
        """Returns the distinct rows and their summed gradients, and changes nothing.

        The first is `[count, 2]`: table and row, sorted. The second is `[count, greatest D]` in
        `acc`, with zeros beyond a table's own D. `max_gradient` clamps `grad` first; the
        optimizer plays no part.
        """
        batch = self._describe_batch(indices, offsets, per_sample_weights)
        limit = None if max_gradient is None else as_real("max_gradient", max_gradient)
        operands = (*batch, grad, self._max_width, limit)
        count, rows, sums = bag_kernels.row_gradients(
            operands, (self._options,), self._target, None
        )
        return rows[:count], sums[:count]

    def state_dict(self, *, tables: bool = True, copy: bool = True) -> dict[str, Any]:
        """Returns the optimizer's state, the step and perhaps the tables, as copies or views."""
        state = self._list_state(tables)
        if copy:
            with self._lock(writes=False):
                state = {name: duplicate(x) for name, x in state.items()}
        if not is_tensor(self._arena.flat):
            return state
        return {name: x if is_tensor(x) else view_as_tensor(x) for name, x in state.items()}

    def load_state_dict(self, state: Mapping[str, Any], *, tables: bool = True) -> None:
        """Takes what `state_dict` returned. If any entry is wrong, nothing changes."""
        if not isinstance(state, Mapping):
            raise TypeError(f"state must be a mapping, but is {type(state).__name__}")
        own = self._list_state(tables)
        for fault, names in (
            ("lacks", [name for name in own if name not in state]),
            ("has the unknown", [name for name in state if name not in own]),
        ):
            if names:
                more = f" and {len(names) - 3} more" if len(names) > 3 else ""
                raise ValueError(f"state {fault} {', '.join(map(repr, names[:3]))}{more}")
        buffers = [arena.view() for arena in (self._arena, *self._states.values())]
        if not is_on_device(buffers[0]) and not buffers[0].flags.writeable:
            raise ValueError("the tables must be writable, but are read-only")
        given = {}
        for name, target in own.items():
            entry = state[name]
            # A checkpoint that was loaded onto a device has its step there too.
            if name == "step" and is_tensor(entry) and entry.is_cuda:
                entry = entry.cpu()
            view = view_anywhere if is_on_device(target) else view_as_numpy
            array = view(f"state[{name!r}]", entry)
            # np.save stores bf16 as raw 2-byte values.
            if str(array.dtype) == "|V2" and get_dtype(target).name == "bfloat16":
                array = array.view("bfloat16")
            if get_dtype(array) != get_dtype(target):
                raise TypeError(
                    f"state[{name!r}] must have dtype {get_dtype(target)}, but has {array.dtype}"
                )
            if tuple(array.shape) != tuple(target.shape):
                raise ValueError(
                    f"state[{name!r}] must have shape {list(target.shape)}, "
                    f"but has {list(array.shape)}"
                )
            is_ours = any(may_share_memory(array, buffer) for buffer in buffers)
            given[name] = duplicate(array) if is_ours else array
        if not 0 <= given["step"] < 2**62:
            raise ValueError(f"state['step'] must be from 0 up to 2^62, but is {given['step']}")
        with self._lock(writes=True):
            for name, target in own.items():
                assign(target, given[name])

    def __getstate__(self) -> dict[str, Any]:
        # Copies of the views would no longer be views.
        state = {name: value for name, value in vars(self).items() if name != "_views"}
        # A pickler reads the arrays after this returns, when another thread may be updating them.
        # Shared memory must stay shared.
        flat = self._arena.flat
        is_shared = is_on_device(flat) or (is_tensor(flat) and flat.is_shared())
        if self._optimizer is None or is_shared or threading.active_count() == 1:
            return state
        with self._lock(writes=False):
            return state | {
                "_arena": self._arena.duplicate(),
                "_states": {name: arena.duplicate() for name, arena in self._states.items()},
                "_step": self._step.copy(),
            }

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __repr__(self) -> str:
        return (
            f"<EmbeddingTables: {len(self._layout)} table(s) of {get_dtype(self._arena.view())}, "
            f"{len(self._features)} feature(s), pooling {self._options.pooling!r}>"
        )

    def _lock(self, *, writes: bool) -> MemoryLock:
        """The reader-writer lock that kernels take on the tables and the optimizer's state."""
        arenas = (self._arena, *self._states.values())
        return MemoryLock([self._step, *(arena.flat for arena in arenas)], writes=writes)

    def _describe_batch(self, indices: Any, offsets: Any, weights: Any) -> tuple[Any, ...]:
        """The operands that every kernel starts with."""
        return indices, offsets, weights, self._layout, self._features

    def _list_state(self, tables: bool) -> dict[str, Any]:
        arenas = {"tables": self._arena, **self._states} if tables else self._states
        views = {
            f"{name}.{i}": array
            for name, arena in arenas.items()
            for i, array in enumerate(arena.split(arena.view()))
        }
        return {**views, "step": self._step}

    def _check_dtype(self) -> None:
        has_format = bool(self._options.row_format)
        name = f"{'with' if has_format else 'without'} a row_format, the tables' dtype"
        dtype = as_dtype(name, get_dtype(self._arena.view()), ["u8"] if has_format else FLOATS)
        bag_kernels.verify_tables(dtype, self._options)

    def _get_width(self, table: int, shape: Sequence[int]) -> int:
        if not self._options.row_format:
            return shape[1]
        trailer, per_byte = (8, 1) if self._options.row_format == "u8" else (4, 2)
        if shape[1] < trailer:
            raise ValueError(
                f"a row of table {table} must end in {trailer} bytes of scale and bias, "
                f"but has only {shape[1]}"
            )
        return (shape[1] - trailer) * per_byte


class _Views(tuple[Any, ...]):
    """Assigning to an entry writes that table."""

    def __setitem__(self, index: int, values: Any) -> None:
        table = self[as_integer("the index of a table", index)]
        shape = list(getattr(values, "shape", ()))
        if shape != list(table.shape):
            raise ValueError(f"table {index} must keep its shape {list(table.shape)}, not {shape}")
        table[...] = values


def _as_features(feature_to_table: Iterable[int] | None, count: int) -> NDArray[np.int64]:
    if feature_to_table is None:
        return np.arange(count, dtype=np.int64)
    if not isinstance(feature_to_table, Iterable):
        raise TypeError(f"feature_to_table must be a list of integers, but is {feature_to_table!r}")
    tables = [as_integer(f"feature_to_table[{t}]", i) for t, i in enumerate(feature_to_table)]
    if not tables:
        raise ValueError("feature_to_table must have at least one feature")
    for feature, table in enumerate(tables):
        if not 0 <= table < count:
            raise ValueError(
                f"feature_to_table[{feature}] must be from 0 to {count - 1}, but is {table}"
            )
    return np.array(tables, np.int64)
