"""quantized_matmul, quantize and dequantize."""

import math
from typing import Any, Literal, get_args

from .._dispatch import Parameter, op, write_function
from .._ir.syntax import keywords
from .._ir.types import is_unsigned, tensor_type
from .._native import Kind, OperandType, PackedWeights
from .._validation import STORAGE_FLOATS, as_choice, as_dtype, as_whole
from .contractions import get_result_rank, is_transposed
from .views import get_shape

Rounding = Literal["nearest_even", "single", "double"]

OPERAND_TYPES = ("i8", "u8", "i16")
_QUANTIZED = (*OPERAND_TYPES, "u16")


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
        as_zero_point(a_zero_point, a, a_k_dim),
        as_zero_point(b_zero_point, b, b_k_dim),
        as_parameter(scale, b, b_k_dim),
        as_parameter(multiplier, b, b_k_dim),
        as_parameter(shift, b, b_k_dim),
        as_parameter(row_scale, a, a_k_dim),
        as_zero_point(out_zero_point),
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
    operands = (x, as_parameter(scale), as_zero_point(zero_point))
    return _affine(operands, ("quantize", dtype, axis), target, out)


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
    operands = (x, as_parameter(scale), as_zero_point(zero_point))
    return _affine(operands, ("dequantize", dtype, axis), target, out)


def as_parameter(value: Any, operand: Any = None, k_dim: int = -1) -> Any:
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


def as_zero_point(value: Any, operand: Any = None, k_dim: int = -1) -> Any:
    # A kernel without a zero point has less to do.
    return None if type(value) is int and value == 0 else as_parameter(value, operand, k_dim)


def list_parameters(*parameters: OperandType | None) -> list[Parameter]:
    return [Parameter(p, "f64" if p.name.endswith("scale") else "i64") for p in parameters if p]


def get_zero_point_types(dtype: str) -> list[str]:
    # A zero point as wide as its tensor is read with the tensor's signedness.
    return [dtype, *(f"i{bits}" for bits in ("8", "16", "32", "64") if bits != dtype[1:])]


def describe_result(
    default: str, out_dtype: object, rounding: object, is_scaled: bool
) -> tuple[str, list[str]]:
    """Returns the type of an integer product's result, and the clauses that go with it."""
    rounding = as_choice("rounding", rounding, get_args(Rounding))
    dtype = default
    if out_dtype is not None:
        dtype = as_dtype("out_dtype", out_dtype, (*OPERAND_TYPES, "i32", "i64", *STORAGE_FLOATS))
    clauses = keywords(unsigned_result=is_unsigned(dtype))
    if (is_scaled and dtype not in STORAGE_FLOATS) or rounding != "nearest_even":
        clauses.append(f"rounding {rounding}")
    return dtype, clauses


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
    acc = as_dtype("acc", acc, ("i32", "i64"))
    is_scaled = bool(scale or multiplier)
    default = "f32" if row_scale else a.dtype if is_scaled else acc
    dtype, of_result = describe_result(default, out_dtype, rounding, is_scaled)
    clauses: list[str | Parameter] = [
        f"acc {acc}",
        *list_parameters(a_zero_point, b_zero_point, scale, multiplier, shift),
        *list_parameters(row_scale, out_zero_point),
        *keywords(
            transpose_a=is_transposed(a, transpose_a),
            transpose_b=is_transposed(b, transpose_b),
            unsigned_a=is_unsigned(a.dtype),
            unsigned_b=is_unsigned(b.dtype),
        ),
        *of_result,
    ]
    owners = {"a_zero_point": a.dtype, "b_zero_point": b.dtype, "out_zero_point": dtype}
    dtypes: dict[str, Any] = {key: get_zero_point_types(own) for key, own in owners.items()}
    dtypes |= {"a": OPERAND_TYPES, "b": OPERAND_TYPES}
    result = tensor_type(dtype, get_result_rank(a, b))
    return write_function("quantized_matmul", [a, b, bias], clauses, result, dtypes=dtypes)


_MATMUL_PARAMETERS = dict.fromkeys(
    ["a_zero_point", "b_zero_point", "scale", "multiplier", "shift", "row_scale", "out_zero_point"],
    Kind.PARAMETER,
)
_matmul, _packed_matmul = (
    op(a=Kind.MATRICES, b=kind, bias=Kind.OPTIONAL_ARRAY, **_MATMUL_PARAMETERS)(_write_matmul)
    for kind in (Kind.MATRICES, Kind.PACKED)
)


@op(x=Kind.ARRAY, scale=Kind.PARAMETER, zero_point=Kind.PARAMETER)
def _affine(
    x: OperandType,
    scale: OperandType | None,
    zero_point: OperandType | None,
    name: str,
    dtype: object,
    axis: object,
) -> str:
    result = as_dtype("dtype", dtype, _QUANTIZED if name == "quantize" else STORAGE_FLOATS)
    integers = result if name == "quantize" else x.dtype
    if not scale:
        raise TypeError("scale must be a number or an array, but is None")
    clauses: list[str | Parameter] = [
        *list_parameters(scale, zero_point),
        *keywords(unsigned=is_unsigned(integers)),
    ]
    if axis is not None:
        axis = as_whole("axis", axis)
        # The op counts from the front only.
        if axis < -x.rank:
            raise ValueError(f"axis must be {-x.rank} or more for rank {x.rank}, but is {axis}")
        clauses.append(f"axis {axis + x.rank if axis < 0 else axis}")
    inputs = STORAGE_FLOATS if name == "quantize" else (*_QUANTIZED, "i32")
    dtypes = {"x": inputs, "zero_point": get_zero_point_types(integers)}
    return write_function(name, [x], clauses, tensor_type(result, x.rank), dtypes=dtypes)
