"""Makes a Python function of an op.

An op is a module of one function whose sizes are all dynamic. The native dispatcher looks its
kernel up by the operands' types and the options, and only on a miss asks Python for the IR.
"""

import functools
import re
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from . import _native
from ._native import Function, Kind, OperandType
from ._validation import as_text

Op = Callable[[tuple[object, ...], tuple[object, ...], object, object], Any]


def op(**operands: Kind) -> Callable[[Callable[..., str]], Op]:
    """Turns `write(*operand_types, *options) -> IR` into `call(operands, options, target, out)`.

    `write` checks all that it is given. An absent operand reaches it as None, and its function
    takes the others in order.
    """

    def decorate(write: Callable[..., str]) -> Op:
        def build(
            types: list[OperandType | None], options: tuple[object, ...], target: object
        ) -> Function:
            return compile_function(write(*types, *options), as_text("target", target))

        return _native.Dispatcher(list(operands.items()), build).call

    return decorate


# Calls that spell the same options differently share a kernel. One that no cache and no call holds
# is unloaded, and comes back from the cache on disk.
@functools.lru_cache(maxsize=256)
def compile_function(source: str, target: str) -> Function:
    (function,) = _native.compile(source.encode(), target, None)
    return function


def is_unsigned(dtype: str) -> bool:
    return dtype.startswith("u")


def tensor_type(dtype: str, rank: int) -> str:
    """`wrap_in_function` turns an unsigned `dtype` into a signless one and `mp.unsigned`."""
    return f"tensor<{'?x' * rank}{dtype}>"


def packed_type(format_: str) -> str:
    return f"!mp.packed<?x?x{format_}>"


def keywords(**present: bool) -> list[str]:
    return [keyword for keyword, wanted in present.items() if wanted]


@dataclass(frozen=True)
class Parameter:
    """An operand that is written as a clause, as `scale(%scale : f32)` is."""

    operand: OperandType
    number_type: str
    """Its type if it is a number."""

    @property
    def type(self) -> str:
        operand = self.operand
        return tensor_type(operand.dtype, operand.rank) if operand.dtype else self.number_type

    def __str__(self) -> str:
        return f"{self.operand.name}(%{self.operand.name} : {self.type})"


def write_function(
    name: str,
    operands: Sequence[OperandType],
    clauses: Sequence[str | Parameter],
    results: str | Mapping[str, str],
    *,
    introduced: Container[str] = (),
    returned: Sequence[str] = (),
    scalars: Mapping[str, str] | None = None,
) -> str:
    """Returns a function that applies `mp.<name>` to its arguments.

    Args:
        results: The type of the op's one result, or the type of each by name.
        introduced: The operands that follow their name instead of a comma, as `weight %w` does.
        returned: The results to return, by default all. The others are not computed.
        scalars: The type of each further argument by name, for the clauses to use.
    """
    uses, types, arguments, labels = "", [], {}, {}
    for operand in operands:
        if uses:
            uses += f" {operand.name} " if operand.name in introduced else ", "
        uses += f"%{operand.name}"
        types.append(
            packed_type(operand.format)
            if operand.format
            else tensor_type(operand.dtype, operand.rank)
        )
        arguments[operand.name] = types[-1]
        if operand.flipped:
            labels[operand.name] = f"{operand.name}.mT"
    arguments.update(scalars or {})
    arguments.update({c.operand.name: c.type for c in clauses if isinstance(c, Parameter)})
    if isinstance(results, str):
        results = {"out": results}
    line = (
        f"%{', %'.join(results)} = mp.{name} {uses} {' '.join(map(str, clauses))}"
        f" : {', '.join(types)} -> {', '.join(results.values())}"
    )
    kept = {result: results[result] for result in returned or results}
    return wrap_in_function(name, arguments, [line], kept, labels)


# The "u" of a tensor's element type.
_UNSIGNED = re.compile(r"u(?=\d+>)")


def wrap_in_function(
    name: str,
    arguments: Mapping[str, str],
    lines: Sequence[str],
    results: Mapping[str, str],
    labels: Mapping[str, str] | None = None,
    on_host: Container[str] = (),
) -> str:
    """Returns a function of `lines`, given the types of its arguments and results by name.

    `labels` has what messages call an argument, if not by its name. The arguments `on_host` stay in
    the CPU's memory on every target.
    """

    def describe(value: str, type_: str) -> str:
        sign = ", mp.unsigned" if _UNSIGNED.search(type_) else ""
        place = ", mp.host" if value in on_host else ""
        return f'{type_} {{mp.name = "{(labels or {}).get(value, value)}"{sign}{place}}}'

    inputs = ", ".join(f"%{value}: {describe(value, type_)}" for value, type_ in arguments.items())
    outputs = ", ".join(describe(value, type_) for value, type_ in results.items())
    returned = f" %{', %'.join(results)} : {', '.join(results.values())}" if results else ""
    body = "".join(f"  {line}\n" for line in [*lines, f"return{returned}"])
    return _UNSIGNED.sub("i", f"func.func @{name}({inputs}) -> ({outputs}) {{\n{body}}}\n")
