"""Elementwise ops. As in PyTorch, each computes 16-bit floats in f32 and rounds its result."""

import functools
import inspect
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx import Node

from ...._ir.scalars import Number, Scalar, UnsupportedError
from ...._ir.types import is_float, widen
from ...._ir.values import Value
from .region import RegionWriter, get_dtype, lowers
from .sizes import get_shape

Formula = Callable[..., Scalar]


def as_scalar(w: RegionWriter, number: object, dtype: str) -> Scalar:
    if isinstance(number, Number):
        return w.constant(number, dtype)
    example = number.meta["val"] if isinstance(number, Node) else number
    if not isinstance(example, torch.SymInt | int):
        raise UnsupportedError(f"it takes a {type(example).__name__}")
    return w.size(example).to(dtype)


def _is_tensor(argument: object) -> bool:
    return isinstance(argument, Node) and isinstance(argument.meta.get("val"), torch.Tensor)


def _scale(x: Scalar, factor: Number) -> Scalar:
    return x if factor == 1 else x * factor


def _gelu(x: Scalar, *, approximate: str = "none") -> Scalar:
    if approximate == "none":
        return x * 0.5 * ((x * math.sqrt(0.5)).math("erf") + 1)
    return x * 0.5 * (((x * x * x * 0.044715 + x) * math.sqrt(2 / math.pi)).math("tanh") + 1)


def _clamp(x: Scalar, low: Scalar | None = None, high: Scalar | None = None) -> Scalar:
    x = x if low is None else x.maximum(low)
    return x if high is None else x.minimum(high)


def _sign(x: Scalar) -> Scalar:
    """NaN gives 0."""
    if x.dtype == "i1":
        return x
    return x.compare("gt", 0).to(x.dtype) - x.compare("lt", 0).to(x.dtype)


def _is_infinite(*signs: int) -> Formula:
    def test(x: Scalar) -> Scalar:
        if not is_float(x.dtype):
            return x.builder.constant(False, "i1")
        return (abs(x) if len(signs) == 2 else x).compare("eq", signs[0] * math.inf)

    return test


def _call(function: str) -> Formula:
    return lambda x: x.math(function)


def _relate(relation: str) -> Formula:
    return lambda a, b: a.compare(relation, b)


_MATH = (
    "acos acosh asin asinh atan atanh ceil cos cosh erf erfc exp exp2 expm1 floor log log10 log1p "
    "log2 rsqrt sin sinh sqrt tan tanh trunc"
)
_FORMULAS: dict[str, Formula] = {
    **{function: _call(function) for function in _MATH.split()},
    "round.default": _call("roundeven"),
    "abs": abs,
    **dict.fromkeys(("sign", "sgn"), _sign),
    "neg": lambda x: -x,
    "reciprocal": lambda x: 1 / x,
    "add": lambda a, b, *, alpha=1: a + _scale(b, alpha),
    "sub": lambda a, b, *, alpha=1: a - _scale(b, alpha),
    "rsub": lambda a, b, *, alpha=1: b - _scale(a, alpha),
    "mul": operator.mul,
    "div": operator.truediv,
    "true_divide": operator.truediv,
    "pow": lambda a, b: a.math("powf", b),
    "maximum": Scalar.maximum,
    "minimum": Scalar.minimum,
    "clamp": _clamp,
    "clamp_min": Scalar.maximum,
    "clamp_max": Scalar.minimum,
    "relu": lambda x: x.maximum(0),
    "sigmoid": lambda x: 1 / ((-x).math("exp") + 1),
    "silu": lambda x: x / ((-x).math("exp") + 1),
    "gelu": _gelu,
    **{f"{kind}_and": operator.and_ for kind in ("bitwise", "logical")},
    **{f"{kind}_or": operator.or_ for kind in ("bitwise", "logical")},
    **{f"{kind}_xor": operator.xor for kind in ("bitwise", "logical")},
    **{f"{kind}_not": operator.invert for kind in ("bitwise", "logical")},
    "where.self": lambda condition, a, b: condition.select(a, b),
    "masked_fill": lambda x, mask, value: mask.select(value, x),
}
# PyTorch computes these powers as roots, except in f16. They differ at -0 and -inf.
_ROOTS: dict[float, Formula] = {
    0.5: lambda x, _: x.math("sqrt"),
    -0.5: lambda x, _: x.math("rsqrt"),
}
# The position of an operand that is a condition.
_CONDITIONS = {"where.self": 0, "masked_fill": 1}
# If their second operand is a scalar, these do not first round it to the common type.
_SCALINGS = ("mul", "div", "true_divide")
_PREDICATES: dict[str, Formula] = {
    **{relation: _relate(relation) for relation in ("eq", "ne", "lt", "le", "gt", "ge")},
    "isnan": Scalar.is_nan,
    "isinf": _is_infinite(1, -1),
    "isposinf": _is_infinite(1),
    "isneginf": _is_infinite(-1),
}


def _find_common_dtype(arguments: tuple[Any, ...]) -> str:
    examples = [a.meta["val"] if isinstance(a, Node) else a for a in arguments]
    examples = [0 if isinstance(e, torch.SymInt) else e for e in examples]
    if not all(isinstance(example, torch.Tensor | Number) for example in examples):
        raise UnsupportedError("it compares with a symbolic float")
    return get_dtype(torch.result_type(examples[0], examples[-1]))


def is_number(argument: Any) -> bool:
    """Whether it is a Python number, a size or a tensor of rank 0."""
    return not _is_tensor(argument) or not get_shape(argument)


def apply_formula(
    w: RegionWriter,
    node: Node,
    formula: Formula,
    arguments: Sequence[Any],
    dtypes: Sequence[str],
) -> Value:
    """Rounds each argument to its member of `dtypes`, and gives it to `formula` widened."""
    numbers = {
        position: as_scalar(w, argument, widen(dtypes[position]))
        for position, argument in enumerate(arguments)
        if argument is not None and not _is_tensor(argument)
    }

    def compute(*elements: Scalar) -> Scalar:
        rest = iter(elements)
        operands = [
            None if argument is None else (numbers.get(i) or next(rest)).to(dtype).to(widen(dtype))
            for i, (argument, dtype) in enumerate(zip(arguments, dtypes, strict=True))
        ]
        return formula(*operands)

    inputs = [w.value(argument) for argument in arguments if _is_tensor(argument)]
    return w.map(compute, inputs, get_dtype(node), get_shape(node), w.choose_order(node))


def _register(name: str, formula: Formula, *, compares: bool) -> None:
    signature = inspect.signature(formula)

    @lowers(f"aten.{name}")
    def lower(w: RegionWriter, node: Node, *arguments: Any, **keywords: Any) -> Value:
        try:
            signature.bind(*arguments, **keywords)
        except TypeError:
            raise UnsupportedError("this overload has no lowering") from None
        if any(isinstance(keyword, Node) for keyword in keywords.values()):
            raise UnsupportedError("one of its options is dynamic")
        common = _find_common_dtype(arguments) if compares else get_dtype(node)
        is_root = name == "pow" and isinstance(arguments[1], float) and common != "f16"
        chosen = _ROOTS.get(arguments[1], formula) if is_root else formula
        dtypes = [common] * len(arguments)
        if name in _CONDITIONS:
            dtypes[_CONDITIONS[name]] = "i1"
        if name in _SCALINGS and is_number(arguments[1]):
            dtypes[1] = widen(common)
        return apply_formula(w, node, functools.partial(chosen, **keywords), arguments, dtypes)


for _name, _formula in {**_FORMULAS, **_PREDICATES}.items():
    _register(_name, _formula, compares=_name in _PREDICATES)


@lowers("aten.nan_to_num.default")
def _nan_to_num(
    w: RegionWriter,
    node: Node,
    x: Node,
    nan: object = None,
    posinf: object = None,
    neginf: object = None,
) -> Value:
    dtype = get_dtype(node)
    if not is_float(dtype):
        return w.value(x)
    largest = torch.finfo(node.meta["val"].dtype).max
    given = zip((nan, posinf, neginf), (0.0, largest, -largest), strict=True)

    def replace(x: Scalar, nan: Scalar, high: Scalar, low: Scalar) -> Scalar:
        finite = x.compare("eq", math.inf).select(high, x.compare("eq", -math.inf).select(low, x))
        return x.is_nan().select(nan, finite)

    arguments = [x, *(default if number is None else number for number, default in given)]
    return apply_formula(w, node, replace, arguments, [dtype] * 4)


@lowers("aten._to_copy.default", "prims.convert_element_type.default")
def _convert(w: RegionWriter, node: Node, x: Node, *_: object, **options: object) -> Value:
    return w.cast(w.value(x), get_dtype(node))


@lowers("aten.copy.default", "aten.fill.Tensor")
def _copy(w: RegionWriter, node: Node, x: Node, source: Node, non_blocking: bool = False) -> Value:
    return w.cast(w.value(source), get_dtype(node)).broadcast(get_shape(node))
