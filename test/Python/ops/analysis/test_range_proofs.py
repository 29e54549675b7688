"""What ranges are used for: narrower integers, fewer guards, and the check on entry."""

import re

import numpy as np
import pytest

import mp_mlir as mp
from generators.scalar_programs import draw_integer_program
from gpu import TARGET
from programs import PROGRAMS, call, mp_opt

EDGES = [0, 1, -1, 31, 32, 46340, 46341, 65535, 2**30, 2**31 - 1, 2**31, -(2**31), -(2**31) - 1]


def test_narrowed_arithmetic_matches_numpy(rng):
    programs, cases = [], []
    for n in range(12):
        ranges = [sorted(rng.choice(EDGES, 2)) for _ in range(2)]
        inputs = [
            rng.choice([*(x for x in EDGES if lo <= x <= hi), *rng.integers(lo, hi + 1, 5)], 500)
            for lo, hi in ranges
        ]
        program, expected = draw_integer_program(rng, "i64", ranges, inputs, 16)
        programs.append(program.write(f"f{n}"))
        cases.append((inputs, expected))
    narrowed = mp_opt("".join(programs), "--mp-narrow-indices")
    for type_ in ("i32", "i64"):
        assert len(re.findall(rf"arith\.\w+i %\w+, %\w+ : {type_}", narrowed)) >= 20
    module = mp.compile(narrowed)
    for n, (inputs, expected) in enumerate(cases):
        np.testing.assert_array_equal(module[f"f{n}"](*inputs), expected, programs[n])


def test_narrowed_embedding_indices_give_the_same_rows(rng):
    text = """
    func.func @f(%table: tensor<?xf32>, %layout: tensor<1x3xi64>, %features: tensor<1xi64>,
                 %ids: tensor<?xi64> {mp.range = [-1, 99]}, %offsets: tensor<?xi64>)
        -> tensor<?x8xf32> {
      %n = arith.constant 8 : index
      %y = mp.embedding_bag %table columns %n bags(%layout, %features, %ids, %offsets
          : tensor<1x3xi64>, tensor<1xi64>, tensor<?xi64>, tensor<?xi64>)
          pooling sum bounds error allow_pruned index i64 acc f32 : tensor<?xf32> -> tensor<?x8xf32>
      return %y : tensor<?x8xf32>
    }"""
    narrowed = mp_opt(text, "--mp-narrow-indices")
    assert "index i32" in narrowed
    table = rng.integers(-9, 9, (100, 8)).astype(np.float32)
    ids = np.array([99, -1, 0, 5, 5, 42])
    y = mp.compile(narrowed).f(
        table.ravel(), np.array([[0, 100, 8]]), np.array([0]), ids, np.array([0, 3, 6])
    )
    np.testing.assert_array_equal(y, [table[99] + table[0], 2 * table[5] + table[42]])


GATHER = """
func.func @f(%table: tensor<100xf32>, %ids: tensor<?xi64> {mp.range = [0, LAST]}) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %ids, %c0 : tensor<?xi64>
  %new = tensor.empty(%n) : tensor<?xf32>
  %y = linalg.map ins(%ids : tensor<?xi64>) outs(%new : tensor<?xf32>) (%id: i64, %unused: f32) {
    %i = arith.index_cast %id : i64 to index
    %e = tensor.extract %table[%i] : tensor<100xf32>
    linalg.yield %e : f32
  }
  return %y : tensor<?xf32>
}"""


@pytest.mark.parametrize(
    ("last", "check_ranges", "is_guarded"),
    [(99, True, False), (100, True, True), (99, False, True)],
)
def test_a_gather_loses_its_guard_only_to_a_checked_proof(last, check_ranges, is_guarded):
    text = GATHER.replace("LAST", str(last))
    pipeline = f"--mp-to-x86=check-ranges={int(check_ranges)}"
    dump = call("mp-opt", pipeline, "--mlir-print-ir-after=mp-make-kernels", text=text).stderr
    assert bool(re.search(r"cf\.assert.*tensor\.extract", dump)) == is_guarded

    gather = mp.compile(text, check_ranges=check_ranges).f
    table, ids = np.arange(100, dtype=np.float32) ** 2, np.array([99, 0, 7])
    np.testing.assert_array_equal(gather(table, ids), table[ids])
    with pytest.raises(ValueError, match="tensor.extract" if is_guarded else "declared range"):
        gather(table, np.array([3, 100]))


def test_a_gpu_stops_at_the_check_that_stands_for_a_guard():
    gather = mp.compile(GATHER.replace("LAST", "99"), TARGET, check_ranges=True).f
    table, ids = np.arange(100, dtype=np.float32) ** 2, np.array([99, 0, 7])
    np.testing.assert_array_equal(gather(table, ids), table[ids])
    with pytest.raises(ValueError, match="declared range"):
        gather(table, np.array([3, 10**6]))


@pytest.mark.parametrize("name", ["quantized_packed", "linear_i4", "stochastic"])
def test_lowered_ops_survive_both_passes(name, tmp_path):
    program = PROGRAMS[name]
    text = mp_opt(program.write(), "--mp-to-linalg", "--mp-narrow-indices", "--mp-drop-guards")
    program.check(text, tmp_path)


def test_a_sum_without_its_guard_is_exact_at_the_limit():
    def compile_with(bias):
        text = f"""
        !a = tensor<1x131071xi8>
        func.func @f(%a: !a, %bias: tensor<1xi32> {{mp.range = [0, {bias}]}}) -> tensor<1x1xi32> {{
          %y = mp.quantized_matmul %a, %a, %bias acc i32 transpose_b
              : !a, !a, tensor<1xi32> -> tensor<1x1xi32>
          return %y : tensor<1x1xi32>
        }}"""
        lowered = mp_opt(text, "--mp-to-linalg", "--mp-drop-guards")
        return mp.compile(lowered).f, "cf.assert" in lowered

    a = np.full((1, 131071), -128, np.int8)
    kernel, is_guarded = compile_with(16383)
    assert not is_guarded
    assert kernel(a, np.array([16383], np.int32)) == 2**31 - 1
    kernel, _ = compile_with(16384)
    with pytest.raises(OverflowError):
        kernel(a, np.array([16384], np.int32))


CHECKED = """
!w = !mp.packed<?x?xf16, panel16_v1>
func.func @f(%x: tensor<?x?xf16> {mp.range = [-0.1, 0.1]}, %w: !w {mp.range = [1, 2]},
             %u: tensor<?xi8> {mp.range = [1, 200], mp.unsigned}, %n: index {mp.range = [2, 3]},
             %state: memref<2xf32> {mp.range = [0, 1]}) -> tensor<?x?xf32> {
  %c0 = arith.constant 0 : index
  %half = arith.constant 0.5 : f32
  memref.store %half, %state[%c0] : memref<2xf32>
  %y = mp.linear %x, %w acc f32 : tensor<?x?xf16>, !w -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}"""


def test_declared_ranges_are_checked_on_request():
    def run(kernel, x=0.1, w=2, u=200, n=3, state=1):
        def ending_in(last, others, shape, dtype):
            array = np.full(shape, others, dtype)
            array.flat[-1] = last
            return array

        memory = ending_in(state, 0, 2, np.float32)
        try:
            return kernel(
                ending_in(x, -0.1, (3, 37), np.float16),
                mp.pack_weights(ending_in(w, 1, (5, 37), np.float32), "f16"),
                ending_in(u, 1, 70, np.uint8),
                n,
                memory,
            )
        except ValueError:
            assert memory[0] == 0
            raise

    checked, trusting = (mp.compile(CHECKED, check_ranges=flag).f for flag in (True, False))
    np.testing.assert_array_equal(run(checked), run(trusting))
    outside = {
        "x": [np.nextafter(np.float16(0.1), np.float16(1)), -0.11, np.nan, np.inf],
        "w": [0.999, 2.002],
        "u": [0, 201],
        "n": [1, 2**32 + 2],
        "state": [-1e-45, np.nan],
    }
    for name, values in outside.items():
        for value in values:
            run(trusting, **{name: value})
            with pytest.raises(ValueError, match=f"'{name}' must be within its declared range"):
                run(checked, **{name: value})
