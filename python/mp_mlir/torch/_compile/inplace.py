"""Makes updates of an input happen in place again.

Tracing spells `cache[:, i] = x` as a copy of the whole cache with that slice replaced, and a
copy of the result back to the input at the end of the graph.
"""

import operator
from collections.abc import Iterator
from typing import Any

import torch
from torch.fx import Graph, Node
from torch.fx.node import has_side_effect

from .lowering import is_free
from .lowering.sizes import get_shape

aten = torch.ops.aten

_VIEWS = {
    aten.slice_scatter.default: aten.slice.Tensor,
    aten.select_scatter.default: aten.select.int,
}
_DEFAULTS = (0, None, None, 1)

Path = list[tuple[Any, tuple[Any, ...]]]
"""Slices and selections, each with its arguments."""


@has_side_effect
def update_in_place(
    state: torch.Tensor,
    window: torch.Tensor,
    source: torch.Tensor,
    dim: int | None = None,
    index: torch.Tensor | None = None,
    wraps: bool = False,
) -> torch.Tensor:
    """Writes to `window`, a view of `state`, or to its positions `index` along `dim`."""
    if dim is None or index is None:
        window.copy_(source)
    elif wraps:
        aten.index_put_(window, [*[None] * dim, index], source)
    else:
        window.index_copy_(dim, index, source)
    return state


def _is_view(node: Node) -> bool:
    if node.target is operator.getitem:
        return _is_view(node.all_input_nodes[0])
    return getattr(node.target, "is_view", False) or node.target is aten._unsafe_view.default


def _list_aliases(node: Node) -> Iterator[Node]:
    yield node
    for user in node.users:
        if _is_view(user):
            yield from _list_aliases(user)


def _get_step(view: Any, arguments: tuple[Any, ...]) -> tuple[Any, tuple[Any, ...]]:
    return view, (
        arguments + _DEFAULTS[len(arguments) :] if view is aten.slice.Tensor else arguments
    )


def _is_window(node: Any, state: Node, path: Path) -> bool:
    if not path:
        return node is state
    is_last_step = _get_step(node.target, node.args[1:]) == path[-1]
    return is_last_step and _is_window(node.args[0], state, path[:-1])


def _match_indexed(node: Any) -> tuple[Any, ...] | None:
    """Returns the source, the dimension, the index and whether that wraps."""
    if node.target is aten.index_copy.default:
        _, dim, index, source = node.args
        found = (source, dim % len(get_shape(node)), index, False)
    elif node.target is aten.index_put.default and not any(node.args[3:]):
        *skipped, index = node.args[1]
        found = (node.args[2], len(skipped), None if any(skipped) else index, True)
    else:
        return None
    example = found[2] and found[2].meta["val"]
    fits = example is not None and example.ndim == 1 and example.dtype in (torch.int32, torch.int64)
    return found if fits and len(get_shape(found[0])) <= len(get_shape(node)) else None


def _match_update(update: Any) -> tuple[Path, list[Node], tuple[Any, ...]] | None:
    """Returns the path to the window, a node with the shape of each step, and what is written."""
    state, node = update.args[0], update
    path: Path = []
    parts = []
    while node.target in _VIEWS and not node.kwargs and _is_window(node.args[0], state, path):
        path.append(_get_step(_VIEWS[node.target], node.args[2:]))
        node = node.args[1]
        parts.append(node)
    if (indexed := _match_indexed(node)) and _is_window(node.args[0], state, path):
        return path, parts, indexed
    if node.target is aten.copy.default and len(get_shape(node.args[1])) <= len(get_shape(node)):
        node = node.args[1]
    return (path, parts, (node,)) if path else None


def _list_versions(write_back: Any) -> list[Node] | None:
    """The input and its updated copies, in order."""
    root, node = write_back.args[:2]
    versions = [node]
    while node is not root:
        if node.op != "call_function" or not node.args or not _match_update(node):
            return None
        node = node.args[0]
        versions.append(node)
    return versions[::-1]


def _can_share_memory(versions: list[Node], write_back: Node) -> bool:
    """Whether nothing needs a version once the next one has been written."""
    for old, new in zip(versions, [*versions[1:], None], strict=True):
        aliases = set(_list_aliases(old))
        if any(not is_free(a) and a.target is not operator.getitem for a in aliases - {old}):
            return False
        for reader in {user for alias in aliases for user in alias.users} - aliases - {write_back}:
            if reader.op == "output" or (new is not None and reader > new):
                return False
        if (match := new and _match_update(new)) and aliases.intersection(match[2]):
            return False
    return True


def _replace(graph: Graph, update: Any, shares_memory: bool) -> None:
    match = _match_update(update)
    assert match
    path, parts, written = match
    state = window = update.args[0]
    with graph.inserting_before(update):
        for (view, arguments), part in zip(path, parts, strict=True):
            window = graph.call_function(view, (window, *arguments))
            window.meta["val"] = part.meta["val"]
        new = graph.call_function(update_in_place, (state, window, *written))
    new.meta = {
        **update.meta,
        "val": state.meta["val"],
        "original": update.target,
        "shares_memory": shares_memory,
    }
    update.replace_all_uses_with(new)


def restore_updates(graph: Graph) -> None:
    inputs = [node.meta.get("val") for node in graph.find_nodes(op="placeholder")]
    memories = [
        tensor.untyped_storage()
        for tensor in inputs
        if isinstance(tensor, torch.Tensor) and tensor.layout == torch.strided
    ]
    for write_back in graph.find_nodes(op="call_function", target=aten.copy_.default):
        versions = _list_versions(write_back)
        if not versions or versions[0].op != "placeholder":
            continue
        example = versions[0].meta["val"]
        if example.requires_grad or not _can_share_memory(versions, write_back):
            continue
        for update in versions[1:]:
            _replace(graph, update, memories.count(example.untyped_storage()) > 1)
        write_back.replace_all_uses_with(write_back.args[1])
        graph.erase_node(write_back)
    graph.eliminate_dead_code()
