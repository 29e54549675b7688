"""Usage: use_package.py <folder of the tools>

Uses an installed package as its user would: the Python API and each tool.
"""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

import mp_mlir as mp

SOURCE = """
func.func @product(%a: tensor<?x8xf16>, %b: tensor<8x4xf16>) -> tensor<?x4xf32> {
  %c = mp.matmul %a, %b acc f32 : tensor<?x8xf16>, tensor<8x4xf16> -> tensor<?x4xf32>
  return %c : tensor<?x4xf32>
}
"""


def run(tool, *arguments):
    return subprocess.check_output([Path(sys.argv[1], tool), *arguments], text=True)


os.environ["MP_CACHE_DIR"] = ""
Path("product.mlir").write_text(SOURCE)
a = np.arange(24, dtype=np.float16).reshape(3, 8)
b = np.arange(32, dtype=np.float16).reshape(8, 4)
expected = a.astype(np.float32) @ b.astype(np.float32)

assert np.array_equal(mp.matmul(a, b, out_dtype="f32"), expected)
assert "linalg." in run("mp-opt", "product.mlir", "--mp-to-linalg")
assert "check passed" in run("mp-run", "product.mlir", "--check")
run("mp-compile", "product.mlir", "-o", "product.so")
assert np.array_equal(mp.load("product.so").product(a, b), expected)

package = Path(mp.__file__).resolve().parent
assert package.is_relative_to(Path.cwd().resolve())
assert f"{package}/lib/libmp.so" in Path("/proc/self/maps").read_text()
assert (package / "lib/cmake/MP/MPConfig.cmake").exists()
assert (package / "torch/_compile/lowering/__init__.py").exists()
print("the package works")
