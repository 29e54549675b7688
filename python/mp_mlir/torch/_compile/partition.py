"""Divides a graph into regions and the ops that stay in PyTorch."""

import operator
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.fx import Graph, Node

from ..._ir.shapes import Size
from .flops import is_matmul
from .inplace import update_in_place
from .lowering import Options, RegionWriter, UnsupportedError, is_free
from .lowering.region import require_dense_results
from .lowering.sizes import as_size

_SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)
_SIZE_QUERIES = ("aten.sym_size", "aten.sym_stride", "aten.sym_numel", "aten.sym_storage_offset")
# The end of the path of a module in a list.
_INDEXED = re.compile(r"""[.\['"]\d+['"\])]*$""")


@dataclass(eq=False)
class Region:
    layer: str | None = None
    nodes: list[Node] = field(default_factory=list)


def list_modules(node: Node) -> list[tuple[str, Any]]:
    """The path and the class of each module that `node` is in, from the outermost on."""
    stack = node.meta.get("nn_module_stack") or node.meta.get("fwd_nn_module_stack") or {}
    return list(stack.values())


def _find_layers(graph: Graph) -> set[str]:
    """The paths of the modules that a model repeats, and that hold more than one matmul."""
    matmuls = Counter(
        module
        for node in graph.nodes
        if is_matmul(node)
        for module in list_modules(node)
        if _INDEXED.search(module[0])
    )
    by_class = defaultdict(list)
    for (path, kind), count in matmuls.items():
        if count > 1:
            by_class[kind].append(path)
    return {path for paths in by_class.values() if len(paths) > 1 for path in paths}


def _is_size_arithmetic(node: Node) -> bool:
    if not isinstance(node.meta.get("val"), _SYMBOLIC):
        return False
    return not hasattr(node.target, "overloadpacket") or str(node.target).startswith(_SIZE_QUERIES)


def _find_size_sources(graph: Graph) -> dict[Size, tuple[Node, int | None]]:
    sources: dict[Size, tuple[Node, int | None]] = {}
    for node in graph.nodes:
        example = node.meta.get("val")
        sizes: Iterable[tuple[Any, Any]] = [(None, example)]
        if isinstance(example, torch.Tensor):
            sizes = () if example.is_nested else enumerate(example.shape)
        for dim, size in sizes:
            if isinstance(size, torch.SymInt) and (
                node.op == "placeholder" or as_size(size).is_Symbol
            ):
                sources.setdefault(as_size(size), (node, dim))
    return sources


class Partition:
    """Finds what each node needs by lowering it on its own.

    Attributes:
        free: Views and constants. Each region, and PyTorch, recomputes those that it reads.
        refused: The reason for each op that stays in PyTorch.
    """

    def __init__(self, graph: Graph, options: Options) -> None:
        self.graph, self.options = graph, options
        self.free: set[Node] = set()
        self.refused: dict[Node, str] = {}
        self.size_sources = _find_size_sources(graph)
        self._needs: dict[Node, list[Node]] = {}
        for node in graph.nodes:
            if node.op == "call_function" and not _is_size_arithmetic(node):
                self._classify(node)

    def _classify(self, node: Node) -> None:
        if node.target is operator.getitem:
            source = node.all_input_nodes[0]
            if source in self.free:
                self.free.add(node)
            elif source in self.refused:
                self.refused[node] = ""
            return
        writer = self.make_writer([node])
        try:
            writer.lower(node)
            if is_free(node):
                self.free.add(node)
            elif node.target is not update_in_place:
                require_dense_results(node)
            self._needs[node] = [argument.node for argument in writer.arguments]
        except UnsupportedError as reason:
            self.refused[node] = str(reason)

    def make_writer(self, nodes: list[Node]) -> RegionWriter:
        # Its states are the versions of inputs that `nodes` start from and update.
        updated = {node.all_input_nodes[0] for node in nodes if node.target is update_in_place}
        return RegionWriter(self.options, self.free, self.size_sources, updated.difference(nodes))

    def is_placed(self, node: Node) -> bool:
        """Whether it has a place in the schedule. Other nodes are computed at their first use."""
        return (
            node.op == "call_function" and node not in self.free and not _is_size_arithmetic(node)
        )

    def find_sources(self, nodes: Iterable[Node]) -> set[Node]:
        """The placed nodes that PyTorch needs in order to have `nodes`."""
        sources, seen, pending = set(), set(), list(nodes)
        while pending:
            node = pending.pop()
            if self.is_placed(node):
                sources.add(node)
            elif node not in seen:
                seen.add(node)
                pending += node.all_input_nodes
        return sources

    def schedule(self) -> list[Region | Node]:
        """Returns the steps in order.

        An op of PyTorch runs before the region that is growing, or after it if it must. The
        region ends where it needs such an op, and where a repeated layer starts or ends, so that
        all those layers share their kernels.
        """
        layers = _find_layers(self.graph)
        steps: list[Region | Node] = []
        region, inside = Region(), set[Node]()
        after: dict[Node, None] = {}

        def close() -> None:
            nonlocal region
            steps.extend([region, *after] if region.nodes else after)
            region = Region(region.layer)
            inside.clear()
            after.clear()

        for node in filter(self.is_placed, self.graph.nodes):
            if node.target is operator.getitem and node not in self.refused:
                continue
            sources = self.find_sources(self._needs.get(node, node.all_input_nodes))
            if node in self.refused:
                sources |= self.find_sources(node.all_input_nodes)
                if node.is_impure() or sources & inside or sources & after.keys():
                    after[node] = None
                else:
                    steps.append(node)
                continue
            paths = [path for path, _ in list_modules(node)]
            layer = next((p for p in paths if p in layers), None) if paths else region.layer
            if layer != region.layer or sources & after.keys() or (after and node.is_impure()):
                close()
            region.layer = layer
            results = [user for user in node.users if user.target is operator.getitem]
            region.nodes += [node, *results]
            inside.update([node, *results])
        close()
        return steps
