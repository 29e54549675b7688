"""Generated programs against the interpreter, on every target, between guard pages.

MP_PROGRAMS=FIRST:END chooses other seeds; `make fuzz` runs a few hundred.
"""

import os
import re

import numpy as np
import pytest

import gpu
import mp_mlir as mp
from generator import Program
from guard_pages import call_fenced, fence
from oracle import assert_same_bits
from processes import ROOT

SEEDS = range(*map(int, os.environ.get("MP_PROGRAMS", "0:4").split(":")))


def check(seed, target):
    rng = np.random.default_rng(seed)
    program = Program(rng, length=rng.integers(2, 6))
    print(program)
    function = mp.compile(str(program), target).f
    for at_end in (True, False, True):
        arguments = program.draw_arguments(rng)
        print([np.shape(argument) for argument in arguments])
        # State changes in these copies.
        copies = [fence(a, at_end) if isinstance(a, np.ndarray) else a for a in arguments]
        mp.set_num_threads(1)
        results = function.check(*copies)
        if target == gpu.TARGET:
            continue  # The simulator checks each access itself.
        results = results if isinstance(results, tuple) else [results]
        mp.set_num_threads(3)
        again = call_fenced(str(program), target, arguments, results, at_end)
        for got, expected in zip(again, [*copies, *results], strict=True):
            assert_same_bits(got, np.asarray(expected))


@pytest.mark.parametrize("seed", SEEDS)
def test_on_x86(seed, target):
    check(seed, target)


@pytest.mark.parametrize("seed", SEEDS)
def test_on_the_simulated_gpu(seed):
    check(seed, gpu.TARGET)


def test_the_generator_draws_every_op_that_runs():
    declared = (ROOT / "docs" / "ops.md").read_text()
    drawn = "".join(str(Program(np.random.default_rng(seed), 5)) for seed in range(200))
    missing = {
        op for op in re.findall(r"^### `(mp\.\w+)`", declared, re.M) if f"{op} " not in drawn
    }
    assert missing == {"mp.packed_constant", "mp.packed_dim"}
    assert set(re.findall(r"acc (\w+)", drawn)) == {"f16", "bf16", "f32", "f64", "i32", "i64"}
