"""Steps of generated PyTorch programs that divide, rank, rearrange and scatter elements."""

import torch

from generators.torch_generator import require
from generators.torch_steps import SHAPED, indices, step


@step(2)
def divide(p):
    x = p.pick("fi")
    y = p.choose([2, 3, -4, 0.3, -1.5])
    if p.chance(0.6):
        y = p.match(x.shape, "fi")
        y = f"{y}" if y.dtype.is_floating_point else f"({y} | 1)"
    forms = ["{} // {}", "{} % {}", "{}.fmod({})", "{}.div({}, rounding_mode='trunc')"]
    p.assign(p.choose(forms).format(x, y))


@step(1)
def classify(p):
    p.assign(f"{p.pick()}.{p.choose(['isinf()', 'sign()', 'nan_to_num(1, 2, -3)'])}")


@step(3)
def rank(p):
    x = p.pick("fi", SHAPED)
    dim, name, part = p.dim(x), p.choose(["max", "min"]), p.choose([0, 0, 1])
    forms = [
        f"arg{name}({p.choose([dim, dim, None])})",
        f"{name}({dim}, keepdim={p.chance(0.5)})[{part}]",
        f"topk({p.choose([1, 2, 3, 7])}, {dim}, {p.chance(0.7)})[{part}]",
    ]
    p.assign(f"{x}.{p.choose(forms)}")


@step(3)
def summarize(p):
    x = p.pick("fi", SHAPED)
    dim, keeps = p.dim(x), p.chance(0.5)
    forms = [
        f"torch.linalg.vector_norm({x}, {p.choose([1, 2, 2, 3, 'inf'])}, {dim}, {keeps})",
        f"{x}.std({dim}, keepdim={keeps})",
        f"{x}.logsumexp({dim}, {keeps})",
        f"{x}.cumsum({dim})",
    ]
    p.assign(p.choose(forms))


@step(2)
def rearrange(p):
    x = p.pick(ranks=SHAPED)
    forms = [
        f"flip({p.rng.sample(range(x.rank), p.rng.randint(1, x.rank))})",
        f"roll({p.choose([1, -2, 9])}, {p.choose([p.dim(x), p.dim(x), []])})",
        f"repeat({[p.choose([1, 1, 2, 3]) for _ in range(x.rank + p.chance(0.2))]})",
    ]
    p.assign(f"{x}.{p.choose(forms)}")


@step(3)
def scatter(p):
    x = p.pick("fi", SHAPED)
    dim, shape = p.dim(x) % x.rank, x.shape
    bound, shape[dim] = shape[dim], p.size()
    source = p.find(shape, x.dtype)

    def each():
        return indices(p, shape, bound)

    def rows(data="indices"):
        return indices(p, [shape[dim]], bound, data)

    forms = [
        lambda: f"scatter({dim}, {each()}, {p.choose([source, 2])})",
        lambda: f"scatter_add({dim}, {each()}, {source})",
        lambda: f"scatter_reduce({dim}, {each()}, {source}, 'amax')",
        lambda: f"index_add({dim}, {rows()}, {source}, alpha={p.choose([1, 1, 2])})",
        lambda: f"index_put([{rows('wrapping')}], {source}, accumulate=True)",
    ]
    p.assign(f"{x}.{p.choose(forms)()}")


@step(0.7)
def multiply_bytes(p):
    x = p.pick("i", [2])
    require(x.shape[1][0] > 1)
    # PyTorch's kernel misreads an operand with a stride of 0.
    require(0 not in x.examples[0].stride())
    y = p.add_input([x.shape[1], p.size()], torch.int8, layout=p.choose(["dense", "permuted"]))
    p.assign(f"torch._int_mm({x}.char(), {y})")
