"""An epsilon and a scale that are values, against the same as numbers."""

import numpy as np
import pytest

import mp_mlir as mp
from gpu import TARGET
from mp_mlir import _native
from oracle import assert_same_bits, normal
from programs import call, mp_opt

NORMS = """
!x = tensor<?x37xf32>
!c = tensor<37xf32>
!r = tensor<?xACC>
func.func @f(%x: !x, %g: !c, %number: f64) -> (!x, !x, !x, !x) {
  %y, %m, %v = mp.layer_norm %x bias %g axis -1 epsilon NUMBER acc ACC : !x, !c -> !x, !r, !r
  %0:3 = mp.layer_norm_grad %y, %x, %m, %v axis -1 epsilon NUMBER acc ACC
      : !x, !x, !r, !r -> !x, !c, !c
  %1 = mp.rms_norm %x weight %g axis -1 epsilon NUMBER acc ACC : !x, !c -> !x
  %2:2 = mp.rms_norm_grad %y, %x axis -1 epsilon NUMBER acc ACC : !x, !x -> !x, !c
  return %y, %0#0, %1, %2#0 : !x, !x, !x, !x
}"""
ATTENTION = """
!x = tensor<5x37xf32>
func.func @f(%x: !x, %g: tensor<37xf32>, %number: f64) -> (!x, !x) {
  %y = mp.attention %x, %x, %x scale NUMBER acc ACC : !x, !x, !x -> !x
  %0:3 = mp.attention_grad %y, %x, %x, %y scale NUMBER acc ACC : !x, !x, !x, !x -> !x, !x, !x
  return %y, %0#0 : !x, !x
}"""
# The ends of the range of f32, each as the last number that rounds into it and the first outside.
LEAST, TOO_SMALL = np.nextafter(2.0**-150, 1), 2.0**-150
MOST, TOO_LARGE = np.nextafter(2.0**128 - 2.0**103, 0), 2.0**128 - 2.0**103
NUMBERS = [0.0, -0.0, -0.1, LEAST, TOO_SMALL, -TOO_SMALL, MOST, TOO_LARGE, -np.inf, np.inf, np.nan]
both = pytest.mark.parametrize("text", [NORMS, ATTENTION], ids=["norms", "attention"])


def write(text, number=None, acc="f32"):
    spelled = "%number" if number is None else f"0x{np.float64(number).view(np.uint64):016X}"
    return text.replace("NUMBER", spelled).replace("ACC", acc)


@both
@pytest.mark.parametrize(("target", "acc"), [("host", "f32"), ("host", "f64"), (TARGET, "f32")])
def test_a_value_gives_the_bits_of_a_number(text, target, acc, rng):
    operands = normal(rng, (5, 37), "f32"), normal(rng, (37,), "f32"), 0.1
    expected = mp.compile(write(text, 0.1, acc), target).f(*operands)
    results = mp.compile(write(text, acc=acc), target).f.check(*operands)
    for result, wanted in zip(results, expected, strict=True):
        assert_same_bits(result, wanted)


@both
def test_a_guard_refuses_what_the_verifier_does(text, rng):
    operands = normal(rng, (5, 37), "f32"), normal(rng, (37,), "f32")
    kernels = [mp.compile(write(text), target).f for target in ("host", TARGET)]
    kernels.append(mp.compile(mp_opt(write(text), "--mp-decompose")).f)
    refused = 0
    for number in NUMBERS:
        if call("mp-opt", text=write(text, number)).returncode == 0:
            kernels[0].check(*operands, number)
            continue
        refused += 1
        for kernel in [*kernels, kernels[0].check]:
            with pytest.raises(ValueError, match=r"must be .*finite in f32"):
                kernel(*operands, number)
    assert refused == (7 if text is NORMS else 4)


def test_one_kernel_serves_all_values(rng, monkeypatch):
    x = normal(rng, (3, 8), "f32")
    _, mean, variance = mp.layer_norm(x, return_stats=True)

    def run(number):
        return [
            mp.layer_norm(x, eps=number),
            mp.layer_norm_grad(x * x, x, mean, variance, eps=number)[0],
            mp.rms_norm(x, eps=number),
            mp.rms_norm_grad(x * x, x, eps=number)[0],
            mp.attention(x, x, x, scale=number),
            mp.attention_grad(x, x, x, x, scale=number)[0],
        ]

    first = run(0.5)
    monkeypatch.delattr(_native, "compile")
    for number in (0.25, 2, np.float32(0.125), 0):
        for result, other in zip(run(number), first, strict=True):
            assert (result != other).any()
