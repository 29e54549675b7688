"""matmul and linear."""

from typing import Any, Literal, get_args

from .._dispatch import op, write_function
from .._ir.syntax import keywords
from .._ir.types import tensor_type
from .._native import Kind, OperandType, PackedWeights
from .._validation import FLOATS, STORAGE_FLOATS, as_choice, as_dtype, as_flag

Activation = Literal["relu", "gelu", "gelu_tanh", "silu"]


def matmul(
    a: Any,
    b: Any,
    *,
    bias: Any = None,
    acc: object = "f32",
    out_dtype: object = None,
    transpose_a: bool = False,
    transpose_b: bool = False,
    reassociate: bool = False,
    flush_subnormals: bool = False,
    out: Any = None,
    target: str = "host",
) -> Any:
    """Returns `a @ b + bias`, summed in `acc` and rounded once.

    Args:
        a, b: Arrays of fp8, f16, bf16, f32 or f64. Ranks and broadcasting follow NumPy.
        bias: One value per column.
        acc: The accumulator's type. It must hold every value of the operands.
        out_dtype: By default the type of `a` and `b`, or `acc` if they differ or are fp8.
        transpose_a, transpose_b: Swap the last two dimensions of an operand.
        reassociate: Give up batch invariance: the summation order may depend on M and N.
        flush_subnormals: Allow instructions that flush subnormals to zero.
        out: An array of the result's type and shape, which is filled and returned.
        target: "host", an LLVM x86 CPU name such as "x86-64-v3", or a chip such as "sm_90".
    """
    options = (acc, out_dtype, transpose_a, transpose_b, reassociate, flush_subnormals)
    return _matmul((a, b, bias), options, target, out)


def linear(
    x: Any,
    packed: PackedWeights,
    bias: Any = None,
    *,
    acc: object = "f32",
    activation: Activation | None = None,
    out_dtype: object = None,
    reassociate: bool = False,
    flush_subnormals: bool = False,
    out: Any = None,
    target: str = "host",
) -> Any:
    """Returns `activation(x @ w.T + bias)`, summed in `acc` and rounded once.

    Args:
        x: An array of shape `[..., K]`. It is never narrowed.
        packed: The `[N, K]` weights `w`, from `pack_weights`.
        bias: An array of shape `[N]`.
        activation: Applied before the rounding.
        out_dtype: By default the type of `x`, or `acc` if that is fp8.
        acc, reassociate, flush_subnormals, out, target: As in `matmul`.
    """
    options = (acc, activation, out_dtype, reassociate, flush_subnormals)
    return _linear((x, packed, bias), options, target, out)


def list_permissions(reassociate: object, flush_subnormals: object) -> list[str]:
    return keywords(
        reassociate=as_flag("reassociate", reassociate),
        flush_subnormals=as_flag("flush_subnormals", flush_subnormals),
    )


def choose_result(out_dtype: object, operands: str, acc: str) -> str:
    if out_dtype is not None:
        return as_dtype("out_dtype", out_dtype, STORAGE_FLOATS)
    # A sum of ordinary values overflows fp8: f8E4M3FN ends at 448.
    return operands if operands in FLOATS else acc


def is_transposed(operand: OperandType, flag: object) -> bool:
    """Whether the op needs its transpose flag. The dispatcher may have flipped the operand."""
    return as_flag(f"transpose_{operand.name}", flag) != operand.flipped


def get_result_rank(a: OperandType, b: OperandType) -> int:
    return max(a.rank, b.rank, 2) - (a.rank == 1) - (b.rank == 1)


@op(a=Kind.MATRICES, b=Kind.MATRICES, bias=Kind.OPTIONAL_ARRAY)
def _matmul(
    a: OperandType,
    b: OperandType,
    bias: OperandType | None,
    acc: object,
    out_dtype: object,
    transpose_a: object,
    transpose_b: object,
    reassociate: object,
    flush_subnormals: object,
) -> str:
    acc = as_dtype("acc", acc, FLOATS)
    clauses = [
        f"acc {acc}",
        *keywords(
            transpose_a=is_transposed(a, transpose_a), transpose_b=is_transposed(b, transpose_b)
        ),
        *list_permissions(reassociate, flush_subnormals),
    ]
    dtype = choose_result(out_dtype, a.dtype if a.dtype == b.dtype else acc, acc)
    result = tensor_type(dtype, get_result_rank(a, b))
    return write_function("matmul", [a, b, bias], clauses, result)


@op(x=Kind.ARRAY, packed=Kind.PACKED, bias=Kind.OPTIONAL_ARRAY)
def _linear(
    x: OperandType,
    packed: OperandType,
    bias: OperandType | None,
    acc: object,
    activation: object,
    out_dtype: object,
    reassociate: object,
    flush_subnormals: object,
) -> str:
    acc = as_dtype("acc", acc, FLOATS)
    clauses = [f"acc {acc}", *list_permissions(reassociate, flush_subnormals)]
    if activation is not None:
        clauses.append(f"activation {as_choice('activation', activation, get_args(Activation))}")
    dtype = choose_result(out_dtype, x.dtype, acc)
    return write_function("linear", [x, packed, bias], clauses, tensor_type(dtype, x.rank))
