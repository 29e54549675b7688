"""The back end of `torch.compile`."""

import dataclasses
import functools
import operator
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch._aot_autograd.utils import make_boxed_func
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch._guards import TracingContext
from torch.fx import Graph, GraphModule, Node

from ..._compiler import target_runs_here
from ..._dispatch import compile_function
from ..._ir.types import tensor_type
from ..._native import CompileError, Function
from ..._validation import FLOATS, as_dtype, as_flag, as_text
from .composites import override_composites
from .decompositions import list_decompositions
from .inplace import restore_updates, update_in_place
from .lowering import Options, RegionWriter, UnsupportedError
from .lowering.division import ZERO_DIVISOR
from .lowering.region import Argument
from .lowering.sizes import get_memory_order
from .overlap import guard_overlap
from .partition import Partition, Region
from .rewrites import simplify


def read_options(given: Mapping[str, object] | None) -> Options:
    defaults = dataclasses.asdict(Options())
    if unknown := sorted(map(repr, set(given or {}) - set(defaults))):
        raise ValueError(f"the options are {', '.join(defaults)}, but got {', '.join(unknown)}")
    values = {**defaults, **(given or {})}
    return Options(
        acc=as_dtype("acc", values["acc"], FLOATS),
        reassociate=as_flag("reassociate", values["reassociate"]),
        flush_subnormals=as_flag("flush_subnormals", values["flush_subnormals"]),
        target=as_text("target", values["target"]),
    )


def partition_graph(graph: Graph, options: Options) -> Partition:
    simplify(graph)
    restore_updates(graph)
    return Partition(graph, options)


@dataclass
class Kernel:
    region: Region
    source: str
    function: Function
    arguments: list[Argument]
    results: list[Node]


class CompiledGraph:
    """A graph as a sequence of kernels and ops of PyTorch."""

    def __init__(self, module: GraphModule, options: Options) -> None:
        self.module = module
        self.partition = partition_graph(module.graph, options)
        self.steps = self._compile(self.partition.schedule())

    def _compile(self, steps: list[Region | Node]) -> list[Kernel | Node]:
        """Goes from the end, since a region returns only what later steps read."""
        partition = self.partition
        needed = partition.find_sources(self.module.graph.output_node().all_input_nodes)
        compiled: list[Kernel | Node] = []
        while steps:
            step = steps.pop()
            if isinstance(step, Node):
                needed |= partition.find_sources(step.all_input_nodes)
                compiled.append(step)
                continue
            try:
                kernel = self._compile_region(step, needed)
            except (UnsupportedError, CompileError) as error:
                if isinstance(error, CompileError):
                    message = f"a region stays in PyTorch, as mp cannot compile it: {error}"
                    warnings.warn(message, RuntimeWarning, stacklevel=1)
                partition.refused |= dict.fromkeys(step.nodes, str(error))
                steps += step.nodes
                continue
            needed |= partition.find_sources(argument.node for argument in kernel.arguments)
            compiled.append(kernel)
        return compiled[::-1]

    def _compile_region(self, region: Region, needed: set[Node]) -> Kernel:
        writer = self.partition.make_writer(region.nodes)
        for node in region.nodes:
            writer.lower(node)
        if all(argument.type == "index" for argument in writer.arguments):
            self._add_unused_tensor(region, writer)
        results = [n for n in region.nodes if n in needed and n.target is not update_in_place]
        source = writer.write_module("region", results)
        function = compile_function(source, self.partition.options.target)
        return Kernel(region, source, function, writer.arguments, results)

    def _add_unused_tensor(self, region: Region, writer: RegionWriter) -> None:
        """A kernel returns tensors only if it is given one.

        A region of integers can stay in PyTorch. Floats would then differ from CPU to CPU.
        """
        examples = (node.meta["val"] for node in region.nodes)
        has_floats = any(torch.is_tensor(x) and x.is_floating_point() for x in examples)
        inputs = self.module.graph.find_nodes(op="placeholder")
        if not has_floats or not inputs:
            raise UnsupportedError("its region reads no tensor")
        writer.add_argument(inputs[0], tensor_type("i8", [0]), _make_empty)

    def link(self) -> Callable[..., Any]:
        graph = Graph()
        values: dict[Node, Node] = {}

        def get(node: Node) -> Node:
            if node not in values:
                values[node] = graph.node_copy(node, get)
            return values[node]

        @functools.cache
        def adapt(node: Node, function: Any, *arguments: Any) -> Node:
            return graph.call_function(function, (get(node), *arguments))

        for node in self.module.graph.find_nodes(op="placeholder"):
            get(node)
        for step in self.steps:
            if isinstance(step, Node):
                get(step)
                continue
            operands = [
                adapt(a.node, *a.adapter) if a.adapter else get(a.node) for a in step.arguments
            ]
            call = graph.call_function(_wrap_kernel(step), tuple(operands))
            for position, node in enumerate(step.results):
                many = len(step.results) > 1
                result = graph.call_function(operator.getitem, (call, position)) if many else call
                order = get_memory_order(node.meta["val"])
                if order != sorted(order):
                    back = [order.index(dim) for dim in sorted(order)]
                    result = graph.call_function(_permute_result, (result, back))
                values[node] = result
            for node in step.region.nodes:
                if node.target is update_in_place:
                    values[node] = get(node.all_input_nodes[0])
        get(self.module.graph.output_node())
        forward: Callable[..., Any] = GraphModule(self.module, graph).forward
        return forward


def _make_empty(_: object) -> torch.Tensor:
    return torch.empty(0, dtype=torch.int8, device="cpu")


def _permute_result(result: torch.Tensor, dims: list[int]) -> torch.Tensor:
    """Autograd would refuse a later change in place if it took the result for a view."""
    return result.permute(dims).detach()


def _conform(tensor: torch.Tensor, dtype: Any) -> torch.Tensor:
    # Autograd has tensors of zeros without memory.
    return torch.zeros(tensor.shape, dtype=dtype) if tensor._is_zerotensor() else tensor.to(dtype)


def _wrap_kernel(kernel: Kernel) -> Callable[..., Any]:
    """Converts arguments to their traced dtypes, as some PyTorch ops return another at run time.

    Such a tensor can arrive through views or from the forward pass, so any argument may be one.
    """
    function = kernel.function
    dtypes = [getattr(argument.node.meta["val"], "dtype", None) for argument in kernel.arguments]

    def call(arguments: Sequence[object]) -> Any:
        try:
            return function(*arguments)
        except TypeError:
            converted = [
                _conform(argument, dtype) if isinstance(argument, torch.Tensor) else argument
                for argument, dtype in zip(arguments, dtypes, strict=True)
            ]
        return function(*converted)

    def region(*arguments: object) -> Any:
        try:
            return call(arguments)
        except ValueError as error:
            if ZERO_DIVISOR in str(error):
                raise RuntimeError(ZERO_DIVISOR) from None
            raise

    return region


def compile_with(
    module: GraphModule,
    inputs: Sequence[Any],
    options: Options,
    observe: Callable[[CompiledGraph], None] = lambda graph: None,
) -> Any:
    if not target_runs_here(options.target) or options.target.startswith("sm_"):
        raise ValueError(f"target must be a CPU that this one can run, but is {options.target!r}")

    updates: list[bool] = []

    def compile_forward(graph: GraphModule, examples: Sequence[Any]) -> Any:
        if (context := TracingContext.try_get()) and context.fw_metadata:
            updates.extend(info.mutates_data for info in context.fw_metadata.input_info)
        return compile_graph(graph, examples)

    def compile_graph(graph: GraphModule, examples: Sequence[Any]) -> Any:
        compiled = CompiledGraph(graph, options)
        observe(compiled)
        return make_boxed_func(compiled.link())

    with override_composites():
        compiled = aot_autograd(
            fw_compiler=compile_forward,
            bw_compiler=compile_graph,
            decompositions=list_decompositions(),
            partition_fn=min_cut_rematerialization_partition,
            keep_inference_input_mutations=True,
        )(module, inputs)
    return guard_overlap(compiled, module, inputs, updates)


def backend(
    module: GraphModule,
    example_inputs: Sequence[Any],
    *,
    options: Mapping[str, object] | None = None,
    mode: str | None = None,
) -> Any:
    """What `torch.compile(model, backend="mp")` calls for each graph."""
    if mode is not None:
        raise ValueError(f"mp has no modes, but got {mode!r}")
    return compile_with(module, example_inputs, read_options(options))
