"""Matmuls and attention."""

import math
from collections.abc import Sequence

from torch.fx import Node

from ...._ir.scalars import Number, Scalar, UnsupportedError, get_limits
from ...._ir.shapes import ONE
from ...._ir.syntax import format_float, keywords
from ...._ir.types import is_unsigned, tensor_type, widen
from ...._ir.values import Value
from ...._validation import FLOATS, WIDE_FLOATS
from .region import RegionWriter, get_dtype, get_used_results, lowers
from .sizes import get_shape, get_traced_size


def choose_acc(w: RegionWriter, dtypes: Sequence[str]) -> str:
    """The requested accumulator if it holds the operands' values, or else f32 or f64."""
    if "f64" in dtypes:
        return "f64"
    wanted = w.options.acc
    return wanted if wanted in WIDE_FLOATS or set(dtypes) == {wanted} else "f32"


def list_clauses(w: RegionWriter, acc: str, **flags: bool) -> list[str]:
    flags |= {"reassociate": w.options.reassociate, "flush_subnormals": w.options.flush_subnormals}
    return [f"acc {acc}", *keywords(**flags)]


def _orient(w: RegionWriter, value: Value) -> tuple[Value, bool]:
    """Returns the matrices as they lie in memory, and whether that is transposed."""
    if value.rank < 2:
        return w.materialize(value), False
    value = value.unbroadcast(range(value.rank - 2))
    rows, columns = value.axes[-2:]
    flip = rows is not None and columns is not None and rows > columns
    if flip:
        value = value.pick([*range(value.rank - 2), -1, -2])
    return w.materialize(value), flip


def _multiply(
    w: RegionWriter, node: Node, a: Value, b: Value, bias: Node | None, *, rounds: bool = True
) -> Value:
    if not {a.dtype, b.dtype} <= set(FLOATS):
        raise UnsupportedError("it multiplies integers")
    (lhs, flip_a), (rhs, flip_b) = _orient(w, a), _orient(w, b)
    shape = get_shape(node)
    # If both operands are broadcast along a batch dimension, the result is broadcast too.
    batch = [
        size if any(v.rank >= -dim and v.shape[dim] != 1 for v in (lhs, rhs)) else ONE
        for dim, size in enumerate(shape[:-2], -len(shape))
    ]
    operands = [lhs, rhs, *([w.tensor(bias)] if bias else [])]
    acc = choose_acc(w, [operand.dtype for operand in operands])
    clauses = list_clauses(w, acc, transpose_a=flip_a, transpose_b=flip_b)
    result = tensor_type(get_dtype(node) if rounds else acc, (*batch, *shape[-2:]))
    return w.apply("matmul", operands, clauses, result)[0].broadcast(shape)


@lowers(
    "aten.mm.default", "aten.bmm.default", "aten.mv.default", "aten.dot.default", "batched_matmul"
)
def _matmul(w: RegionWriter, node: Node, a: Node, b: Node, bias: Node | None = None) -> Value:
    return _multiply(w, node, w.value(a), w.value(b), bias)


@lowers("mp.linear.default")
def _linear(w: RegionWriter, node: Node, x: Node, weight: Node, bias: Node | None) -> Value:
    return _multiply(w, node, w.value(x), w.value(weight).pick([1, 0]), bias)


@lowers("aten.addmm.default", "aten.baddbmm.default")
def _addmm(
    w: RegionWriter, node: Node, c: Node, a: Node, b: Node, beta: object = 1, alpha: object = 1
) -> Value:
    if not isinstance(alpha, Number) or not isinstance(beta, Number):
        raise UnsupportedError("one of its factors is dynamic")
    if alpha == 0:
        raise UnsupportedError("its product does not count")
    if alpha == beta == 1 and get_shape(c) == get_shape(node)[-1:]:
        return _multiply(w, node, w.value(a), w.value(b), c)
    total = _multiply(w, node, w.value(a), w.value(b), None, rounds=False)
    wide = widen(total.dtype)

    def add(product: Scalar, addend: Scalar) -> Scalar:
        scaled = product.to(wide) * alpha
        # With a beta of 0, not even a NaN in the addend counts.
        return scaled + addend.to(wide) * beta if beta else scaled

    return w.map(add, [total, w.value(c)], get_dtype(node))


@lowers("aten._int_mm.default")
def _int_mm(w: RegionWriter, node: Node, a: Node, b: Node) -> Value:
    (lhs, flip_a), (rhs, flip_b) = _orient(w, w.value(a)), _orient(w, w.value(b))
    largest = math.prod(max(map(abs, get_limits(v.dtype))) for v in (lhs, rhs))
    # PyTorch's sum wraps around, where an i32 accumulator of ours would fail the call.
    terms = get_traced_size(a.meta["val"].shape[1])
    acc = "i32" if terms * largest <= get_limits("i32")[1] else "i64"
    flags = keywords(
        unsigned_a=is_unsigned(lhs.dtype),
        unsigned_b=is_unsigned(rhs.dtype),
        transpose_a=flip_a,
        transpose_b=flip_b,
    )
    result = tensor_type(acc, get_shape(node))
    (total,) = w.apply("quantized_matmul", [lhs, rhs], [f"acc {acc}", *flags], result)
    return w.cast(total, "i32")


@lowers("mp.packed_linear.default")
def _packed_linear(
    w: RegionWriter, node: Node, x: Node, bias: Node | None, handle: Node, format_: str
) -> Value:
    rows, addend = w.tensor(x), w.tensor(bias) if bias else None
    weights, dtype = w.packed(handle, format_)
    acc = choose_acc(w, [dtype, *(value.dtype for value in (rows, addend) if value)])
    result = tensor_type(get_dtype(node), get_shape(node))
    return w.apply("linear", [rows, weights, addend], list_clauses(w, acc), result)[0]


@lowers("aten._scaled_dot_product_flash_attention_for_cpu.default")
def _attention(
    w: RegionWriter,
    node: Node,
    query: Node,
    key: Node,
    value: Node,
    dropout_p: object = 0.0,
    is_causal: object = False,
    attn_mask: Node | None = None,
    scale: object = None,
) -> list[Value]:
    if dropout_p != 0 or not isinstance(is_causal, bool):
        raise UnsupportedError("it has dropout, or is causal only at times")
    if scale is not None and not (isinstance(scale, Number) and math.isfinite(scale)):
        raise UnsupportedError("its scale is not a finite constant")
    q, _, v = operands = [w.tensor(operand) for operand in (query, key, value)]
    mask = None
    if attn_mask is not None:
        mask = w.value(attn_mask)
        mask = w.materialize(mask.unbroadcast(range(mask.rank)))
    acc = "f64" if "f64" in (q.dtype, w.options.acc) else "f32"
    scaling = [] if scale is None else [f"scale {format_float(scale)}"]
    clauses = [*keywords(causal=is_causal), *scaling, f"acc {acc}"]
    out = tensor_type(q.dtype, (*q.shape[:-1], v.shape[-1]))
    if get_used_results(node) <= {0}:
        return w.apply("attention", operands, clauses, out, mask=mask)

    logsumexp = tensor_type(acc, q.shape[:-1])
    y, lse = w.apply("attention", operands, clauses, out, logsumexp, mask=mask)
    # PyTorch's backward pass expects 0 for a query that sees no key.
    finite = w.map(lambda s: s.compare("ne", -math.inf).select(s, 0), [lse], widen(q.dtype))
    return [y, finite]
