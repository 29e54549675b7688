"""A tensor that stands for packed weights."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import torch
from torch.utils._pytree import tree_map_only

from ..._native import PackedWeights
from . import packed_ops
from .encoder_layer import encode

aten = torch.ops.aten


class _ReadOnly(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]
    _handlers: ClassVar[dict[Any, Callable[..., Any]]] = {}
    """Each returns None if it cannot run on the packed weights, which are then unpacked."""

    def unpack(self) -> torch.Tensor:
        raise NotImplementedError

    @property
    def data(self) -> torch.Tensor:
        return self.detach()

    @data.setter
    def data(self, values: torch.Tensor) -> None:
        _refuse_write(self)

    def tolist(self) -> Any:
        return self.unpack().tolist()

    @classmethod
    def __torch_dispatch__(cls, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        kwargs = kwargs or {}
        schema = op._schema.arguments
        given = dict(zip((formal.name for formal in schema), args, strict=False)) | kwargs
        for formal in schema:
            if formal.alias_info and formal.alias_info.is_write:
                tree_map_only(_ReadOnly, _refuse_write, given.get(formal.name))
        is_alone = all(kind is cls or not issubclass(kind, _ReadOnly) for kind in types)
        handler = cls._handlers.get(op) if is_alone else None
        if handler and (result := handler(*args, **kwargs)) is not None:
            return result
        # In inference mode, ops such as linear come here whole.
        if (result := op.decompose(*args, **kwargs)) is not NotImplemented:
            return result
        args, kwargs = tree_map_only(_ReadOnly, lambda tensor: tensor.unpack(), (args, kwargs))
        result = op(*args, **kwargs)
        return tree_map_only(torch.Tensor, _Part, result) if op.is_view else result


class FrozenWeight(_ReadOnly):
    """A read-only matrix whose values are `packed`. `freeze` puts it in place of a parameter.

    Matmuls with it and lookups of its rows read the packed copy, compiled or not. Any other op
    unpacks it first. `dtype` is that of those results, and does not change what is stored.
    """

    handle: torch.Tensor
    _format: str
    _transposed: bool

    @staticmethod
    def __new__(
        cls,  # noqa: ANN001
        handle: torch.Tensor,
        format_: str,
        dtype: torch.dtype,
        transposed: bool,
        batch: Sequence[int] = (),
    ) -> "FrozenWeight":
        n, k, _ = packed_ops.parse_format(format_)
        shape, strides = ((k, n), (1, k)) if transposed else ((n, k), (k, 1))
        self: FrozenWeight = torch.Tensor._make_wrapper_subclass(
            cls, (*batch, *shape), (*[0] * len(batch), *strides), dtype=dtype, device=handle.device
        )
        self.handle, self._format, self._transposed = handle, format_, transposed
        return self

    @property
    def packed(self) -> PackedWeights:
        return packed_ops.find_packed(self.handle)

    def unpack(self) -> torch.Tensor:
        """Returns the stored values as an ordinary tensor."""
        matrix: torch.Tensor = packed_ops.unpack(self.handle, self._format, self.dtype)
        return (matrix.t() if self._transposed else matrix).expand(self.shape)

    def _view(
        self, *, dtype: torch.dtype | None = None, flip: bool = False, shape: Any = None
    ) -> "FrozenWeight":
        batch = (self.shape if shape is None else shape)[:-2]
        return FrozenWeight(
            self.handle, self._format, dtype or self.dtype, self._transposed != flip, batch
        )

    def __repr__(self, *, tensor_contents: object = None) -> str:  # type: ignore[override]
        return f"FrozenWeight({self._format}, shape={tuple(self.shape)}, dtype={self.dtype})"

    def __reduce_ex__(self, protocol: Any) -> Any:
        is_parameter = isinstance(self, torch.nn.Parameter)
        return wrap_packed, (self.packed, self.dtype, self._transposed, is_parameter)

    def __deepcopy__(self, memo: dict[int, Any]) -> torch.Tensor:
        copy = self._view()
        return torch.nn.Parameter(copy, False) if isinstance(self, torch.nn.Parameter) else copy

    def __tensor_flatten__(self) -> tuple[list[str], tuple[str, torch.dtype, bool]]:
        return ["handle"], (self._format, self.dtype, self._transposed)

    @staticmethod
    def __tensor_unflatten__(inner: Any, context: Any, shape: Any, strides: Any) -> "FrozenWeight":
        format_, dtype, transposed = context
        return FrozenWeight(inner["handle"], format_, dtype, transposed, shape[:-2])


class _Part(_ReadOnly):
    """A view of unpacked values. A write to it would not reach the weight."""

    values_: torch.Tensor

    @staticmethod
    def __new__(cls, values: torch.Tensor) -> "_Part":  # noqa: ANN001
        self: _Part = torch.Tensor._make_wrapper_subclass(
            cls,
            values.shape,
            values.stride(),
            values.storage_offset(),
            dtype=values.dtype,
            device=values.device,
        )
        self.values_ = values
        return self

    def unpack(self) -> torch.Tensor:
        return self.values_

    def __tensor_flatten__(self) -> tuple[list[str], None]:
        return ["values_"], None

    @staticmethod
    def __tensor_unflatten__(inner: Any, *_: Any) -> "_Part":
        return _Part(inner["values_"])


def wrap_packed(
    packed: PackedWeights, dtype: torch.dtype, transposed: bool, is_parameter: bool
) -> torch.Tensor:
    weight = FrozenWeight(
        packed_ops.make_handle(packed), packed_ops.get_format(packed), dtype, transposed
    )
    return torch.nn.Parameter(weight, requires_grad=False) if is_parameter else weight


def _refuse_write(weight: _ReadOnly) -> None:
    raise RuntimeError("a frozen weight cannot be changed: freeze a model after its last update")


def _convert(w: FrozenWeight, dtype: Any = None, device: Any = None, **_: Any) -> Any:
    fits = device in (None, w.device) and (dtype is None or dtype.is_floating_point)
    return w._view(dtype=dtype) if fits else None


def _transpose(w: FrozenWeight, dim0: int = 0, dim1: int = 1) -> Any:
    return (
        w._view(flip=True) if {dim0 % w.ndim, dim1 % w.ndim} == {w.ndim - 2, w.ndim - 1} else None
    )


def _permute(w: FrozenWeight, dims: Sequence[int]) -> Any:
    return w._view(flip=True) if w.ndim == 2 and [dim % 2 for dim in dims] == [1, 0] else None


def _rebatch(w: FrozenWeight, shape: Sequence[int], **_: Any) -> Any:
    """`matmul` repeats the weight for each matrix of an operand that is not contiguous."""
    keeps_matrix = tuple(shape[-2:]) == w.shape[-2:] and not any(
        isinstance(size, int) and size < 0 for size in shape
    )
    return w._view(shape=shape) if keeps_matrix else None


def _multiply(x: torch.Tensor, w: torch.Tensor, bias: torch.Tensor | None = None) -> Any:
    if isinstance(x, FrozenWeight) or not isinstance(w, FrozenWeight) or not w._transposed:
        return None
    # PyTorch raises the error for mismatched operands.
    if x.dtype != w.dtype or x.ndim != w.ndim or x.shape[-1] != w.shape[-2]:
        return None
    return packed_ops.packed_linear(x, bias, w.handle, w._format)


def _addmm(bias: Any, x: Any, w: Any, beta: Any = 1, alpha: Any = 1) -> Any:
    is_bias = alpha == beta == 1 and bias.shape == w.shape[-1:] and bias.dtype == w.dtype
    return _multiply(x, w, bias) if is_bias else None


def _look_up(w: FrozenWeight, indices: torch.Tensor, *_: Any) -> Any:
    if w._transposed or w.ndim != 2:
        return None
    return packed_ops.packed_rows(indices, w.handle, w._format, w.dtype)


def _encode(x: torch.Tensor, *rest: Any) -> Any:
    return None if x.is_nested else encode(x, *rest)


FrozenWeight._handlers = {
    aten.detach.default: _convert,
    aten.alias.default: _convert,
    aten._to_copy.default: _convert,
    aten.t.default: _transpose,
    aten.transpose.int: _transpose,
    aten.permute.default: _permute,
    aten.expand.default: _rebatch,
    aten.view.default: _rebatch,
    aten._unsafe_view.default: _rebatch,
    aten.mm.default: _multiply,
    aten.bmm.default: _multiply,
    aten.addmm.default: _addmm,
    aten.embedding.default: _look_up,
    aten._transformer_encoder_layer_fwd.default: _encode,
}
