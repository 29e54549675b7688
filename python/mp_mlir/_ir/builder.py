"""The builder of one MLIR function.

Values are numbered in the order in which they are made, so equal layers of a model give equal text,
and share a kernel. Names from outside enter the text only as quoted strings.
"""

import contextlib
import math
from collections.abc import Iterable, Iterator, Sequence

from .scalars import Number, Scalar, UnsupportedError, get_limits
from .syntax import (
    SsaValue,
    Typed,
    format_float,
    list_names,
    list_types,
    list_values,
    name_attribute,
    quote,
)
from .types import ShapedType, Type, drop_sign, is_float, is_unsigned

_INDEX_ERROR = 3
_DETAIL = """func.func private @detail(%ok: i1, %index: i64, %size: i64) -> i1
    attributes {mp.runtime = "detail"} {
  return %ok : i1
}
"""


def _describe(type_: Type, label: str | None, on_host: bool = False) -> str:
    """The type of an argument or a result, with its attributes."""
    attributes = [] if label is None else [name_attribute(label)]
    if isinstance(type_, ShapedType) and is_unsigned(type_.dtype):
        attributes.append("mp.unsigned")
    if on_host:
        attributes.append("mp.host")
    return f"{type_} {{{', '.join(attributes)}}}" if attributes else str(type_)


class Builder:
    def __init__(self) -> None:
        self._arguments: list[str] = []
        self._lines: list[str] = []
        self._count = 0
        self._depth = 1
        self._checks_indices = False

    def argument(self, type_: Type, label: str | None = None, *, on_host: bool = False) -> SsaValue:
        """Callers and messages know it by `label`. If `on_host`, it is CPU memory on any target."""
        value = SsaValue(f"%arg{len(self._arguments)}", type_)
        self._arguments.append(f"{value.name}: {_describe(type_, label, on_host)}")
        return value

    def new_name(self) -> str:
        self._count += 1
        return f"%{self._count - 1}"

    def line(self, text: str) -> None:
        self._lines.append("  " * self._depth + text)

    def op(self, text: str) -> str:
        """Adds an op of one result, and returns its name."""
        name = self.new_name()
        self.line(f"{name} = {text}")
        return name

    def op_with_results(self, text: str, *types: Type) -> list[SsaValue]:
        results = [SsaValue(self.new_name(), type_) for type_ in types]
        self.line(f"{list_names(results)} = {text}" if results else text)
        return results

    def mp_op(
        self,
        name: str,
        operands: Sequence[Typed | None],
        clauses: Sequence[str],
        *results: Type,
        **introduced: Typed | None,
    ) -> list[SsaValue]:
        """Adds `mp.name %a, %b weight %w clauses : types -> results`.

        The `introduced` operands each follow a keyword, as `%w` does. Those that are None are left
        out, of either kind.
        """
        plain = [value for value in operands if value]
        named = {keyword: value for keyword, value in introduced.items() if value}
        words = [list_names(plain), *(f"{key} {v.name}" for key, v in named.items()), *clauses]
        text = f"mp.{name} {' '.join(words)} : {list_types([*plain, *named.values()])}"
        if results:
            text += f" -> {', '.join(map(str, results))}"
        return self.op_with_results(text, *results)

    def scalar(self, text: str, dtype: str) -> Scalar:
        return Scalar(self, self.op(text), dtype)

    @contextlib.contextmanager
    def block(self, opening: str, closing: str = "") -> Iterator[None]:
        self.line(f"{opening} {{")
        self._depth += 1
        yield
        self._depth -= 1
        self.line(f"}}{closing}")

    def constant(self, value: Number, dtype: str) -> Scalar:
        if dtype == "i1":
            return self.scalar(f"arith.constant {'true' if value else 'false'}", dtype)
        if is_float(dtype):
            if dtype != "f64" and not math.isfinite(value):
                return self.constant(value, "f64").to(dtype)
            return self.scalar(f"arith.constant {format_float(value)} : {dtype}", dtype)
        least, greatest = get_limits(dtype)
        if not least <= value <= greatest:
            raise UnsupportedError(f"{value} does not fit {dtype}")
        return self.scalar(f"arith.constant {int(value)} : {drop_sign(dtype)}", dtype)

    def require(self, condition: Scalar, message: str) -> None:
        self.line(f"cf.assert {condition.name}, {quote(message)}")

    def check_index(self, index: Scalar, size: Scalar, *, wraps: bool) -> Scalar:
        """Fails the kernel unless `index` is inside. If it `wraps`, -1 is the last position."""
        self._checks_indices = True
        index, size = index.to("i64"), size.to("i64")
        position = index.compare("lt", 0).select(index + size, index) if wraps else index
        inside = position.compare("ge", 0) & position.compare("lt", size)
        ok = self.op(
            f"func.call @detail({inside.name}, {index.name}, {size.name}) : (i1, i64, i64) -> i1"
        )
        self.line(
            f'cf.assert {ok}, "an index is out of bounds" {{mp.status = {_INDEX_ERROR} : i32, '
            'mp.message = ["index ", " is out of bounds for a dimension of size ", ""]}'
        )
        return position.to("index")

    def finish(self, name: str, results: Sequence[Typed], labels: Iterable[str | None]) -> str:
        """Returns a module whose public function returns `results`, each known by its label."""
        self.line(f"return {list_values(results)}" if results else "return")
        inputs = ",".join(f"\n    {argument}" for argument in self._arguments)
        outputs = (_describe(v.type, label) for v, label in zip(results, labels, strict=True))
        head = f"func.func @{quote(name)}({inputs})\n    -> ({', '.join(outputs)}) {{"
        return "\n".join([head, *self._lines, "}\n"]) + _DETAIL * self._checks_indices
