"""Runs a generated program against the interpreter, between guard pages."""

import os
import re

import numpy as np

import gpu
import mp_mlir as mp
from cpus import list_fma_cpus
from guard_pages import call_fenced, fence
from oracle import assert_same_bits, assert_same_numbers

# What may differ between CPUs: sums that allow it, and values made of the bits of a NaN.
_DEPENDS_ON_THE_CPU = re.compile(r"reassoc|<fast>|flush_subnormals|math\.copysign|\.bitcast")


def get_seeds(default):
    """MP_PROGRAMS=FIRST:END chooses others, as `make fuzz` does."""
    return range(*map(int, os.environ.get("MP_PROGRAMS", default).split(":")))


def choose_twin(seed, target):
    """Another CPU that must give the host's bits. A search by MP_PROGRAMS takes one for more."""
    cpus = list_fma_cpus()
    if target not in cpus or (target != "host" and "MP_PROGRAMS" not in os.environ):
        return None
    cpus.remove(target)
    return cpus[seed // 5 % len(cpus)]


def check_program(program, rng, target, *, calls, threads, twin=None):
    """Calls it with new arguments each time."""
    print(program)
    function = mp.compile(str(program), target).f
    for call in range(calls):
        arguments, at_end = program.draw_arguments(rng), call % 2 == 0
        print([np.shape(argument) for argument in arguments])
        # State changes in these copies.
        copies = [
            fence(a, at_end, a.strides) if isinstance(a, np.ndarray) else a for a in arguments
        ]
        mp.set_num_threads(1)
        results = function.check(*copies)
        results = results if isinstance(results, tuple) else [results]
        for result in map(np.asarray, results):
            assert result.dtype != np.bool_ or (result.view(np.uint8) <= 1).all()
        if target == gpu.TARGET:
            continue  # The simulator checks each access itself.
        mp.set_num_threads(threads)
        again = call_fenced(str(program), target, arguments, results, at_end)
        for got, expected in zip(again, [*copies, *results], strict=True):
            assert_same_bits(got, np.asarray(expected))
        if twin and not _DEPENDS_ON_THE_CPU.search(str(program)):
            print(f"// on {twin}")
            others = call_fenced(str(program), twin, arguments, results, at_end)
            for got, expected in zip(others, again, strict=True):
                assert_same_numbers(got, expected)
