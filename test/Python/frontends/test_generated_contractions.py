"""Generated graphs that are mostly convolutions and dequantized products."""

from typing import ClassVar

import numpy as np
import pytest

import gpu
import mp_mlir as mp
from cpus import TARGETS
from generators.generated import check_program, choose_twin, get_seeds
from generators.linalg_generator import Graph


class Layers(Graph):
    _STEPS: ClassVar = {Graph._convolve: 2, Graph._dequantized_product: 1}

    def _pick_type(self, among=None):
        """Only those that every target has."""
        common = ["f32", "f32", "f16", "bf16", "i8", "i32"]
        return self._pick([t for t in common if among is None or t in among] or list(among))


def check(seed, target):
    print(f"// seed {seed} on {target}")
    rng, twin = np.random.default_rng(seed), choose_twin(seed, target)
    check_program(Layers(rng), rng, target, calls=2, threads=2 + seed % 3, twin=twin)


@pytest.mark.parametrize("seed", get_seeds("0:10"))
def test_on_x86(seed):
    target = TARGETS[seed % len(TARGETS)]
    check(seed, target if mp.target_runs_here(target) else "host")


@pytest.mark.parametrize("seed", get_seeds("0:4"))
def test_on_the_simulated_gpu(seed):
    check(seed, gpu.TARGET)
