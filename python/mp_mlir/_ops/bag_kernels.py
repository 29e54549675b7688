"""The kernels of `EmbeddingTables`. None depends on the number or the sizes of the tables."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .._dispatch import Op, op, tensor_type, wrap_in_function
from .._native import Kind, OperandType
from .._validation import FLOATS, as_accumulator, require_dtype, require_rank


@dataclass(frozen=True)
class Options:
    """Checked tokens of the IR."""

    pooling: str
    bounds: str
    allow_pruned: bool
    acc: str
    out_dtype: str
    row_format: str | None


# The indices come first, as they decide whether results are NumPy's or PyTorch's.
_BATCH = {
    "indices": Kind.ARRAY,
    "offsets": Kind.ARRAY,
    "per_sample_weights": Kind.OPTIONAL_ARRAY,
    "layout": Kind.ARRAY,
    "features": Kind.ARRAY,
}
_GRADIENT = {**_BATCH, "grad": Kind.ARRAY, "max_width": Kind.SCALAR, "max_gradient": Kind.PARAMETER}
# A GPU kernel would have to wait for the device to check these.
_ON_HOST = ("layout", "features", "step")
_SCALAR_TYPES = {"columns": "index", "max_width": "index", "seed": "i64"}
# The `bounds` of an op on a batch that an earlier op of the kernel has checked.
_ONCE_CHECKED = {"error": "none", "warn": "ignore", "ignore": "ignore", "none": "none"}


class _Writer:
    """Checks the operands of a kernel, and writes the clauses that the ops share."""

    def __init__(
        self, kinds: Mapping[str, Kind], operands: Sequence[OperandType | None], options: Options
    ) -> None:
        self.operands = {operand.name: operand for operand in operands if operand}
        self.options = options
        self.types = {
            name: self._get_type(operand, kinds[name]) for name, operand in self.operands.items()
        }
        for name in ("indices", "offsets"):
            require_dtype(self.operands[name], ("i32", "i64"))
            require_rank(self.operands[name], 1)
        for name, rank in (("per_sample_weights", 1), ("grad", 2)):
            if operand := self.operands.get(name):
                require_dtype(operand, FLOATS)
                require_rank(operand, rank)
                as_accumulator(options.acc, [operand])
        self.weights = self.types.get("per_sample_weights")
        if self.weights and options.pooling != "sum":
            raise ValueError(
                f"per_sample_weights need pooling 'sum', but that is {options.pooling!r}"
            )
        self.clamp = " max_gradient %max_gradient" if "max_gradient" in self.types else ""

    @staticmethod
    def _get_type(operand: OperandType, kind: Kind) -> str:
        if not operand.dtype:
            return _SCALAR_TYPES.get(operand.name, "f64")
        tensor = tensor_type(operand.dtype, operand.rank)
        return tensor.replace("tensor", "memref") if kind == Kind.STATE else tensor

    def list_values(self, names: Sequence[str]) -> str:
        values = ", ".join(f"%{name}" for name in names)
        return f"{values} : {', '.join(self.types[name] for name in names)}"

    def write_clauses(self, *, pools: bool = True, bounds: str | None = None) -> str:
        clauses = [f"bags({self.list_values(['layout', 'features', 'indices', 'offsets'])})"]
        if pools and self.weights:
            clauses.append(f"weights({self.list_values(['per_sample_weights'])})")
        if pools:
            clauses.append(f"pooling {self.options.pooling}")
        clauses.append(f"bounds {bounds or self.options.bounds}")
        if self.options.allow_pruned:
            clauses.append("allow_pruned")
        return f"{' '.join(clauses)} index {self.operands['indices'].dtype} acc {self.options.acc}"

    def write_weight_gradients(self) -> str:
        return (
            f"%dw = mp.embedding_bag_weights_grad %tables, %grad{self.clamp}"
            f" {self.write_clauses(pools=False)}"
            f" : {self.types['tables']}, {self.types['grad']} -> {self.weights}"
        )


_FORWARD = {**_BATCH, "tables": Kind.ARRAY, "columns": Kind.SCALAR}


@op(**_FORWARD)
def forward(*arguments: OperandType | Options | None) -> str:
    w = _make_writer(_FORWARD, arguments)
    result = tensor_type(w.options.out_dtype, 2)
    row_format = f" format {w.options.row_format}" if w.options.row_format else ""
    line = (
        f"%out = mp.embedding_bag %tables{row_format} columns %columns {w.write_clauses()}"
        f" : {w.types['tables']} -> {result}"
    )
    return wrap_in_function("forward", w.types, [line], {"out": result}, on_host=_ON_HOST)


@op(**_GRADIENT)
def row_gradients(*arguments: OperandType | Options | None) -> str:
    w = _make_writer(_GRADIENT, arguments)
    rows, sums = "tensor<?x2xi64>", tensor_type(w.options.acc, 2)
    line = (
        f"%count, %rows, %sums = mp.embedding_bag_rows_grad %grad max_width %max_width{w.clamp}"
        f" {w.write_clauses()} : {w.types['grad']} -> {rows}, {sums}"
    )
    results = {"count": "index", "rows": rows, "sums": sums}
    return wrap_in_function("row_gradients", w.types, [line], results, on_host=_ON_HOST)


_WEIGHT_GRADIENTS = {**_BATCH, "tables": Kind.ARRAY, "grad": Kind.ARRAY}


@op(**_WEIGHT_GRADIENTS)
def weight_gradients(*arguments: OperandType | Options | None) -> str:
    w = _make_writer(_WEIGHT_GRADIENTS, arguments)
    results = {"dw": w.types["per_sample_weights"]}
    lines = [w.write_weight_gradients()]
    return wrap_in_function("weight_gradients", w.types, lines, results, on_host=_ON_HOST)


@functools.cache
def get_backward(rule: str, parameters: tuple[str, ...], states: tuple[str, ...]) -> Op:
    """The kernel counts the step itself, so that nothing can come between it and the update."""
    kinds = {
        **_GRADIENT,
        "seed": Kind.PARAMETER,
        **dict.fromkeys(["tables", "step", *states], Kind.STATE),
        **dict.fromkeys(parameters, Kind.SCALAR),
    }

    def write(*arguments: OperandType | Options | None) -> str:
        w = _make_writer(kinds, arguments)
        types = f"{w.types['tables']}, {w.types['grad']}"
        lines, results, bounds = [], {}, w.options.bounds
        if w.weights:
            results["dw"] = w.weights
            lines.append(w.write_weight_gradients())
            bounds = _ONCE_CHECKED[bounds]
        update = f"optimizer {rule}({', '.join(f'%{name}' for name in parameters)})"
        if states:
            update += f" state({w.list_values(states)})"
        if "seed" in w.types:
            update += " stochastic %seed"
        if "seed" in w.types or rule == "adam":
            update += " step %next"
        lines += [
            "%one = arith.constant 1 : i64",
            "%last = memref.load %step[] : memref<i64>",
            "%next = arith.addi %last, %one : i64",
            f"mp.embedding_bag_update %tables, %grad max_width %max_width{w.clamp} {update}"
            f" {w.write_clauses(bounds=bounds)} : {types}",
            "memref.store %next, %step[] : memref<i64>",
        ]
        return wrap_in_function("backward", w.types, lines, results, on_host=_ON_HOST)

    return op(**kinds)(write)


def _make_writer(
    kinds: Mapping[str, Kind], arguments: Sequence[OperandType | Options | None]
) -> _Writer:
    options = arguments[-1]
    assert isinstance(options, Options)
    return _Writer(kinds, [a for a in arguments if isinstance(a, OperandType)], options)
