"""Writes a whole model as MLIR and a file of packed weights."""

import functools
import json
import operator
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import sympy
import torch
from torch import nn
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import Node
from torch.utils._pytree import tree_map_only

from ..._formats.weight_files import load_weights, save_weights
from ..._ir.scalars import Scalar
from ..._ir.syntax import SsaValue, name_attribute
from ..._ir.values import Value
from ..._memory import view_as_numpy
from ..._native import PackedWeights, replace_file
from ..._validation import FLOATS, FilePath, as_dtype, as_path, as_text
from .._nn.freeze import copy_structure, list_weights
from .._nn.frozen import FrozenWeight
from .._nn.packed_ops import find_packed
from .backend import partition_graph, read_options
from .composites import COMPOSITES, KEPT_WHOLE, override_composites
from .decompositions import list_decompositions
from .explain import list_fallbacks
from .lowering import RegionWriter, UnsupportedError
from .lowering.region import get_dtype
from .lowering.sizes import as_size, get_shape
from .partition import Partition

_ASSERT_METADATA = torch.ops.aten._assert_tensor_metadata.default
_PACKABLE = (torch.float16, torch.bfloat16, torch.float32)
_RELATIONS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}


class _ModelWriter(RegionWriter):
    """Takes the inputs in their order and as they are, and then the packed weights.

    Any other tensor that the model holds becomes a constant.
    """

    def __init__(
        self,
        partition: Partition,
        inputs: Sequence[Node],
        held: Mapping[Node, torch.Tensor],
        model: nn.Module,
    ) -> None:
        super().__init__(partition.options, partition.free, {})
        self.weights: dict[str, PackedWeights] = {}
        self.labels |= {node: node.name for node in inputs}
        self._held = held
        self._names = {
            id(w.packed): key for key, w in model.named_parameters() if isinstance(w, FrozenWeight)
        }
        for node in inputs:
            self.value(node)

    def assume(self, condition: Any) -> None:
        """Fails the kernel unless its sizes meet a condition that tracing assumed."""
        message = f"the model was exported for sizes with {condition}"
        self.require(self._evaluate(condition), message)

    def _evaluate(self, condition: Any) -> Scalar:
        if isinstance(condition, sympy.And | sympy.Or):
            join = operator.and_ if isinstance(condition, sympy.And) else operator.or_
            return functools.reduce(join, map(self._evaluate, condition.args))
        if not condition.is_Relational:
            raise UnsupportedError(f"it assumes that {condition}")
        left, right = map(self.size, condition.args)
        return left.compare(_RELATIONS[condition.rel_op], right)

    def is_outside(self, node: Node) -> bool:
        return False

    def get_order(self, node: Node) -> Sequence[int]:
        return range(len(get_shape(node)))

    def receive(self, node: Node) -> Value:
        if node not in self._held:
            return super().receive(node)
        dtype = get_dtype(node)
        return self.dense(view_as_numpy(node.name, self._held[node]), dtype)

    def packed(self, handle: Node, format_: str) -> tuple[SsaValue, str]:
        weights = find_packed(self._held[handle])
        label = self.labels[handle] = self._names[id(weights)]
        self.weights[label] = weights
        return super().packed(handle, format_)


def _pack_exactly(model: nn.Module) -> nn.Module:
    """Returns a copy in which all linear layers, convolutions and embeddings are frozen."""
    model = copy_structure(model)
    for weight in list_weights(model):
        tensor = weight.tensor
        is_read_packed = weight.is_linear or weight.is_filter or weight.is_of(nn.Embedding)
        # Packing would clamp an infinity.
        if is_read_packed and tensor.dtype in _PACKABLE and not tensor.isinf().any():
            weight.replace(weight.pack(as_dtype("dtype", tensor.dtype, FLOATS)))
    return model


def _separate(inputs: Any) -> Any:
    """Tracing would take a tensor that is given twice for one input, and ignore the other."""
    seen: set[int] = set()

    def separate(tensor: torch.Tensor) -> torch.Tensor:
        is_new = id(tensor) not in seen
        seen.add(id(tensor))
        return tensor if is_new else tensor.clone()

    return tree_map_only(torch.Tensor, separate, inputs)


def _trace(model: nn.Module, args: Any, kwargs: Any, dynamic_shapes: Any) -> Any:
    args, kwargs = _separate((args, kwargs))
    with torch.no_grad():
        program = torch.export.export(model, args, kwargs, dynamic_shapes=dynamic_shapes)
        # Ops with a decomposition in the dispatcher become what the back end sees of them.
        core: Any = torch.export.default_decompositions()
        table = {
            op: rule
            for op, rule in core.items()
            if op.has_kernel_for_dispatch_key(torch._C.DispatchKey.CompositeImplicitAutograd)
            and op not in KEPT_WHOLE
        }
        with override_composites(exports=True):
            return program.run_decompositions(table | COMPOSITES | list_decompositions())


def _list_assumptions(program: Any, inputs: Sequence[Node]) -> list[Any]:
    """What the model's branches, and `dynamic_shapes`, took for granted of the inputs' sizes."""
    sizes = [s for node in inputs for s in node.meta["val"].shape if isinstance(s, torch.SymInt)]
    if not sizes:
        return []
    environment: Any = sizes[0].node.shape_env
    conditions = [environment.replace(guard.expr) for guard in environment.guards]
    for size, limits in program.range_constraints.items():
        # Tracing gives every size a lower limit of 2, but its code also works for 0 and 1.
        conditions += [size >= limits.lower] if limits.lower > 2 else []
        conditions += [size <= limits.upper] if isinstance(limits.upper, sympy.Integer) else []
    symbols = {symbol for size in sizes for symbol in as_size(size).free_symbols}
    return [c for c in dict.fromkeys(conditions) if c.free_symbols and c.free_symbols <= symbols]


def export(
    model: nn.Module,
    args: tuple[Any, ...],
    path: FilePath,
    *,
    kwargs: Mapping[str, Any] | None = None,
    dynamic_shapes: Any = None,
    name: str = "forward",
    options: Mapping[str, object] | None = None,
) -> None:
    """Writes `model` as one function to `path`, and its weights beside it as .safetensors.

    The function takes the tensors of `args` and `kwargs`, and then the packed weights, each under
    its name in the file. Weights that are not frozen are packed without rounding. Biases and the
    other tensors of the model are constants in the text.

    Args:
        args, kwargs, dynamic_shapes: As for `torch.export.export`.
        name: That of the function.
        options: As for `torch.compile`.

    Raises:
        ValueError: An op cannot be compiled, or the model changes a tensor. Nothing is written.
        FileExistsError: The .safetensors file is not from an earlier export. Nothing is written.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, but is {type(model).__name__}")
    source_path = Path(os.fsdecode(as_path(path)))
    if source_path.suffix != ".mlir":
        raise ValueError(f"path must end in .mlir, but is {str(source_path)!r}")
    if source_path.is_dir():
        raise IsADirectoryError(f"path must name a file, but {str(source_path)!r} is a folder")
    name, settings = as_text("name", name), read_options(options)
    model = _pack_exactly(model)
    program = _trace(model, args, kwargs, dynamic_shapes)

    signature, graph = program.graph_signature, program.graph
    if changed := [s.target for s in signature.output_specs if s.kind != OutputKind.USER_OUTPUT]:
        raise ValueError(f"cannot export a model that changes {', '.join(map(str, changed))}")
    stored = {**program.state_dict, **program.constants}
    inputs, held = [], {}
    for spec, node in zip(signature.input_specs, graph.find_nodes(op="placeholder"), strict=True):
        if spec.kind != InputKind.USER_INPUT:
            held[node] = stored[spec.target]
        elif isinstance(node.meta.get("val"), torch.Tensor):
            inputs.append(node)
    # The function's types say what these check.
    for node in graph.find_nodes(op="call_function", target=_ASSERT_METADATA):
        graph.erase_node(node)

    partition = partition_graph(graph, settings)
    if refused := list_fallbacks(partition.refused):
        causes = dict.fromkeys(f"\n  {op.op}: {op.reason}" for op in refused)
        raise ValueError(f"cannot export the model, as these ops stay in PyTorch:{''.join(causes)}")
    results = [node for node in graph.output_node().args[0] if isinstance(node, Node)]
    try:
        writer = _ModelWriter(partition, inputs, held, model)
        for condition in _list_assumptions(program, inputs):
            writer.assume(condition)
        for node in filter(partition.is_placed, graph.nodes):
            writer.lower(node)
        source = writer.write_module(name, results)
    except UnsupportedError as error:
        raise ValueError(f"cannot export the model, as {error}") from None

    weights_path = source_path.with_suffix(".safetensors")
    if os.path.lexists(weights_path) and not _is_exported(weights_path, source_path):
        raise FileExistsError(
            f"the weights would replace {str(weights_path)!r}, which no export to this path wrote: "
            "choose another path, or remove that file"
        )

    def write(descriptor: int) -> None:
        with open(descriptor, "w", closefd=False) as file:
            file.write(source)
        save_weights(weights_path, writer.weights)

    replace_file(as_path(source_path), write)


def _is_exported(path: Path, source_path: Path) -> bool:
    """Whether it has only packed weights, all of which `source_path` takes."""
    if not path.is_file() or not source_path.is_file():
        return False
    try:
        stored = load_weights(path).keys()
    except ValueError:
        return False
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
    metadata = header.pop("__metadata__")
    tensors = {f"{name}.{part}" for name in stored for part in ("panels", "scales")}
    if not header.keys() <= tensors or not all(key.startswith("mp.") for key in metadata):
        return False
    source = source_path.read_text(errors="replace")
    return all(name_attribute(name) in source for name in stored)
