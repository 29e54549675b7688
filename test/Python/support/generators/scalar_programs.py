"""Random straight-line programs with declared ranges, and what the analysis says of them."""

import re
from dataclasses import dataclass

import numpy as np

from programs import call


def report_ranges(text):
    """(low, high, whether NaN is possible) of each result, by function and position."""
    done = call("mp-opt", "--mp-report-ranges", text=text)
    assert done.returncode == 0, done.stderr
    found = re.findall(
        r"remark: result (\d+) of @(\w+) is in \[(.*), (.*)\]( or NaN)?", done.stderr
    )
    return {(f, int(i)): (float(low), float(high), bool(nan)) for i, f, low, high, nan in found}


@dataclass
class ScalarProgram:
    """Steps compute `%v2` on, from the arguments `%v0` and `%v1`."""

    type: str
    ranges: list
    steps: list

    def write(self, name):
        """Applies the steps to each pair of elements, and returns all that they compute."""
        tensor = f"tensor<?x{self.type}>"
        count = len(self.steps)

        def repeat(text):
            return ", ".join(text.format(i + 2) for i in range(count))

        a, b = (f"{{mp.range = [{low}, {high}]}}" for low, high in self.ranges)
        maps = ", ".join(["affine_map<(i) -> (i)>"] * (count + 2))
        body = "\n".join(self.steps)
        return f"""
        func.func @{name}(%a: {tensor} {a}, %b: {tensor} {b}) -> ({repeat(tensor)}) {{
          {repeat("%r{}")} = linalg.generic
              {{indexing_maps = [{maps}], iterator_types = ["parallel"]}}
              ins(%a, %b : {tensor}, {tensor}) outs({repeat("%a")} : {repeat(tensor)}) {{
          ^bb0(%v0: {self.type}, %v1: {self.type}, {repeat("%o{}: " + self.type)}):
            {body}
            linalg.yield {repeat("%v{}")} : {repeat(self.type)}
          }} -> ({repeat(tensor)})
          return {repeat("%r{}")} : {repeat(tensor)}
        }}"""


def _unsigned(function):
    def apply(a, b):
        view = f"u{a.itemsize}"
        result = function(a.view(view), b.view(view))
        return result if result.dtype == bool else result.view(a.dtype)

    return apply


def _truncating(a, b):
    return (a - np.fmod(a, b)) // b


_BINARY = {
    "addi": np.add,
    "subi": np.subtract,
    "muli": np.multiply,
    "andi": np.bitwise_and,
    "ori": np.bitwise_or,
    "xori": np.bitwise_xor,
    "minsi": np.minimum,
    "maxsi": np.maximum,
    "minui": _unsigned(np.minimum),
    "maxui": _unsigned(np.maximum),
}
_DIVISIONS = {
    "divsi": _truncating,
    "remsi": np.fmod,
    "floordivsi": np.floor_divide,
    "ceildivsi": lambda a, b: a // b + (a % b != 0),
    "divui": _unsigned(np.floor_divide),
    "remui": _unsigned(np.remainder),
}
_SHIFTS = {"shli": np.left_shift, "shrsi": np.right_shift, "shrui": _unsigned(np.right_shift)}
_ORDERS = {"lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal}
_PREDICATES = {
    "eq": np.equal,
    "ne": np.not_equal,
    **{"s" + name: order for name, order in _ORDERS.items()},
    **{"u" + name: _unsigned(order) for name, order in _ORDERS.items()},
}


def _is_undefined(name, a, b):
    limits = np.iinfo(a.dtype)
    if name in _DIVISIONS:
        return ((b == 0) | (a == limits.min) & (b == -1)).any()
    return name in _SHIFTS and ((b < 0) | (b >= limits.bits)).any()


def draw_integer_program(rng, type_, ranges, inputs, length):
    """Returns a program without undefined behaviour on `inputs`, and its results by NumPy."""
    values, steps = list(inputs), []
    limits = np.iinfo(values[0].dtype)
    while len(steps) < length:
        n = len(values)
        i, j = rng.integers(n, size=2)
        a, b = values[i], values[j]
        name = rng.choice([*_BINARY, *_DIVISIONS, *_SHIFTS, *["select", "constant", "cast"] * 3])
        step = f"%v{n} = arith.{name} %v{i}, %v{j} : {type_}"
        if name == "constant":
            number = rng.choice([1, 2, 3, 7, 31, 32, 100, -1, -3, -128])
            step, value = f"%v{n} = arith.constant {number} : {type_}", np.full_like(a, number)
        elif name == "cast":
            bits, sign = rng.choice([4, 7]), rng.choice(["s", "u"])
            step = f"""%t{n} = arith.trunci %v{i} : {type_} to i{bits}
                       %v{n} = arith.ext{sign}i %t{n} : i{bits} to {type_}"""
            spare = limits.bits - bits
            value = _SHIFTS[f"shr{sign}i"]((a << spare).astype(a.dtype), np.full_like(a, spare))
        elif name == "select":
            predicate, (x, y) = rng.choice(list(_PREDICATES)), rng.permutation([i, j])
            step = f"""%c{n} = arith.cmpi {predicate}, %v{i}, %v{j} : {type_}
                       %v{n} = arith.select %c{n}, %v{x}, %v{y} : {type_}"""
            value = np.where(_PREDICATES[predicate](a, b), values[x], values[y])
        elif _is_undefined(name, a, b):
            continue
        else:
            value = {**_BINARY, **_DIVISIONS, **_SHIFTS}[name](a, b)
        values.append(value.astype(a.dtype))
        steps.append(step)
    return ScalarProgram(type_, ranges, steps), values[2:]
