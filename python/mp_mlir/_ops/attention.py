"""attention and its gradient."""

from typing import Any

import numpy as np

from .._dispatch import add_operand, op, spell_dtype
from .._ir.builder import Builder
from .._ir.types import ShapedType, tensor_type
from .._native import Kind, OperandType
from .._validation import FLOATS, WIDE_FLOATS, as_dtype, as_flag
from .views import get_shape


def attention(
    q: Any,
    k: Any,
    v: Any,
    *,
    mask: Any = None,
    causal: bool = False,
    offset: int = 0,
    scale: float | None = None,
    acc: object = "f32",
    out_dtype: object = None,
    return_logsumexp: bool = False,
    out: Any = None,
    target: str = "host",
) -> Any:
    """Returns `softmax(scale * q @ k.mT + mask) @ v`, computed in `acc` and rounded once.

    A query that sees no key gives zeros. Keys and values that `causal` or a boolean mask hides have
    no effect on it, even if they hold NaN.

    Args:
        q, k, v: Arrays `[..., H, L, D]`, `[..., Hk, S, D]` and `[..., Hk, S, E]` of f16, bf16, f32
            or f64. H is a multiple of Hk (GQA), and the dimensions before the heads broadcast.
        mask: An array that broadcasts to `[..., H, L, S]`. Booleans say which keys a query sees,
            and floats are added.
        causal: Query `i` sees the keys up to `i + offset`.
        offset: The position of the first query among the keys, as in a KV cache. Needs `causal`.
        scale: By default `1 / sqrt(D)`.
        acc: The type of all arithmetic: f32 or f64.
        out_dtype: By default the type of `q`.
        return_logsumexp: Also return the log-sum-exp of each query's scores, in `acc`.
        out, target: As in `matmul`.
    """
    if out is not None and as_flag("return_logsumexp", return_logsumexp):
        raise TypeError("out must be None with return_logsumexp, which gives two results")
    if not _get_batch(q) == _get_batch(k) == _get_batch(v):
        q, k, v = _broadcast_batch(q, k, v)
    options = (
        *_describe(mask, causal, offset),
        scale is not None,
        acc,
        out_dtype,
        return_logsumexp,
    )
    scale = 0.0 if scale is None else scale
    return _attention((q, k, v, mask, offset, scale), options, target, out)


def attention_grad(
    dy: Any,
    q: Any,
    k: Any,
    v: Any,
    *,
    mask: Any = None,
    causal: bool = False,
    offset: int = 0,
    scale: float | None = None,
    acc: object = "f32",
    target: str = "host",
) -> Any:
    """Returns the gradients `(dq, dk, dv)` of `attention`, each in the type of its operand.

    It holds all L x S scores of every head at once.

    Args:
        dy: The gradient of the result.
        q, k, v: As in `attention`, but with the same dimensions before the heads.
        mask, causal, offset, scale, acc, target: As in `attention`.
    """
    options = (*_describe(mask, causal, offset), scale is not None, acc)
    scale = 0.0 if scale is None else scale
    return _attention_grad((dy, q, k, v, mask, offset, scale), options, target, None)


def _get_batch(array: Any) -> tuple[int, ...]:
    return tuple(getattr(array, "shape", ()))[:-3]


def _broadcast_batch(*arrays: Any) -> tuple[Any, ...]:
    """Broadcasts the dimensions before the heads. Arrays without views are returned unchanged."""
    shapes = [get_shape(array) or () for array in arrays]
    if min(map(len, shapes)) < 3:
        return arrays
    try:
        batch = np.broadcast_shapes(*(shape[:-3] for shape in shapes))
    except ValueError:
        raise ValueError(
            "the dimensions before the heads of q, k and v must broadcast, but their shapes are "
            + ", ".join(str(list(shape)) for shape in shapes)
        ) from None
    return tuple(
        np.broadcast_to(array, batch + shape[-3:])
        if isinstance(array, np.ndarray)
        else array.expand(batch + shape[-3:])
        for array, shape in zip(arrays, shapes, strict=True)
    )


def _describe(mask: Any, causal: object, offset: object) -> tuple[object, bool]:
    """Returns `causal`, and whether the mask has one column, which its type must say."""
    if not (type(offset) is int and offset == 0) and not as_flag("causal", causal):
        raise ValueError(f"offset must be 0 without causal, but is {offset!r}")
    return causal, mask is not None and tuple(getattr(mask, "shape", ())[-1:]) == (1,)


def _write(
    name: str,
    arrays: list[OperandType],
    mask: OperandType | None,
    offset: OperandType,
    scale: OperandType,
    results: dict[str, ShapedType],
    has_logsumexp: bool,
    causal: object,
    has_one_column: object,
    has_scale: object,
    acc: object,
) -> str:
    b = Builder()
    operands, mask_value = [add_operand(b, array) for array in arrays], None
    if mask:
        shape = [*[None] * (mask.rank - 1), 1] if has_one_column else mask.rank
        mask_value = b.argument(tensor_type(spell_dtype(mask), shape), mask.name)
    acc = as_dtype("acc", acc, WIDE_FLOATS)
    # The function takes both numbers, even if the op does not.
    first_query, softmax_scale = add_operand(b, offset, "index"), add_operand(b, scale)
    clauses = [f"causal offset {first_query.name}"] if as_flag("causal", causal) else []
    if has_scale:
        clauses.append(f"scale {softmax_scale.name}")
    if has_logsumexp:
        results = {**results, "logsumexp": tensor_type(acc, arrays[0].rank - 1)}
    made = b.mp_op(name, operands, [*clauses, f"acc {acc}"], *results.values(), mask=mask_value)
    return b.finish(name, made, results)


_OPERANDS = {
    **dict.fromkeys("qkv", Kind.ARRAY),
    "mask": Kind.OPTIONAL_ARRAY,
    "offset": Kind.SCALAR,
    "scale": Kind.SCALAR,
}


@op(**_OPERANDS)
def _attention(
    q: OperandType,
    k: OperandType,
    v: OperandType,
    mask: OperandType | None,
    offset: OperandType,
    scale: OperandType,
    *options: object,
) -> str:
    *shared, out_dtype, return_logsumexp = options
    dtype = q.dtype if out_dtype is None else as_dtype("out_dtype", out_dtype, FLOATS)
    results = {"out": tensor_type(dtype, q.rank)}
    has_logsumexp = as_flag("return_logsumexp", return_logsumexp)
    return _write("attention", [q, k, v], mask, offset, scale, results, has_logsumexp, *shared)


@op(dy=Kind.ARRAY, **_OPERANDS)
def _attention_grad(
    dy: OperandType,
    q: OperandType,
    k: OperandType,
    v: OperandType,
    mask: OperandType | None,
    offset: OperandType,
    scale: OperandType,
    *options: object,
) -> str:
    results = {f"d{x.name}": tensor_type(x.dtype, x.rank) for x in (q, k, v)}
    return _write("attention_grad", [dy, q, k, v], mask, offset, scale, results, False, *options)
