"""Random scalar code: the bodies of generated linalg ops. None of it can fail a guard."""

from generators.linalg_types import BOUNDARY, COMPLEX, FLOATS, INTEGERS, WIDTHS
from generators.linalg_writer import GraphWriter


def _name(dialect, ops):
    return [f"{dialect}.{op}" for op in ops.split()]


_EXTREMA = _name("arith", "maximumf minimumf maxnumf minnumf")
_APPROXIMATE = _name("math", "exp exp2 expm1 log log1p log2 tanh erf rsqrt sin cos atan cbrt")
_UNARY = {
    "float": ["arith.negf"] * 3 + _name("math", "absf absf floor ceil round roundeven trunc sqrt"),
    "integer": _name("math", "absi ctlz cttz ctpop"),
    "complex": _name("complex", "neg conj"),
}
_COMBINERS = {
    "float": ["arith.addf"] * 6 + ["arith.mulf", *_EXTREMA],
    "integer": _name("arith", "addi addi addi addi muli andi ori xori maxsi minsi maxui minui"),
    "complex": _name("complex", "add add mul"),
}
_BINARY = {
    "float": _name("arith", "addf subf mulf") * 4 + _EXTREMA + ["arith.divf", "math.copysign"],
    "integer": _COMBINERS["integer"] + _name("arith", "subi subi muli shli shrui shrsi"),
    "complex": _name("complex", "add add sub mul mul"),
}
_RARE_BINARY = {
    "float": ["arith.remf", "math.powf", "math.atan2"],
    "integer": _name("arith", "divsi divui remsi remui floordivsi ceildivsi ceildivui")
    + ["math.ipowi"] * 2,
    "complex": _name("complex", "div div pow"),
}
_PREDICATES = {
    "float": "oeq ogt ogt oge olt olt ole one ord ueq ugt uge ult ule une uno",
    "integer": "eq ne slt sle sgt sge ult ule ugt uge",
}
# What an op may promise, which a kernel must not believe, and what it may allow.
_FLAGS = {
    op: flags
    for ops, flags in [
        ("addi subi muli shli", ["overflow<nsw, nuw>"]),
        ("shrui shrsi divsi divui", ["exact"]),
        ("addf subf mulf divf", ["fastmath<nnan,ninf>", "fastmath<fast>", "fastmath<contract>"]),
    ]
    for op in _name("arith", ops)
}


def get_kind(dtype):
    return "float" if dtype in FLOATS else "integer" if dtype in INTEGERS else "complex"


class Scalars(GraphWriter):
    def __init__(self, rng):
        super().__init__(rng)
        # In a body: the dimension of each loop, and a function that gives its position.
        self._positions = []
        # How often a body takes one more op. Importers give one, and fusion gives many.
        self._growth = self._pick([0.1, 0.3, 0.55])

    def _apply(self, op, *operands):
        dtype = operands[-1].dtype
        flag = f" {self._pick(_FLAGS[op])}" if op in _FLAGS and self._flip(0.08) else ""
        return self._op(f"{op} {self._names(operands)}{flag} : {dtype}", dtype)

    def _select(self, condition, a, b):
        return self._apply("arith.select", condition, a, b)

    def _compare(self, a, b, predicate=None):
        kind = get_kind(a.dtype)
        if kind == "complex":
            op = self._pick(["complex.eq", "complex.neq"])
        else:
            op = f"arith.cmp{kind[0]} {predicate or self._pick(_PREDICATES[kind].split())},"
        return self._op(f"{op} {a.name}, {b.name} : {a.dtype}", "i1")

    def _test(self, x):
        """An i1 that depends on x."""
        if x.dtype in FLOATS and self._flip(0.08):
            op = self._pick(["isnan", "isinf", "isfinite"])
            return self._op(f"math.{op} {x.name} : {x.dtype}", "i1")
        other = self._constant(x.dtype, 0) if self._flip() else self._term(x.dtype)
        predicate = {"float": "ogt", "integer": "sgt"}.get(get_kind(x.dtype))
        return self._compare(x, other, predicate if self._flip(0.4) else None)

    def _choose_cast(self, source, dtype):
        """The op that goes from one real type to another in one step, if there is one."""
        kinds, sign = (get_kind(source), get_kind(dtype)), self._pick("ssu")
        if "index" in (source, dtype):
            return None if "float" in kinds else "index_cast" + "ui" * (sign == "u")
        if kinds[0] != kinds[1]:
            if WIDTHS[source] == WIDTHS[dtype] and self._flip(0.1):
                return "bitcast"
            return f"fpto{sign}i" if source in FLOATS else f"{sign}itofp"
        if WIDTHS[source] == WIDTHS[dtype]:
            return None
        if WIDTHS[source] > WIDTHS[dtype]:
            return "truncf" if source in FLOATS else "trunci"
        return "extf" if source in FLOATS else f"ext{sign}i"

    def _convert(self, x, dtype):
        if x.dtype == dtype:
            return x
        if dtype == "i1" and self._flip(0.9):
            return self._test(x)
        if x.dtype in COMPLEX:
            op = self._pick(["re", "re", "im", "im", "abs"])
            part = self._op(f"complex.{op} {x.name} : {x.dtype}", COMPLEX[x.dtype])
            return self._convert(part, dtype)
        if dtype in COMPLEX:
            parts = self._shuffle([self._convert(x, COMPLEX[dtype]), self._term(COMPLEX[dtype])])
            return self._op(f"complex.create {self._names(parts)} : {dtype}", dtype)
        if op := self._choose_cast(x.dtype, dtype):
            return self._op(f"arith.{op} {x.name} : {x.dtype} to {dtype}", dtype)
        between = "i64" if "index" in (x.dtype, dtype) else "f32"
        return self._convert(self._convert(x, between), dtype)

    def _unary(self, x):
        if x.dtype in FLOATS and self._flip(0.35):
            return self._apply(self._pick(_APPROXIMATE), x)
        return self._apply(self._pick(_UNARY[get_kind(x.dtype)]), x)

    def _binary(self, a, b):
        kind = get_kind(a.dtype)
        if a.dtype == "i1" or self._flip(0.94):
            return self._apply(self._pick(_BINARY[kind]), a, b)
        op = self._pick(_RARE_BINARY[kind])
        if op == "math.ipowi":
            # Zero has no negative power.
            return self._apply(op, self._apply("arith.ori", a, self._constant(a.dtype, 1)), b)
        return self._apply(op, a, self._make_divisor(b) if kind == "integer" else b)

    def _make_divisor(self, x):
        """Neither 0 nor -1."""
        if x.dtype != "i2" and self._flip():
            return self._constant(x.dtype, self._pick([1, 2, 3, 4, 7, -2, -3]))
        one = self._constant(x.dtype, 1)
        next_up = self._apply("arith.addi", x, one)
        return self._select(self._compare(next_up, one, "ule"), one, x)

    def _combine_into(self, total, x):
        """A step of a reduction. Most are associative, but linalg does not ask for that."""
        if self._flip(0.85):
            op = self._pick(_COMBINERS[get_kind(x.dtype)])
            return self._apply(op, *self._shuffle([total, x]))
        if self._flip():
            return self._select(self._compare(x, total), x, total)
        return self._binary(total, x)

    def _term(self, dtype):
        """A value from anywhere."""
        choice = self._rng.random()
        if choice < 0.2 and self._scalars:
            return self._convert(self._pick(self._scalars), dtype)
        if choice < 0.35 and self._positions:
            return self._convert(self._pick(self._positions)[1](), dtype)
        if 0.35 < choice < 0.42 and (tables := list(filter(self._has_elements, self._tensors))):
            return self._convert(self._extract(self._pick(tables)), dtype)
        if 0.42 < choice < 0.5 and dtype in BOUNDARY:
            return self._add_argument(dtype, kind="scalar")
        if 0.5 < choice < 0.62:
            return self._fold_constants(dtype)
        if self._flip(0.01):
            return self._op(f"ub.poison : {dtype}", dtype)
        if self._flip():
            return self._constant(dtype)
        with self._hoisted():
            return self._constant(dtype)

    def _fold_constants(self, dtype):
        """Ops that the compiler evaluates itself, which must give what they do at run time."""
        x = self._constant(self._pick_type())
        if self._flip():
            x = self._binary(x, self._constant(x.dtype)) if self._flip(0.7) else self._unary(x)
        return self._convert(x, dtype)

    def _has_elements(self, tensor):
        """Whether that is certain wherever the code at hand runs."""
        running = [dim for dim, _ in self._positions]
        return all(d in running or (isinstance(d, int) and d > 0) for d in tensor.dims)

    def _extract(self, tensor, position=None):
        position = position or [self._index_into(dim) for dim in tensor.dims]
        return self._op(
            f"tensor.extract {tensor.name}[{self._names(position)}] : {self._type(tensor)}",
            tensor.dtype,
        )

    def _index_into(self, dim):
        """Any position in a dimension that is not empty."""

        def bound(dim):
            with self._hoisted():
                return self._as_index(self._size(dim))

        own = [get for d, get in self._positions if d == dim]
        choice = self._rng.random()
        if own and choice < 0.5:
            index = self._pick(own)()
            if choice < 0.1:
                return self._apply("arith.subi", bound(self._less(dim, 1)), index)
            if choice < 0.2:
                return self._apply(self._pick(["arith.divui", "arith.remui"]), index, bound(2))
            return index
        if choice > 0.85 or not (self._positions or self._scalars):
            return bound(int(self._rng.integers(dim)) if isinstance(dim, int) else 0)
        if self._scalars and (self._flip() or not self._positions):
            index = self._convert(self._pick(self._scalars), "index")
        else:
            index = self._apply("arith.addi", self._pick(self._positions)[1](), bound(1))
        if self._flip():
            return self._apply("arith.remui", index, bound(dim))
        index = self._apply("arith.minsi", index, bound(self._less(dim, 1)))
        return self._apply("arith.maxsi", index, bound(0))

    def _grow(self, x):
        """One more op on x, or a few that belong together."""
        dtype, choice = x.dtype, self._rng.random()
        if choice < 0.3:
            return self._unary(x)
        if choice < 0.65:
            return self._binary(*self._shuffle([x, self._term(dtype)]))
        if choice < 0.8:
            return self._select(self._test(x), *self._shuffle([x, self._term(dtype)]))
        if choice < 0.86:
            return self._apply_rare(x)
        if choice < 0.89:
            return self._branch_on(x)
        return self._convert(self._convert(x, self._pick_type()), dtype)

    def _apply_rare(self, x):
        """The ops that have operands or results of their own kind."""
        dtype, choice = x.dtype, self._rng.random()
        if dtype in COMPLEX:
            return self._apply(
                self._pick(_name("complex", "exp sqrt log sign sin cos tanh rsqrt expm1 log1p")), x
            )
        if dtype in FLOATS and choice < 0.6:
            return self._apply("math.fma", x, self._term(dtype), self._term(dtype))
        if dtype in FLOATS and choice < 0.8:
            power = self._constant("i32", self._rng.integers(-3, 5))
            return self._op(f"math.fpowi {x.name}, {power.name} : {dtype}, i32", dtype)
        if dtype in FLOATS:
            limits = self._names([self._constant(dtype, -1), self._constant(dtype, 1.5)])
            return self._op(f"math.clampf {x.name} to [{limits}] : {dtype}", dtype)
        if dtype == "index":
            formula = self._pick(["d * 3 + 1", "d floordiv 3", "d mod 5", "d ceildiv 2"])
            return self._op(f"affine.apply affine_map<(d) -> ({formula})>({x.name})", dtype)
        operands, halves = [x, self._term(dtype)], [self._add_scalar(dtype) for _ in range(2)]
        op = f"arith.mul{self._pick('su')}i_extended"
        self._lines.append(f"{self._names(halves)} = {op} {self._names(operands)} : {dtype}")
        return self._pick(halves)

    def _yield(self, values):
        self._lines.append(f"scf.yield {self._operands(values)}")

    def _branch_on(self, x):
        condition, result = self._test(x), self._add_scalar(x.dtype)
        # A linalg.index must stand in the body itself.
        positions, self._positions = self._positions, []
        with self._region() as taken:
            self._yield([self._grow(x)])
        with self._region() as other:
            self._yield([self._term(x.dtype)])
        self._positions = positions
        head = f"{result.name} = scf.if {condition.name} -> ({x.dtype}) {{"
        self._lines += [head, *taken, "} else {", *other, "}"]
        return result

    def _compute(self, elements, dtype):
        """A value of `dtype` that depends on all of `elements`."""
        # Masks come last, to choose among the rest.
        first, *others = sorted(elements, key=lambda e: e.dtype == "i1") or [self._term(dtype)]
        work = first.dtype if dtype == "i1" or self._flip() else dtype
        x = self._convert(first, work)
        for other in others:
            if other.dtype == "i1" and self._flip(0.8):
                x = self._select(other, *self._shuffle([x, self._term(work)]))
            elif other is others[-1] and dtype == "i1" and self._flip(0.7):
                return self._compare(x, self._convert(other, work))
            else:
                x = self._binary(*self._shuffle([x, self._convert(other, work)]))
        if not others and x is first and work == dtype and self._flip(0.9):
            x = self._grow(x)
        while self._flip(self._growth):
            x = self._grow(x)
        return self._convert(x, dtype)
