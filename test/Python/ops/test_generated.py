"""Generated programs of mp ops against the interpreter, on every target."""

import re

import numpy as np
import pytest

import gpu
from generators.generated import check_program, choose_twin, get_seeds
from generators.generator import Program
from samples import OPS

SEEDS = get_seeds("0:4")


def check(seed, target):
    rng = np.random.default_rng(seed)
    program = Program(rng, length=rng.integers(2, 6))
    check_program(program, rng, target, calls=3, threads=3, twin=choose_twin(seed, target))


@pytest.mark.parametrize("seed", SEEDS)
def test_on_x86(seed, target):
    check(seed, target)


@pytest.mark.parametrize("seed", SEEDS)
def test_on_the_simulated_gpu(seed):
    check(seed, gpu.TARGET)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("machine", ["host", gpu.TARGET])
def test_long_sums(seed, machine):
    rng = np.random.default_rng(seed)
    check_program(Program(rng, length=1, is_long=True), rng, machine, calls=2, threads=3)


def test_the_generator_draws_every_op_that_runs():
    drawn = "".join(str(Program(np.random.default_rng(seed), 5)) for seed in range(200))
    assert {op for op in OPS if f"mp.{op} " not in drawn} == {"packed_constant", "packed_dim"}
    assert set(re.findall(r"acc (\w+)", drawn)) == {"f16", "bf16", "f32", "f64", "i32", "i64"}
