"""quantized_matmul, quantize and dequantize."""

import math
from collections.abc import Sequence
from typing import Any, Literal, get_args

from .._dispatch import Parameter, op, write_function
from .._ir.syntax import keywords
from .._ir.types import is_unsigned, tensor_type
from .._native import Kind, OperandType, PackedWeights
from .._validation import (
    FLOATS,
    STORAGE_FLOATS,
    as_axis,
    as_choice,
    as_dtype,
    as_flag,
    require_dtype,
    require_min_rank,
    require_rank,
)
from .contractions import get_result_rank, is_transposed
from .views import get_shape

Rounding = Literal["nearest_even", "single", "double"]

_SIGNED = ("i8", "i16", "i32", "i64")
_OPERAND_TYPES = ("i8", "u8", "i16")
_QUANTIZED = (*_OPERAND_TYPES, "u16")


def quantized_matmul(
    a: Any,
    a_zero_point: Any,
    b: Any,
    b_zero_point: Any,
    *,
    bias: Any = None,
    acc: object = "i32",
    transpose_a: bool = False,
    transpose_b: bool = False,
    scale: Any = None,
    multiplier: Any = None,
    shift: Any = None,
    row_scale: Any = None,
    out_zero_point: Any = 0,
    out_dtype: object = None,
    rounding: Rounding = "nearest_even",
    out: Any = None,
    target: str = "host",
) -> Any:
    """Returns `(a - a_zero_point) @ (b - b_zero_point) + bias`, exactly, and perhaps scaled.

    A parameter is a number, or an array with a value for each row of `a` or each column of `b`.

    Args:
        a, b: Arrays of i8, u8 or i16. Ranks and broadcasting follow NumPy. `b` may also be the
            `[N, K]` integers that `pack_weights` packed.
        a_zero_point, b_zero_point: Per row and per column, within the operand's type.
        bias: An integer for each column.
        acc: i32 or i64. If the accumulator could overflow, the call raises OverflowError.
        scale: Per column. With an integer `out_dtype` the result is rounded and clamped.
        multiplier, shift: In place of `scale`, which is then `multiplier * 2**(shift - 31)`.
        row_scale: A second scale, per row, for a float result.
        out_zero_point: Added after the rounding.
        out_dtype: By default f32 with `row_scale`, else the type of `a` with a scale, else `acc`.
        rounding: "nearest_even" is ONNX's. "single" and "double" are TOSA's, and need
            `multiplier` and `shift`.
        transpose_a, transpose_b, out, target: As in `matmul`.
    """
    is_packed = type(b) is PackedWeights
    a_k_dim = -2 if transpose_a is True else -1
    b_k_dim = -1 if transpose_b is True or is_packed else -2
    operands = (
        a,
        b,
        bias,
        _as_zero_point(a_zero_point, a, a_k_dim),
        _as_zero_point(b_zero_point, b, b_k_dim),
        _as_parameter(scale, b, b_k_dim),
        _as_parameter(multiplier, b, b_k_dim),
        _as_parameter(shift, b, b_k_dim),
        _as_parameter(row_scale, a, a_k_dim),
        _as_zero_point(out_zero_point),
    )
    options = (acc, transpose_a, transpose_b, out_dtype, rounding)
    return (_packed_matmul if is_packed else _matmul)(operands, options, target, out)


def quantize(
    x: Any,
    scale: Any,
    zero_point: Any = 0,
    dtype: object = "i8",
    *,
    axis: int | None = None,
    out: Any = None,
    target: str = "host",
) -> Any:
    """Returns `round(x / scale) + zero_point`, clamped to `dtype`, as ONNX's QuantizeLinear.

    Args:
        x: An array of floats. Ties round to even, and NaN gives the least value of `dtype`.
        scale, zero_point: Numbers, or arrays with a value for each position along `axis`.
        dtype: i8, u8, i16 or u16.
        out, target: As in `matmul`.
    """
    operands = (x, _as_parameter(scale), _as_zero_point(zero_point))
    return _quantize(operands, (dtype, axis), target, out)


def dequantize(
    x: Any,
    scale: Any,
    zero_point: Any = 0,
    dtype: object = "f32",
    *,
    axis: int | None = None,
    out: Any = None,
    target: str = "host",
) -> Any:
    """Returns `(x - zero_point) * scale` as `dtype`, as ONNX's DequantizeLinear.

    Args:
        x: An array of i8, u8, i16, u16 or i32.
        scale, zero_point, axis, out, target: As in `quantize`.
    """
    operands = (x, _as_parameter(scale), _as_zero_point(zero_point))
    return _dequantize(operands, (dtype, axis), target, out)


def _as_parameter(value: Any, operand: Any = None, k_dim: int = -1) -> Any:
    """Accepts ONNX's shapes too: a single element, or the operand's shape with K set to 1."""
    if value is None or type(value) in (int, float) or not (shape := get_shape(value)):
        return value
    if math.prod(shape) == 1:
        return value.reshape(())
    if len(shape) == len(getattr(operand, "shape", ())) > 1 and shape[k_dim] == 1:
        value = value.squeeze(k_dim)
    # Leading dimensions that broadcast may as well be left out.
    while operand is not None and value.ndim > 1 and value.shape[0] == 1:
        value = value[0]
    return value


def _as_zero_point(value: Any, operand: Any = None, k_dim: int = -1) -> Any:
    # A kernel without a zero point has less to do.
    return None if type(value) is int and value == 0 else _as_parameter(value, operand, k_dim)


def _check_parameter(
    parameter: OperandType | None, dtypes: Sequence[str], max_rank: int, reason: str = ""
) -> list[Parameter]:
    """Returns the parameter's clause, if it is present. A number gets the last of `dtypes`."""
    if not parameter:
        return []
    if parameter.dtype:
        require_dtype(parameter, dtypes)
    if parameter.rank > max_rank:
        limit = f"have rank {max_rank} or less" if max_rank else "be one value"
        raise ValueError(f"{parameter.name} must {limit}{reason}, but has rank {parameter.rank}")
    return [Parameter(parameter, dtypes[-1])]


def _get_zero_point_types(dtype: str) -> list[str]:
    # A zero point as wide as its tensor is read with the tensor's signedness.
    others = [signed for signed in _SIGNED if signed[1:] != dtype[1:]]
    return [dtype, *others]


def _choose_result(
    a: OperandType, acc: str, is_scaled: bool, row_scale: OperandType | None, out_dtype: object
) -> str:
    if out_dtype is None:
        return "f32" if row_scale else a.dtype if is_scaled else acc
    dtype = as_dtype("out_dtype", out_dtype, (*_OPERAND_TYPES, "i32", "i64", *STORAGE_FLOATS))
    if dtype in STORAGE_FLOATS:
        return dtype
    if row_scale:
        raise ValueError(f"row_scale needs a float out_dtype, but that is {dtype}")
    if is_scaled and dtype == "i64":
        raise ValueError("out_dtype must be i8, u8, i16, i32 or a float with a scale, but is i64")
    if not is_scaled and dtype != acc:
        raise ValueError(
            f"out_dtype must be {acc}, as acc is, or a float, but is {dtype}: "
            "pass a scale to requantize"
        )
    return dtype


def _is_b_transposed(b: OperandType, transpose_b: object) -> bool:
    if not b.format:
        return is_transposed(b, transpose_b)
    if b.has_scales or b.dtype in STORAGE_FLOATS:
        raise TypeError("b must be packed from integers, but was packed from floats: use linear")
    if as_flag("transpose_b", transpose_b):
        raise ValueError("transpose_b must be False for packed weights, which are always [N, K]")
    return False


def _write_matmul(
    a: OperandType,
    b: OperandType,
    bias: OperandType | None,
    a_zero_point: OperandType | None,
    b_zero_point: OperandType | None,
    scale: OperandType | None,
    multiplier: OperandType | None,
    shift: OperandType | None,
    row_scale: OperandType | None,
    out_zero_point: OperandType | None,
    acc: object,
    transpose_a: object,
    transpose_b: object,
    out_dtype: object,
    rounding: object,
) -> str:
    transposes = keywords(
        transpose_a=is_transposed(a, transpose_a), transpose_b=_is_b_transposed(b, transpose_b)
    )
    for operand in (a, b):
        require_dtype(operand, _OPERAND_TYPES)
        require_min_rank(operand, 1)
    if bias:
        require_dtype(bias, _SIGNED)
        require_rank(bias, 1)
    if bool(multiplier) != bool(shift) or (scale and multiplier):
        raise ValueError("pass either scale, or both multiplier and shift")
    acc = as_dtype("acc", acc, ("i32", "i64"))
    rounding = as_choice("rounding", rounding, get_args(Rounding))
    is_scaled = bool(scale or multiplier)
    dtype = _choose_result(a, acc, is_scaled, row_scale, out_dtype)

    clauses = transposes + keywords(
        unsigned_a=is_unsigned(a.dtype),
        unsigned_b=is_unsigned(b.dtype),
        unsigned_result=is_unsigned(dtype),
    )
    if is_scaled and dtype not in STORAGE_FLOATS:
        if scale and rounding != "nearest_even":
            raise ValueError(f"rounding {rounding!r} needs multiplier and shift in place of scale")
        clauses.append(f"rounding {rounding}")
    elif out_zero_point or rounding != "nearest_even":
        name = "out_zero_point" if out_zero_point else f"rounding {rounding!r}"
        raise ValueError(f"{name} needs a scale and an integer out_dtype")

    per_row = a.rank - 1, f", as a has rank {a.rank}"
    per_column = b.rank - 1, f", as b has rank {b.rank}"
    parameters = [
        *_check_parameter(a_zero_point, _get_zero_point_types(a.dtype), *per_row),
        *_check_parameter(b_zero_point, _get_zero_point_types(b.dtype), *per_column),
        *_check_parameter(scale, FLOATS, *per_column),
        *_check_parameter(multiplier, _SIGNED, *per_column),
        *_check_parameter(shift, _SIGNED, *per_column),
        *_check_parameter(row_scale, FLOATS, *per_row),
        *_check_parameter(out_zero_point, _get_zero_point_types(dtype), 0),
    ]
    return write_function(
        "quantized_matmul",
        [a, b, bias] if bias else [a, b],
        [f"acc {acc}", *parameters, *clauses],
        tensor_type(dtype, get_result_rank(a, b)),
    )


_MATMUL_PARAMETERS = dict.fromkeys(
    ["a_zero_point", "b_zero_point", "scale", "multiplier", "shift", "row_scale", "out_zero_point"],
    Kind.PARAMETER,
)
_matmul, _packed_matmul = (
    op(a=Kind.MATRICES, b=kind, bias=Kind.OPTIONAL_ARRAY, **_MATMUL_PARAMETERS)(_write_matmul)
    for kind in (Kind.MATRICES, Kind.PACKED)
)


def _write_affine(
    name: str,
    x: OperandType,
    scale: OperandType | None,
    zero_point: OperandType | None,
    axis: object,
    integers: str,
    result: str,
) -> str:
    if not scale:
        raise TypeError("scale must be a number or an array, but is None")
    clauses = keywords(unsigned=is_unsigned(integers))
    limit = 0, " without axis"
    if axis is not None:
        clauses.append(f"axis {as_axis(axis, x) + x.rank}")
        limit = 1, ""
    parameters = [
        *_check_parameter(scale, FLOATS, *limit),
        *_check_parameter(zero_point, _get_zero_point_types(integers), *limit),
    ]
    return write_function(name, [x], [*parameters, *clauses], tensor_type(result, x.rank))


@op(x=Kind.ARRAY, scale=Kind.PARAMETER, zero_point=Kind.PARAMETER)
def _quantize(
    x: OperandType,
    scale: OperandType | None,
    zero_point: OperandType | None,
    dtype: object,
    axis: object,
) -> str:
    require_dtype(x, STORAGE_FLOATS)
    dtype = as_dtype("dtype", dtype, _QUANTIZED)
    return _write_affine("quantize", x, scale, zero_point, axis, dtype, dtype)


@op(x=Kind.ARRAY, scale=Kind.PARAMETER, zero_point=Kind.PARAMETER)
def _dequantize(
    x: OperandType,
    scale: OperandType | None,
    zero_point: OperandType | None,
    dtype: object,
    axis: object,
) -> str:
    require_dtype(x, (*_QUANTIZED, "i32"))
    dtype = as_dtype("dtype", dtype, STORAGE_FLOATS)
    return _write_affine("dequantize", x, scale, zero_point, axis, x.dtype, dtype)
