// AVX512-BF16, whether or not this machine runs it.

// RUN: mp-opt %s --mp-to-x86=cpu=znver4 | mlir-translate --mlir-to-llvmir \
// RUN: | llvm-extract --rfunc 'mp.tile.8x32\..*' --rfunc 'narrow.*' \
// RUN: | llc -mcpu=znver4 | FileCheck %s --implicit-check-not __truncsfbf2

// CHECK-COUNT-32: vdpbf16ps {{.*}}%zmm

// The instruction flushes subnormals, so a vector that has one goes another way.
// CHECK:          vfpclassps $161
// CHECK:          vcvtne{{2?}}ps2bf16
func.func @narrow(%x: tensor<4096xf32>) -> tensor<4096xbf16> {
  %y = mp.cast %x rounding nearest_even : tensor<4096xf32> -> tensor<4096xbf16>
  return %y : tensor<4096xbf16>
}

func.func @product(%a: tensor<24x64xbf16>, %b: tensor<64x64xbf16>) -> tensor<24x64xf32> {
  %c = mp.matmul %a, %b acc f32 : tensor<24x64xbf16>, tensor<64x64xbf16> -> tensor<24x64xf32>
  return %c : tensor<24x64xf32>
}
