"""Measures the errors of kernels against the bounds in their contracts.

Exact values come from NumPy's long double. Run this file for the table in docs/numerics.md.
"""

import functools
import math
import re
from dataclasses import dataclass

import numpy as np

import mp_mlir as mp
from oracle import DTYPES, finfo, narrow, widen

_FUNCTIONS = {name: getattr(np, name) for name in ("ceil", "exp", "expm1", "log", "log2", "sqrt")}
_FUNCTIONS |= {"min": np.minimum, "max": np.maximum}


def exact(values):
    return widen(values).astype(np.longdouble)


def unit(dtype):
    return float(finfo(dtype).eps) / 2


def share_of_bound(promise, got, expected, **quantities):
    """The error over the bound, for each element of which `promise` says anything."""
    names = _FUNCTIONS | quantities | {"Y": np.abs(expected)}
    assert promise["where"].keys() <= names.keys()
    with np.errstate(all="ignore"):
        bound = names["error"] = eval(promise["error"], names) + np.zeros_like(expected)
        holds = np.ones(expected.shape, bool)
        for condition in promise["provided"]:
            holds &= eval(condition, names)
        error = np.abs(exact(got) - expected)
        return np.where(error == 0, 0, np.nan_to_num(error / bound, nan=np.inf))[holds]


KINDS = ["normal", "equal signs", "cancelling", "subnormal", "tiny", "huge", "spread", "absorbed"]


def draw(rng, kind, shape, dtype, acc, power=1):
    """Finite values, of which the op multiplies `power` and then sums along the last axis."""
    info, limits = finfo(dtype), finfo(acc)
    values = rng.standard_normal(shape)
    length = shape[-1]
    if kind == "equal signs":
        values = rng.uniform(0.5, 1, shape)
    elif kind == "cancelling":
        values += 2.0 ** rng.integers(0, min(info.nmant, limits.maxexp // 4))
        if power == 2:
            values[..., length // 2 :] *= rng.choice([-1, 1], (*shape[:-1], 1))
    elif kind == "subnormal":
        values *= np.where(rng.random((*shape[:-1], 1)) < 0.5, float(info.smallest_normal) / 4, 1)
    elif kind == "tiny":
        values *= 2.0 ** ((limits.minexp + rng.integers(-limits.nmant, 8)) / power)
    elif kind == "huge":
        values *= (float(limits.max) / length / rng.choice([4, 8, 64])) ** (1 / power)
    elif kind == "spread":
        top = min(info.maxexp, limits.maxexp // power) - 4
        values *= 2.0 ** rng.integers(info.minexp - info.nmant, top, shape)
    elif kind == "absorbed":
        values = rng.uniform(0.7, 1, shape) * unit(acc) ** (1 / power)
        values[..., 0] = 1
    return narrow(np.clip(values, -float(info.max), float(info.max)), dtype)


def absorbed_rows(length):
    """Where to put terms of half a last place after a first term of 1, so that a sum loses them.

    A chain loses all of them, and a chain of blocks one from each block.
    """
    k = np.arange(length)
    return np.array([(k < block) | (k % block == 0) for block in (128, 2048, length)])


def absorbed_by_blocks(length, block=64):
    """The same for the blocked order: a term for each step of a block, a group and the tree."""
    k = np.arange(length)
    return (k < block) | ((k % block == 0) & (k < 2048)) | (k & (k - 1) == 0)


class Case:
    """One function of one op. `measure` gives the shares of the bound that a call uses."""

    lengths = (1, 2, 3, 7, 16, 33, 100, 257, 768, 2100, 4500)

    def __str__(self):
        return self.name

    def compile(self, target):
        return _compile(self.write(), target)

    def promises(self, target):
        (op,) = _get_contract(self.compile(target))["operations"]
        return {result["name"]: result for result in op["results"]}


@functools.cache
def _compile(source, target):
    return mp.compile(source, target).f


@functools.cache
def _get_contract(function):
    return function.contract


def write_function(arguments, results, op):
    names = [f"%r{i}" for i in range(len(results))]
    return f"""func.func @f({", ".join(f"%{name}: {t}" for name, t in arguments.items())})
        -> ({", ".join(results)}) {{
      {", ".join(names)} = {op}
      return {", ".join(names)} : {", ".join(results)}
    }}"""


def activate(name, x):
    if name == "silu":
        return x / (1 + np.exp(-x))
    if name == "gelu_tanh":
        return x / (1 + np.exp(-np.sqrt(8 / np.pi) * (x + 0.044715 * x**3)))
    if name == "gelu":
        return x / 2 * np.vectorize(math.erfc)(widen(-x) / np.sqrt(2))
    return np.maximum(x, 0) if name == "relu" else x


@dataclass(frozen=True)
class Product(Case):
    """`a @ b.T`. With `packed`, it is a linear."""

    name: str
    a: str
    b: str
    acc: str = "f32"
    out: str = "f32"
    bias: str | None = None
    clauses: str = ""
    packed: str | None = None
    rows: int | None = None
    transposed: bool = True
    worst_length: int = 4096

    def write(self):
        b = f"!mp.packed<?x?x{self.packed}>" if self.packed else f"tensor<?x?x{self.b}>"
        arguments = {"a": f"tensor<{self.rows or '?'}x?x{self.a}>", "b": b}
        if self.bias:
            arguments["c"] = f"tensor<?x{self.bias}>"
        out = f"tensor<{self.rows or '?'}x?x{self.out}>"
        flip = "transpose_b" if self.transposed and not self.packed else ""
        op = f"mp.{'linear' if self.packed else 'matmul'} %{', %'.join(arguments)} acc {self.acc}"
        op += f" {flip} {self.clauses} : {', '.join(arguments.values())} -> {out}"
        return write_function(arguments, [out], op)

    def draw(self, rng, kind, length):
        m, n = self.rows or int(rng.choice([1, 3, 4, 8, 9])), int(rng.choice([1, 2, 5]))
        a = draw(rng, kind, (m, length), self.a, self.acc, 2)
        b = draw(rng, kind, (n, length), self.b, self.acc, 2)
        return a, b, draw(rng, kind, (n, length), self.bias, self.acc)[:, -1] if self.bias else None

    def worst(self):
        small = unit(self.acc)
        blocks = [absorbed_by_blocks(self.worst_length, block) for block in (64, 128)]
        a = np.vstack([absorbed_rows(self.worst_length), *blocks]) * 2.0 ** (np.log2(small) // 2)
        b = np.full((1, self.worst_length), small / a[0, 0])
        # Tensor cores round once in 16 terms, and toward zero if that is to f32.
        steps = a[2] * (np.arange(self.worst_length) % 16 == 0)
        a = np.vstack([a, steps, steps * 127 / 64])
        a[:, 0] = b[:, 0] = 1
        if self.packed and "word16" in self.packed:  # The scale is then 1.
            a, b = a * b, np.ones_like(b)
            a[:, -1], b[:, -1] = 0, 127
        bias = np.zeros(1, DTYPES[self.bias]) if self.bias else None
        for rows in a[:, None] if self.rows == 1 else [np.resize(a, (9, a.shape[1]))]:
            yield narrow(rows, self.a), narrow(b, self.b), bias

    def measure(self, target, a, b, bias):
        weights = b if self.transposed else np.ascontiguousarray(b.T)
        if self.packed:
            weights = mp.pack_weights(b, self.packed.split(",")[0])
            b = weights.unpack()
        got = self.compile(target)(a, weights, *([] if bias is None else [bias]))
        return self.judge(self.promises(target)["result"], got, a, b, bias)

    def judge(self, promise, got, a, b, bias):
        a, b, bias = exact(a), exact(b), 0 if bias is None else exact(bias)
        floor = re.search(r"counts as (\S+)\.", promise["note"] or "")

        def magnitudes(x, least):
            return np.where(x == 0, 0, np.maximum(np.abs(x), least))

        least = eval(floor[1]) if floor else 0
        total = magnitudes(a, least) @ magnitudes(b, least).T + np.abs(bias)
        names = {"K": a.shape[1], "S": total, "X": np.abs(a).sum(1, keepdims=True)}
        if "F" in promise["where"]:
            lost_a, lost_b = (abs(x) * (abs(x) < finfo(self.acc).smallest_normal) for x in (a, b))
            names["F"] = lost_a @ abs(b).T + (abs(a) - lost_a) @ lost_b.T
        with np.errstate(over="ignore"):
            expected = activate(self.clauses.removeprefix("activation "), a @ b.T + bias)
        return share_of_bound(promise, got, expected, **names)


@dataclass(frozen=True)
class Norm(Case):
    name: str
    op: str
    x: str = "f32"
    acc: str = "f32"
    parameters: tuple[str, ...] = ()
    epsilon = 2.0**-60

    def write(self):
        x, rows = f"tensor<?x?x{self.x}>", f"tensor<?x{self.acc}>"
        arguments = {"x": x} | dict.fromkeys(self.parameters, "tensor<?xf32>")
        results = [x, rows, rows] if self.op == "layer_norm" else [x]
        op = f"mp.{self.op} %x {' '.join(f'{name} %{name}' for name in self.parameters)} axis 1"
        op += "" if self.op == "softmax" else f" epsilon {self.epsilon:.20e}"
        op += f" acc {self.acc} : {', '.join(arguments.values())} -> {', '.join(results)}"
        return write_function(arguments, results, op)

    def draw(self, rng, kind, length):
        x = draw(rng, kind, (3, length), self.x, self.acc, 1 if kind == "cancelling" else 2)
        if self.op == "softmax" and kind in ("absorbed", "subnormal"):
            x = narrow(np.log(np.abs(widen(x)) + 1e-300) * 2, self.x)
        return x, *(rng.standard_normal(length, np.float32) for _ in self.parameters)

    def worst(self):
        length = 65536
        small = unit(self.acc) * 0.999
        x = absorbed_rows(length) * np.sqrt(small)
        x[:, 0] = 1
        if self.op == "softmax":
            x = 2 * np.log(x + 1e-300)
        elif self.op == "layer_norm":  # The mean is then 0.
            x[:, 1::2] = -x[:, ::2]
        parameters = {"weight": np.ones(length, np.float32), "bias": np.zeros(length, np.float32)}
        yield narrow(x, self.x), *(parameters[name] for name in self.parameters)

    def measure(self, target, x, *parameters):
        got, promises = self.compile(target)(x, *parameters), self.promises(target)
        given = dict(zip(self.parameters, map(exact, parameters), strict=True))
        x, weight, length = exact(x), given.get("weight", 1), x.shape[1]
        squares = np.mean(x * x, 1, keepdims=True)
        if self.op == "softmax":
            gap = x.max(1, keepdims=True) - x
            y = np.exp(-gap) / np.exp(-gap).sum(1, keepdims=True)
            return share_of_bound(promises["y"], got, y, K=length, D=gap)
        if self.op == "rms_norm":
            v = squares + self.epsilon
            y = x / np.sqrt(v) * weight
            return share_of_bound(promises["y"], got, y, K=length, V=v, W=np.abs(weight))
        mean = x.mean(1, keepdims=True)
        centered = x - mean
        centered -= centered.mean(1, keepdims=True)
        variance = np.mean(centered * centered, 1, keepdims=True)
        v = variance + self.epsilon
        h = centered / np.sqrt(v) * weight
        names = {
            "K": length,
            "V": v,
            "C": np.sqrt(squares / v),
            "W": np.abs(weight),
            "H": np.abs(h),
        }
        expected = {"y": h + given.get("bias", 0), "mean": mean, "variance": variance}
        return np.concatenate(
            [
                share_of_bound(promises[name], result.reshape(value.shape), value, **names)
                for result, (name, value) in zip(got, expected.items(), strict=True)
            ]
        )


@dataclass(frozen=True)
class Pooling(Case):
    """One bag of all rows of one table."""

    name: str
    table: str
    acc: str = "f32"
    out: str = "f32"
    pooling: str = "sum"
    weighted: bool = False
    lengths = Case.lengths[:-2]

    def write(self):
        tables, out = f"tensor<?x{self.table}>", f"tensor<?x?x{self.out}>"
        bags = {"l": "tensor<?x3xi64>", "f": "tensor<?xi64>"} | dict.fromkeys("io", "tensor<?xi32>")
        weights = {"w": "tensor<?xf32>"} if self.weighted else {}
        op = f"""mp.embedding_bag %t columns %n bags(%l, %f, %i, %o : {", ".join(bags.values())})
            {"weights(%w : tensor<?xf32>)" if weights else ""} pooling {self.pooling}
            bounds none index i32 acc {self.acc} : {tables} -> {out}"""
        return write_function({"t": tables, "n": "index"} | bags | weights, [out], op)

    def draw(self, rng, kind, length):
        power = 1 + self.weighted
        weights = draw(rng, kind, (length,), "f32", self.acc, power) if self.weighted else None
        return draw(rng, kind, (9, length), self.table, self.acc, power), weights

    def worst(self):
        length = 64 if self.acc == "f16" else 8 * 2048
        columns = absorbed_by_blocks(length)[None] * unit(self.acc)
        columns[:, 0] = 1
        yield narrow(columns, self.table), np.ones(length, np.float32) if self.weighted else None

    def measure(self, target, columns, weights):
        width, length = columns.shape
        bags = np.int64([[0, length, width]]), np.int64([0]), np.arange(length, dtype=np.int32)
        extra = [] if weights is None else [weights]
        got = self.compile(target)(columns.T.ravel(), width, *bags, np.int32([0, length]), *extra)
        terms = exact(columns) * (1 if weights is None else exact(weights))
        terms /= length if self.pooling == "mean" else 1
        promise = self.promises(target)["result"]
        return share_of_bound(promise, got[0], terms.sum(1), K=length, S=np.abs(terms).sum(1))


@dataclass(frozen=True)
class Cast(Case):
    name: str
    source: str
    out: str
    rounding: str = "nearest_even"
    lengths = (100,)

    def write(self):
        x, out = f"tensor<?x{self.source}>", f"tensor<?x{self.out}>"
        seed = "seed %s" if self.rounding == "stochastic" else ""
        op = f"mp.cast %x rounding {self.rounding} {seed} : {x} -> {out}"
        return write_function({"x": x, "s": "i64"}, [out], op)

    def draw(self, rng, kind, length):
        return (draw(rng, kind, (length,), self.source, self.out),)

    def worst(self):
        yield (narrow(np.tile(1 + unit(self.out) * np.linspace(0, 2, 65), 20), self.source),)

    def measure(self, target, x):
        return share_of_bound(self.promises(target)["result"], self.compile(target)(x, 7), exact(x))


FLUSHING = Product("matmul bf16, flushing", "bf16", "bf16", clauses="flush_subnormals", rows=9)
HALVES = Product("matmul f16", "f16", "f16", rows=9)
CASES = [
    Product("matmul f32, bias", "f32", "f32", bias="f32", transposed=False),
    HALVES,
    Product("matmul f16, acc f16", "f16", "f16", "f16", "f16", "f16", rows=9, worst_length=128),
    Product("matmul bf16 to bf16", "bf16", "bf16", out="bf16", worst_length=65536),
    Product("matmul f64, 1 row", "f64", "f64", "f64", "f64", rows=1, transposed=False),
    Product("matmul f32, 1 row, reassociate", "f32", "f32", clauses="reassociate", rows=1),
    FLUSHING,
    Product("linear i8, 1 row", "f32", "f32", packed="i8, word16_v1, per_channel", rows=1),
    Product(
        "linear f16, silu",
        *("f32", "f16"),
        bias="f32",
        clauses="activation silu",
        packed="f16, panel16_v1",
        rows=9,
    ),
    Norm("layer norm f32", "layer_norm", parameters=("weight", "bias")),
    Norm("layer norm f64", "layer_norm", "f64", "f64"),
    Norm("RMS norm f32", "rms_norm", parameters=("weight",)),
    Norm("RMS norm bf16", "rms_norm", "bf16"),
    Norm("softmax f32", "softmax"),
    Pooling("weighted sum f32", "f32", weighted=True),
    Pooling("mean f16, acc f16", "f16", "f16", "f16", "mean"),
    Cast("cast f32 to bf16", "f32", "bf16"),
    Cast("cast f64 to f16, toward zero", "f64", "f16", "toward_zero"),
    Cast("cast f32 to f8E4M3FN, stochastic", "f32", "f8E4M3FN", "stochastic"),
]
DRAWS = 112


def measure_random(case, target, rng):
    """The largest share for each kind of input, of which some elements must have a bound."""
    shares = {kind: [] for kind in KINDS}
    for i in range(DRAWS):
        kind = KINDS[i % len(KINDS)]
        # Long sums take the time, so they are the rarer.
        odds = np.array(case.lengths) ** -0.25
        inputs = case.draw(rng, kind, int(rng.choice(case.lengths, p=odds / odds.sum())))
        shares[kind].append(case.measure(target, *inputs))
    return {kind: float(np.concatenate(parts).max()) for kind, parts in shares.items()}


def measure_worst(case, target):
    return max(float(case.measure(target, *inputs).max()) for inputs in case.worst())


def main():
    targets = ["x86-64", "x86-64-v3", "sm_80"]
    print(f"| kernel | {' | '.join(targets)} |\n|{' --- |' * (len(targets) + 1)}")
    for case in CASES:
        cells = []
        for target in targets:
            shares = measure_random(case, target, np.random.default_rng(0))
            cells.append(f"{max(shares.values()):.2f} / {measure_worst(case, target):.2f}")
        print(f"| {case} | {' | '.join(cells)} |")


if __name__ == "__main__":
    import ptxsim  # noqa: F401

    main()
