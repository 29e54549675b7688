// RUN: mp-opt %s --mp-to-linalg --cse | FileCheck %s --implicit-check-not arith.truncf

// CHECK-LABEL: @native
// CHECK:       linalg.generic
// CHECK:       arith.truncf %{{.*}} : f32 to f16
// CHECK-NEXT:  linalg.yield
func.func @native(%x: tensor<?xf32>) -> tensor<?xf16> {
  %0 = mp.cast %x rounding nearest_even : tensor<?xf32> -> tensor<?xf16>
  return %0 : tensor<?xf16>
}

// CHECK-LABEL: @on_the_bits
// CHECK:       arith.bitcast %{{.*}} : f64 to i64
// CHECK:       arith.bitcast %{{.*}} : i16 to bf16
// CHECK:       arith.bitcast %{{.*}} : f64 to i64
// CHECK:       arith.bitcast %{{.*}} : i32 to f32
func.func @on_the_bits(%x: tensor<?xf64>) -> (tensor<?xbf16>, tensor<?xf32>) {
  %0 = mp.cast %x rounding nearest_even : tensor<?xf64> -> tensor<?xbf16>
  %1 = mp.cast %x rounding toward_zero : tensor<?xf64> -> tensor<?xf32>
  return %0, %1 : tensor<?xbf16>, tensor<?xf32>
}

// CHECK-LABEL: @key_is_made_once
// CHECK:       cf.assert {{.*}}declared shape [2, ?]
// CHECK:       arith.addi %arg1
// CHECK:       linalg.generic
// CHECK:       linalg.index 0
// CHECK:       linalg.index 1
// CHECK-NOT:   arith.muli {{.*}} : i64
// CHECK-NOT:   linalg.generic
func.func @key_is_made_once(%x: tensor<?x?xf32>, %seed: i64) -> tensor<2x?xf8E5M2> {
  %0 = mp.cast %x rounding stochastic seed %seed : tensor<?x?xf32> -> tensor<2x?xf8E5M2>
  return %0 : tensor<2x?xf8E5M2>
}

// CHECK-LABEL: @exact_needs_no_draw
// CHECK-NOT:   linalg.index
// CHECK:       arith.extf %{{.*}} : bf16 to f32
func.func @exact_needs_no_draw(%x: tensor<?xbf16>, %seed: i64) -> tensor<?xf32> {
  %0 = mp.cast %x rounding stochastic seed %seed : tensor<?xbf16> -> tensor<?xf32>
  return %0 : tensor<?xf32>
}
