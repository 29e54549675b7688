"""The table of ops in docs/torch.md. It needs PyTorch and the built package."""

from collections import defaultdict
from collections.abc import Iterable

from mp_mlir.torch._compile.composites import COMPOSITES
from mp_mlir.torch._compile.decompositions import list_decompositions
from mp_mlir.torch._compile.lowering.region import list_rules


def list_names(ops: Iterable[object]) -> str:
    names = {str(op).removeprefix("aten.").removesuffix(".default") for op in ops}
    return ", ".join(f"`{name}`" for name in sorted(names, key=lambda n: (n.lstrip("_"), n)))


def make_rows() -> list[list[str]]:
    kinds = defaultdict(list)
    for op, rule in list_rules().items():
        if op.startswith("aten."):
            kinds[rule.__module__.rpartition(".")[2]].append(op)
    rewritten = {op.overloadpacket for op in [*list_decompositions(), *COMPOSITES]}
    rewritten -= {op for op in rewritten if f"{op}.default" in list_rules()}
    rows = [[kind, list_names(ops)] for kind, ops in sorted(kinds.items())]
    return [*rows, ["as several of the above", list_names(rewritten)]]


TABLE = [["Kind", "ATen ops"], *make_rows()]
