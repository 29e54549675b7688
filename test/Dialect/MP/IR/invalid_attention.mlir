// RUN: mp-opt %s --split-input-file --verify-diagnostics

func.func @c1_narrow(%x: tensor<4x8xf16>) {
  // expected-error @+1 {{accumulator must be f32 or f64, but is 'f16'}}
  %0 = mp.attention %x, %x, %x acc f16
      : tensor<4x8xf16>, tensor<4x8xf16>, tensor<4x8xf16> -> tensor<4x8xf16>
  return
}

// -----

!x = tensor<4x8xf32>
func.func @c1_mask(%x: !x, %m: tensor<4xf64>) {
  // expected-error @+1 {{acc must hold every f64 value of mask, but is f32: set acc to f64}}
  %0 = mp.attention %x, %x, %x mask %m acc f32 : !x, !x, !x, tensor<4xf64> -> !x
  return
}

// -----

!x = tensor<4x8xf32>
func.func @c2_rank(%x: !x, %v: tensor<8xf32>) {
  // expected-error @+1 {{query, key and value must have one rank, 2 or more, but have ranks 2, 2 and 1}}
  %0 = mp.attention %x, %x, %v acc f32 : !x, !x, tensor<8xf32> -> !x
  return
}

// -----

!q = tensor<2x1x4x8xf32>
!k = tensor<3x1x5x8xf32>
func.func @c2_batch(%q: !q, %k: !k) {
  // expected-error @+1 {{key must have shape [2, 1, 5, 8], but has shape [3, 1, 5, 8]}}
  %0 = mp.attention %q, %k, %k acc f32 : !q, !k, !k -> !q
  return
}

// -----

!x = tensor<4x8xf32>
func.func @c3_depth(%x: !x, %k: tensor<4x7xf32>) {
  // expected-error @+1 {{key must have shape [4, 8], but has shape [4, 7]}}
  %0 = mp.attention %x, %k, %x acc f32 : !x, tensor<4x7xf32>, !x -> !x
  return
}

// -----

!x = tensor<4x8xf32>
func.func @c3_keys(%x: !x, %v: tensor<5x8xf32>) {
  // expected-error @+1 {{value must have shape [4, 8], but has shape [5, 8]}}
  %0 = mp.attention %x, %x, %v acc f32 : !x, !x, tensor<5x8xf32> -> !x
  return
}

// -----

!q = tensor<3x4x8xf32>
!k = tensor<2x4x8xf32>
func.func @c4(%q: !q, %k: !k) {
  // expected-error @+1 {{the 3 heads of query must be a multiple of the 2 heads of key}}
  %0 = mp.attention %q, %k, %k acc f32 : !q, !k, !k -> !q
  return
}

// -----

!x = tensor<4x8xf32>
func.func @c5_size(%x: !x, %m: tensor<2x4xi1>) {
  // expected-error @+1 {{mask must broadcast to the scores' shape [4, 4], but has shape [2, 4]}}
  %0 = mp.attention %x, %x, %x mask %m acc f32 : !x, !x, !x, tensor<2x4xi1> -> !x
  return
}

// -----

!x = tensor<4x8xf32>
func.func @c5_rank(%x: !x, %m: tensor<1x4x4xi1>) {
  // expected-error @+1 {{mask must broadcast to the scores' shape [4, 4], but has shape [1, 4, 4]}}
  %0 = mp.attention %x, %x, %x mask %m acc f32 : !x, !x, !x, tensor<1x4x4xi1> -> !x
  return
}

// -----

!x = tensor<4x8xf32>
func.func @c6_scale(%x: !x) {
  // expected-error @+1 {{scale must be finite in 'f32', but is 1.000000e+39}}
  %0 = mp.attention %x, %x, %x scale 1.0e39 acc f32 : !x, !x, !x -> !x
  return
}

// -----

!x = tensor<4x8xf32>
func.func @c6_offset(%x: !x, %n: index) {
  // expected-error @+1 {{an offset needs 'causal'}}
  %0 = mp.attention %x, %x, %x offset %n acc f32 : !x, !x, !x -> !x
  return
}

// -----

!x = tensor<4x8xf32>
func.func @c7(%x: !x, %v: tensor<4x3xf32>) {
  // expected-error @+1 {{result must have shape [4, 3], but has shape [4, 8]}}
  %0 = mp.attention %x, %x, %v acc f32 : !x, !x, tensor<4x3xf32> -> !x
  return
}

// -----

!x = tensor<4x8xf32>
func.func @c8_type(%x: !x) {
  // expected-error @+1 {{logsumexp must have the accumulator's type 'f32', but has 'f16'}}
  %0:2 = mp.attention %x, %x, %x acc f32 : !x, !x, !x -> !x, tensor<4xf16>
  return
}

// -----

!x = tensor<4x8xf32>
func.func @c8_shape(%x: !x) {
  // expected-error @+1 {{logsumexp must have shape [4], but has shape [4, 8]}}
  %0:2 = mp.attention %x, %x, %x acc f32 : !x, !x, !x -> !x, !x
  return
}

// -----

!x = tensor<4x8xf32>
func.func @grad_c7(%x: !x, %dy: tensor<4x3xf32>) {
  // expected-error @+1 {{dy must have shape [4, 8], but has shape [4, 3]}}
  %0:3 = mp.attention_grad %dy, %x, %x, %x acc f32 : tensor<4x3xf32>, !x, !x, !x -> !x, !x, !x
  return
}

// -----

!x = tensor<4x8xf32>
func.func @grad_c8(%x: !x) {
  // expected-error @+1 {{dkey must have shape [4, 8], but has shape [8, 4]}}
  %0:3 = mp.attention_grad %x, %x, %x, %x acc f32 : !x, !x, !x, !x -> !x, tensor<8x4xf32>, !x
  return
}

// -----

// The value makes S static, although the key's type does not.
func.func @learned(%q: tensor<4x8xf32>, %k: tensor<?x8xf32>, %v: tensor<5x8xf32>, %m: tensor<6xi1>) {
  // expected-error @below {{mask must broadcast to the scores' shape [4, 5], but has shape [6]}}
  %0 = mp.attention %q, %k, %v mask %m acc f32
      : tensor<4x8xf32>, tensor<?x8xf32>, tensor<5x8xf32>, tensor<6xi1> -> tensor<4x8xf32>
  return
}
