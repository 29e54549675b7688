"""Finds a `GradScaler`, which would otherwise go unnoticed by an update inside `backward`.

A scaler only multiplies the loss, and meets the optimizers after the backward pass. So nothing in
that pass tells of it, and it has to be found among the objects of the process.
"""

import gc
import sys
import weakref

from torch.amp.grad_scaler import GradScaler

_found: weakref.WeakSet[GradScaler] = weakref.WeakSet()
_searched_at: list[int] = []


def _list_classes(base: type) -> list[type]:
    children: list[type] = base.__subclasses__()
    return [base, *(kind for child in children for kind in _list_classes(child))]


def _count_references() -> list[int]:
    return [len(_found), *map(sys.getrefcount, _list_classes(GradScaler))]


def _is_any_enabled() -> bool:
    # Each instance refers to its class, so the slow search is needed only when a count has changed.
    if _count_references() != _searched_at:
        holders = gc.get_referrers(*_list_classes(GradScaler))
        _found.update(holder for holder in holders if issubclass(type(holder), GradScaler))
        del holders
        _searched_at[:] = _count_references()
    return any(scaler.is_enabled() for scaler in _found)


def is_scaling_possible() -> bool:
    """Whether the process has an enabled scaler that is not garbage."""
    if not _is_any_enabled():
        return False
    gc.collect()
    return _is_any_enabled()
