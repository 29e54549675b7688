"""Row programs at the 32 lanes of AVX-512, in vectors that LLVM splits into AVX2 registers."""

import re
import subprocess

import ml_dtypes
import numpy as np
import pytest

import mp_mlir as mp
from processes import BUILD, find_clang

pytestmark = pytest.mark.skipif(
    not mp.target_runs_here("x86-64-v3"), reason="this CPU cannot run x86-64-v3"
)

SOURCE = """
!x = tensor<?x?xbf16>
!y = tensor<?x?xf32>
!v = tensor<?xf32>
func.func @norm(%x: !x, %g: !v) -> (!x, !v, !v) {
  %y, %mean, %variance = mp.layer_norm %x weight %g axis -1 epsilon 1.0e-5 acc f32
      : !x, !v -> !x, !v, !v
  return %y, %mean, %variance : !x, !v, !v
}
func.func @softmax(%x: !y) -> !y {
  %y = mp.softmax %x axis -1 acc f32 : !y -> !y
  return %y : !y
}"""
SHAPES = [(m, n) for m in (1, 15, 16, 17, 35) for n in (3, 31, 33, 64, 109, 300)] + [(3, 32769)]
# The unit roundoffs of f32 and bf16.
U32, U16 = 2.0**-24, 2.0**-8


def compile_to_llvm(source, target, folder):
    command = [BUILD / "bin/mp-compile", "-", "--target", target, "-o", folder / "k.ll"]
    subprocess.run(command, input=source, text=True, check=True)
    return (folder / "k.ll").read_text()


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wide")
    code = compile_to_llvm(SOURCE, "x86-64-v4", folder)
    assert "<32 x float>" in code
    code = re.sub(r'"x86-64-v4" "target-features"="[^"]*"', '"x86-64-v3"', code)
    # Empty assembly that hides a value would need it in one register.
    code = re.sub(r'call <[^>]+> asm sideeffect "", "=v,0"\((.+?)\).*', r"freeze \1", code)
    # The features that the variant asks of a CPU.
    code, count = re.subn(r"i64 \d+(, ptr @mp\.x86_64_v4\.mp_table)", r"i64 0\1", code)
    assert count == 1
    (folder / "k.ll").write_text(code)
    flags = ["-O1", "-Xclang", "-disable-llvm-passes", "-w", "-fPIC", "-shared", "-lm"]
    subprocess.run([find_clang(), folder / "k.ll", *flags, "-o", folder / "k.so"], check=True)
    return mp.load(folder / "k.so")


def test_layer_norm(wide, rng):
    for m, n in SHAPES:
        x = rng.standard_normal((m, n)).astype(ml_dtypes.bfloat16)
        g = rng.standard_normal(n).astype(np.float32)
        y, mean, variance = wide.norm(x, g)
        exact = x.astype(float)
        # A lane adds 32 terms in a block, there are 17 blocks at most, and then a tree.
        error = 64 * U32 * np.abs(exact).max()
        np.testing.assert_allclose(mean, exact.mean(1), rtol=0, atol=error)
        np.testing.assert_allclose(variance, exact.var(1), rtol=64 * U32)
        scale = g / np.sqrt(exact.var(1, keepdims=True) + 1e-5)
        wanted = (exact - exact.mean(1, keepdims=True)) * scale
        assert (np.abs(y - wanted) <= U16 * np.abs(wanted) + 2 * error * np.abs(scale)).all()
        for whole, alone in zip((y, mean, variance), wide.norm(x[-1:], g), strict=True):
            assert whole[-1:].tobytes() == alone.tobytes()


def test_softmax(wide, rng):
    for shape in SHAPES:
        x = rng.standard_normal(shape).astype(np.float32)
        powers = np.exp(x.astype(float))
        wanted = powers / powers.sum(1, keepdims=True)
        np.testing.assert_allclose(wide.softmax(x), wanted, rtol=80 * U32)


def test_proven_paths_carry_no_check(tmp_path):
    code = compile_to_llvm(SOURCE, "x86-64,x86-64-v3,x86-64-v4,znver5", tmp_path)
    assert not re.search(r"@\S*(probe|self_check|stderr)", code)
