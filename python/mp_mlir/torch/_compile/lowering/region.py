"""Turns nodes of an ATen graph into one function, by the rule that each op has."""

import inspect
import operator
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch.fx import Node

from ...._ir.scalars import Scalar, UnsupportedError
from ...._ir.shapes import Size, product
from ...._ir.syntax import SsaValue
from ...._ir.tensors import TensorBuilder
from ...._ir.types import Type, packed_type, strided_memref_type, tensor_type
from ...._ir.values import Value
from ...._validation import FLOATS, as_dtype
from ..._nn.packed_ops import find_packed, parse_format
from .sizes import as_size, get_memory_order, get_shape, is_dense

Rule = Callable[..., Any]
"""Takes the writer, the node and the op's arguments. Returns a value, or one for each result."""
R = TypeVar("R", bound=Rule)

DTYPES = (*FLOATS, "i1", "u8", "i8", "i16", "i32", "i64")
_RULES: dict[str, tuple[Rule, inspect.Signature]] = {}
_FREE: set[str] = set()


@dataclass(frozen=True)
class Options:
    acc: str = "f32"
    reassociate: bool = False
    flush_subnormals: bool = False
    target: str = "host"


def lowers(*ops: str, free: bool = False) -> Callable[[R], R]:
    """Registers a rule for ops such as "aten.view.default", or "aten.add" for all overloads.

    A `free` op is a view or a constant. Each region that reads it recomputes it.
    """

    def register(rule: R) -> R:
        _RULES.update(dict.fromkeys(ops, (rule, inspect.signature(rule))))
        _FREE.update(ops if free else ())
        return rule

    return register


def get_op_name(node: Node) -> str:
    if hasattr(node.target, "overloadpacket"):
        return str(node.target)
    return getattr(node.target, "__name__", str(node.target))


def _find_key(name: str) -> str | None:
    return next((key for key in (name, name.rpartition(".")[0]) if key in _RULES), None)


def has_rule(op: object) -> bool:
    return _find_key(str(op)) is not None


def list_rules() -> dict[str, Rule]:
    return {op: rule for op, (rule, _) in _RULES.items()}


def is_free(node: Node) -> bool:
    return _find_key(get_op_name(node)) in _FREE


def get_dtype(of: Node | torch.dtype) -> str:
    dtype = of.meta["val"].dtype if isinstance(of, Node) else of
    try:
        return as_dtype("dtype", dtype, DTYPES)
    except TypeError:
        raise UnsupportedError(f"it has a tensor of {dtype}") from None


def get_used_results(node: Node) -> set[Any]:
    return {user.args[1] for user in node.users}


def require_dimension(operand: Node) -> None:
    if not get_shape(operand):
        raise UnsupportedError("its operand has no dimension")


def as_constants(numbers: Sequence[object], count: int) -> list[int]:
    """An option with an entry for each of `count` dimensions, or one for all."""
    sizes = [as_size(number) for number in numbers]
    if not all(size.is_Integer for size in sizes):
        raise UnsupportedError("one of its options is dynamic")
    return [int(size) for size in sizes] * (count // len(sizes))


def _list_used_examples(node: Node) -> list[Any]:
    example: Any = node.meta.get("val")
    many = isinstance(example, tuple | list)
    return [example[used] for used in get_used_results(node)] if many else [example]


def _check_tensor(tensor: Any) -> None:
    if not isinstance(tensor, torch.Tensor):
        raise UnsupportedError(f"it works on a {type(tensor).__name__}")
    if tensor.device.type != "cpu":
        raise UnsupportedError(f"it has a tensor on {tensor.device.type}")
    if tensor.layout != torch.strided or tensor.is_nested:
        raise UnsupportedError("it has a tensor that is not dense")
    if 0 in get_shape(tensor):
        raise UnsupportedError("it has a tensor without elements")
    get_dtype(tensor.dtype)


@dataclass(frozen=True)
class Argument:
    node: Node
    type: Type
    adapter: tuple[Any, ...]
    """If not empty, a function and its further arguments, which the caller applies to `node`."""


class RegionWriter(TensorBuilder):
    """Nodes that it is not asked to lower, and that are not `free`, become its arguments.

    Args:
        size_sources: For each symbol, a node that gives it, and the dimension if that is a tensor.
        states: The tensors that it updates in place.

    Attributes:
        labels: The names by which callers know arguments and results. Set one before its use.
    """

    def __init__(
        self,
        options: Options,
        free: Collection[Node],
        size_sources: Mapping[Size, tuple[Node, int | None]],
        states: Collection[Node] = (),
    ) -> None:
        super().__init__()
        self.options = options
        self.arguments: list[Argument] = []
        self.labels: dict[Node, str] = {}
        self._free = free
        self._size_sources = size_sources
        self._values: dict[Node, Any] = {}
        self._scalars: dict[Size, Scalar] = {}
        self._packed: dict[Node, SsaValue] = {}
        self._states = states
        self._memrefs: dict[Node, SsaValue] = {}

    def lower(self, node: Node) -> None:
        if node.target is operator.getitem:
            source: Any = node.args[0]
            result = self.value(source)[node.args[1]]  # type: ignore[index]
        else:
            key = _find_key(get_op_name(node))
            if key is None:
                raise UnsupportedError("it has no lowering")
            rule, signature = _RULES[key]
            try:
                signature.bind(self, node, *node.args, **node.kwargs)
            except TypeError:
                raise UnsupportedError("this overload has no lowering") from None
            for example in _list_used_examples(node):
                _check_tensor(example)
            result = rule(self, node, *node.args, **node.kwargs)
        self._values[node] = result

    def value(self, node: Node) -> Value:
        if node not in self._values:
            if node in self._states:
                return self.read_state(node)
            if node in self._free:
                self.lower(node)
            else:
                self._values[node] = self.receive(node)
        value: Value = self._values[node]
        return value

    def tensor(self, node: Node) -> Value:
        return self.materialize(self.value(node))

    def flat(self, node: Node) -> Value:
        """The elements of `node` as a vector, without a copy if the caller has them as one."""
        shape, dtype = (product(get_shape(node)),), get_dtype(node)
        if not self.is_outside(node):
            return self.flatten(self.value(node))
        _check_tensor(node.meta.get("val"))
        name = self.add_argument(node, tensor_type(dtype, shape), torch.flatten).name
        return Value.of(name, dtype, shape, is_strided=True)

    def is_outside(self, node: Node) -> bool:
        """Whether `node` is available before the region runs, and is not updated in place."""
        if node in self._states or node in self._memrefs:
            return False
        if node in self._free:
            sources = [arg for arg in node.args[:1] if isinstance(arg, Node)]
            views = node.target is operator.getitem or getattr(node.target, "is_view", False)
            return views and all(map(self.is_outside, sources))
        return node not in self._values or any(a.node is node for a in self.arguments)

    def add_argument(self, node: Node, type_: Type, *adapter: object) -> SsaValue:
        self.arguments.append(Argument(node, type_, adapter))
        return self.argument(type_, self.labels.get(node))

    def get_order(self, node: Node) -> Sequence[int]:
        """How the dimensions of an argument or a result lie in memory."""
        return get_memory_order(node.meta["val"])

    def choose_order(self, node: Node) -> Sequence[int]:
        """The layout in which to compute `node`: the one that PyTorch gives it."""
        return get_memory_order(node.meta["val"])

    def receive(self, node: Node) -> Value:
        """Makes an argument of `node`."""
        _check_tensor(node.meta.get("val"))
        order, dtype = self.get_order(node), get_dtype(node)
        shape = tuple(get_shape(node)[dim] for dim in order)
        adapter = () if list(order) == sorted(order) else (torch.permute, tuple(order))
        type_ = tensor_type(dtype, shape)
        name = self.add_argument(node, type_, *adapter).name
        self.learn_sizes(name, type_)
        return Value.of(name, dtype, shape, is_strided=True).unpick(order)

    def packed(self, handle: Node, format_: str) -> tuple[SsaValue, str]:
        """Returns the weights that `handle` stands for, and the type of their values."""
        _, _, dtype = parse_format(format_)
        if handle not in self._packed:
            self._packed[handle] = self.add_argument(handle, packed_type(format_), find_packed)
        return self._packed[handle], dtype

    def memref(self, node: Node) -> SsaValue:
        """The input that `node` is, or is an updated version of."""
        if node not in self._memrefs:
            type_ = strided_memref_type(get_dtype(node), get_shape(node))
            self._memrefs[node] = self.add_argument(node, type_)
            self.learn_sizes(self._memrefs[node].name, type_)
        return self._memrefs[node]

    def read_state(self, node: Node, successor: Node | None = None) -> Value:
        """Reads the memory of `node`. After an update, `successor` is the node for its contents."""
        memory, shape, dtype = self.memref(node), get_shape(node), get_dtype(node)
        self._memrefs[successor or node] = memory
        clauses = ["axis 0", f"length {self.size(shape[0]).name}"]
        (read,) = self.mp_op("read_slice", [memory], clauses, tensor_type(dtype, shape))
        return Value.of(read.name, dtype, shape, is_strided=True)

    def size(self, size: Any) -> Scalar:
        return super().size(as_size(size))

    def find_size(self, size: Size) -> Scalar:
        if size not in self._size_sources:
            raise UnsupportedError(f"it needs the size {size}")
        if size not in self._scalars:
            node, dim = self._size_sources[size]
            adapter = () if dim is None else (torch.ops.aten.sym_size.int, dim)
            name = self.add_argument(node, "index", *adapter).name
            self._scalars[size] = Scalar(self, name, "index")
        return self._scalars[size]

    def write_module(self, name: str, results: Sequence[Node]) -> str:
        values = [self.materialize(self.value(node).pick(self.get_order(node))) for node in results]
        return self.finish(name, values, map(self.labels.get, results))


def require_dense_results(node: Node) -> None:
    """Later ops of PyTorch rely on the strides that they were traced with."""
    for tensor in _list_used_examples(node):
        if not is_dense(tensor, get_memory_order(tensor)):
            raise UnsupportedError("its result has gaps between its elements")
