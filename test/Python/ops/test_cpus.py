"""Elementwise code gives the same bits on all x86 CPUs with FMA. The generators cover the rest."""

import os

import numpy as np
import pytest

import mp_mlir as mp
from cpus import get_other_cpu, list_fma_cpus
from oracle import DTYPES, assert_same_numbers, hard_roundings

_UNARY = "exp exp2 expm1 log log1p log2 log10 tanh erf erfc rsqrt cbrt sin cos tan asin acos atan"
_UNARY += " sinh cosh asinh acosh atanh sqrt round"
_BINARY = "math.powf math.atan2 arith.maxnumf arith.minnumf arith.maximumf arith.minimumf"


def assert_same_everywhere(run):
    """`run` takes a target. A search by MP_PROGRAMS tries all."""
    expected = run("host")
    for target in list_fma_cpus() if "MP_PROGRAMS" in os.environ else [get_other_cpu()]:
        for result, wanted in zip(run(target), expected, strict=True):
            assert_same_numbers(result, wanted)


def draw_any(rng, dtype):
    """Any bits, ordinary numbers, and zeros and the other edges."""
    bits = rng.integers(256, size=8 * 4001, dtype=np.uint8).view(DTYPES[dtype])[:4001]
    edges = rng.choice([0.0, -0.0, 1, np.inf, -np.inf, np.nan], 1000)
    return np.concatenate([bits, *(x.astype(bits.dtype) for x in (rng.normal(0, 3, 9000), edges))])


@pytest.mark.parametrize("dtype", ["bf16", "f32", "f64"])
def test_functions(dtype, rng):
    ops = [f"math.{name} %x" for name in _UNARY.split()]
    ops += [f"{name} %x, %y" for name in _BINARY.split()]
    # LLVM would fuse either product, or neither.
    ops += [f"arith.{name} %xx, %yy fastmath<contract>" for name in ("addf", "subf")]
    body = "\n".join(f"%{i} = {op} : !t" for i, op in enumerate(ops))
    types = ", ".join(["!t"] * len(ops))
    source = f"""
        !t = tensor<14001x{dtype}>
        func.func @f(%x: !t, %y: !t) -> ({types}) {{
          %xx = arith.mulf %x, %x fastmath<contract> : !t
          %yy = arith.mulf %y, %y fastmath<contract> : !t
          {body}
          return {", ".join(f"%{i}" for i in range(len(ops)))} : {types}
        }}"""
    x, y = draw_any(rng, dtype), draw_any(rng, dtype)
    assert_same_everywhere(lambda target: mp.compile(source, target).f(x, y))


@pytest.mark.parametrize("dtype", ["f8E4M3FN", "f16", "bf16"])
def test_casts(dtype, rng):
    x = np.concatenate([hard_roundings("f32", dtype), draw_any(rng, "f32")])
    modes = [{}, {"rounding": "toward_zero"}, {"rounding": "stochastic", "seed": 7}]
    assert_same_everywhere(
        lambda target: [mp.cast(x, dtype, **mode, target=target) for mode in modes]
    )
