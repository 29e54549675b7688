"""Counts the FLOPs of matmuls, convolutions and attention, at the traced sizes."""

import math
import re
from typing import Any

import torch
from torch.fx import GraphModule, Node
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.flop_counter import flop_registry

from .._nn.packed_ops import parse_format
from .lowering.region import get_op_name
from .lowering.sizes import get_traced_size

# The position of the operand whose last dimension is K.
_MATMULS = {
    "batched_matmul": 0,
    "aten._addmm_activation.default": 1,
    "aten._int_mm.default": 0,
    "aten._weight_int4pack_mm_for_cpu.default": 0,
    "aten._weight_int8pack_mm.default": 0,
    "aten.addmm.default": 1,
    "aten.addmv.default": 1,
    "aten.baddbmm.default": 1,
    "aten.bmm.default": 0,
    "aten.dot.default": 0,
    "aten.mm.default": 0,
    "aten.mv.default": 0,
    "aten.vdot.default": 0,
    "mp.linear.default": 0,
    "mp.packed_linear.default": 0,
}
# The position of the query, and the number of matmuls.
_ATTENTION = {
    "aten._scaled_dot_product_flash_attention_for_cpu.default": (0, 2),
    "aten._scaled_dot_product_flash_attention_for_cpu_backward.default": (1, 5),
}
# In these libraries, an op's name shows whether it is a matmul. Elsewhere, any op may be one.
_KNOWN_LIBRARIES = ("aten", "prims", "mp", "c10d", "_c10d_functional")
_MATMUL_NAME = re.compile(
    r"(mm|mv|dot|addr|[cp]dist|euclidean_dist)(_|$)|matmul|attention|transformer|rnn|lstm|gru"
    r"|conv(?!ert)|(?<!upsample_)(?<!upsample_bi)(?<!upsample_tri)linear"
)


def is_matmul(node: Node) -> bool:
    return get_op_name(node) in _MATMULS


def _make_concrete(value: Any) -> Any:
    """A size that depends on data counts as 0."""
    if isinstance(value, Node):
        return tree_map(_make_concrete, value.meta.get("val"))
    if isinstance(value, torch.Tensor):
        return torch.Size(map(_make_concrete, value.shape))
    return get_traced_size(value) if isinstance(value, torch.SymInt) else value


def _count_packed_conv(x: torch.Size, *arguments: Any, out_val: torch.Size) -> int:
    return 2 * math.prod(out_val) * parse_format(arguments[2])[1]


def _find_formula(node: Node) -> Any:
    if get_op_name(node) == "mp.packed_conv.default":
        return _count_packed_conv
    return flop_registry.get(getattr(node.target, "overloadpacket", None))


def _list_inner_nodes(node: Node) -> list[Node]:
    """Those of the graphs that an op such as `cond` runs."""
    module = node.graph.owning_module
    held = [
        getattr(module, str(n.target), None) for n in node.all_input_nodes if n.op == "get_attr"
    ]
    return [inner for part in held if isinstance(part, GraphModule) for inner in part.graph.nodes]


def _may_be_unknown_matmul(node: Node) -> bool:
    if is_matmul(node) or get_op_name(node) in _ATTENTION or _find_formula(node):
        return False
    # An op with effects is the argument of a wrapper.
    op = next((x for x in (node.target, *node.args) if isinstance(x, torch._ops.OpOverload)), None)
    if op is None:
        return "attention" in get_op_name(node)
    name = op.overloadpacket.__name__
    return op.namespace not in _KNOWN_LIBRARIES or bool(_MATMUL_NAME.search(name))


def is_estimated(node: Node) -> bool:
    """Whether `count_flops` has no formula for it."""
    return _may_be_unknown_matmul(node) or bool(_list_inner_nodes(node))


def _estimate(node: Node) -> int:
    """A matmul's tensors have MK, KN and MN elements, whose product is the square of MNK."""

    def list_shapes(*nodes: Node) -> list[torch.Size]:
        examples = tree_leaves([node.meta.get("val") for node in nodes])
        shapes = [_make_concrete(e) for e in examples if isinstance(e, torch.Tensor)]
        return sorted(shapes, key=math.prod, reverse=True)

    given = [leaf for leaf in tree_leaves((node.args, node.kwargs)) if isinstance(leaf, Node)]
    operands = list_shapes(*given)
    if not operands:
        return 0
    result = math.prod((list_shapes(node) or operands)[0])
    if len(operands) == 1:
        # The weights are in an object that is not a tensor.
        return 2 * result * math.prod(operands[0][-1:])
    return 2 * math.isqrt(math.prod(operands[0]) * math.prod(operands[1]) * result)


def count_flops(node: Node) -> int:
    if _may_be_unknown_matmul(node):
        return _estimate(node)
    name, formula = get_op_name(node), _find_formula(node)
    if name not in _MATMULS and name not in _ATTENTION and not formula:
        return sum(map(count_flops, _list_inner_nodes(node)))
    result, args, kwargs = tree_map(_make_concrete, (node, node.args, node.kwargs))
    if name in _MATMULS:
        return int(2 * math.prod(result) * args[_MATMULS[name]][-1])
    if name in _ATTENTION:
        query, matmuls = _ATTENTION[name]
        return int(2 * matmuls * math.prod(args[query]) * args[query + 1][-2])
    return int(formula(*args, out_val=result, **kwargs))
