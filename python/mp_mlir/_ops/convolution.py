"""conv."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, get_args

from .._dispatch import Parameter, Sizes, op, write_function
from .._formats.packing import PackedFilter
from .._ir.syntax import keywords
from .._ir.types import is_float, is_unsigned, tensor_type
from .._native import Kind, OperandType, PackedWeights
from .._validation import FLOATS, STORAGE_FLOATS, as_choice, as_dtype, as_flag, as_whole
from .contractions import Activation, choose_result, list_permissions
from .quantized import (
    OPERAND_TYPES,
    Rounding,
    as_parameter,
    as_zero_point,
    describe_result,
    get_zero_point_types,
    list_parameters,
)
from .views import move_axis, stores_channels_last

Padding = int | Sequence[int | Sequence[int]] | Literal["same", "valid"]

_CLAUSES = {"x_zero_point": "input_zero_point", "w_zero_point": "filter_zero_point"}


def conv(
    x: Any,
    w: Any,
    bias: Any = None,
    *,
    stride: int | Sequence[int] = 1,
    padding: Padding = 0,
    dilation: int | Sequence[int] = 1,
    groups: int = 1,
    channels_last: bool = False,
    acc: object = None,
    activation: Activation | None = None,
    out_dtype: object = None,
    reassociate: bool = False,
    flush_subnormals: bool = False,
    x_zero_point: Any = 0,
    w_zero_point: Any = 0,
    scale: Any = None,
    multiplier: Any = None,
    shift: Any = None,
    out_zero_point: Any = 0,
    rounding: Rounding = "nearest_even",
    out: Any = None,
    target: str = "host",
) -> Any:
    """Returns `activation(x * w + bias)` for the 1-D or 2-D convolution `*`, summed in `acc`.

    Floats are rounded once, as in `linear`. Integers are exact, as in `quantized_matmul`.

    Args:
        x: An array of shape `[N, C, H, W]` or `[N, C, W]`: floats, i8, u8 or i16.
        w: An array of shape `[F, C / groups, KH, KW]` or `[F, C / groups, KW]`, or what
            `pack_filter` returns. As in PyTorch, it is not flipped.
        bias: An array of shape `[F]`.
        stride, dilation: One integer, or one for each spatial dimension.
        padding: The same, or `((top, bottom), (left, right))`. "valid" is 0. "same" gives
            `ceil(H / stride)` rows, and puts an odd one of the padding at the bottom.
        groups: It must divide C and F. With `groups=C`, the convolution is depthwise.
        channels_last: The channels are the last dimension of `x`, `w` and the result.
        acc: By default f32 for floats, and i32 for integers.
        activation: As in `linear`. An integer result takes only "relu".
        out_dtype: By default as in `linear`, or in `quantized_matmul`.
        reassociate, flush_subnormals: For floats, as in `matmul`.
        x_zero_point: For integers: one value, which is also the padding.
        w_zero_point, scale, multiplier, shift: For integers: one value, or one for each filter.
        out_zero_point, rounding: For integers, as in `quantized_matmul`.
        out, target: As in `matmul`.
    """
    is_packed = type(w) is PackedFilter
    if type(w) is PackedWeights:
        raise TypeError("w must be an array or what pack_filter returns, but is PackedWeights")
    # What PyTorch calls channels_last: the shape has them first, and memory has them last.
    is_last = w_is_last = as_flag("channels_last", channels_last)
    if not is_last and stores_channels_last(w):
        w, w_is_last = move_axis(w, 1, -1), True
    given = out
    if not is_last and stores_channels_last(x) and (out is None or stores_channels_last(out)):
        x, out, is_last = move_axis(x, 1, -1), out if out is None else move_axis(out, 1, -1), True

    shape = w.weights.shape if is_packed else tuple(getattr(w, "shape", ()))
    kernel = w.kernel_size if is_packed else shape[1:-1] if w_is_last else shape[2:]
    image = None
    if type(padding) is str and padding == "same":
        image = tuple(getattr(x, "shape", ()))[slice(1, -1) if is_last else slice(2, None)]
    # The sizes of the groups decide which kernel is fastest. Other layers share one.
    shape = shape if type(groups) is not int or groups > 1 else None
    operands = (
        x,
        w.weights if is_packed else w,
        bias,
        as_zero_point(x_zero_point),
        as_zero_point(w_zero_point),
        as_parameter(scale),
        as_parameter(multiplier),
        as_parameter(shift),
        as_zero_point(out_zero_point),
    )
    windows = (kernel, _freeze(stride), _freeze(padding), _freeze(dilation), image)
    options = (windows, groups, shape, is_last, w_is_last, acc, activation, out_dtype, rounding)
    call = _packed_conv if is_packed else _conv
    y = call(operands, (*options, reassociate, flush_subnormals), target, out)
    if is_last == channels_last:
        return y
    return move_axis(y, -1, 1) if given is None else given


def _freeze(option: object) -> object:
    """Kernels are looked up by the hash of their options."""
    return tuple(map(_freeze, option)) if isinstance(option, list | tuple) else option


def _spread(name: str, option: object, count: int) -> tuple[object, ...]:
    """Returns an entry for each spatial dimension."""
    if isinstance(option, tuple) and len(option) != count:
        raise ValueError(
            f"{name} must have an entry for each of the {count} spatial dimension(s) of x, "
            f"but is {option!r}"
        )
    return option if isinstance(option, tuple) else (option,) * count


def _list_sides(entry: object) -> list[int]:
    sides = entry if isinstance(entry, tuple) else (entry, entry)
    if len(sides) != 2:
        raise ValueError(f"an entry of padding must be an integer or a pair, but is {entry!r}")
    return [as_whole("padding", side) for side in sides]


def _pad_to_same(size: int, kernel: int, stride: int, dilation: int) -> list[int]:
    last_step = (size - 1) % max(stride, 1) + 1
    total = max((kernel - 1) * dilation + 1 - last_step, 0)
    return [total // 2, total - total // 2]


def _write_windows(
    count: int, kernel: Sequence[int], stride: object, padding: object, dilation: object, image: Any
) -> list[str]:
    strides = [as_whole("stride", n) for n in _spread("stride", stride, count)]
    dilations = [as_whole("dilation", n) for n in _spread("dilation", dilation, count)]
    if not isinstance(padding, str):
        pairs = map(_list_sides, _spread("padding", padding, count))
    elif as_choice("padding", padding, ("same", "valid")) == "valid":
        pairs = map(_list_sides, [0] * count)
    elif image and kernel:
        pairs = map(_pad_to_same, image, kernel, strides, dilations)
    else:
        raise TypeError("padding='same' needs x and w to have a shape with spatial dimensions")
    sides = [side for pair in pairs for side in pair]
    return [f"stride {strides}", f"padding {sides}", f"dilation {dilations}"]


def _write_conv(
    x: OperandType,
    w: OperandType,
    bias: OperandType | None,
    x_zero_point: OperandType | None,
    w_zero_point: OperandType | None,
    scale: OperandType | None,
    multiplier: OperandType | None,
    shift: OperandType | None,
    out_zero_point: OperandType | None,
    windows: tuple[Any, ...],
    groups: object,
    shape: Sizes | None,
    channels_last: bool,
    filter_channels_last: bool,
    acc: object,
    activation: object,
    out_dtype: object,
    rounding: object,
    reassociate: object,
    flush_subnormals: object,
) -> str:
    has_floats, is_scaled = is_float(x.dtype), bool(scale or multiplier)
    if acc is None:
        acc = "f32" if has_floats else "i32"
    acc = as_dtype("acc", acc, (*FLOATS, "i32", "i64"))
    dtype = choose_result(None, x.dtype, acc) if has_floats else x.dtype if is_scaled else acc
    dtype, of_result = describe_result(dtype, out_dtype, rounding, is_scaled)
    parameters = list_parameters(
        x_zero_point, w_zero_point, scale, multiplier, shift, out_zero_point
    )
    clauses: list[str | Parameter] = [
        f"acc {acc}",
        f"groups {as_whole('groups', groups)}",
        # The verifier explains any other rank.
        *(_write_windows(x.rank - 2, *windows) if x.rank in (3, 4) else []),
        *keywords(
            channels_last=channels_last,
            filter_channels_last=filter_channels_last and not w.format,
            unsigned_input=is_unsigned(x.dtype),
            unsigned_filter=is_unsigned(w.dtype),
        ),
        *list_permissions(reassociate, flush_subnormals),
        *(replace(p, clause=_CLAUSES.get(p.operand.name, "")) for p in parameters),
        *of_result,
    ]
    if activation is not None:
        clauses.append(f"activation {as_choice('activation', activation, get_args(Activation))}")
    kernel = windows[0]
    if w.format:
        clauses.append(f"kernel {list(kernel)}")
    elif kernel and not shape:
        shape = (None, *kernel, None) if filter_channels_last else (None, None, *kernel)
    owners = {"x_zero_point": x.dtype, "w_zero_point": w.dtype, "out_zero_point": dtype}
    dtypes: dict[str, Any] = {key: get_zero_point_types(own) for key, own in owners.items()}
    dtypes |= dict.fromkeys("xw", (*STORAGE_FLOATS, *OPERAND_TYPES))
    dtypes["bias"] = (*STORAGE_FLOATS, "i8", "i16", "i32", "i64")
    result = tensor_type(dtype, x.rank)
    sizes = {"w": shape} if shape else None
    return write_function("conv", [x, w, bias], clauses, result, dtypes=dtypes, sizes=sizes)


_PARAMETERS = dict.fromkeys(
    ["x_zero_point", "w_zero_point", "scale", "multiplier", "shift", "out_zero_point"],
    Kind.PARAMETER,
)
_conv, _packed_conv = (
    op(x=Kind.ARRAY, w=kind, bias=Kind.OPTIONAL_ARRAY, **_PARAMETERS)(_write_conv)
    for kind in (Kind.ARRAY, Kind.PACKED)
)
