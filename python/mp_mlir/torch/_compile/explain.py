"""Says what the back end does with a model."""

import operator
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
import torch._functorch.config
from torch.fx import GraphModule, Node

from .backend import CompiledGraph, Kernel, compile_with, read_options
from .flops import count_flops, is_estimated
from .lowering.region import get_op_name
from .partition import list_modules

# Dynamo names a module by the expression that reached it.
_ROOT = re.compile(r"^L\[[^]]*\](\[\d+\])?\.?")


@dataclass(frozen=True)
class CompiledRegion:
    """Ops that run as one kernel. `layer` is the repeated layer that they are in, if any."""

    layer: str | None
    ops: tuple[str, ...]
    flops: int
    mlir: str = field(repr=False)


@dataclass(frozen=True)
class Fallback:
    """An op that stays in PyTorch. `module` is the innermost that it is in, if any.

    If it may be a matmul that has no formula, `flops` is an estimate from its tensors' sizes.
    """

    op: str
    reason: str
    module: str | None
    flops: int
    is_estimated: bool = False


@dataclass
class Explanation:
    """FLOPs are those of matmuls, attention and convolutions. Views are not listed."""

    regions: list[CompiledRegion] = field(default_factory=list)
    fallbacks: list[Fallback] = field(default_factory=list)
    graph_breaks: list[str] = field(default_factory=list)

    @property
    def compiled_share(self) -> float:
        """The share of the FLOPs that is in regions."""
        inside = sum(region.flops for region in self.regions)
        outside = sum(fallback.flops for fallback in self.fallbacks)
        return inside / (inside + outside) if outside else float(bool(self.regions))

    def __str__(self) -> str:
        kernels: dict[str, list[CompiledRegion]] = {}
        for region in self.regions:
            kernels.setdefault(region.mlir, []).append(region)
        about = "about " * any(fallback.is_estimated for fallback in self.fallbacks)
        lines = [
            f"{len(self.regions)} region(s) in {len(kernels)} kernel(s), "
            f"with {about}{self.compiled_share:.1%} of the FLOPs"
        ]
        for first, *others in kernels.values():
            place = f" in {first.layer}" if first.layer else ""
            place += f" and {len(others)} more" if others else ""
            lines.append(f"  {len(first.ops)} op(s){place}: {_tally(first.ops)}")
        lines.append(f"{len(self.fallbacks)} op(s) in PyTorch")
        causes: dict[tuple[str, str], list[str | None]] = {}
        for fallback in self.fallbacks:
            causes.setdefault((fallback.op, fallback.reason), []).append(fallback.module)
        for (op, reason), modules in causes.items():
            place = f" (first in {modules[0]})" if modules[0] else ""
            lines.append(f"  {_tally([op] * len(modules))}{place}: {reason}")
        lines.append(f"{len(self.graph_breaks)} graph break(s)")
        return "\n".join(lines + [f"  {reason}" for reason in self.graph_breaks])


def _tally(ops: Iterable[str]) -> str:
    return ", ".join(op if n == 1 else f"{n} x {op}" for op, n in Counter(ops).items())


def describe_op(node: Node) -> str:
    """Such as "addmm", or "mp.packed_linear"."""
    name = str(node.meta["original"]) if "original" in node.meta else get_op_name(node)
    return name.rpartition(".")[0].removeprefix("aten.") or name


def list_fallbacks(refused: Mapping[Node, str]) -> list[Fallback]:
    fallbacks = []
    for node, reason in refused.items():
        if node.target is operator.getitem:
            continue
        op = describe_op(node)
        if op == "copy_":
            reason = "it writes back a whole input"
        elif op.startswith("mp.") and reason == "it has no lowering":
            reason = "it calls an mp kernel of its own"
        module = next((_ROOT.sub("", path) for path, _ in list_modules(node)[::-1]), None)
        fallbacks.append(
            Fallback(op, reason, module or None, count_flops(node), is_estimated(node))
        )
    return fallbacks


def _describe_kernel(kernel: Kernel) -> CompiledRegion:
    region = kernel.region
    ops = tuple(describe_op(node) for node in region.nodes if node.target is not operator.getitem)
    layer = region.layer and _ROOT.sub("", region.layer)
    return CompiledRegion(layer, ops, sum(map(count_flops, region.nodes)), kernel.source)


def explain(
    model: Callable[..., Any],
    /,
    *inputs: Any,
    options: Mapping[str, object] | None = None,
    dynamic: bool | None = None,
    **keywords: Any,
) -> Explanation:
    """Compiles `model`, calls it once, and says what runs in mp and why the rest does not.

    If gradients are wanted, the backward pass is covered too, though it is not run. Like
    `torch._dynamo.explain`, this resets Dynamo, so other compiled models are traced again.

    Args:
        inputs, keywords: What `model` is called with.
        options, dynamic: As for `torch.compile`.
    """
    settings = read_options(options)
    explanation = Explanation()

    def record(graph: CompiledGraph) -> None:
        explanation.regions += [_describe_kernel(s) for s in graph.steps if isinstance(s, Kernel)]
        explanation.fallbacks += list_fallbacks(graph.partition.refused)

    def backend(module: GraphModule, examples: Sequence[Any]) -> Any:
        cause: Any = getattr(module, "compile_subgraph_reason", None)
        if cause is not None and cause.graph_break:
            explanation.graph_breaks.append(cause.reason.partition("\n")[0])
        return compile_with(module, examples, settings, record)

    torch.compiler.reset()
    try:
        with (
            torch._functorch.config.patch(force_non_lazy_backward_lowering=True),
            # Any part that is compiled already would go to its own back end.
            torch.compiler.set_stance(force_backend=backend),
        ):
            torch.compile(model, backend=backend, dynamic=dynamic)(*inputs, **keywords)
    finally:
        torch.compiler.reset()
    return explanation
