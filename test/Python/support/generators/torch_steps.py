"""The grammar of generated PyTorch programs. Each step adds a statement, or a few."""

import torch

from generators.torch_generator import FLOATS, INTEGERS, ONE, require

STEPS = {}
MATRICES = range(2, 5)
SHAPED = range(1, 5)


def step(weight):
    def register(function):
        STEPS[function] = weight
        return function

    return register


def number(p, x):
    if x.rank and p.chance(0.15):
        return f"{x}.shape[{p.dim(x)}]"
    whole = [0, 1, 2, 3, -1, -4]
    return p.choose(
        whole + [0.5, 0.1, -1.5, 2.75, 1e-3] * (x.dtype.is_floating_point or p.chance(0.3))
    )


def operand(p, x, kind="fib"):
    return number(p, x) if p.chance(0.3) else p.match(x.shape, kind)


def mask(p, shape):
    if p.chance(0.5):
        return p.match(shape, "b")
    x = p.match(shape, "fi")
    return p.assign(f"{x} {p.choose(['>', '<=', '!='])} {p.choose([0, 0, 1, -0.5])}")


def indices(p, shape, bound, data="indices"):
    dtype = torch.int32 if data != "distinct" and p.chance(0.25) else torch.int64
    layout = p.choose(["dense", "dense", "gaps", "steps"])
    return p.add_input(shape, dtype, data=data, bound=bound, layout=layout)


def weight(p, x, shape):
    return p.find(shape, x.dtype, scale=x.shape[-1][0] ** -0.5)


def window(p, x):
    """Subscripts that make a view."""
    parts = [":", ":", ":", "1:", ":-1", "::2", "1::3", "-2:", ":3", "1:2", "0", "-1", "1"]
    chosen = [
        f"{p.choose([':{} // 2', '{} // 2:', '{} - 1'])}".format(f"{x}.shape[{dim}]")
        if p.chance(0.1)
        else p.choose(parts)
        for dim in range(p.rng.randint(1, x.rank))
    ]
    return ", ".join(["..."] * p.chance(0.3) + chosen)


@step(6)
def activation(p):
    names = "relu relu relu relu gelu silu sigmoid tanh elu leaky_relu softplus hardtanh hardswish"
    forms = [f"F.{name}({{}})" for name in names.split()] + ["F.gelu({}, approximate='tanh')"]
    p.assign(p.choose(forms).format(p.pick("f")))


@step(5)
def unary(p):
    names = "abs neg exp expm1 exp2 sin cos atan asinh erf erfc floor ceil trunc round square isnan"
    forms = [f"{{}}.{name}()" for name in names.split()] + [
        "{} ** 3",
        "{}.sqrt()",
        "{}.clamp(-1, 1)",
    ]
    positive = ["log()", "log1p()", "log2()", "sqrt()", "rsqrt()", "reciprocal()", "pow(1.5)"]
    forms += [f"({{}}.abs() + 0.5).{call}" for call in positive]
    p.assign(p.choose(forms).format(p.pick("fi")))


@step(10)
def binary(p):
    x = p.pick()
    forms = ["{} + {}", "{} - {}", "{} * {}"] * 3 + ["{} / {}", "{} / (abs({}) + 1)"]
    forms += ["F.mse_loss({}, {}, reduction='none')", "torch.addcmul({0}, {0}, {1}, value=2)"]
    forms += ["torch.maximum({}, {})", "torch.minimum({}, {})", "torch.add({}, {}, alpha=2)"]
    operands = [x, operand(p, x)]
    p.rng.shuffle(operands)
    p.assign(p.choose(forms).format(*operands))


@step(3)
def compare(p):
    x = p.pick()
    p.assign(f"{x} {p.choose(['<', '<=', '>', '>=', '==', '!='])} {operand(p, x)}")


@step(2)
def logic(p):
    x = p.pick(p.choose(["b", "ib"]))
    forms = ["{} & {}", "{} | {}", "{} ^ {}", "~{} & {}", "torch.logical_and({}, {})"]
    p.assign(p.choose(forms).format(x, p.match(x.shape, "ib")))


@step(7)
def select(p):
    x = p.pick()
    forms = [
        lambda: f"torch.where({mask(p, x.shape)}, {x}, {operand(p, x)})",
        lambda: f"torch.where({mask(p, x.shape)}, {operand(p, x)}, {x})",
        lambda: f"{x}.masked_fill({mask(p, x.shape)}, {p.choose([0, 0, 1, -2, '-inf'])})",
        lambda: f"{x} * {mask(p, x.shape)}",
        lambda: f"{x}.{p.choose(['tril', 'triu'])}({p.choose([0, 0, 1, -1])})",
        lambda: f"{x}.clamp({p.choose(['min', 'max'])}={operand(p, x, 'fi')})",
    ]
    p.assign(p.choose(forms)())


@step(4)
def convert(p):
    p.assign(f"{p.pick()}.to({p.choose([*FLOATS, *FLOATS[-3:], *INTEGERS, torch.bool])})")


@step(9)
def view(p):
    x = p.pick(ranks=SHAPED)
    a, b = p.dim(x), p.dim(x)
    spread = [3 if dim == a % x.rank else -1 for dim in range(x.rank + 1)]
    forms = [
        f"transpose({a}, {b})",
        f"permute({p.rng.sample(range(x.rank), x.rank)})",
        f"flatten({a}, {b})",
        f"unflatten({a}, {p.choose([(2, -1), (-1, 2), (-1, 3), (4, -1)])})",
        f"reshape(-1, {x}.shape[{a}])",
        f"unsqueeze({a})",
        f"squeeze({a})",
        f"unsqueeze({a % x.rank}).expand({spread})",
        f"unbind({a})[{p.choose([0, -1])}]",
        f"chunk(2, {a})[-1]",
        f"split([1, {x}.shape[{a}] - 1], {a})[1]",
        "detach()",
    ]
    p.assign(f"{x}[{window(p, x)}]" if p.chance(0.3) else f"{x}.{p.choose(forms)}")


@step(4)
def copy(p):
    x = p.pick(ranks=SHAPED)
    dim, shape = p.dim(x), x.shape
    shape[dim] = p.size()
    forms = [
        lambda: f"{x}.{p.choose(['clone', 'contiguous'])}()",
        lambda: f"torch.cat([{x}, {p.find(shape, p.draw_dtype('fib'))}], {dim})",
        lambda: f"torch.cat([{p.find(shape, x.dtype)}, {x}, {x}], {dim})",
        lambda: f"{x}.slice_scatter({x}.narrow({dim}, 0, 1) * 2, {dim}, -1)",
        lambda: f"torch.stack([{x}, {p.find(x.shape, x.dtype)}], {dim})",
    ]
    p.assign(p.choose(forms)())


@step(2)
def constant(p):
    x = p.pick(ranks=SHAPED)
    forms = [
        f"torch.arange({x}.shape[-1])",
        f"torch.arange({x}.shape[{p.dim(x)}])[:, None] >= torch.arange({x}.shape[-1])",
        f"torch.full_like({x}, {p.choose([0, 1, 2.5])})",
        f"{x}.new_zeros({x}.shape[{p.dim(x)}:])",
        f"torch.ones({x}.shape[-2:], dtype=torch.bool).tril()",
        f"torch.tensor({p.choose([2, 0.3, True])})",
    ]
    made = p.assign(p.choose(forms))
    p.assign(f"{x} {p.choose('+*-')} {made}")


@step(12)
def product(p):
    x = p.pick("f", MATRICES if p.chance(0.9) else SHAPED)
    *batch, m, k = [ONE, *x.shape] if x.rank == 1 else x.shape
    n = p.size()
    some = [ONE if p.chance(0.3) else size for size in batch]

    def bias(shape):
        return p.find(shape, x.dtype)

    def add():
        name = "baddbmm" if batch else "addmm"
        factors = p.choose(["", ", beta=0.5, alpha=2", ", beta=0"])
        addend = bias(p.choose([[n], [m, n], [m, ONE]]))
        return f"torch.{name}({addend}, {x}, {weight(p, x, [*batch, k, n])}{factors})"

    forms = [
        lambda: f"F.linear({x}, {weight(p, x, [n, k])}, {bias([n])})",
        lambda: f"F.linear({x}, {weight(p, x, [n, k])})",
        lambda: f"{x} @ {weight(p, x, [k, n])}",
        lambda: f"{x} @ {weight(p, x, [*some, k, n])}",
        lambda: f"{x} @ {weight(p, x, [*some, n, k])}.mT",
        lambda: f"{weight(p, x, [*some, n, m])} @ {x}",
        lambda: p.choose([f"{x} @ {x}.mT", f"{x}.mT @ {x}", f"{x} @ {weight(p, x, [k])}"]),
        lambda: f"torch.einsum('...mk,...mn->...nk', {x}, {weight(p, x, [*batch, m, n])})",
        add,
    ]
    p.assign(p.choose(forms)())


@step(7)
def reduce(p):
    x = p.pick()
    name = p.choose(["sum", "sum", "sum", "mean", "mean", "var", "amax", "amin", "any", "all"])
    if not x.rank or p.chance(0.15):
        p.assign(f"{x}.{name}()")
        return
    dims = p.dim(x) if p.chance(0.7) else p.rng.sample(range(x.rank), p.rng.randint(1, x.rank))
    options = {"var": ", correction=0", "sum": f", dtype={p.choose(FLOATS)}"}.get(name, "")
    p.assign(f"{x}.{name}({dims}, keepdim={p.chance(0.5)}{options * p.chance(0.3)})")


@step(6)
def normalize(p):
    x = p.pick("f", SHAPED)
    rank = 1 if p.chance(0.8) else p.rng.randint(1, x.rank)

    def parameter():
        return p.find(x.shape[-rank:], x.dtype) if p.chance(0.7) else None

    forms = [
        lambda: f"{x}.softmax({p.dim(x)})",
        lambda: f"{x}.log_softmax({p.dim(x)})",
        lambda: f"F.layer_norm({x}, {x}.shape[-{rank}:], {parameter()}, {parameter()})",
        lambda: f"F.rms_norm({x}, {x}.shape[-{rank}:], {parameter()}, 1e-3)",
    ]
    p.assign(p.choose(forms)())


@step(1.5)
def attend(p):
    q = p.pick("f", MATRICES)
    if q.rank < 4:
        q = p.assign(f"{q}[{'None, ' * (4 - q.rank)}...]")
    batch, heads, queries, width = q.shape
    keys, is_grouped = p.size(), p.chance(0.25)
    k, v = (p.find([batch, ONE if is_grouped else heads, keys, width], q.dtype) for _ in range(2))
    scores = [batch, heads, queries, keys]
    forms = [
        lambda: f"scale={p.choose([None, 0.3])}",
        lambda: "is_causal=True",
        lambda: f"attn_mask={mask(p, scores)}",
        lambda: f"attn_mask={p.find(scores[2:], q.dtype, requires_grad=False)}",
    ]
    options = f"{p.choose(forms)()}, enable_gqa={is_grouped}"
    p.assign(f"F.scaled_dot_product_attention({q}, {k}, {v}, {options})")


@step(4)
def look_up(p):
    x = p.pick(ranks=SHAPED)
    dim, shape = p.dim(x) % x.rank, x.shape
    bound, shape[dim] = shape[dim], p.size()
    before = ":, " * dim

    def wrapping(dim):
        return indices(p, [shape[0]], x.shape[dim], "wrapping")

    forms = [
        lambda: f"F.embedding({indices(p, p.shape(p.rng.randint(0, 2)), x.shape[0])}, {x})",
        lambda: f"{x}.index_select({dim}, {indices(p, p.shape(1), bound)})",
        lambda: f"{x}.gather({dim}, {indices(p, shape, bound)})",
        lambda: f"{x}[{before}{indices(p, p.shape(p.rng.randint(1, 2)), bound, 'wrapping')}]",
        lambda: f"{x}[{wrapping(0)}, {wrapping(min(1, x.rank - 1))}]",
        lambda: f"{x}[{before}{p.pick('i', range(1, 3))}.long().clamp(0, {x}.shape[{dim}] - 1)]",
    ]
    p.assign(p.choose(forms)())


@step(8)
def update(p):
    x = p.pick()
    if x.rank and p.chance(0.5):
        x = p.assign(f"{x}[{window(p, x)}]")
    require(x.is_writable)

    def apart(y):
        """PyTorch defines no result if what it reads overlaps what it writes."""
        return f"{y}.clone()" if hasattr(y, "examples") and y.shares_memory(x) else f"{y}"

    def scatter():
        dim, shape = p.dim(x) % x.rank, x.shape
        bound, shape[dim] = shape[dim], p.size()
        require(all(count <= size for count, size in zip(shape[dim], bound, strict=True)))
        positions, source = indices(p, [shape[dim]], bound, "distinct"), p.find(shape, x.dtype)
        if p.chance(0.5):
            return f"{x}.index_copy_({dim}, {positions}, {apart(source)})"
        return f"{x}[{':, ' * dim}{positions}] = {apart(source)}"

    forms = [
        lambda: f"{x}.{p.choose(['add_', 'mul_', 'sub_'])}({apart(operand(p, x))})",
        lambda: f"{x}.copy_({apart(p.match(x.shape, 'fib'))})",
        lambda: f"{x}[...] = {apart(operand(p, x))}",
        lambda: f"{x}.masked_fill_({apart(mask(p, x.shape))}, {p.choose([0, 1, -3])})",
        lambda: f"{x}.{p.choose(['relu_()', 'zero_()', 'neg_()', 'tanh_()', 'clamp_(-1, 1)'])}",
        scatter,
    ]
    p.execute(p.choose(forms)())
    # What else lies in this memory is read again, or returned.
    aliases = [value for value in p.values if value.shares_memory(x)]
    p.values.append(p.choose(aliases))
    p.values[-1].is_used = False


@step(3)
def stay_in_pytorch(p):
    """These divide a graph into regions."""
    x = p.pick(ranks=SHAPED)
    p.assign(
        p.choose([f"{x}.diagonal()", f"torch.diag_embed({x})", f"{x}.unfold(-1, 2, 1).clone()"])
    )
