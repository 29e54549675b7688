"""Checks at each call that the inputs which a graph updates share memory as they did in tracing.

Tracing turns an update into a new tensor, and passes it on to the other inputs that overlapped
then. Neither Dynamo nor AOTAutograd guards that, so a later call could read stale values.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch.fx import GraphModule
from torch.utils._python_dispatch import is_traceable_wrapper_subclass

# The steps that NumPy may take to decide whether two tensors have a byte in common.
_MAX_WORK = 100_000


def _has_memory(value: object) -> bool:
    return (
        isinstance(value, torch.Tensor)
        and value.layout == torch.strided
        and not (value.is_meta or value.is_nested or is_traceable_wrapper_subclass(value))
    )


def _measure_span(tensor: torch.Tensor) -> int:
    """The bytes from the first element to the end of the last."""
    if tensor.is_contiguous():
        return tensor.nbytes
    steps = zip(tensor.shape, tensor.stride(), strict=True)
    return (1 + sum((size - 1) * stride for size, stride in steps)) * tensor.itemsize


def _describe_to_numpy(tensor: torch.Tensor) -> Any:
    """An array with the addresses of `tensor`, on whatever device. It must not be read."""
    interface = {
        "version": 3,
        "data": (tensor.data_ptr(), True),
        "typestr": f"|V{tensor.itemsize}",
        "shape": tuple(tensor.shape),
        "strides": tuple(stride * tensor.itemsize for stride in tensor.stride()),
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface))


def _share_elements(a: torch.Tensor, b: torch.Tensor) -> bool:
    try:
        work: Any = _MAX_WORK
        return bool(np.shares_memory(_describe_to_numpy(a), _describe_to_numpy(b), max_work=work))
    except np.exceptions.TooHardError:
        return True


def _refuse_overlap(
    compiled: Callable[..., Any], module: GraphModule, inputs: Sequence[Any], updated: list[int]
) -> Callable[..., Any]:
    nodes = module.graph.find_nodes(op="placeholder")
    # The updated ones come first.
    watched = [i for i in dict.fromkeys([*updated, *range(len(inputs))]) if _has_memory(inputs[i])]
    count = len(set(watched) & set(updated))
    names = [nodes[i].name for i in watched]
    examples = [nodes[i].meta.get("example_value") for i in watched]
    dynamic = [
        position
        for position, example in enumerate(examples)
        if example is None or not all(type(n) is int for n in (*example.shape, *example.stride()))
    ]
    traced_spans = np.array([_measure_span(inputs[i]) for i in watched], np.int64)
    others = ~np.eye(count, len(watched), dtype=bool)

    def call(*arguments: Any) -> Any:
        tensors = [arguments[i] for i in watched]
        starts = np.fromiter(map(torch.Tensor.data_ptr, tensors), np.int64, len(tensors))
        ends = starts + traced_spans
        if dynamic:
            ends[dynamic] = starts[dynamic] + [_measure_span(tensors[i]) for i in dynamic]
        meets = (starts[:count, None] < ends) & (starts < ends[:count, None]) & others
        for a, b in np.argwhere(meets) if meets.any() else ():
            if _share_elements(tensors[a], tensors[b]):
                raise ValueError(
                    f"the input {names[a]} is updated, so it must not overlap {names[b]}: "
                    "pass a clone of one of them"
                )
        return compiled(*arguments)

    return call


def _describe_sharing(inputs: Sequence[Any]) -> list[Any]:
    """Where each tensor that shares its storage lies in it, and where its base does."""
    tensors = [value for value in inputs if _has_memory(value)]
    storages = [tensor.untyped_storage().data_ptr() for tensor in tensors]
    users = Counter(storages)

    def locate(tensor: torch.Tensor | None) -> Any:
        return tensor is not None and (tensor.storage_offset(), tensor.shape, tensor.stride())

    return [
        users[storage] > 1 and (storages.index(storage), locate(tensor), locate(tensor._base))
        for tensor, storage in zip(tensors, storages, strict=True)
    ]


def guard_overlap(
    compiled: Callable[..., Any], module: GraphModule, inputs: Sequence[Any], updates: list[bool]
) -> Callable[..., Any]:
    """Wraps what AOTAutograd made of Dynamo's `module`.

    Args:
        updates: For each of AOTAutograd's own inputs, whether it is updated. Those are the module's
            parameters and buffers, and `inputs` with one base in place of all that overlap.
    """
    if not any(updates):
        return compiled
    held = [
        *module.named_parameters(remove_duplicate=False),
        *module.named_buffers(remove_duplicate=False),
    ]
    updates = updates[len(held) :]
    if len(updates) == len(inputs):
        updated = [position for position, is_updated in enumerate(updates) if is_updated]
        guarded = _refuse_overlap(compiled, module, inputs, updated)
    else:
        # The offsets into that base are constants of the graph.
        traced = _describe_sharing(inputs)

        def guarded(*arguments: Any) -> Any:
            return (compiled if _describe_sharing(arguments) == traced else module)(*arguments)

    return guarded
