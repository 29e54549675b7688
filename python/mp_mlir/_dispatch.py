"""Makes a Python function of an op.

An op is a module of one function whose sizes are dynamic, but for those of a convolution's
kernel. The native dispatcher looks its kernel up by the operands' types and the options, and only
on a miss asks Python for the IR.

Python writes that IR from whatever operands it gets. If the verifier refuses it, its finding is
raised as a TypeError or a ValueError, in which the operands have their Python names.
"""

import functools
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from . import _native
from ._ir.builder import Builder
from ._ir.syntax import SsaValue, list_values
from ._ir.types import Type, is_unsigned, packed_type, tensor_type
from ._native import Function, Kind, OperandType
from ._validation import as_text, list_choices

Op = Callable[[tuple[object, ...], tuple[object, ...], object, object], Any]
Dtypes = Mapping[str, Sequence[str]]
Sizes = Sequence[int | None]


def op(**operands: Kind) -> Callable[[Callable[..., str]], Op]:
    """Turns `write(*operand_types, *options) -> IR` into `call(operands, options, target, out)`.

    `write` gets None for an absent operand. The function that it writes takes the operands that are
    present, in order.
    """

    def decorate(write: Callable[..., str]) -> Op:
        def build(
            types: list[OperandType | None], options: tuple[object, ...], target: object
        ) -> Function:
            source = write(*types, *options)
            try:
                return compile_function(source, as_text("target", target))
            except _native.CompileError as error:
                refusal = error
            _native.explain(source)
            raise refusal

        return _native.Dispatcher(list(operands.items()), build).call

    return decorate


# Calls that spell the same options differently share a kernel. A kernel that no cache and no call
# refers to is unloaded, and is reloaded from the disk cache when it is needed again.
@functools.lru_cache(maxsize=256)
def compile_function(source: str, target: str) -> Function:
    (function,), _ = _native.compile(source.encode(), target, None)
    return function


def spell_dtype(operand: OperandType) -> str:
    """No op takes `ui8`, so the verifier refuses an unsigned array where an op reads signs."""
    return f"ui{operand.dtype[1:]}" if is_unsigned(operand.dtype) else operand.dtype


def add_operand(
    b: Builder,
    operand: OperandType,
    number_type: str = "f64",
    dtypes: Dtypes | None = None,
    sizes: Sizes | None = None,
) -> SsaValue:
    """Makes it the function's next argument. `number_type` is its type if it is a number."""
    allowed = dtypes.get(operand.name) if dtypes and not operand.format else None
    dtype = operand.dtype if allowed else spell_dtype(operand)
    if allowed and dtype and dtype not in allowed:
        raise TypeError(f"{operand.name} must have dtype {list_choices(allowed)}, but has {dtype}")
    type_: Type = tensor_type(dtype, sizes or operand.rank) if dtype else number_type
    if operand.format:
        n, k = ("?" if size is None else size for size in sizes or (None, None))
        type_ = packed_type(f"{n}x{k}x{operand.format}")
    return b.argument(type_, f"{operand.name}.mT" if operand.flipped else operand.name)


@dataclass(frozen=True)
class Parameter:
    """An operand that is written as a clause: `scale(%s : f32)`, or `keyword %s` if it has one."""

    operand: OperandType
    number_type: str
    keyword: str = ""
    clause: str = ""
    """What stands in place of `scale`, if not the operand's name."""

    def write(self, b: Builder, dtypes: Dtypes | None) -> str:
        value = add_operand(b, self.operand, self.number_type, dtypes)
        if self.keyword:
            return f"{self.keyword} {value.name}"
        return f"{self.clause or self.operand.name}({list_values([value])})"


def write_function(
    name: str,
    operands: Sequence[OperandType | None],
    clauses: Sequence[str | Parameter],
    results: Type | Mapping[str, Type],
    *,
    introduced: Container[str] = (),
    returned: Sequence[str] = (),
    dtypes: Dtypes | None = None,
    sizes: Mapping[str, Sizes] | None = None,
) -> str:
    """Returns a function that applies `mp.<name>` to the present `operands`, and to its parameters.

    Args:
        results: The type of the op's one result, or the type of each by name.
        introduced: The operands that follow their name instead of a comma, as `weight %w` does.
        returned: The results to return, by default all. The others are not computed.
        dtypes: For an operand that may be unsigned, all its types. The signless IR cannot tell.
        sizes: For an operand that has static sizes, its shape with None for each dynamic one.
    """
    b = Builder()
    values = {
        x.name: add_operand(b, x, dtypes=dtypes, sizes=(sizes or {}).get(x.name))
        for x in operands
        if x
    }
    named = {key: values.pop(key) for key in list(values) if key in introduced}
    words = [c.write(b, dtypes) if isinstance(c, Parameter) else c for c in clauses]
    types = results if isinstance(results, Mapping) else {"out": results}
    made = b.mp_op(name, list(values.values()), words, *types.values(), **named)
    by_name, labels = dict(zip(types, made, strict=True)), returned or list(types)
    return b.finish(name, [by_name[label] for label in labels], labels)
