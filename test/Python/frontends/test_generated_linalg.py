"""Generated linalg graphs against the interpreter, on x86 and on the simulated GPU."""

import numpy as np
import pytest

import gpu
import mp_mlir as mp
from cpus import TARGETS
from generators.generated import check_program, choose_twin, get_seeds
from generators.linalg_generator import Graph

SEEDS = get_seeds("0:400")
# The refusals that docs/design.md and docs/nvvm.md list.
LIMITS = ("takes no float wider than f64", "NVVM has no 'f80'")


def check(seed, target):
    print(f"// seed {seed} on {target}")
    rng, twin = np.random.default_rng(seed), choose_twin(seed, target)
    try:
        check_program(Graph(rng), rng, target, calls=2, threads=2 + seed % 3, twin=twin)
    except mp.CompileError as error:
        if not any(limit in str(error) for limit in LIMITS):
            raise


@pytest.mark.parametrize("seed", SEEDS)
def test_on_x86(seed):
    target = TARGETS[seed % len(TARGETS)]
    check(seed, target if mp.target_runs_here(target) else "host")


@pytest.mark.parametrize("seed", SEEDS)
def test_on_the_simulated_gpu(seed):
    check(seed, gpu.TARGET)
