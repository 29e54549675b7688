// RUN: mp-opt %s --split-input-file --verify-diagnostics \
// RUN: | mp-opt --split-input-file --resolve-ranked-shaped-type-result-dims --canonicalize | FileCheck %s

// CHECK-LABEL: @roundtrip
// CHECK: mp.cast %arg0 rounding nearest_even : tensor<?x4xf32> -> tensor<2x?xbf16>
// CHECK: mp.cast %{{.*}} rounding toward_zero saturate : tensor<2x?xbf16> -> tensor<2x4xf8E5M2>
// CHECK: mp.cast %{{.*}} rounding stochastic seed %arg1 saturate : tensor<2x4xf8E5M2> -> tensor<2x4xf8E4M3FN>
func.func @roundtrip(%x: tensor<?x4xf32>, %seed: i64) -> tensor<2x4xf8E4M3FN> {
  %0 = mp.cast %x rounding nearest_even : tensor<?x4xf32> -> tensor<2x?xbf16>
  %1 = mp.cast %0 rounding toward_zero saturate : tensor<2x?xbf16> -> tensor<2x4xf8E5M2>
  %2 = mp.cast %1 rounding stochastic seed %seed saturate : tensor<2x4xf8E5M2> -> tensor<2x4xf8E4M3FN>
  return %2 : tensor<2x4xf8E4M3FN>
}

// Only a cast that can change nothing folds: saturation clamps infinities.
// CHECK-LABEL: @same_type
// CHECK-NEXT: %[[CLAMPED:.*]] = mp.cast %arg0 rounding nearest_even saturate
// CHECK-NEXT: return %[[CLAMPED]]
func.func @same_type(%x: tensor<?xf16>) -> tensor<?xf16> {
  %0 = mp.cast %x rounding toward_zero : tensor<?xf16> -> tensor<?xf16>
  %1 = mp.cast %0 rounding nearest_even saturate : tensor<?xf16> -> tensor<?xf16>
  return %1 : tensor<?xf16>
}

// CHECK-LABEL: @size
// CHECK-NOT: mp.cast
// CHECK: tensor.dim %arg0
func.func @size(%x: tensor<?xf32>) -> index {
  %c0 = arith.constant 0 : index
  %0 = mp.cast %x rounding nearest_even : tensor<?xf32> -> tensor<?xf16>
  %1 = tensor.dim %0, %c0 : tensor<?xf16>
  return %1 : index
}

// -----

func.func @c1_size(%x: tensor<?x4xf32>) {
  // expected-error @+1 {{result must have shape [?, 4], but has shape [?, 5]}}
  %0 = mp.cast %x rounding nearest_even : tensor<?x4xf32> -> tensor<?x5xf16>
  return
}

// -----

func.func @c1_rank(%x: tensor<4xf32>) {
  // expected-error @+1 {{result must have shape [4], but has shape [1, 4]}}
  %0 = mp.cast %x rounding nearest_even : tensor<4xf32> -> tensor<1x4xf16>
  return
}

// -----

func.func @c2_no_seed(%x: tensor<4xf32>) {
  // expected-error @+1 {{stochastic rounding needs a seed}}
  %0 = mp.cast %x rounding stochastic : tensor<4xf32> -> tensor<4xf16>
  return
}

// -----

func.func @c2_seed(%x: tensor<4xf32>, %seed: i64) {
  // expected-error @+1 {{rounding toward_zero takes no seed}}
  %0 = mp.cast %x rounding toward_zero seed %seed : tensor<4xf32> -> tensor<4xf16>
  return
}

// -----

func.func @unknown_rounding(%x: tensor<4xf32>) {
  // expected-error @+1 {{[nearest_even, toward_zero, stochastic]}}
  %0 = mp.cast %x rounding upward : tensor<4xf32> -> tensor<4xf16>
  return
}

// -----

func.func @other_fp8(%x: tensor<4xf32>) {
  // expected-error @+1 {{must be ranked tensor of f8E4M3FN, f8E5M2, f16, bf16, f32 or f64 values}}
  %0 = mp.cast %x rounding nearest_even : tensor<4xf32> -> tensor<4xf8E4M3FNUZ>
  return
}

// -----

func.func @fp8_is_no_accumulator(%x: tensor<4xf8E5M2>) {
  // expected-error @+1 {{attribute 'acc' failed to satisfy constraint}}
  %0 = mp.matmul %x, %x acc f8E5M2 : tensor<4xf8E5M2>, tensor<4xf8E5M2> -> tensor<f32>
  return
}
