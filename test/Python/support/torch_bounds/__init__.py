"""Repeats what eager PyTorch does in float64, with a bound on the rounding error of each element.

This is ball arithmetic. Each element has a centre, which is its value in float64, and a radius that
holds the result of any evaluation that rounds at most where the program's dtypes say, and sums in
any order. So a tolerance follows from the program and its data, also through gradients, views and
updates in place. A comparison that rounding may flip has the radius 1. An infinite radius says
that nothing is known, as after an overflow, at a pole, or where PyTorch defines no value.
"""

import functools
import math

import torch
from torch._decomp import decomposition_table
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from . import choices, filters
from .balls import (
    Ball,
    apply_to_corners,
    convert,
    exactly,
    get_accumulator,
    get_magnitude,
    get_unit,
    round_to,
)
from .formulas import FORMULAS

aten = torch.ops.aten
COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd

# How often an op rounds, at most. A quotient may be the product with a reciprocal. mp-expand-math
# states at most 4 last places for a function, and a last place is 2 roundings.
ROUNDINGS = {
    name: count
    for count, names in {
        0: "abs neg sgn sign relu maximum minimum clamp clamp_min clamp_max floor ceil trunc round",
        1: "add sub mul reciprocal",
        2: "div",
        8: "exp exp2 expm1 log log1p log2 sqrt rsqrt tanh erf erfc sin cos atan asinh pow",
    }.items()
    for name in names.split()
}
# The operand at whose zero each has a pole, or may have one.
POLES = {"div": 1, "reciprocal": 0, "rsqrt": 0, "pow": 0}
LOGIC = [f"{kind}_{op}" for kind in ("bitwise", "logical") for op in ("and", "or", "xor", "not")]
CONSTANTS = """
    arange empty empty_like empty_strided empty_permuted full full_like new_empty new_empty_strided
    new_full new_ones new_zeros ones ones_like randn scalar_tensor zero zeros zeros_like
"""
MOVES = """
    cat clone constant_pad_nd diagonal_backward embedding flip gather index index_copy index_select
    repeat roll select_backward select_scatter slice_backward slice_scatter stack tril triu
    diag_embed index_fill scatter reflection_pad1d reflection_pad2d replication_pad1d
    replication_pad2d upsample_nearest1d upsample_nearest2d _upsample_nearest_exact1d
    _upsample_nearest_exact2d
"""
PRODUCTS = ["mm", "bmm", "mv", "dot", "convolution", "convolution_backward"]
# These may add in the dtype of their result.
SCATTERS = """
    embedding_dense_backward index_add index_put _index_put_impl scatter_add scatter_reduce
    max_pool2d_with_indices_backward adaptive_max_pool2d_backward reflection_pad1d_backward
    reflection_pad2d_backward replication_pad1d_backward replication_pad2d_backward
    upsample_nearest1d_backward upsample_nearest2d_backward _upsample_nearest_exact1d_backward
    _upsample_nearest_exact2d_backward unfold_backward convolution_backward
""".split()  # noqa: SIM905


class Bounds(TorchDispatchMode):
    """While it is active, every op also computes the balls of its results."""

    def __init__(self):
        super().__init__()
        self.memories = {}
        self.rules = {
            **dict.fromkeys(ROUNDINGS, self.compute),
            **dict.fromkeys(["eq", "ne", "lt", "le", "gt", "ge"], self.compare),
            **dict.fromkeys(LOGIC, self.compute),
            **dict.fromkeys(CONSTANTS.split(), lambda op, result, *_, **__: exactly(result)),
            **dict.fromkeys(MOVES.split(), self.move),
            **dict.fromkeys(["sum", "cumsum", *PRODUCTS, *SCATTERS], self.accumulate),
            **dict.fromkeys(["amax", "amin", "max", "min", "any", "all"], self.find_extreme),
            "_to_copy": lambda op, result, x, **_: self.read(x, result.dtype),
            "copy": lambda op, result, x, source, *_: self.read(source, result.dtype),
            "fill": lambda op, result, x, source: self.read(source, result.dtype),
            "where": self.select,
            **{name: functools.partial(rule, self) for name, rule in choices.RULES.items()},
            **dict.fromkeys(filters.FILTERS, functools.partial(filters.apply_filter, self)),
        }

    def __getitem__(self, tensor):
        """Balls lie in memory as their tensors do, so views and updates need no rules."""
        storage = tensor.untyped_storage()
        if storage._cdata not in self.memories:
            flat = torch.empty(0, dtype=tensor.dtype).set_(storage)
            self.memories[storage._cdata] = storage, exactly(flat)
        layout = tensor.shape, tensor.stride(), tensor.storage_offset()
        return Ball(*(part.as_strided(*layout) for part in self.memories[storage._cdata][1]))

    def read(self, operand, dtype):
        if not isinstance(operand, torch.Tensor):
            operand = torch.tensor(operand, dtype=torch.float64 if type(operand) is float else None)
        return convert(self[operand], operand.dtype, dtype)

    def write(self, tensor, ball):
        # Formulas that agree on numbers need not agree on which results are infinite or NaN.
        is_odd = ~(tensor.isfinite() & ball.centre.isfinite())
        if is_odd.any():
            ball = ball.forget(is_odd & ~ball.contains(tensor))
        for memory, part in zip(self[tensor], ball, strict=True):
            memory.copy_(part)

    def __torch_dispatch__(self, op, types, arguments=(), keywords=None):
        keywords, name = keywords or {}, op.overloadpacket.__name__
        if op.namespace == "prims":
            with self:
                return op.impl_aten(*arguments, **keywords)
        if torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), COMPOSITE):
            with self:
                return op._op_dk(COMPOSITE, *arguments, **keywords)
        if op in (aten.max.dim, aten.min.dim) or keywords.get("rounding_mode"):
            name = f"{name}.{keywords.get('rounding_mode', 'dim')}"
        elif name == "scatter_reduce" and "amax" in arguments[4:]:
            name = "amax"
        if op.is_view or torch.Tag.inplace_view in op.tags or name == "_unsafe_view":
            return op(*arguments, **keywords)
        formula = FORMULAS.get(name)
        if name.endswith("_"):
            formula = getattr(aten, name[:-1])
        elif keywords.get("alpha", 1) != 1 and name in ("add", "sub"):
            formula = functools.partial(self.add_scaled, name)
        elif name not in self.rules:
            formula = formula or decomposition_table[op]
        if formula:
            with self:
                parts = formula(*arguments, **keywords)
        results = op(*arguments, **keywords)
        tensors = results if isinstance(results, tuple | list) else [results]
        if formula:
            pairs = zip(tensors, tree_leaves(parts), strict=True)
            balls = [t if t is None else self.read(part, t.dtype) for t, part in pairs]
        else:
            balls = self.rules[name](op, results, *arguments, **keywords)
        for tensor, ball in zip(tensors, [balls] if type(balls) is Ball else balls, strict=True):
            # Some kernels return a gradient that nobody asked for.
            if tensor is not None and ball is not None:
                self.write(tensor, ball)
        return results

    @staticmethod
    def add_scaled(name, a, b, alpha):
        dtype = torch.result_type(a, b)
        return getattr(torch, name)(a, torch.as_tensor(b, dtype=dtype) * alpha)

    def compute(self, op, result, *operands, alpha=1):
        name, dtype = op.overloadpacket.__name__, result.dtype
        if name in ("add", "sub"):
            operands = operands[:2]
        balls = [self.read(operand, dtype) for operand in operands if operand is not None]

        def function(*centres):
            given = iter(centres)
            return getattr(torch, name)(*(o if o is None else next(given) for o in operands))

        if not dtype.is_floating_point:
            is_open = sum(ball.radius for ball in balls) > 0
            ball = exactly(function(*(ball.centre for ball in balls))).forget(is_open)
            return Ball(ball.centre, ball.radius.clamp(max=1)) if dtype == torch.bool else ball
        ball = apply_to_corners(function, balls)
        if name in ("sin", "cos"):
            ball = Ball(ball.centre, balls[0].radius)
        if name in POLES:
            centre, radius = balls[POLES[name]]
            is_steep = balls[1].centre < 1 if name == "pow" else True
            ball = ball.forget((centre.abs() <= radius) & is_steep)
        if name == "add" and torch._C._current_graph_task_id() >= 0:
            # Tracing may reorder the terms of a gradient. This covers any order of three.
            terms = sum(get_magnitude(term.centre) for term in balls)
            ball = Ball(ball.centre, ball.radius + 2 * get_unit(dtype) * terms)
        roundings = ROUNDINGS[name]
        if name == "pow" and dtype.itemsize == 2:
            # PyTorch rounds each product of a cube, and a root before its reciprocal.
            ball = round_to(ball, dtype)
        return round_to(ball, dtype, roundings) if roundings else ball

    def compare(self, op, result, a, b):
        dtype = torch.result_type(a, b)
        a, b = self.read(a, dtype), self.read(b, dtype)
        reach = a.radius + b.radius
        is_near = (a.centre.double() - b.centre.double()).abs() <= reach
        is_open = (is_near & (reach > 0)) | reach.isinf()
        return Ball(
            getattr(torch, op.overloadpacket.__name__)(a.centre, b.centre), is_open.double()
        )

    def select(self, op, result, condition, a, b):
        condition, a, b = self[condition], self.read(a, result.dtype), self.read(b, result.dtype)
        centre, radius = (torch.where(condition.centre, *pair) for pair in zip(a, b, strict=True))
        gap = (a.centre.double() - b.centre.double()).abs().nan_to_num(math.inf, math.inf)
        either = gap + a.radius.maximum(b.radius)
        return Ball(centre, torch.where(condition.radius > 0, either, radius))

    def make_caller(self, op, dtype, arguments, keywords):
        """Returns `call(pick)`, which runs `op` on `pick(ball)` of each operand but the indices."""
        names = [argument.name for argument in op._schema.arguments]
        given = dict(zip(names, arguments, strict=False)) | keywords
        given.pop("dtype", None)
        indices = {name: given.pop(name) for name in ("index", "indices") if name in given}
        is_open = any(self[i].radius.any() for i in tree_leaves(indices) if torch.is_tensor(i))
        indices = tree_map_only(torch.Tensor, lambda index: self[index].centre, indices)
        balls = tree_map_only(torch.Tensor, lambda tensor: self.read(tensor, dtype), given)

        def call(pick):
            operands = tree_map_only(Ball, pick, balls, is_leaf=lambda x: isinstance(x, Ball))
            return op(**operands, **indices)

        return call, torch.tensor(is_open)

    def move(self, op, result, *arguments, **keywords):
        call, is_open = self.make_caller(op, result.dtype, arguments, keywords)
        # A number that it fills in has no error.
        radius = call(lambda x: x.radius) - call(lambda x: torch.zeros_like(x.radius))
        return Ball(call(lambda x: x.centre), radius).forget(is_open)

    def accumulate(self, op, results, *arguments, **keywords):
        """A sum of n terms errs by at most expm1(n u) of the sum of their magnitudes."""
        name = op.overloadpacket.__name__
        dtype = next(t.dtype for t in tree_leaves(results) if t is not None)
        call, is_open = self.make_caller(op, dtype, arguments, keywords)
        if not dtype.is_floating_point:
            centre = call(lambda x: x.centre).to(dtype)
            return Ball(centre, call(lambda x: x.radius)).forget(is_open)
        acc = dtype if name in SCATTERS else get_accumulator(dtype)
        info = torch.finfo(acc)

        def bound(centre, low, high, terms):
            if centre is None:
                return None
            high, growth = (
                high.nan_to_num(math.inf, math.inf),
                ((terms + 1) * get_unit(acc)).expm1(),
            )
            radius = (high - low).abs() + growth * high + terms * info.smallest_normal * (high > 0)
            is_lost = is_open | (high > info.max) | (~centre.isfinite() & (name in PRODUCTS))
            return round_to(Ball(centre, radius).forget(is_lost), dtype)

        picks = (
            lambda x: x.centre,
            lambda x: get_magnitude(x.centre),
            lambda x: get_magnitude(x.centre) + x.radius,
            lambda x: torch.ones_like(x.centre),
        )
        return list(map(bound, *(tree_leaves(call(pick)) for pick in picks)))

    def find_extreme(self, op, result, *arguments, **keywords):
        call, is_open = self.make_caller(op, result.dtype, arguments, keywords)
        centre = call(lambda x: x.centre)
        if result.dtype == torch.bool:
            low = call(lambda x: x.centre & (x.radius == 0))
            return Ball(centre, (low != call(lambda x: x.centre | (x.radius > 0))).double())
        # The greatest radius is that of the least or of the greatest negated one.
        radius = call(lambda x: x.radius).maximum(-call(lambda x: -x.radius))
        return Ball(centre, radius).forget(is_open)
