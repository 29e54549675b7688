"""Makes and reads packed weights."""

from dataclasses import dataclass
from typing import Any

from .. import _native
from .._dispatch import add_operand, op, write_function
from .._ir.builder import Builder
from .._ir.syntax import keywords
from .._ir.types import packed_type, tensor_type
from .._native import Kind, OperandType, PackedWeights
from .._validation import FLOATS, STORAGE_FLOATS, as_dtype, as_flag, as_whole

PACKED_FLOATS = ("f8E4M3FN", "f8E5M2", "f16", "bf16", "f32")
_INTEGERS = ("i8", "u8", "i16")
_PACKABLE = (*STORAGE_FLOATS, *_INTEGERS)
_DEFAULT_GROUP_SIZES = {"i8": None, "i4": 128}


def pack_weights(
    w: Any,
    dtype: object = "f16",
    *,
    transposed: bool = False,
    group_size: int | None = None,
    target: str = "host",
) -> PackedWeights:
    """Rounds a weight matrix to `dtype` and lays it out for `linear` or `quantized_matmul`.

    Values beyond the largest finite one of a float `dtype` are clamped, and counted in a
    RuntimeWarning; NaN stays NaN. Floats that are stored as i8 or i4 get symmetric scales, and
    must be finite. Integers are packed as they are, for `quantized_matmul`. `w` is untouched.

    Args:
        w: An array of shape `[N, K]`, or `[K, N]` if `transposed`.
        dtype: The storage type: f8E4M3FN, f8E5M2, f16, bf16, f32, i8 or i4. For a `w` of i8, u8
            or i16, that type.
        group_size: How many weights of a row share a scale: a multiple of 16. By default a whole
            row does for i8, and 128 do for i4.
        target: The CPU that packs. Every x86 target reads the result.
    """
    packed: PackedWeights = _pack((w,), (dtype, transposed, group_size), target, None)
    return packed


@dataclass(frozen=True)
class PackedFilter:
    """The filters of a convolution, in the layout that `conv` reads for either channel order.

    Attributes:
        weights: The `[F, KH * KW * C / groups]` matrix, which `save_weights` takes.
        kernel_size: `(KH, KW)`, or `(KW,)` in 1-D.
    """

    weights: PackedWeights
    kernel_size: tuple[int, ...]

    def __post_init__(self) -> None:
        if not isinstance(self.weights, PackedWeights):
            raise TypeError(f"weights must be PackedWeights, but is {type(self.weights).__name__}")
        if not isinstance(self.kernel_size, tuple | list):
            raise TypeError(f"kernel_size must be a tuple, but is {self.kernel_size!r}")
        sizes = tuple(as_whole("kernel_size", size) for size in self.kernel_size)
        object.__setattr__(self, "kernel_size", sizes)


def pack_filter(
    w: Any,
    dtype: object = None,
    *,
    channels_last: bool = False,
    group_size: int | None = None,
    target: str = "host",
) -> PackedFilter:
    """Lays the filters of a convolution out for `conv`, as `pack_weights` does for `linear`.

    Args:
        w: An array of shape `[F, C / groups, KH, KW]`, or `[F, KH, KW, C / groups]` if
            `channels_last`. In 1-D it lacks KH.
        dtype: The storage type, as in `pack_weights`. By default that of `w`.
        group_size, target: As in `pack_weights`.
    """
    weights = _pack_filter((w,), (dtype, channels_last, group_size), target, None)
    if not hasattr(w, "shape"):
        raise TypeError(f"w must have a shape attribute, but {type(w).__name__} has none")
    return PackedFilter(weights, tuple(w.shape[1:-1] if channels_last else w.shape[2:]))


def unpack_weights(packed: PackedWeights, *, out: Any, target: str) -> Any:
    """Implements `PackedWeights.unpack`."""
    return _unpack((packed,), (), target, out)


def lookup_weights(
    packed: PackedWeights,
    indices: Any,
    *,
    out_dtype: object = "f32",
    out: Any = None,
    target: str = "host",
) -> Any:
    """Returns `packed.unpack()[indices]` as `out_dtype`, without unpacking the other rows.

    `indices` is an i32 or i64 array of any rank. One outside `[0, N)` raises IndexError.
    """
    return _lookup((packed, indices), (out_dtype,), target, out)


def restore_weights(layout: str, parts: list[Any]) -> PackedWeights:
    """Unpickles integer weights."""
    return _native.import_parts(layout, parts)


def _choose_format(w: OperandType, dtype: str, group_size: object) -> str:
    if w.dtype not in _INTEGERS and dtype in _DEFAULT_GROUP_SIZES:
        size = _DEFAULT_GROUP_SIZES[dtype] if group_size is None else group_size
        groups = "per_channel" if size is None else f"group {as_whole('group_size', size)}"
        return f"{dtype}, word16_v1, {groups}"
    if w.dtype in _INTEGERS and dtype != w.dtype:
        raise TypeError(
            f"w must have a float dtype to be stored as {dtype}, but has {w.dtype}: "
            f"pass dtype={w.dtype!r} to pack it as it is"
        )
    if dtype in _INTEGERS and dtype != w.dtype:
        raise TypeError(f"w must have dtype {dtype} to be stored as {dtype}, but has {w.dtype}")
    if group_size is not None:
        raise ValueError(
            f"group_size must be None for {dtype} storage, which has no scales, "
            f"but is {group_size!r}"
        )
    if dtype in PACKED_FLOATS:
        return f"{dtype}, panel16_v1"
    return "i8, word16_v1, unsigned" if dtype == "u8" else f"{dtype}, word16_v1"


def _choose_type(w: OperandType, dtype: object, group_size: object) -> str:
    dtype = as_dtype("dtype", dtype, (*PACKED_FLOATS, "i4", *_INTEGERS))
    return packed_type(f"?x?x{_choose_format(w, dtype, group_size)}")


@op(w=Kind.ARRAY)
def _pack_filter(w: OperandType, dtype: object, channels_last: object, group_size: object) -> str:
    b = Builder()
    filters = add_operand(b, w, dtypes={"w": _PACKABLE})
    result = _choose_type(w, w.dtype if dtype is None else dtype, group_size)
    clauses = keywords(channels_last=as_flag("channels_last", channels_last))
    matrix = b.mp_op("flatten_filter", [filters], clauses, tensor_type(w.dtype, 2))
    return b.finish("pack_filter", b.mp_op("pack_weights", matrix, [], result), ["out"])


@op(w=Kind.MATRICES)
def _pack(w: OperandType, dtype: object, transposed: object, group_size: object) -> str:
    result = _choose_type(w, dtype, group_size)
    clauses = keywords(transposed=as_flag("transposed", transposed) != w.flipped)
    return write_function("pack_weights", [w], clauses, result, dtypes={"w": _PACKABLE})


@op(packed=Kind.PACKED)
def _unpack(packed: OperandType) -> str:
    dtype = "f32" if packed.has_scales else packed.dtype
    return write_function("unpack_weights", [packed], [], tensor_type(dtype, 2))


@op(packed=Kind.PACKED, indices=Kind.ARRAY)
def _lookup(packed: OperandType, indices: OperandType, out_dtype: object) -> str:
    index = "i32" if indices.dtype == "i32" else "i64"
    result = tensor_type(as_dtype("out_dtype", out_dtype, FLOATS), indices.rank + 1)
    return write_function("lookup_weights", [packed, indices], [f"index {index}"], result)
