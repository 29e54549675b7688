"""No error exceeds the bound in its kernel's contract, and some input comes near that bound."""

import dataclasses
import json
import subprocess

import numpy as np
import pytest

import mp_mlir as mp
import ptxsim  # noqa: F401
from error_bounds import (
    CASES,
    FLUSHING,
    HALVES,
    KINDS,
    Product,
    draw,
    exact,
    measure_random,
    measure_worst,
    share_of_bound,
    write_function,
)
from gpu import TARGET
from oracle import multiply_as_tdpbf16ps, narrow, widen
from processes import BUILD


@pytest.fixture(params=["x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4", TARGET])
def level(request):
    if not mp.target_runs_here(request.param):
        pytest.skip(f"this CPU cannot run {request.param}")
    return request.param


def uses_tensor_cores(case, target):
    (op,) = case.compile(target).contract["operations"]
    return any(order["arithmetic"] == "tensor_cores" for order in op["orders"])


@pytest.mark.parametrize("case", CASES, ids=str)
def test_bound_holds_and_is_tight(case, level, rng):
    shares = measure_random(case, level, rng)
    assert max(shares.values()) <= 1, shares
    # The simulator rounds once a step, where the model also cuts each of the 16 products.
    least = 1 / 13 if uses_tensor_cores(case, level) else 1 / 3
    assert least < measure_worst(case, level) <= 1


@pytest.mark.parametrize(
    ("target", "schedule"),
    [
        ("host", ""),
        ("host", "{mp.schedule = {dot_k = 2}}"),
        ("host", "{mp.schedule = {tile_k = 16}}"),
        ("host", "reassociate {mp.schedule = {dot_k = 2, lanes = 2, few_block_k = 64}}"),
        (TARGET, '{mp.schedule = {tile = "fma", few_rows = 0}}'),
    ],
)
def test_bound_follows_the_schedule(target, schedule, rng):
    case = dataclasses.replace(FLUSHING, rows=1, clauses=f"flush_subnormals {schedule}")
    assert max(measure_random(case, target, rng).values()) <= 1
    assert 1 / 8 < measure_worst(case, target) <= 1


def add_as_tensor_cores(a, b):
    """The harshest that the model allows: groups of 8 products, cut to 25 bits and then to 24."""

    def cut(values, exponent, bits):
        return np.ldexp(np.trunc(np.ldexp(values, bits - exponent)), exponent - bits)

    def get_exponent(values):  # A subnormal f16 has that of the smallest normal one.
        return np.where(values == 0, -1000, np.maximum(np.frexp(values)[1], -13))

    a, b = widen(a)[:, None], widen(b)[None]
    products, exponents = a * b, get_exponent(a) + get_exponent(b) - 1
    total = np.zeros(products.shape[:2])
    for k in range(0, a.shape[-1], 8):
        top = np.maximum(exponents[..., k : k + 8].max(-1), np.frexp(total + 1e-300)[1])
        total = cut(total, top, 25) + cut(products[..., k : k + 8], top[..., None], 25).sum(-1)
        total = cut(total, np.frexp(total)[1], 24)
    return total


def test_model_of_tensor_cores(rng):
    promise = HALVES.promises(TARGET)["result"]

    def measure(a, b, bias=None):
        return HALVES.judge(promise, add_as_tensor_cores(a, b), a, b, bias).max()

    for kind in KINDS * 8:
        assert measure(*HALVES.draw(rng, kind, int(rng.choice([1, 8, 16, 100])))) <= 1
    # Each small product is cut away whole. One in each group survives that, but not the sum's cut.
    a, b = np.full((1, 1024), 2.0**-12), np.full((1, 1024), 2.0**-12 * (1 - 2.0**-11))
    b[:, 1::8] *= 2
    a[:, 0] = b[:, 0] = 1
    assert 0.7 < measure(narrow(a, "f16"), narrow(b, "f16")) <= 1


def test_model_of_flushing(rng, tmp_path):
    cpu = "sapphirerapids"
    report = tmp_path / "report.json"
    command = [BUILD / "bin/mp-compile", "-", "--target", cpu, "-o", tmp_path / "f.ll"]
    subprocess.run([*command, "--report", report], input=FLUSHING.write(), text=True, check=True)
    (op,) = json.loads(report.read_text())["targets"][0]["contracts"][0]["operations"]
    assert "flushing" in [order["arithmetic"] for order in op["orders"]]

    def measure(promise, a, b, bias=None):
        with np.errstate(over="ignore", invalid="ignore"):
            sums = multiply_as_tdpbf16ps(a, b.T)
        return FLUSHING.judge(promise, sums, a, b, bias).max()

    for kind in KINDS * 8:
        assert measure(op["results"][0], *FLUSHING.draw(rng, kind, int(rng.choice([1, 33])))) <= 1
    for x, y in [(2.0**-127, 2.0**100), (2.0**-63, 2.0**-63 * 0.99)]:
        a, b = narrow(np.full((1, 16), x), "bf16"), narrow(np.full((1, 16), y), "bf16")
        assert 0.4 < measure(op["results"][0], a, b) <= 1
        assert measure(FLUSHING.promises("x86-64")["result"], a, b) > 1000


def test_scaled_weights_state_where_their_accumulators_overflow():
    case = next(case for case in CASES if "i8" in case.name)
    x, w = np.full((1, 128), 1e36, np.float32), np.full((1, 128), 1e-10, np.float32)
    assert np.isinf(case.compile("x86-64")(x, mp.pack_weights(w, "i8")))
    assert case.measure("x86-64", x, w, None).size == 0


@pytest.mark.parametrize("name", ["relu", "gelu", "gelu_tanh"])
def test_activations(name, rng):
    case = Product("", "f32", "f32", clauses=f"activation {name}", packed="f32, panel16_v1", rows=9)
    for kind in KINDS * 4:
        assert case.measure("host", *case.draw(rng, kind, int(rng.choice([1, 5])))).max() <= 1


def call_with_promise(arguments, results, op, *values, target="host"):
    function = mp.compile(write_function(arguments, results, op), target).f
    (described,) = function.contract["operations"]
    return function(*values), described["results"][0]


def assert_holds_tightly(shares):
    assert 1 / 3 < shares.max() <= 1


MATRIX, BYTES = "tensor<?x?xf32>", "tensor<?x?xi8>"


@pytest.mark.parametrize("target", ["host", TARGET])
@pytest.mark.parametrize("axis", [0, 1])
def test_sums_of_linalg(target, axis, rng):
    op = f"""linalg.reduce {{ arith.addf }} ins(%x : {MATRIX}) outs(%start : tensor<?xf32>)
        dimensions = [{axis}]"""
    arguments = {"x": MATRIX, "start": "tensor<?xf32>"}
    for kind in KINDS:
        x = draw(rng, kind, (5, 3000), "f32", "f32")
        given = np.ascontiguousarray(x if axis else x.T), x[:, 0].copy()
        got, promise = call_with_promise(arguments, ["tensor<?xf32>"], op, *given, target=target)
        terms = exact(np.hstack([x, x[:, :1]]))
        assert share_of_bound(promise, got, terms.sum(1), K=3000, S=abs(terms).sum(1)).max() <= 1


@pytest.mark.parametrize("target", ["host", TARGET])
def test_gradients_of_pooling(target, rng):
    bags = {"l": "tensor<?x3xi64>", "f": "tensor<?xi64>"} | dict.fromkeys("io", "tensor<?xi32>")
    types = ", ".join(bags.values())
    clauses = f"bags(%l, %f, %i, %o : {types}) {{}} bounds none index i32 acc f32"
    for kind in KINDS:
        row, grad = draw(rng, kind, (2, 1000), "f32", "f32", 2)
        op = f"mp.embedding_bag_weights_grad %t, %g {clauses.format('')}"
        got, promise = call_with_promise(
            {"t": "tensor<?xf32>", "g": MATRIX} | bags,
            ["tensor<?xf32>"],
            f"{op} : tensor<?xf32>, {MATRIX} -> tensor<?xf32>",
            *(row, grad[None], np.int64([[0, 1, 1000]]), np.int64([0])),
            *(np.int32([0]), np.int32([0, 1])),
            target=target,
        )
        terms = (exact(row) * exact(grad))[None]
        assert share_of_bound(promise, got, terms.sum(1), K=1000, S=abs(terms).sum(1)).max() <= 1

        results = ["index", "tensor<?x2xi64>", MATRIX]
        op = f"mp.embedding_bag_rows_grad %g max_width %d {clauses.format('pooling sum')}"
        (_, _, got), promise = call_with_promise(
            {"g": MATRIX, "d": "index"} | bags,
            results,
            f"{op} : {MATRIX} -> {', '.join(results[1:])}",
            *(grad[:, None], 1, np.int64([[0, 1, 1]]), np.int64([0])),
            *(np.zeros(1000, np.int32), np.arange(1001, dtype=np.int32)),
            target=target,
        )
        terms = exact(grad)[None]
        assert share_of_bound(promise, got[0], terms.sum(1), K=1000, S=abs(terms).sum(1)).max() <= 1


def test_quantizing(rng):
    x, scale = rng.standard_normal((64, 64), np.float32), np.float32(0.03)
    op = f"mp.quantize %x scale(%s : f32) : {MATRIX} -> {BYTES}"
    q, promise = call_with_promise({"x": MATRIX, "s": "f32"}, [BYTES], op, x, scale)
    steps = exact(x) / scale
    assert_holds_tightly(share_of_bound(promise, q, steps.clip(-128, 127), Q=abs(steps)))

    op = f"mp.dequantize %q scale(%s : f32) : {BYTES} -> {MATRIX}"
    got, promise = call_with_promise({"q": BYTES, "s": "f32"}, [MATRIX], op, q, scale)
    assert_holds_tightly(share_of_bound(promise, got, exact(q) * scale))

    packed = "!mp.packed<?x?xi4, word16_v1, per_channel>"
    op = f"mp.pack_weights %x : {MATRIX} -> {packed}"
    got, promise = call_with_promise({"x": MATRIX}, [packed], op, x)
    largest = abs(x).max(1, keepdims=True)
    assert_holds_tightly(share_of_bound(promise, got.unpack(), exact(x), M=largest))


@pytest.mark.parametrize("rounding", ["nearest_even", "single", "double", None])
def test_integer_products(rounding, rng):
    a, b = rng.integers(-128, 128, (2, 64, 64), np.int8)
    total, operands = exact(a) @ exact(b), {"a": BYTES, "b": BYTES}
    op = f"mp.quantized_matmul %a, %b acc i32 {{}} : {BYTES}, {BYTES} -> {{}}"
    if rounding:
        out = "tensor<?x?xi32>"
        op = op.format(f"multiplier(%m : i32) shift(%s : i32) rounding {rounding}", out)
        operands |= {"m": "i32", "s": "i32"}
        got, promise = call_with_promise(operands, [out], op, a, b, 0x55555500, -1)
        steps = total * 0x55555500 / 2**32
        assert_holds_tightly(share_of_bound(promise, got, steps, Q=abs(steps)))
    else:
        op = op.format("scale(%s : f32) row_scale(%r : f32)", MATRIX)
        s, r = np.float32([0.3, 0.7])
        got, promise = call_with_promise(
            operands | {"s": "f32", "r": "f32"}, [MATRIX], op, a, b, s, r
        )
        assert_holds_tightly(share_of_bound(promise, got, total * s * r, R=r))
