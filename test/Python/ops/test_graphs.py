"""Whole functions: several results, control flow, row programs and tensor ops."""

import numpy as np
import pytest

import mp_mlir as mp
from oracle import assert_same_bits, assert_same_values, narrow, normal, small_integers, widen

_TYPES = """
    !m = tensor<?x?xf32>
    !v = tensor<?xf32>
    #all = affine_map<(i, j) -> (i, j)>
    #row = affine_map<(i, j) -> (i)>
    #column = affine_map<(i, j) -> (j)>
"""


def _compile(arguments, results, body, target="host"):
    source = f"""{_TYPES}
        func.func @f({arguments}) -> ({results}) {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %zero = arith.constant 0.0 : f32
          {body}
        }}"""
    return mp.compile(source, target).f


class _Program:
    """A random function of square matrices, and its values by NumPy."""

    def __init__(self, rng, size, t):
        self.rng, self.size, self.t, self.count = rng, size, t, 0

    def pick(self, values, recent=5):
        return str(self.rng.choice(list(values)[-recent:]))

    def add_op(self, values, nested=False):
        """Returns the text of one op, whose result it adds to `values`."""
        self.count += 1
        r, t = f"%v{self.count}", self.t
        x, y, out = (self.pick(values) for _ in range(3))
        a, b, c = values[x], values[y], values[out]
        into = f"outs({out} : {t})"
        kinds = ["mp", "matmul", "sub", "transpose", "fill", "slice", "row", "column"]
        match kind := self.rng.choice(kinds if nested else [*kinds, "if", "for"]):
            case "mp":
                values[r] = a @ b
                return f"{r} = mp.matmul {x}, {y} acc f32 : {t}, {t} -> {t}"
            case "matmul" | "sub":
                values[r] = a - b if kind == "sub" else c + a @ b
                return f"{r} = linalg.{kind} ins({x}, {y} : {t}, {t}) {into} -> {t}"
            case "transpose":
                values[r] = a.T
                return f"{r} = linalg.transpose ins({x} : {t}) {into} permutation = [1, 0]"
            case "fill":
                values[r] = 0 * a
                return f"{r} = linalg.fill ins(%zero : f32) {into} -> {t}"
            case "slice":
                values[r] = c.copy()
                values[r][:2, 1:3] = a[1:3, :2]
                part = "tensor<2x2xf32>"
                return f"""
                    {r}s = tensor.extract_slice {x}[1, 0][2, 2][1, 1] : {t} to {part}
                    {r} = tensor.insert_slice {r}s into {out}[0, 1][2, 2][1, 1] : {part} into {t}"""
            case "row" | "column":
                axis, back = int(kind == "row"), int(self.rng.integers(2))
                values[r] = np.broadcast_to(np.expand_dims(a.sum(axis), back), a.shape)
                v, n = ("!v", "%size") if t == "!m" else (f"tensor<{self.size}xf32>", "")
                return f"""
                    {r}e = tensor.empty({n}) : {v}
                    {r}z = linalg.fill ins(%zero : f32) outs({r}e : {v}) -> {v}
                    {r}s = linalg.reduce {{arith.addf}} ins({x} : {t}) outs({r}z : {v})
                        dimensions = [{axis}]
                    {r} = linalg.broadcast ins({r}s : {v}) {into} dimensions = [{back}]"""
            case "if":
                scopes = [dict(values), dict(values)]
                then, otherwise = (self.add_block(scope) for scope in scopes)
                taken = int(self.rng.integers(2))
                values[r] = list(scopes[1 - taken].values())[-1]
                return f"{r} = scf.if %is{taken} -> {t} {{ {then} }} else {{ {otherwise} }}"
        values[r] = (c @ a - c) @ a - (c @ a - c)
        return f"""
            {r} = scf.for %i = %c0 to %two step %c1 iter_args({r}x = {out}) -> {t} {{
              {r}m = mp.matmul {r}x, {x} acc f32 : {t}, {t} -> {t}
              {r}y = arith.subf {r}m, {r}x : {t}
              scf.yield {r}y : {t}
            }}"""

    def add_block(self, values):
        ops = [self.add_op(values, nested=True) for _ in range(self.rng.integers(3))]
        return "\n".join([*ops, f"scf.yield {list(values)[-1]} : {self.t}"])


@pytest.mark.parametrize("seed", range(40))
def test_random_programs(seed, rng):
    size = int(rng.choice([3, 20]))
    t = "!m" if seed % 2 else f"tensor<{size}x{size}xf32>"
    # Sparse and redrawn until small, so that every sum is exact.
    while True:
        inputs = [small_integers(rng, (size, size), "f32") for _ in range(3)]
        inputs = [x * (rng.random(x.shape) < 3 / size) for x in inputs]
        values = dict(zip(["%a", "%b", "%c"], map(widen, inputs), strict=True))
        program = _Program(rng, size, t)
        ops = [program.add_op(values) for _ in range(6)]
        if max(np.abs(value).max() for value in values.values()) < 500:
            break
    names = [list(values)[-1], program.pick(values), program.pick(values, 9)]
    types = ", ".join([t] * len(names))
    f = _compile(
        f"%a: {t}, %b: {t}, %c: {t}, %is0: i1, %is1: i1, %two: index, %size: index",
        types,
        "\n".join([*ops, f"return {', '.join(names)} : {types}"]),
    )
    for result, name in zip(f(*inputs, False, True, 2, size), names, strict=True):
        assert_same_values(result, narrow(values[name], "f32"))


def test_a_result_that_another_is_made_in(rng):
    f = _compile(
        "%a: !m",
        "!m, !m",
        """%y = mp.matmul %a, %a acc f32 : !m, !m -> !m
           %z = tensor.insert %zero into %y[%c0, %c0] : !m
           return %z, %y : !m, !m""",
    )
    changed, whole = f(np.ones((3, 3), np.float32))
    assert (whole == 3).all()
    assert changed.sum() == 24


def _reduce(name, combiner, t, init, kept):
    kinds = '"parallel", "reduction"' if kept == "row" else '"reduction", "parallel"'
    return f"""
        %{name}_n = tensor.dim %x, %c{int(kept == "column")} : tensor<?x?x{t}>
        %{name}_e = tensor.empty(%{name}_n) : tensor<?x{t}>
        %{name}_c = arith.constant {init} : {t}
        %{name}_i = linalg.fill ins(%{name}_c : {t}) outs(%{name}_e : tensor<?x{t}>)
            -> tensor<?x{t}>
        %{name} = linalg.generic {{indexing_maps = [#all, #{kept}], iterator_types = [{kinds}]}}
            ins(%x : tensor<?x?x{t}>) outs(%{name}_i : tensor<?x{t}>) {{
        ^bb0(%element: {t}, %sofar: {t}):
          %next = arith.{combiner} %sofar, %element : {t}
          linalg.yield %next : {t}
        }} -> tensor<?x{t}>"""


def _compile_reductions(combiner, t, init, target="host"):
    v = f"tensor<?x{t}>"
    body = _reduce("rows", combiner, t, init, "row") + _reduce("cols", combiner, t, init, "column")
    return _compile(
        f"%x: tensor<?x?x{t}>", f"{v}, {v}", f"{body} return %rows, %cols : {v}, {v}", target
    )


@pytest.mark.parametrize(
    ("combiner", "oracle", "init"),
    [
        ("addf", np.add, 5.0),
        ("maximumf", np.maximum, -9.0),
        ("minimumf", np.minimum, 9.0),
        ("maxnumf", np.fmax, -9.0),
        ("minnumf", np.fmin, 9.0),
    ],
)
def test_reductions_both_ways(combiner, oracle, init, target, rng):
    f = _compile_reductions(combiner, "f32", init, target)
    for shape in [(0, 3), (3, 0), (1, 1), (5, 15), (7, 33), (131, 97), (2100, 5)]:
        x = (small_integers(rng, shape, "f32") * 3 - 2) * (1 if "max" in combiner else -1)
        x.flat[11::37] = np.nan
        for result, axis in zip(f(x), (1, 0), strict=True):
            assert_same_values(result, oracle.reduce(x, axis, initial=init))


@pytest.mark.parametrize(
    ("combiner", "oracle", "init"), [("maximumf", np.max, 0.0), ("minnumf", np.min, 8.0)]
)
def test_extremes_in_a_type_without_infinity(combiner, oracle, init):
    x = np.array([[1, 2, 3], [4, 5, 6]])
    results = _compile_reductions(combiner, "f8E4M3FN", init, "host")(narrow(x * 1.0, "f8E4M3FN"))
    for result, axis in zip(results, (1, 0), strict=True):
        np.testing.assert_array_equal(widen(result), oracle(x, axis))


def test_reductions_are_deterministic_on_any_thread_count(rng):
    f = _compile_reductions("addf", "f32", 0.0)
    x = normal(rng, (1000, 333), "f32")
    mp.set_num_threads(1)
    expected = f(x)
    assert_same_bits(f(x[5:6])[0], expected[0][5:6])
    for threads in (2, 3, 7):
        mp.set_num_threads(threads)
        for result, first in zip(f(x), expected, strict=True):
            assert_same_bits(result, first)


def test_positions_masks_and_long_rows(target, rng):
    f = _compile(
        "%x: !m, %keep: tensor<?x?xi1>",
        "!m, tensor<?x?xi1>",
        """%y:2 = linalg.generic {indexing_maps = [#all, #all, #all, #all],
                                  iterator_types = ["parallel", "parallel"]}
               ins(%x, %keep : !m, tensor<?x?xi1>) outs(%x, %keep : !m, tensor<?x?xi1>) {
           ^bb0(%element: f32, %kept: i1, %unused: f32, %unused_too: i1):
             %i = linalg.index 0 : index
             %j = linalg.index 1 : index
             %below = arith.cmpi ule, %j, %i : index
             %either = arith.ori %below, %kept : i1
             %value = arith.select %either, %element, %zero : f32
             linalg.yield %value, %either : f32, i1
           } -> (!m, tensor<?x?xi1>)
           return %y#0, %y#1 : !m, tensor<?x?xi1>""",
        target,
    )
    for shape in [(40, 50), (2, 50001), (0, 4)]:
        x, keep = normal(rng, shape, "f32"), rng.random(shape) < 0.5
        y, mask = f(x, keep)
        np.testing.assert_array_equal(mask, keep | np.tri(*shape, dtype=bool))
        assert_same_values(y, x * mask)


def test_a_row_has_flags_and_positions_that_wait_for_its_sum(target, rng):
    f = _compile(
        "%x: !m, %limits: tensor<?xf32>",
        "!m, tensor<?xi1>",
        """%init = linalg.fill ins(%zero : f32) outs(%limits : tensor<?xf32>) -> tensor<?xf32>
           %sums = linalg.reduce { arith.addf } ins(%x : !m) outs(%init : tensor<?xf32>)
               dimensions = [1]
           %rows = tensor.dim %x, %c0 : !m
           %empty = tensor.empty(%rows) : tensor<?xi1>
           %flags = linalg.map ins(%sums, %limits : tensor<?xf32>, tensor<?xf32>)
               outs(%empty : tensor<?xi1>) (%sum: f32, %limit: f32, %unused: i1) {
             %i = linalg.index 0 : index
             %odd = arith.index_cast %i : index to i1
             %above = arith.cmpf ogt, %sum, %limit : f32
             %flag = arith.xori %above, %odd : i1
             linalg.yield %flag : i1
           }
           %y = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i)>, #all],
                                iterator_types = ["parallel", "parallel"]}
               ins(%flags : tensor<?xi1>) outs(%x : !m) {
           ^bb0(%flag: i1, %element: f32):
             %value = arith.select %flag, %element, %zero : f32
             linalg.yield %value : f32
           } -> !m
           return %y, %flags : !m, tensor<?xi1>""",
        target,
    )
    for m, n in [(1, 5), (19, 37), (43, 700)]:
        x, limits = small_integers(rng, (m, n), "f32"), normal(rng, m, "f32")
        y, flags = f(x, limits)
        np.testing.assert_array_equal(flags, (x.sum(1) > limits) ^ (np.arange(m) % 2 == 1))
        assert_same_values(y, x * flags[:, None])


def test_upstream_softmax(rng):
    f = _compile(
        "%x: !m",
        "!m",
        """%y = linalg.softmax dimension(1) ins(%x : !m) outs(%x : !m) -> !m
           return %y : !m""",
    )
    x = normal(rng, (9, 70), "f32")
    powers = np.exp(widen(x))
    # The sum, and the rounding of a difference of up to 16 before exp.
    np.testing.assert_allclose(f(x), powers / powers.sum(1, keepdims=True), (70 + 24) * 2.0**-24)


@pytest.mark.parametrize("op", ["remsi", "remui", "floordivsi", "divsi"])
def test_spare_lanes_never_divide(op):
    t = "tensor<?x?xi32>"
    f = _compile(
        f"%a: !m, %d: {t}",
        t,
        f"""%c = mp.matmul %a, %a acc f32 : !m, !m -> !m
            %k = arith.fptosi %c : !m to {t}
            %r = arith.{op} %k, %d : {t}
            return %r : {t}""",
    )
    result = f(np.ones((5, 5), np.float32), np.full((5, 5), 3, np.int32))
    assert (result == (2 if "rem" in op else 1)).all()
    with pytest.raises(ValueError, match=f"arith.{op}: the divisor must not be zero"):
        f(np.ones((5, 5), np.float32), np.tri(5, dtype=np.int32))
    if op.endswith("si"):
        with pytest.raises(ValueError, match="the quotient must fit its type"):
            f(np.float32([[0, -(2**16)], [2**15, 0]]), np.full((2, 2), -1, np.int32))


_MISMATCHES = {
    "tensor.concat dim(0) %a, %b : (!m, !m) -> !m": "the inputs must agree on dimension 1",
    "tensor.expand_shape %v [[0, 1]] output_shape [%n, %n] : !v into !m": "must multiply to",
    "tensor.insert_slice %a into %b[0, 0][%n, %n][1, 1] : !m into !m": "the sizes of the slice",
    "arith.addf %a, %b : !m": "must equal",
    """math.absf %b : !m
       %s = bufferization.materialize_in_destination %a in %r : (!m, !m) -> !m""": "destination",
    """tensor.pad %a low[%less, 0] high[0, 0] {
       ^bb0(%i: index, %j: index): tensor.yield %zero : f32 } : !m to !m""": "must not be negative",
    """scf.for %i = %c0 to %n step %c1 iter_args(%x = %a) -> !m {
       scf.yield %b : !m }""": "must keep its shape",
    """scf.forall (%i) in (1) shared_outs(%x = %a) -> !m { scf.forall.in_parallel {
       tensor.parallel_insert_slice %b into %x[0, 0][%n, %n][1, 1] : !m into !m } }""": "inside",
}


@pytest.mark.parametrize("op", _MISMATCHES, ids=lambda op: op.split()[0])
def test_tensor_ops_refuse_sizes_that_disagree(op):
    f = _compile(
        "%a: !m, %b: !m, %v: !v, %n: index, %less: index", "!m", f"%r = {op}\nreturn %r : !m"
    )
    two, three = np.ones((2, 2), np.float32), np.ones((3, 3), np.float32)
    assert f(two, two, two.ravel(), 2, 0).sum() in (4, 8)
    with pytest.raises(ValueError, match=_MISMATCHES[op]):
        f(two, three, two.ravel(), 3, -1)


def test_long_constant_rows_normalize_to_zeros(rng):
    constants = (rng.random(60) * 10.0 ** rng.integers(0, 10, 60)).astype(np.float32)
    assert not mp.layer_norm(np.repeat(constants[:, None], 100003, 1)).any()


@pytest.mark.parametrize("op", [mp.layer_norm, mp.rms_norm, mp.softmax])
@pytest.mark.parametrize("dtype", ["bf16", "f32"])
def test_a_row_of_rank_one_has_the_bits_that_it_has_in_a_batch(op, dtype, rng):
    x = normal(rng, (5, 2131), dtype)
    assert_same_bits(op(x[3]), op(x)[3])
