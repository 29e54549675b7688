"""Layer norm and softmax. 16-bit floats accumulate in f32."""

import math
from collections.abc import Sequence

from torch.fx import Node

from ...._ir.scalars import Number, UnsupportedError
from ...._ir.syntax import format_float
from ...._ir.types import ShapedType, tensor_type, widen
from ...._ir.values import Value
from .region import RegionWriter, get_dtype, get_used_results, lowers, require_dimension
from .sizes import get_shape


@lowers("aten._softmax.default")
def _softmax(w: RegionWriter, node: Node, x: Node, dim: int, half_to_float: bool) -> Value:
    require_dimension(x)
    value = w.materialize(w.cast(w.value(x), get_dtype(node)))
    clauses = [f"axis {dim}", f"acc {widen(value.dtype)}"]
    return w.apply("softmax", [value], clauses, tensor_type(value.dtype, value.shape))[0]


def _write_norm(
    w: RegionWriter,
    op: str,
    operands: Sequence[Node],
    parameters: dict[str, Node | None],
    rank: int,
    eps: object,
    results: Sequence[ShapedType],
) -> list[Value]:
    if not isinstance(eps, Number) or not 0 <= eps < math.inf:
        raise UnsupportedError("its epsilon is not a constant of 0 or more")
    values = [w.tensor(operand) for operand in operands]
    named = {key: w.tensor(given) for key, given in parameters.items() if given is not None}
    clauses = [f"axis {-rank}", f"epsilon {format_float(eps)}", f"acc {widen(values[0].dtype)}"]
    return w.apply(op, values, clauses, *results, **named)


@lowers("mp.layer_norm.default")
def _layer_norm(
    w: RegionWriter,
    node: Node,
    x: Node,
    weight: Node | None,
    bias: Node | None,
    eps: float,
    rank: int = 1,
) -> list[Value]:
    shape, dtype = get_shape(x), get_dtype(x)
    results = [tensor_type(dtype, shape), *[tensor_type(widen(dtype), shape[:-rank])] * 2]
    return _write_norm(w, "layer_norm", [x], {"weight": weight, "bias": bias}, rank, eps, results)


@lowers("mp.layer_norm_backward.default")
def _layer_norm_backward(
    w: RegionWriter,
    node: Node,
    grad: Node,
    x: Node,
    mean: Node,
    variance: Node,
    weight: Node | None,
    eps: float,
) -> list[Value]:
    results = [tensor_type(get_dtype(t.dtype), get_shape(t)) for t in node.meta["val"]]
    operands = [grad, x, mean, variance]
    return _write_norm(w, "layer_norm_grad", operands, {"weight": weight}, 1, eps, results)


@lowers("aten.native_layer_norm.default")
def _native_layer_norm(
    w: RegionWriter,
    node: Node,
    x: Node,
    normalized_shape: Sequence[object],
    weight: Node | None,
    bias: Node | None,
    eps: float,
) -> list[Value]:
    rank = len(normalized_shape)
    y, mean, variance = _layer_norm(w, node, x, weight, bias, eps, rank)
    if get_used_results(node) <= {0}:
        return [y]
    dtype = get_dtype(node.meta["val"][1].dtype)
    rstd = w.map(lambda v: (v + eps).math("rsqrt"), [variance], dtype)
    dims = [*range(mean.rank), *[None] * rank]
    return [y, w.cast(mean, dtype).pick(dims), rstd.pick(dims)]
