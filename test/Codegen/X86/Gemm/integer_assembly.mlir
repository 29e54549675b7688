// The dot instruction of each x86 level, whether or not this machine runs it.

// DEFINE: %{cpu} =
// DEFINE: %{assembly} = mp-opt %s --mp-to-x86=cpu=%{cpu} | mlir-translate --mlir-to-llvmir \
// DEFINE:   | llvm-extract --rfunc 'mp.tile.(12x32|6x16|4x8)\..*' \
// DEFINE:   | llc -mcpu=%{cpu} -mattr=-prefer-256-bit | FileCheck %s --implicit-check-not maddubs

// REDEFINE: %{cpu} = x86-64
// RUN: %{assembly} --check-prefix=SSE2
// SSE2-COUNT-32: pmaddwd {{.*}}%xmm

// REDEFINE: %{cpu} = x86-64-v3
// RUN: %{assembly} --check-prefix=AVX2
// AVX2-COUNT-48: vpmaddwd {{.*}}%ymm

// REDEFINE: %{cpu} = alderlake
// RUN: %{assembly} --check-prefix=AVXVNNI
// AVXVNNI-COUNT-48: {vex} vpdpbusd {{.*}}%ymm

// REDEFINE: %{cpu} = x86-64-v4
// RUN: %{assembly} --check-prefix=AVX512
// AVX512-COUNT-48: vpmaddwd {{.*}}%zmm

// REDEFINE: %{cpu} = cascadelake
// RUN: %{assembly} --check-prefix=VNNI
// VNNI-COUNT-48: vpdpbusd {{.*}}%zmm

!b = !mp.packed<64x64xi8, word16_v1>

func.func @product(%a: tensor<24x64xi8>, %b: !b) -> tensor<24x64xi32> {
  %c = mp.quantized_matmul %a, %b acc i32 unsigned_a : tensor<24x64xi8>, !b -> tensor<24x64xi32>
  return %c : tensor<24x64xi32>
}
