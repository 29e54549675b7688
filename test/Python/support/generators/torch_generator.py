"""Draws PyTorch programs as Python source.

A program has two sets of sizes, which are equal if it is static. Each statement is tried on
examples of both, and dropped if eager PyTorch refuses it, so the steps need not know its rules.
"""

import math
import random
import warnings
from dataclasses import dataclass

import torch
from torch.nn import functional as F

FLOATS = [torch.float32] * 5 + [torch.float64, torch.bfloat16, torch.float16]
INTEGERS = [torch.int64, torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8]
# Around the widths of vectors and tiles.
SIZES = [1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9, 12, 16, 17, 24, 33, 40, 64, 70, 130]
LAYOUTS = ["dense"] * 6 + ["permuted", "permuted", "gaps", "steps", "repeated"]
# These reach several blocks, chunks and threads.
LARGE_SIZES = [257, 520, 1100, 2100]
MAX_ELEMENTS, MAX_RANK = 60_000, 5
ONE = (1, 1)
GLOBALS = {"torch": torch, "F": F, "inf": math.inf}


class RejectedError(Exception):
    """The step does not fit the values that it drew."""


def require(condition):
    if not condition:
        raise RejectedError


@dataclass
class Input:
    """Each size is a pair. Indices are below `bound`."""

    name: str
    shape: list
    dtype: torch.dtype
    layout: str
    data: str
    seed: int
    scale: float = 1
    bound: tuple = ONE
    requires_grad: bool = False

    def draw(self, shape, case):
        options = {"generator": torch.Generator().manual_seed(self.seed + case)}
        bound = self.bound[case]
        if self.data == "distinct":
            return torch.randperm(bound, **options)[: shape[0]]
        if self.data in ("indices", "wrapping"):
            return torch.randint(-bound * (self.data == "wrapping"), bound, shape, **options)
        if self.dtype == torch.bool:
            return torch.rand(shape, **options) < 0.6
        if not self.dtype.is_floating_point:
            return torch.randint(-9, 10, shape, **options)
        x = torch.randn(shape, dtype=torch.float64, **options)
        if self.data == "ties":
            return (x * 2).round() / 2
        if self.data == "special":
            odd = torch.tensor([0, -0.0, math.inf, -math.inf, math.nan, 1e-30, 3e4])
            picks = torch.randint(8 * len(odd), shape, **options)
            return torch.where(picks < len(odd), odd[picks % len(odd)], x)
        return x * self.scale

    def make(self, case):
        shape = [size[case] for size in self.shape]
        x = self.draw(shape, case).to(self.dtype)
        if shape and self.layout == "permuted":
            order = random.Random(self.seed).sample(range(x.ndim), x.ndim)
            x = torch.empty_permuted(shape, order, dtype=x.dtype).copy_(x)
        elif shape and self.layout == "gaps":
            x = F.pad(x, (1, 2))[..., 1:-2]
        elif shape and self.layout == "steps":
            x = x.repeat_interleave(2, -1)[..., ::2]
        elif shape and self.layout == "repeated":
            x = x.narrow(self.seed % x.ndim, 0, 1).expand(shape)
        return x.detach().requires_grad_(self.requires_grad)

    def __str__(self):
        shape = ", ".join("/".join(map(str, dict.fromkeys(size))) for size in self.shape)
        gradient = ", gradient" * self.requires_grad
        return f"# {self.name}: {self.dtype}[{shape}], {self.layout}, {self.data}{gradient}"


@dataclass(eq=False)
class Value:
    name: str
    examples: list
    is_writable: bool = True
    is_used: bool = False

    @property
    def shape(self):
        return list(zip(*(example.shape for example in self.examples), strict=True))

    @property
    def rank(self):
        return self.examples[0].ndim

    @property
    def dtype(self):
        return self.examples[0].dtype

    def shares_memory(self, other):
        return self.examples[0].untyped_storage() is other.examples[0].untyped_storage()

    def __format__(self, spec):
        self.is_used = True
        return self.name


class Program:
    """`steps` maps each function of a program, which adds statements to it, to its weight."""

    def __init__(self, rng, steps):
        self.rng = rng
        self.sizing = self.choose(["static"] * 7 + ["marked"] * 2 + ["dynamic"])
        self.trains = self.chance(0.4)
        self.autocasts = self.chance(0.08)
        self.dtype = torch.float32 if self.autocasts else self.choose(FLOATS)
        self.sizes = [self.draw_size() for _ in range(4)]
        if self.chance(0.1):
            self.sizes[0] = (self.choose(LARGE_SIZES),) * 2
        self.inputs, self.values, self.lines = [], [], []
        self.scopes = [dict(GLOBALS), dict(GLOBALS)]
        length = rng.randint(2, 7 if self.trains else 10)
        with warnings.catch_warnings(action="error"), self.autocast():
            while len(self.lines) < length:
                self.attempt(*rng.choices(list(steps), list(steps.values())))
        given = {spec.name for spec in self.inputs}
        computed = [value for value in dict.fromkeys(self.values) if value.name not in given]
        self.results = [v.name for v in computed if not v.is_used or self.chance(0.1)]

    def attempt(self, step):
        lists = self.inputs, self.values, self.lines
        lengths, used = list(map(len, lists)), [value.is_used for value in self.values]
        try:
            step(self)
        except RejectedError:
            for items, length in zip(lists, lengths, strict=True):
                del items[length:]
            for value, is_used in zip(self.values, used, strict=True):
                value.is_used = is_used

    def autocast(self):
        return torch.autocast("cpu", torch.bfloat16, enabled=self.autocasts, cache_enabled=False)

    def chance(self, probability):
        return self.rng.random() < probability

    def choose(self, options):
        require(options)
        return self.rng.choice(options)

    def draw_size(self):
        if self.sizing == "static" or self.chance(0.3):
            return (self.choose(SIZES),) * 2
        return tuple(self.rng.sample(sorted(set(SIZES[1:])), 2))

    def size(self):
        return self.choose(self.sizes) if self.chance(0.8) else (self.rng.randint(1, 4),) * 2

    def shape(self, rank=None):
        rank = self.choose([0, 1, 1, 2, 2, 2, 2, 2, 3, 3, 3, 4]) if rank is None else rank
        return [self.size() for _ in range(rank)]

    def draw_dtype(self, kind):
        """`kind` has "f" for floats, "i" for integers and "b" for bool."""
        kind = "f" if "f" in kind and self.chance(0.75) else self.choose(kind)
        if kind == "f":
            return self.dtype if self.chance(0.85) else self.choose(FLOATS)
        return torch.bool if kind == "b" else self.choose(INTEGERS)

    def add_input(self, shape, dtype, **options):
        require(max(math.prod(sizes) for sizes in zip(ONE, *shape, strict=True)) <= MAX_ELEMENTS)
        drawn = {
            "layout": self.choose(LAYOUTS),
            "data": self.choose(["normal"] * 24 + ["ties"] * 5 + ["special"]),
            "seed": self.rng.getrandbits(32),
            "requires_grad": self.trains and dtype.is_floating_point and self.chance(0.8),
        }
        spec = Input(f"x{len(self.inputs)}", list(shape), dtype, **drawn | options)
        self.inputs.append(spec)
        value = Value(spec.name, [spec.make(0), spec.make(1)], spec.layout != "repeated")
        return self.bind(value)

    def bind(self, value):
        for scope, example in zip(self.scopes, value.examples, strict=True):
            scope[value.name] = example
        self.values.append(value)
        return value

    def list_values(self, kind):
        def get_kind(dtype):
            return "f" if dtype.is_floating_point else "b" if dtype == torch.bool else "i"

        return [value for value in self.values if get_kind(value.dtype) in kind]

    def pick(self, kind="fib", ranks=range(MAX_RANK + 1)):
        """A value, most often the latest, so that ops follow each other and can fuse."""
        fitting = [value for value in self.list_values(kind) if value.rank in ranks]
        if fitting and self.chance(0.95):
            return fitting[-1] if self.chance(0.65) else self.choose(fitting)
        shape = self.shape()
        shape = shape if len(shape) in ranks else self.shape(ranks[0])
        return self.add_input(shape, self.draw_dtype(kind))

    def find(self, shape, dtype, **options):
        """A value of just this shape and dtype."""
        fitting = [v for v in self.values if (v.shape, v.dtype) == (list(shape), dtype)]
        if fitting and self.chance(0.5):
            return self.choose(fitting)
        return self.add_input(shape, dtype, **options)

    def match(self, shape, kind):
        """A value that broadcasts to `shape`."""

        def fits(value):
            pairs = zip(value.shape[::-1], shape[::-1], strict=False)
            return value.rank <= len(shape) and all(a in (b, ONE) for a, b in pairs)

        fitting = list(filter(fits, self.list_values(kind)))
        if fitting and self.chance(0.55):
            return self.choose(fitting)
        if self.chance(0.4):
            shape = shape[self.rng.randint(0, len(shape)) :]
            shape = [ONE if self.chance(0.3) else size for size in shape]
        return self.add_input(shape, self.draw_dtype(kind))

    def dim(self, value):
        require(value.rank)
        return self.rng.randrange(-value.rank, value.rank)

    def run(self, code, function):
        try:
            return [function(code, scope) for scope in self.scopes]
        except (AttributeError, IndexError, RuntimeError, TypeError, ValueError, Warning):
            raise RejectedError from None

    def assign(self, expression):
        value = Value(f"v{len(self.lines)}", self.run(expression, eval))
        first, second = value.examples
        require((first.ndim, first.dtype) == (second.ndim, second.dtype))
        require(
            value.rank <= MAX_RANK and all(0 < x.numel() <= MAX_ELEMENTS for x in value.examples)
        )
        # A write to elements that repeat has no defined result.
        value.is_writable = all(0 not in x.stride() for x in value.examples) and all(
            other.is_writable for other in self.values if other.shares_memory(value)
        )
        self.lines.append(f"{value.name} = {expression}")
        return self.bind(value)

    def execute(self, statement):
        self.run(statement, exec)
        self.lines.append(statement)

    def __str__(self):
        head = f"def f({', '.join(spec.name for spec in self.inputs)}):"
        body = [*self.lines, f"return [{', '.join(self.results)}]"]
        mode = f"# {self.sizing}" + ", under autocast" * self.autocasts
        return "\n".join([mode, *map(str, self.inputs), head, *(f"    {line}" for line in body)])

    def define(self):
        scope = dict(GLOBALS)
        exec(str(self), scope)
        return scope["f"]
