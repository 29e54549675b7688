// RUN: mp-opt %s --mp-expand-nvvm-floats --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @narrow_arithmetic
// CHECK:       %[[X:.*]] = arith.extf %{{.*}} : bf16 to f32
// CHECK:       %[[Y:.*]] = arith.divf %[[X]], %{{.*}} : f32
// CHECK:       arith.truncf %[[Y]] : f32 to bf16
func.func @narrow_arithmetic(%x: bf16, %y: bf16) -> bf16 {
  %z = arith.divf %x, %y : bf16
  return %z : bf16
}

// CHECK-LABEL: @fp8
// CHECK-NOT:   to f8E4M3FN
// CHECK:       arith.bitcast %{{.*}} : i8 to f8E4M3FN
func.func @fp8(%x: f32) -> f8E4M3FN {
  %y = arith.truncf %x : f32 to f8E4M3FN
  return %y : f8E4M3FN
}

// Only a product and a sum that both say so are fused.
// CHECK-LABEL: @multiply_adds
// CHECK:       math.fma
// CHECK:       arith.mulf
// CHECK:       arith.addf %{{.*}}, %{{[0-9]+}} : f32
func.func @multiply_adds(%x: f32) -> f32 {
  %0 = arith.mulf %x, %x fastmath<contract> : f32
  %1 = arith.addf %x, %0 fastmath<contract> : f32
  %2 = arith.mulf %1, %1 : f32
  %3 = arith.addf %x, %2 fastmath<contract> : f32
  return %3 : f32
}

// -----

func.func @wide(%x: f128) -> f128 {
  // expected-error @below {{NVVM has no 'f128'}}
  %y = arith.mulf %x, %x : f128
  return %y : f128
}
