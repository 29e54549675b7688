"""Restores what tracing took apart, so that regions see whole matmuls."""

from typing import Any

import torch
from torch.fx import Graph, Node

from .lowering.sizes import get_shape

aten = torch.ops.aten

_RESHAPES = (aten.view.default, aten._unsafe_view.default)


def batched_matmul(
    a: torch.Tensor, b: torch.Tensor, bias: torch.Tensor | None = None
) -> torch.Tensor:
    """A matmul of any rank. Its result is contiguous, as that of the flattened one was."""
    if bias is None:
        return torch.matmul(a, b).contiguous()
    return torch.nn.functional.linear(a, b.t(), bias).contiguous()


def _get_source(node: Any, *targets: Any) -> Any:
    """The operand of `node`, if that is one of `targets`."""
    return node.args[0] if isinstance(node, Node) and node.target in targets else None


def _find_unflattened(flat: Node, batch: tuple[Any, ...], kept: int) -> Node | None:
    """The tensor of shape `batch` and `kept` more dimensions that `flat` is a reshape of."""
    wanted = (*batch, *get_shape(flat)[-kept:])
    source = _get_source(flat, *_RESHAPES)
    while source is not None and get_shape(source) != wanted:
        source = _get_source(source, *_RESHAPES)
    result: Node | None = source
    return result


def _unflatten_matmul(graph: Graph, view: Node) -> None:
    """PyTorch flattens the batch dimensions around each matmul, which would prevent fusion."""
    node = _get_source(view, *_RESHAPES)
    if node is None or len(node.users) != 1 or node.kwargs:
        return
    target, args = node.target, node.args
    if target is aten.addmm.default and get_shape(args[0]) == get_shape(node)[-1:]:
        target, args = aten.mm.default, (*args[1:], args[0])
    if target not in (aten.mm.default, aten.bmm.default, torch.ops.mp.packed_linear.default):
        return
    kept = 2 if target is aten.bmm.default else 1
    shape = get_shape(view)
    if len(shape) <= kept or shape[-kept:] != get_shape(node)[-kept:]:
        return
    operands = [_find_unflattened(operand, shape[:-kept], kept) for operand in args[:kept]]
    if None in operands:
        return
    with graph.inserting_before(node):
        function = target if target.namespace == "mp" else batched_matmul
        whole = graph.call_function(function, (*operands, *args[kept:]))
    whole.meta = {**node.meta, "val": view.meta["val"], "original": node.target}
    view.replace_all_uses_with(whole)


def _find_unrepeated(heads: Any) -> Any:
    """Sees through `repeat_kv`, the copy with which GQA gives each query head its own K or V."""
    repeated = _get_source(_get_source(heads, *_RESHAPES), aten.clone.default)
    source = _get_source(_get_source(repeated, aten.expand.default), aten.unsqueeze.default)
    if source is None or len(get_shape(source)) != 4:
        return None
    batch, groups, *matrix = get_shape(source)
    spread = get_shape(repeated)
    fits = (
        get_shape(repeated.args[0]) == (batch, groups, 1, *matrix)
        and spread == (batch, groups, spread[2], *matrix)
        and get_shape(heads) == (batch, groups * spread[2], *matrix)
    )
    return source if fits else None


def _group_heads(attention: Node) -> None:
    key, value = map(_find_unrepeated, attention.args[1:3])
    if key and value and get_shape(key)[1] == get_shape(value)[1]:
        attention.args = (attention.args[0], key, value, *attention.args[3:])


def _drop_empty_parts(cat: Node) -> None:
    """A KV cache starts as a tensor of shape `[0]`, which `cat` takes at any rank."""
    parts: Any = cat.args[0]
    kept = [part for part in parts if 0 not in get_shape(part)]
    if kept and any(part.meta["val"].dtype == cat.meta["val"].dtype for part in kept):
        cat.update_arg(0, kept)


def simplify(graph: Graph) -> None:
    for node in list(graph.nodes):
        if node.target in _RESHAPES:
            _unflatten_matmul(graph, node)
        elif node.target is aten._scaled_dot_product_flash_attention_for_cpu.default:
            _group_heads(node)
        elif node.target is aten.cat.default:
            _drop_empty_parts(node)
    graph.eliminate_dead_code()
