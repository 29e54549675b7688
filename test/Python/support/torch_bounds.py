"""Repeats what eager PyTorch does in float64, with a bound on the rounding error of each element.

This is ball arithmetic. Each element has a centre, which is its value in float64, and a radius that
holds the result of any evaluation that rounds at most where the program's dtypes say, and sums in
any order. So a tolerance follows from the program and its data, also through gradients, views and
updates in place. A comparison that rounding may flip has the radius 1. An infinite radius says
that nothing is known, as after an overflow, at a pole, or where PyTorch defines no value.
"""

import functools
import itertools
import math
from typing import NamedTuple

import torch
from torch._decomp import decomposition_table
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

aten = torch.ops.aten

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
"""
PRODUCTS = ["mm", "bmm", "mv", "dot", "convolution", "convolution_backward"]
# These may add in the dtype of their result.
SCATTERS = ["embedding_dense_backward", "index_add", "index_put", "_index_put_impl", "scatter_add"]


class Ball(NamedTuple):
    centre: torch.Tensor
    radius: torch.Tensor

    def forget(self, where):
        return Ball(self.centre, torch.where(where, math.inf, self.radius))

    def contains(self, tensor, slack=1):
        value = widen(tensor.detach())
        is_same = (value == self.centre) | (value.isnan() & self.centre.isnan())
        error = (value.double() - self.centre.double()).abs()
        return is_same | self.radius.isinf() | ((error <= slack * self.radius) & (self.radius > 0))


def widen(tensor):
    return tensor.double() if tensor.is_floating_point() else tensor


def exactly(tensor):
    return Ball(widen(tensor).clone(), torch.zeros(tensor.shape, dtype=torch.float64))


def get_accumulator(dtype):
    return torch.promote_types(dtype, torch.float32)


def get_unit(dtype):
    """The relative error of a rounding. In float64, centres and radii have such errors too."""
    return torch.finfo(dtype).eps * (2 if dtype == torch.float64 else 0.5)


def get_magnitude(tensor):
    return tensor.double().abs().nan_to_num(0, 0)


def round_to(ball, dtype, roundings=1):
    """Adds `roundings` in the accumulator's type, and one more if `dtype` is narrower."""
    info, wide = torch.finfo(dtype), get_accumulator(dtype)
    unit = roundings * get_unit(wide) + (dtype != wide) * get_unit(dtype)
    reach = get_magnitude(ball.centre) + ball.radius
    radius = ball.radius + unit * reach + info.smallest_normal * info.eps
    if roundings > 2:
        # A function may flush what is subnormal.
        radius = radius + torch.finfo(wide).smallest_normal
    if roundings <= 1 and dtype != torch.float64:
        radius = radius.masked_fill((ball.radius == 0) & (ball.centre.to(dtype) == ball.centre), 0)
    radius = radius.masked_fill(~ball.centre.isfinite() & ball.radius.isfinite(), 0)
    return Ball(ball.centre, radius).forget(reach * (1 + unit) > info.max)


def convert(ball, old, new):
    centre, radius = ball
    if old == new:
        return ball
    if new == torch.bool:
        is_open = (radius > 0) & ~(centre.double().abs() > radius)
        return Ball(centre != 0, is_open.double())
    if new.is_floating_point:
        ball = Ball(centre.double(), radius)
        holds = old == torch.bool or (old.is_floating_point and old.itemsize < new.itemsize)
        return ball if holds else round_to(ball, new)
    if old.is_floating_point:
        low, high = (centre - radius).trunc(), (centre + radius).trunc()
        is_known = (low == high) & (centre.abs() < torch.iinfo(new).max)
        return exactly(centre.where(is_known, 0).to(new)).forget(~is_known)
    return Ball(centre.to(new), radius).forget((radius > 0) & (old != torch.bool))


def apply_to_corners(function, balls):
    """Between the corners of a small box, these functions stray no further from the centre."""
    centre = function(*(ball.centre for ball in balls))
    radius = torch.zeros_like(centre)
    ends = [(c - r, c + r) if r.any() else (c,) for c, r in balls]
    for corner in itertools.product(*ends):
        value = function(*corner)
        is_same = (value == centre) | (value.isnan() & centre.isnan())
        distance = (value - centre).abs().nan_to_num(math.inf, math.inf)
        radius = radius.maximum(distance.masked_fill(is_same, 0))
    return Ball(centre, radius).forget(sum(ball.radius for ball in balls).isinf())


def in_accumulator(function):
    """Runs a formula as PyTorch runs an op: on widened operands, with one last rounding."""

    @functools.wraps(function)
    def run(*arguments, **keywords):
        def lift(tensor):
            return tensor.to(get_accumulator(tensor.dtype))

        return function(*tree_map_only(torch.Tensor, lift, arguments), **keywords)

    return run


def add_product(c, a, b, beta=1, alpha=1):
    return beta * c + alpha * (a @ b) if beta else alpha * (a @ b)


def mean(x, dim=None, keepdim=False, dtype=None):
    total = x.to(get_accumulator(dtype or x.dtype)).sum(dim, keepdim)
    return total / (x.numel() // max(total.numel(), 1))


def var_mean(x, dim=None, correction=None, keepdim=False):
    total = (x - mean(x, dim, True)).square().sum(dim, keepdim)
    count = x.numel() // max(total.numel(), 1) - (1 if correction is None else correction)
    return total / max(count, 0), mean(x, dim, keepdim)


def score(q, k, is_causal, mask, scale):
    k = k.repeat_interleave(q.shape[1] // k.shape[1], 1)
    scores = (q @ k.mT) * scale
    if is_causal:
        scores = scores.masked_fill(torch.ones_like(scores, dtype=torch.bool).triu(1), -math.inf)
    return scores if mask is None else scores + mask


def attend(q, k, v, dropout_p=0, is_causal=False, attn_mask=None, scale=None):
    """PyTorch's kernel rounds the weights to the operands' type, and so does its gradient."""
    narrow, wide = q.dtype, get_accumulator(q.dtype)
    scale = q.shape[-1] ** -0.5 if scale is None else scale
    scores = score(q.to(wide), k.to(wide), is_causal, attn_mask, scale)
    greatest = scores.amax(-1, True)
    is_blind = greatest == -math.inf
    greatest = greatest.masked_fill(is_blind, 0)
    weights = (scores - greatest).exp()
    total = weights.sum(-1, True).masked_fill(is_blind, 1)
    v = v.repeat_interleave(q.shape[1] // v.shape[1], 1).to(wide)
    return (weights.to(narrow).to(wide) @ v) / total, (greatest + total.log()).squeeze(-1)


def attend_backward(dy, q, k, v, y, sums, dropout_p, is_causal, attn_mask=None, scale=None):
    narrow, wide, groups = q.dtype, get_accumulator(q.dtype), (k.shape[1], -1)
    scale = q.shape[-1] ** -0.5 if scale is None else scale
    dy, q, y = dy.to(wide), q.to(wide), y.to(wide)
    k, v = (t.repeat_interleave(q.shape[1] // t.shape[1], 1).to(wide) for t in (k, v))
    weights = (score(q, k, is_causal, attn_mask, scale) - sums[..., None]).exp()
    # It multiplies the result with its gradient in their own type.
    mixed = (dy * y).to(narrow).to(wide).sum(-1, True).to(narrow)
    ds = (weights * (dy @ v.mT - mixed)).to(narrow).to(wide)
    dk, dv = ds.mT @ q * scale, weights.to(narrow).to(wide).mT @ dy
    # The heads of a group add to one gradient in turn.
    return ds @ k * scale, *(sum(t.to(narrow).unflatten(1, groups).unbind(2)) for t in (dk, dv))


# Other ops that have no rule take PyTorch's decomposition.
FORMULAS = {
    "addmm": in_accumulator(add_product),
    "baddbmm": in_accumulator(add_product),
    "rsub": lambda a, b, alpha=1: torch.sub(b, a, alpha=alpha),
    "isnan": lambda x: x != x,
    "masked_fill": lambda x, mask, value: torch.where(
        mask, torch.as_tensor(value, dtype=x.dtype), x
    ),
    "mean": mean,
    "var": in_accumulator(lambda *arguments, **keywords: var_mean(*arguments, **keywords)[0]),
    "var_mean": in_accumulator(var_mean),
    "_scaled_dot_product_flash_attention_for_cpu": attend,
    "_scaled_dot_product_flash_attention_for_cpu_backward": attend_backward,
}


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
        if op.has_kernel_for_dispatch_key(torch._C.DispatchKey.CompositeImplicitAutograd):
            with self:
                return op._op_dk(
                    torch._C.DispatchKey.CompositeImplicitAutograd, *arguments, **keywords
                )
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
            if tensor is not None:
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
        return Ball(call(lambda x: x.centre), call(lambda x: x.radius)).forget(is_open)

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
        call, _ = self.make_caller(op, result.dtype, arguments, keywords)
        centre = call(lambda x: x.centre)
        if result.dtype == torch.bool:
            low = call(lambda x: x.centre & (x.radius == 0))
            return Ball(centre, (low != call(lambda x: x.centre | (x.radius > 0))).double())
        # The greatest radius is that of the least or of the greatest negated one.
        radius = call(lambda x: x.radius).maximum(-call(lambda x: -x.radius))
        return Ball(centre, radius)
