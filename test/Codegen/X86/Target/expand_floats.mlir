// RUN: mp-opt %s --mp-expand-x86-floats=cpu=x86-64-v3 --split-input-file --verify-diagnostics \
// RUN: | FileCheck %s --check-prefixes=CHECK,AVX2
// RUN: mp-opt %s --mp-expand-x86-floats=cpu=x86-64 --split-input-file --verify-diagnostics \
// RUN: | FileCheck %s --check-prefixes=CHECK,SSE2

// CHECK-LABEL: @rounds_after_each_op
// CHECK:       arith.mulf %{{.*}} : vector<8xf32>
// AVX2-NEXT:   arith.truncf
// SSE2-NOT:    arith.truncf
// SSE2-NOT:    arith.extf
// CHECK:       arith.divf %{{.*}} : vector<8xf32>
// AVX2-NEXT:   arith.truncf
func.func @rounds_after_each_op(%a: vector<8xf16>) -> vector<8xf16> {
  %0 = arith.mulf %a, %a : vector<8xf16>
  %1 = arith.divf %0, %a : vector<8xf16>
  return %1 : vector<8xf16>
}

// CHECK-LABEL: @fp8_widens_by_way_of_f16
// CHECK:       arith.bitcast %{{.*}} : vector<8xi16> to vector<8xf16>
// AVX2-NEXT:   arith.extf %{{.*}} : vector<8xf16> to vector<8xf32>
// SSE2-NOT:    arith.extf
func.func @fp8_widens_by_way_of_f16(%a: vector<8xf8E5M2>) -> vector<8xf32> {
  %0 = arith.extf %a : vector<8xf8E5M2> to vector<8xf32>
  return %0 : vector<8xf32>
}

// CHECK-LABEL: @f64_is_rounded_once
// CHECK-NOT:   arith.truncf
// CHECK:       arith.bitcast %{{.*}} : i16 to bf16
func.func @f64_is_rounded_once(%a: f64) -> bf16 {
  %0 = arith.truncf %a to_nearest_even : f64 to bf16
  return %0 : bf16
}

// -----

func.func @upward(%a: f32) -> f16 {
  // expected-error @below {{x86 kernels round to nearest even or toward zero only}}
  %0 = arith.truncf %a upward : f32 to f16
  return %0 : f16
}

// -----

func.func @tf32(%a: f32) -> tf32 {
  // expected-error @below {{cannot convert 'f32' to 'tf32' on x86}}
  %0 = arith.truncf %a : f32 to tf32
  return %0 : tf32
}

// -----

// CHECK-LABEL: @minimum
// CHECK:       arith.cmpf olt
// CHECK:       arith.ori
// CHECK:       arith.cmpf ueq
// CHECK-NOT:   arith.minimumf
func.func @minimum(%a: vector<8xf32>, %b: vector<8xf32>) -> vector<8xf32> {
  %0 = arith.minimumf %a, %b : vector<8xf32>
  return %0 : vector<8xf32>
}

// -----

// A product with two uses still fuses, and LLVM is left nothing to choose.
// CHECK-LABEL: @multiply_add
// CHECK-SAME:  (%[[A:.*]]: f32, %[[B:.*]]: f32, %[[C:.*]]: f32)
// CHECK-NEXT:  %[[P:.*]] = arith.mulf %[[A]], %[[B]] : f32
// AVX2-NEXT:   math.fma %[[A]], %[[B]], %[[C]] : f32
// SSE2-NEXT:   arith.addf %[[P]], %[[C]] : f32
// CHECK-NEXT:  arith.subf %[[P]], %[[C]] : f32
func.func @multiply_add(%a: f32, %b: f32, %c: f32) -> (f32, f32) {
  %p = arith.mulf %a, %b fastmath<contract> : f32
  %sum = arith.addf %p, %c fastmath<contract> : f32
  %difference = arith.subf %p, %c fastmath<contract> : f32
  return %sum, %difference : f32, f32
}

// -----

// CHECK-LABEL: @greater_number
// CHECK-SAME:  (%[[A:.*]]: f32, %[[B:.*]]: f32)
// CHECK-NEXT:  %[[WINS:.*]] = arith.cmpf ogt, %[[A]], %[[B]]
// CHECK-NEXT:  %[[ORDERED:.*]] = arith.select %[[WINS]], %[[A]], %[[B]]
// CHECK-NEXT:  %[[NAN:.*]] = arith.cmpf uno, %[[B]], %[[B]]
// CHECK-NEXT:  arith.select %[[NAN]], %[[A]], %[[ORDERED]]
func.func @greater_number(%a: f32, %b: f32) -> f32 {
  %0 = arith.maxnumf %a, %b : f32
  return %0 : f32
}
