"""The x86 targets that the tests compile for."""

import pytest

import mp_mlir as mp

TARGETS = ["x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4", "host"]


def list_fma_cpus():
    """The targets that run here and must all give the same bits. Their tunings differ too."""
    names = ["host", "x86-64-v3", "x86-64-v4", "haswell", "znver3", "cascadelake"]
    names += ["host:-avx512f", "host:-avx512bf16"]
    return list(filter(mp.target_runs_here, names)) if mp.target_runs_here("x86-64-v3") else []


def get_other_cpu():
    """AVX2, to compare with the host. Without AVX-512 they differ in tuning and cache blocks."""
    if not mp.target_runs_here("x86-64-v3"):
        pytest.skip("this CPU cannot run x86-64-v3")
    return "haswell" if mp.target_runs_here("haswell") else "x86-64-v3"
