"""The range analysis against the values that programs really compute."""

import itertools

import numpy as np
import pytest

import mp_mlir as mp
from generators.scalar_programs import ScalarProgram, draw_integer_program, report_ranges


def assert_within(values, claim, label):
    low, high, may_be_nan = claim
    if values.dtype.kind == "f":
        assert may_be_nan or not np.isnan(values).any(), label
        # Ten digits name one f32.
        low, high = values.dtype.type(low), values.dtype.type(high)
        values = values[~np.isnan(values)]
    assert ((low <= values) & (values <= high)).all(), (label, claim, values.min(), values.max())


def test_integers_stay_in_range_for_every_input(rng):
    programs, results = [], {}
    for n in range(300):
        ranges = [sorted(rng.integers(-128, 128, 2) >> rng.integers(6)) for _ in range(2)]
        grid = np.meshgrid(*(np.arange(low, high + 1).astype(np.int8) for low, high in ranges))
        program, values = draw_integer_program(rng, "i8", ranges, [x.ravel() for x in grid], 10)
        programs.append(program.write(f"f{n}"))
        results |= {(f"f{n}", i): value for i, value in enumerate(values)}
    claims = report_ranges("".join(programs))
    for (name, i), values in results.items():
        assert_within(values, claims[name, i], (i, programs[int(name[1:])]))
    exact = sum(claims[key][:2] == (x.min(), x.max()) for key, x in results.items())
    assert exact > len(results) / 2


FUNCTIONS = "absf floor ceil trunc round roundeven exp exp2 expm1 log log2 log1p sqrt rsqrt"
FUNCTIONS += " tanh erf sin cos"
OPERATIONS = "addf subf mulf divf maximumf minimumf maxnumf minnumf"


def write_float_steps(type_):
    """Each function of an argument, and each operation on the arguments and on NaN and infinity."""
    steps = [f"math.{name} %v0" for name in FUNCTIONS.split()]
    log = f"%v{2 + FUNCTIONS.split().index('log')}"
    for name, a in itertools.product(OPERATIONS.split(), ["%v0", log]):
        steps.append(f"arith.{name} {a}, %v1")
    steps += ["math.fma %v0, %v0, %v1", "math.copysign %v0, %v1", "arith.constant 3.0"]
    steps.append(f"math.powf %v0, %v{len(steps) + 1}")
    steps = [f"%v{n} = {step} : {type_}" for n, step in enumerate(steps, 2)]
    for n, predicate in enumerate(["olt", "uge", "ogt", "ult"], len(steps) + 2):
        steps.append(f"""%c{n} = arith.cmpf {predicate}, {log}, %v1 : {type_}
                         %v{n} = arith.select %c{n}, {log}, %v1 : {type_}""")
    return steps


@pytest.mark.parametrize(("type_", "dtype"), [("f16", np.float16), ("f32", np.float32)])
def test_floats_stay_in_range(rng, type_, dtype):
    steps = write_float_steps(type_)
    kernel = mp.compile(ScalarProgram(type_, [(-1e4, 1e4)] * 2, steps).write("f")).f
    ends = [0, 6e-8, 1e-3, 0.1, 0.5, 1, 2.5, 11.09, 88.7, 104, 300, 1e4]
    ends = np.array([*ends, *np.negative(ends)], dtype)
    cases = [np.sort(rng.choice(ends, (2, 2))) for _ in range(60)]
    claims = report_ranges(
        "".join(
            ScalarProgram(type_, [[f"{x:.17e}" for x in r] for r in case], steps).write(f"f{n}")
            for n, case in enumerate(cases)
        )
    )
    for n, case in enumerate(cases):
        inputs = []
        for low, high in case:
            inside = ends[(low <= ends) & (ends <= high)]
            near = np.concatenate([np.nextafter(inside, low), inside, np.nextafter(inside, high)])
            inputs.append(rng.choice([*near, *rng.uniform(low, high, 50).astype(dtype)], 4096))
        for i, values in enumerate(kernel(*inputs)):
            assert_within(values, claims[f"f{n}", i], (steps[i], case))


def write_constant(array, type_):
    shape = "x".join(map(str, array.shape))
    return f'arith.constant dense<"0x{array.tobytes().hex()}"> : tensor<{shape}x{type_}>'


def test_ops_reach_their_ranges_and_stay_inside(rng):
    w = rng.standard_normal((16, 64)).astype(np.float32)
    q = rng.integers(-128, 128, (16, 64), np.int8)
    text = f"""
    !x = tensor<?x64xf32>
    !y = tensor<?x16xf32>
    !half = !mp.packed<16x64xf16, panel16_v1>
    !nibbles = !mp.packed<16x64xi4, word16_v1, group 16>
    func.func @f(%x: !x {{mp.range = [-1, 3]}}, %g: tensor<64xf32> {{mp.range = [1, 2]}})
        -> (!y, !y, tensor<?x64xi8>, tensor<?x16xi32>, !x, !x, !x, !x, !y) {{
      %w = {write_constant(w, "f32")}
      %q = {write_constant(q, "i8")}
      %s = arith.constant 0.03 : f32
      %0 = mp.matmul %x, %w acc f32 transpose_b : !x, tensor<16x64xf32> -> !y
      %half = mp.pack_weights %w : tensor<16x64xf32> -> !half
      %1 = mp.linear %x, %half acc f32 activation gelu : !x, !half -> !y
      %2 = mp.quantize %x scale(%s : f32) : !x -> tensor<?x64xi8>
      %3 = mp.quantized_matmul %2, %q acc i32 transpose_b
          : tensor<?x64xi8>, tensor<16x64xi8> -> tensor<?x16xi32>
      %4 = mp.dequantize %2 scale(%s : f32) : tensor<?x64xi8> -> !x
      %5, %mean, %variance = mp.layer_norm %x weight %g axis 1 epsilon 1.0e-5 acc f32
          : !x, tensor<64xf32> -> !x, tensor<?xf32>, tensor<?xf32>
      %6 = mp.rms_norm %x weight %g axis 1 epsilon 1.0e-5 acc f32 : !x, tensor<64xf32> -> !x
      %7 = mp.softmax %5 axis 1 acc f32 : !x -> !x
      %nibbles = mp.pack_weights %w : tensor<16x64xf32> -> !nibbles
      %8 = mp.linear %x, %nibbles acc f32 : !x, !nibbles -> !y
      return %0, %1, %2, %3, %4, %5, %6, %7, %8
          : !y, !y, tensor<?x64xi8>, tensor<?x16xi32>, !x, !x, !x, !x, !y
    }}"""
    follows_signs = [np.where(sign * weights > 0, 3, -1) for weights in (w, q) for sign in (1, -1)]
    spikes = [3 * np.eye(64), -np.eye(64)]
    x = np.concatenate([*follows_signs, *spikes, rng.uniform(-1, 3, (50, 64))]).astype(np.float32)
    claims = report_ranges(text)
    for i, values in enumerate(mp.compile(text).f(x, np.full(64, 2, np.float32))):
        assert_within(values, claims["f", i], i)
        # The bound for 4-bit weights lets each be rounded outward by half a step.
        assert values.max() >= claims["f", i][1] * (0.5 if i == 8 else 0.97), i


def test_attention_stays_in_range(rng):
    text = """
    !x = tensor<600x16xf32>
    func.func @f(%q: !x {mp.range = [-2, 2]}, %v: !x {mp.range = [-0.3, 0.7]})
        -> (!x, tensor<600xf32>) {
      %y, %lse = mp.attention %q, %q, %v causal acc f32 : !x, !x, !x -> !x, tensor<600xf32>
      return %y, %lse : !x, tensor<600xf32>
    }"""
    claims, f = report_ranges(text), mp.compile(text).f
    v = np.tile(np.float32([-0.29999998, 0.7]), (600, 8))
    for q in (rng.uniform(-2, 2, v.shape), np.full(v.shape, 2)):
        results = f(q.astype(np.float32), v)
        for i, values in enumerate(results):
            assert_within(values, claims["f", i], i)
    for i, values in enumerate(results):
        assert values.max() >= 0.95 * claims["f", i][1]
