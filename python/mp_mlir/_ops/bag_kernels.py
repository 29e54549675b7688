"""The kernels of `EmbeddingTables`. None depends on the number or the sizes of the tables."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .._dispatch import Op, op, spell_dtype
from .._ir.builder import Builder
from .._ir.syntax import SsaValue, list_names, list_values
from .._ir.types import ShapedType, Type, tensor_type
from .._native import Kind, OperandType, explain


@dataclass(frozen=True)
class Options:
    """Validated options, spelled as in the IR."""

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


class _Kernel(Builder):
    """Declares the operands of a kernel, and writes the clauses that the ops share."""

    def __init__(
        self, kinds: Mapping[str, Kind], arguments: Sequence[OperandType | Options | None]
    ) -> None:
        super().__init__()
        options = arguments[-1]
        assert isinstance(options, Options)
        self.options = options
        operands = {a.name: a for a in arguments if isinstance(a, OperandType)}
        self.index_type = "i32" if operands["indices"].dtype == "i32" else "i64"
        self.values = {
            name: self.argument(_get_type(operand, kinds[name]), name, on_host=name in _ON_HOST)
            for name, operand in operands.items()
        }
        self.weights = self.values.get("per_sample_weights")

    def get(self, *names: str) -> list[SsaValue]:
        return [self.values[name] for name in names]

    def write_numbers(self, *names: str) -> list[str]:
        """A clause such as `max_width %w` for each that is present."""
        return [f"{name} {self.values[name].name}" for name in names if name in self.values]

    def write_batch(self, *, pools: bool = True, bounds: str | None = None) -> list[str]:
        clauses = [f"bags({list_values(self.get('layout', 'features', 'indices', 'offsets'))})"]
        if pools and self.weights:
            clauses.append(f"weights({list_values([self.weights])})")
        if pools:
            clauses.append(f"pooling {self.options.pooling}")
        clauses.append(f"bounds {bounds or self.options.bounds}")
        if self.options.allow_pruned:
            clauses.append("allow_pruned")
        return [*clauses, f"index {self.index_type}", f"acc {self.options.acc}"]

    def differentiate_weights(self) -> list[SsaValue]:
        """Gives no result if the batch has no weights."""
        if not self.weights:
            return []
        clauses = self.write_numbers("max_gradient") + self.write_batch(pools=False)
        operands = self.get("tables", "grad")
        return self.mp_op("embedding_bag_weights_grad", operands, clauses, self.weights.type)


def _get_type(operand: OperandType, kind: Kind) -> Type:
    if not operand.dtype:
        return _SCALAR_TYPES.get(operand.name, "f64")
    container = "memref" if kind == Kind.STATE else "tensor"
    # Quantized rows are bytes.
    dtype = operand.dtype if operand.name == "tables" else spell_dtype(operand)
    return ShapedType(container, dtype, (None,) * operand.rank)


_FORWARD = {**_BATCH, "tables": Kind.ARRAY, "columns": Kind.SCALAR}


def _write_forward(*arguments: OperandType | Options | None) -> str:
    k = _Kernel(_FORWARD, arguments)
    clauses = [f"format {k.options.row_format}"] if k.options.row_format else []
    clauses += k.write_numbers("columns") + k.write_batch()
    out = k.mp_op("embedding_bag", k.get("tables"), clauses, tensor_type(k.options.out_dtype, 2))
    return k.finish("forward", out, ["out"])


forward = op(**_FORWARD)(_write_forward)


@functools.cache
def verify_tables(dtype: str, options: Options) -> None:
    """Raises now what the first lookup would."""
    batch = [OperandType(name, "i64", 1) for name in ("indices", "offsets", "features")]
    rest = [("layout", "i64", 2), ("tables", dtype, 1), ("columns", "", 0)]
    explain(_write_forward(*batch, *(OperandType(*fields) for fields in rest), options))


@op(**_GRADIENT)
def row_gradients(*arguments: OperandType | Options | None) -> str:
    k = _Kernel(_GRADIENT, arguments)
    grad = k.values["grad"]
    rows, sums = tensor_type("i64", [None, 2]), tensor_type(k.options.acc, 2)
    clauses = " ".join(k.write_numbers("max_width", "max_gradient") + k.write_batch())
    # The op's syntax leaves out the type of its first result.
    text = f"mp.embedding_bag_rows_grad {grad.name} {clauses} : {grad.type} -> {rows}, {sums}"
    results = k.op_with_results(text, "index", rows, sums)
    return k.finish("row_gradients", results, ["count", "rows", "sums"])


_WEIGHT_GRADIENTS = {**_BATCH, "tables": Kind.ARRAY, "grad": Kind.ARRAY}


@op(**_WEIGHT_GRADIENTS)
def weight_gradients(*arguments: OperandType | Options | None) -> str:
    k = _Kernel(_WEIGHT_GRADIENTS, arguments)
    return k.finish("weight_gradients", k.differentiate_weights(), ["dw"])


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
        k = _Kernel(kinds, arguments)
        counter, seed = k.values["step"], k.values.get("seed")
        dweights = k.differentiate_weights()
        one = k.constant(1, "i64")
        step = k.scalar(f"memref.load {counter.name}[] : {counter.type}", "i64") + one
        clauses = k.write_numbers("max_width", "max_gradient")
        clauses.append(f"optimizer {rule}({list_names(k.get(*parameters))})")
        if states:
            clauses.append(f"state({list_values(k.get(*states))})")
        if seed:
            clauses.append(f"stochastic {seed.name}")
        if seed or rule == "adam":
            clauses.append(f"step {step.name}")
        clauses += k.write_batch(bounds=_ONCE_CHECKED[k.options.bounds] if dweights else None)
        k.mp_op("embedding_bag_update", k.get("tables", "grad"), clauses)
        k.line(f"memref.store {step.name}, {counter.name}[] : {counter.type}")
        return k.finish("backward", dweights, ["dw"] * len(dweights))

    return op(**kinds)(write)
