"""Packs the weights of a model, once."""

import contextlib
import copy
import fnmatch
import inspect
import itertools
import types
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import nn

from ..._formats.packing import PACKED_FLOATS, pack_filter, pack_weights
from ..._validation import as_dtype, as_flag
from .frozen import FrozenWeight, wrap_packed
from .frozen_filter import has_channels_last, wrap_filter

Model = TypeVar("Model", bound=nn.Module)

_STORAGE = (*PACKED_FLOATS, "i8", "i4")


@dataclass
class Weight:
    """A parameter, and the modules that share it."""

    tensor: torch.Tensor
    owners: list[tuple[str, nn.Module, str]] = field(default_factory=list)
    """The name of each module, the module, and its name for the parameter."""

    def is_of(self, *kinds: type) -> bool:
        return any(isinstance(m, kinds) and key == "weight" for _, m, key in self.owners)

    @property
    def is_transposed(self) -> bool:
        """The `Conv1D` of transformers is a linear layer with a `[K, N]` weight."""
        return any(
            key == "weight" and any(kind.__name__ == "Conv1D" for kind in type(module).__mro__)
            for _, module, key in self.owners
        )

    @property
    def is_linear(self) -> bool:
        return self.tensor.ndim == 2 and (self.is_transposed or self.is_of(nn.Linear))

    @property
    def is_filter(self) -> bool:
        """Whether all its owners are convolutions of one or two dimensions, without groups."""
        return all(
            isinstance(module, nn.Conv1d | nn.Conv2d) and module.groups == 1 and key == "weight"
            for _, module, key in self.owners
        )

    def pack(self, storage: str, group_size: int | None = None) -> torch.Tensor:
        name = self.owners[0][0] or "the model"
        if self.tensor.device.type != "cpu":
            raise ValueError(
                f"the weight of {name} must be on the CPU, but is on {self.tensor.device}"
            )
        flip = self.is_transposed
        try:
            if self.is_filter:
                filters, is_last = pack_filter(self.tensor, storage), has_channels_last(self.tensor)
                return wrap_filter(filters, self.tensor.dtype, is_last, is_parameter=True)
            packed = pack_weights(self.tensor, storage, transposed=flip, group_size=group_size)
        except (TypeError, ValueError) as error:
            raise type(error)(f"cannot freeze {name}: {error}") from None
        return wrap_packed(packed, self.tensor.dtype, flip, is_parameter=True)

    def replace(self, frozen: torch.Tensor) -> None:
        for _, module, key in self.owners:
            setattr(module, key, frozen)


def list_weights(model: nn.Module) -> Iterator[Weight]:
    """The parameters of two or more dimensions that are not frozen yet."""
    found: dict[int, Weight] = {}
    for name, module in model.named_modules(remove_duplicate=False):
        for key, tensor in module.named_parameters(recurse=False, remove_duplicate=False):
            if nn.parameter.is_lazy(tensor):
                raise ValueError(f"{name or 'the model'} has no weights yet: call it once first")
            if tensor.ndim >= 2 and not isinstance(tensor, FrozenWeight):
                found.setdefault(id(tensor), Weight(tensor)).owners.append((name, module, key))
    return iter(found.values())


def _rebind_forward(old: nn.Module, new: nn.Module) -> None:
    """A function is not copied, so after `m.forward = torch.compile(m.forward)` it runs `m`."""
    forward = vars(new).get("forward")
    if not inspect.isfunction(forward):
        return
    method = inspect.unwrap(forward, stop=inspect.ismethod)
    if inspect.ismethod(method) and method.__self__ is old:
        if not hasattr(forward, "_torchdynamo_orig_callable"):
            raise ValueError(f"cannot copy {type(old).__name__}, as its forward has been wrapped")
        new.forward = types.MethodType(method.__func__, new)


def copy_structure(model: Model) -> Model:
    """Returns new modules and parameters that share the memory of those of `model`."""
    shared: dict[int, Any] = {id(buffer): buffer for buffer in model.buffers()}
    for tensor in model.parameters():
        if not nn.parameter.is_lazy(tensor):
            shared[id(tensor)] = nn.Parameter(tensor.detach(), tensor.requires_grad)
    result = copy.deepcopy(model, shared)
    for old, new in zip(model.modules(), result.modules(), strict=True):
        _rebind_forward(old, new)
    return result


def _list_mapped_files() -> Iterator[range]:
    """The addresses of each file that this process has a private mapping of."""
    with contextlib.suppress(OSError):
        for line in Path("/proc/self/maps").read_bytes().splitlines():
            span, permissions, _, _, inode = line.split()[:5]
            if permissions.endswith(b"p") and int(inode):
                yield range(*(int(end, 16) for end in span.split(b"-")))


def _leave_checkpoint(model: nn.Module, originals: list[torch.Tensor]) -> None:
    """A checkpoint that is mapped stays resident as a whole while one bias points into it."""
    addresses = [tensor.data_ptr() for tensor in originals]
    files = [span for span in _list_mapped_files() if any(at in span for at in addresses)]
    for tensor in itertools.chain(model.parameters(), model.buffers()):
        is_plain = type(tensor) in (nn.Parameter, torch.Tensor) and tensor.layout == torch.strided
        if is_plain and any(tensor.data_ptr() in span for span in files):
            tensor.data = tensor.data.clone()


def _choose_storage(weight: Weight, patterns: Mapping[str, str | None]) -> str | None:
    for pattern, storage in patterns.items():
        if any(fnmatch.fnmatchcase(name, pattern) for name, _, _ in weight.owners):
            return storage
    return None


def freeze(
    model: Model,
    weights: object = "f16",
    *,
    group_size: int | None = None,
    inplace: bool = True,
) -> Model:
    """Packs the weight of each linear layer and convolution, and returns the model.

    Each becomes a `FrozenWeight`, also in any embedding that is tied to it. If this raises, the
    model is as it was.

    Args:
        weights: The storage type: f8E4M3FN, f8E5M2, f16, bf16, f32, i8 or i4. Or a mapping from
            patterns for the names of layers, such as `"*.mlp.*"`, to that or None. The first
            match counts, and a layer without a type stays as it is. So does a convolution that has
            groups, or whose type is i8 or i4.
        group_size: For the layers in i8 and i4, as in `pack_weights`.
        inplace: Whether the model itself changes, which releases its original weights. If not,
            the result is a copy that shares the memory of the other tensors.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, but is {type(model).__name__}")
    given = (
        weights if isinstance(weights, Mapping) else {"*": as_dtype("weights", weights, _STORAGE)}
    )
    patterns = {
        pattern: None if storage is None else as_dtype(f"weights[{pattern!r}]", storage, _STORAGE)
        for pattern, storage in given.items()
    }
    if not as_flag("inplace", inplace):
        model = copy_structure(model)
    layers = [weight for weight in list_weights(model) if weight.is_linear or weight.is_filter]
    for pattern in patterns:
        if not isinstance(pattern, str):
            raise TypeError(f"each pattern must be a string, but one is {pattern!r}")
        if not any(_choose_storage(layer, {pattern: "f32"}) for layer in layers):
            raise ValueError(
                f"no linear layer or convolution that is not frozen yet matches {pattern!r}"
            )
    chosen = [(w, storage) for w in layers if (storage := _choose_storage(w, patterns))]
    # The length of a filter is seldom a multiple of a group's.
    chosen = [(w, storage) for w, storage in chosen if not w.is_filter or storage in PACKED_FLOATS]
    if group_size is not None and not any(storage[0] == "i" for _, storage in chosen):
        raise ValueError("group_size is for weights in i8 or i4, but no layer has those")

    frozen = [w.pack(storage, group_size if storage[0] == "i" else None) for w, storage in chosen]
    for (weight, _), packed in zip(chosen, frozen, strict=True):
        weight.replace(packed)
    if inplace:
        _leave_checkpoint(model, [weight.tensor for weight, _ in chosen])
    return model
