// DEFINE: %{choose} = mp-opt %s --mp-to-linalg --mp-form-contractions --mp-choose-x86-schedule
// RUN: %{choose}=cpu=x86-64-v4 | FileCheck %s --check-prefixes=CHECK,AVX512
// RUN: %{choose}=cpu=x86-64-v3 | FileCheck %s --check-prefixes=CHECK,AVX2
// RUN: %{choose}=cpu=x86-64 | FileCheck %s --check-prefixes=CHECK,SSE2
// RUN: not %{choose}=cpu=pentium4 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// RUN: not %{choose}=cpu=haswell:-fma 2>&1 | FileCheck %s --check-prefix=NEEDED

// UNKNOWN: unknown target 'pentium4'
// NEEDED: a target cannot leave out 'fma', but only amx-bf16, amx-int8,

// CHECK-LABEL: @f32
// AVX512:      lanes = 16,{{.*}} tile_m = 12, tile_n = 32
// AVX2:        lanes = 8,{{.*}} tile_m = 6, tile_n = 16
// SSE2:        lanes = 4,{{.*}} tile_m = 4, tile_n = 8
func.func @f32(%a: tensor<?x?xf16>) -> tensor<?x?xf16> {
  %c = mp.matmul %a, %a acc f32 : tensor<?x?xf16>, tensor<?x?xf16> -> tensor<?x?xf16>
  return %c : tensor<?x?xf16>
}

// CHECK-LABEL: @f64
// AVX2:        lanes = 4,{{.*}} tile_m = 6, tile_n = 8
func.func @f64(%a: tensor<?x?xf16>) -> tensor<?x?xf16> {
  %c = mp.matmul %a, %a acc f64 : tensor<?x?xf16>, tensor<?x?xf16> -> tensor<?x?xf16>
  return %c : tensor<?x?xf16>
}

// The other entries fit themselves to the user's.
// CHECK-LABEL: @overridden
// CHECK:       block_k = 32,{{.*}} strip_n = 128,{{.*}} tile_m = 2, tile_n = 128
func.func @overridden(%a: tensor<?x?xf16>) -> tensor<?x?xf16> {
  %c = mp.matmul %a, %a acc f32 {mp.schedule = {tile_m = 2, tile_n = 128, block_k = 32}}
      : tensor<?x?xf16>, tensor<?x?xf16> -> tensor<?x?xf16>
  return %c : tensor<?x?xf16>
}
