"""The optimizers that `EmbeddingTables.backward` fuses.

Each call reads their fields anew, so a schedule can set `tables.optimizer.lr` between steps.
"""

import math
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, Literal, get_args

from .._validation import as_choice, as_real

DecayMode = Literal["l2", "decoupled"]

_F32_MAX = (2 - 2**-23) * 2.0**127
_F32_LEAST = 2.0**-149


def _as_number(name: str, value: object, least: float = 0, below: float = math.inf) -> float:
    number = as_real(name, value)
    if not least <= number < below or number > _F32_MAX:
        limit = f"below {below}" if math.isfinite(below) else "finite in f32"
        raise ValueError(f"{name} must be {least:g} or more and {limit}, but is {value!r}")
    return number


def _as_eps(value: object) -> float:
    # A gradient of 0 would otherwise give 0 / 0.
    return _as_number("eps", value, least=_F32_LEAST)


@dataclass
class Optimizer:
    lr: float
    _: KW_ONLY
    max_gradient: float | None = None
    """Clamps each element of the gradient to this magnitude before it is summed."""

    state_names: ClassVar[tuple[str, ...]] = ()
    """What `state_dict` calls the state. Stored states rely on these."""
    is_rowwise: ClassVar[bool] = False

    def __post_init__(self) -> None:
        self.get_rule()
        self.get_limit()

    def get_rule(self) -> tuple[str, dict[str, float]]:
        """Returns its name in `mp.embedding_bag_update`, and the checked parameters in order."""
        raise NotImplementedError

    def get_limit(self) -> float | None:
        if self.max_gradient is None:
            return None
        return _as_number("max_gradient", self.max_gradient)


@dataclass
class SGD(Optimizer):
    """`W -= lr * g`."""

    def get_rule(self) -> tuple[str, dict[str, float]]:
        return "sgd", {"lr": _as_number("lr", self.lr)}


@dataclass
class Adagrad(Optimizer):
    """`m += g * g; W -= lr * g / (sqrt(m) + eps)`."""

    eps: float = 1e-8

    state_names = ("adagrad_m",)

    def get_rule(self) -> tuple[str, dict[str, float]]:
        return "adagrad", {"lr": _as_number("lr", self.lr), "eps": _as_eps(self.eps)}


@dataclass
class RowwiseAdagrad(Optimizer):
    """Adagrad with one `m` for each row, which accumulates the mean squared gradient."""

    eps: float = 1e-8
    weight_decay: float = 0
    weight_decay_mode: DecayMode = "l2"

    state_names = ("rowwise_adagrad_m",)
    is_rowwise = True

    def get_rule(self) -> tuple[str, dict[str, float]]:
        mode = as_choice("weight_decay_mode", self.weight_decay_mode, get_args(DecayMode))
        parameters = {"lr": _as_number("lr", self.lr), "eps": _as_eps(self.eps)}
        if decay := _as_number("weight_decay", self.weight_decay):
            return f"rowwise_adagrad_{mode}", {**parameters, "weight_decay": decay}
        return "rowwise_adagrad", parameters


@dataclass
class Adam(Optimizer):
    """AdamW on the rows of the batch, with one step count for all rows."""

    betas: tuple[float, float] = (0.9, 0.999)
    eps: float = 1e-8
    weight_decay: float = 0

    state_names = ("adam_m", "adam_v")

    def get_rule(self) -> tuple[str, dict[str, float]]:
        if not isinstance(self.betas, tuple | list) or len(self.betas) != 2:
            raise TypeError(f"betas must be a pair of numbers, but is {self.betas!r}")
        return "adam", {
            "lr": _as_number("lr", self.lr),
            "beta1": _as_number("betas[0]", self.betas[0], below=1),
            "beta2": _as_number("betas[1]", self.betas[1], below=1),
            "eps": _as_eps(self.eps),
            "weight_decay": _as_number("weight_decay", self.weight_decay),
        }
