"""Fusing dequantize, matmul and quantize gives the result of ONNX Runtime."""

import subprocess
from pathlib import Path

import numpy as np

import mp_mlir as mp
from integers import draw, run_onnx

SOURCE = """
!q = tensor<?x?xi8>
!f = tensor<?x?xf32>
func.func @f(%a: !q {mp.unsigned}, %sa: f32, %za: i32, %b: !q {mp.unsigned}, %sb: f32, %zb: i32,
             %so: f32, %zo: i32) -> (!q {mp.unsigned}) {
  %x = mp.dequantize %a scale(%sa : f32) zero_point(%za : i32) unsigned : !q -> !f
  %w = mp.dequantize %b scale(%sb : f32) zero_point(%zb : i32) unsigned : !q -> !f
  %y = mp.matmul %x, %w acc f32 : !f, !f -> !f
  %c = mp.quantize %y scale(%so : f32) zero_point(%zo : i32) unsigned : !f -> !q
  return %c : !q
}
"""


def test_the_fused_product_is_onnx_runtimes(rng):
    tool = Path(mp.__file__).parents[2] / "bin" / "mp-opt"
    fused = subprocess.check_output([tool, "--mp-fuse-quantized"], input=SOURCE, text=True)
    assert "mp.matmul" not in fused
    f = mp.compile(fused).f
    for _ in range(5):
        a, b = draw(rng, (30, 100), "u8"), draw(rng, (100, 40), "u8")
        sa, sb, so = np.float32(rng.uniform(0.5, 1, 3) * [0.02, 0.03, 1])
        za, zb, zo = np.uint8(rng.integers(100, 156, 3))
        operands = a, sa, za, b, sb, zb, so, zo
        np.testing.assert_array_equal(f(*operands), run_onnx("QLinearMatMul", operands, np.uint8))
