"""FusedOptimizer."""

import dataclasses
import itertools
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from ..._ops.embedding import EmbeddingTables
from ..._ops.optimizers import Optimizer
from . import batches, scalers
from .batches import Batch

# An op takes tensors, so it finds its optimizer by a number.
_BY_HANDLE: weakref.WeakValueDictionary[int, "FusedOptimizer"] = weakref.WeakValueDictionary()
_HANDLES = itertools.count()


class FusedOptimizer(torch.optim.Optimizer):
    """The settings and the state of the update that `EmbeddingTables` makes in `backward`.

    Schedulers and checkpoints take it as any optimizer. `step` has nothing left to do.

    Attributes:
        allow_grad_scaler: Whether to update while an enabled `GradScaler` exists. Set it only if
            the scaler is for another model, since the update cannot undo a scale.
    """

    allow_grad_scaler: bool = False

    def __init__(
        self, tables: EmbeddingTables, anchor: Tensor, names: Sequence[str], padding: Sequence[int]
    ) -> None:
        self._tables, self._names, self._padding = tables, names, padding
        super().__init__([anchor], dataclasses.asdict(self._rule))
        self._register()

    @property
    def _rule(self) -> Optimizer:
        assert self._tables.optimizer is not None
        return self._tables.optimizer

    def _register(self) -> None:
        self._handle = torch.tensor(next(_HANDLES), device="cpu")
        _BY_HANDLE[int(self._handle)] = self

    def __getstate__(self) -> dict[str, Any]:
        names = ("_tables", "_names", "_padding", "allow_grad_scaler")
        own = {name: getattr(self, name) for name in names}
        return super().__getstate__() | own

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._register()

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        if self.param_groups:
            raise ValueError("a FusedOptimizer trains only its tables")
        super().add_param_group(param_group)

    def step(self, closure: Callable[[], float] | None = None) -> Any:
        if closure is None:
            return None
        with torch.enable_grad():
            return closure()

    def state_dict(self) -> dict[str, Any]:
        """Returns the settings, the number of steps, and views of the state of each table."""
        views = self._tables.state_dict(tables=False, copy=False)
        state = {
            name: {kind: views[key] for kind, key in keys.items()}
            for name, keys in self._list_keys().items()
        }
        settings = {name: value for name, value in self.param_groups[0].items() if name != "params"}
        return {"state": state, "step": views["step"], "param_groups": [settings]}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Ignores the state of other tables. If any entry is wrong, nothing changes."""
        entries = {}
        try:
            (settings,) = state_dict["param_groups"]
            dataclasses.replace(self._rule, **self._select(settings))
            entries["step"] = state_dict["step"]
            for name, keys in self._list_keys().items():
                entries |= {key: state_dict["state"][name][kind] for kind, key in keys.items()}
        except KeyError as error:
            raise ValueError(f"the optimizer's state_dict lacks {error}") from None
        self._tables.load_state_dict(entries, tables=False)
        self.param_groups[0].update(settings)

    def _select(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """Leaves out what schedulers add."""
        return {name: settings[name] for name in vars(self._rule)}

    def _list_keys(self) -> dict[str, dict[str, str]]:
        kinds = self._rule.state_names
        names = enumerate(self._names if kinds else [])
        return {name: {kind: f"{kind}.{i}" for kind in kinds} for i, name in names}

    def _update(self, grad: Tensor, batch: Batch) -> Tensor | None:
        if not self.allow_grad_scaler and scalers.is_scaling_possible():
            raise RuntimeError(
                "a GradScaler is enabled, so the tables would be trained on scaled gradients: "
                "use bf16 autocast without one, or set tables.optimizer.allow_grad_scaler = True "
                "if it is for another model"
            )
        tables = self._tables
        vars(self._rule).update(self._select(self.param_groups[0]))
        batch, kept = batches.drop_padding(batch, tables._layout, tables._features, self._padding)
        dweights = tables.backward(grad, *batch)
        return None if dweights is None else batches.restore_padding(dweights, kept)


def update(handle: Tensor, grad: Tensor, batch: Batch) -> Tensor | None:
    """Takes a step, and returns the gradient of the batch's weights."""
    optimizer = _BY_HANDLE.get(int(handle))
    if optimizer is None:
        raise ReferenceError("the EmbeddingTables to be updated no longer exists")
    return optimizer._update(grad, batch)
