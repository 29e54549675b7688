// RUN: mp-opt %s --split-input-file --verify-diagnostics

func.func @c1_input(%x: tensor<2x3xf32>, %w: !mp.packed<4x3xf16, panel16_v1>) {
  // expected-error @+1 {{acc must hold every f32 value of input, but is f16: set acc to f32}}
  %0 = mp.linear %x, %w acc f16 : tensor<2x3xf32>, !mp.packed<4x3xf16, panel16_v1> -> tensor<2x4xf32>
  return
}

// -----

func.func @c1_weights(%x: tensor<2x3xbf16>, %w: !mp.packed<4x3xf16, panel16_v1>) {
  // expected-error @+1 {{acc must hold every f16 value of weights, but is bf16: set acc to f32}}
  %0 = mp.linear %x, %w acc bf16 : tensor<2x3xbf16>, !mp.packed<4x3xf16, panel16_v1> -> tensor<2x4xf32>
  return
}

// -----

func.func @c1_bias(%x: tensor<2x3xf32>, %w: !mp.packed<4x3xf16, panel16_v1>, %bias: tensor<4xf64>) {
  // expected-error @+1 {{acc must hold every f64 value of bias, but is f32: set acc to f64}}
  %0 = mp.linear %x, %w, %bias acc f32 : tensor<2x3xf32>, !mp.packed<4x3xf16, panel16_v1>, tensor<4xf64> -> tensor<2x4xf32>
  return
}

// -----

func.func @c2(%x: tensor<f32>, %w: !mp.packed<4x3xf16, panel16_v1>) {
  // expected-error @+1 {{input must have rank 1 or more, but is a scalar}}
  %0 = mp.linear %x, %w acc f32 : tensor<f32>, !mp.packed<4x3xf16, panel16_v1> -> tensor<4xf32>
  return
}

// -----

func.func @c3(%x: tensor<2x4xf32>, %w: !mp.packed<4x3xf16, panel16_v1>) {
  // expected-error @+1 {{operands disagree on K: the last dimension of input is 4 and the weights are [4, 3] as [N, K]; make them equal, or pack [K, N] weights as 'transposed'}}
  %0 = mp.linear %x, %w acc f32 : tensor<2x4xf32>, !mp.packed<4x3xf16, panel16_v1> -> tensor<2x3xf32>
  return
}

// -----

func.func @c5_size(%x: tensor<2x3xf32>, %w: !mp.packed<4x3xf16, panel16_v1>, %bias: tensor<3xf32>) {
  // expected-error @+1 {{bias must have one value per column, shape [4], but has shape [3]}}
  %0 = mp.linear %x, %w, %bias acc f32 : tensor<2x3xf32>, !mp.packed<4x3xf16, panel16_v1>, tensor<3xf32> -> tensor<2x4xf32>
  return
}

// -----

func.func @c5_rank(%x: tensor<2x3xf32>, %w: !mp.packed<4x3xf16, panel16_v1>, %bias: tensor<f32>) {
  // expected-error @+1 {{bias must have one value per column, shape [4], but has shape []}}
  %0 = mp.linear %x, %w, %bias acc f32 : tensor<2x3xf32>, !mp.packed<4x3xf16, panel16_v1>, tensor<f32> -> tensor<2x4xf32>
  return
}

// -----

func.func @c6(%x: tensor<?x2x3xf32>, %w: !mp.packed<4x3xf16, panel16_v1>) {
  // expected-error @+1 {{result must have shape [?, 2, 4], but has shape [2, 4]}}
  %0 = mp.linear %x, %w acc f32 : tensor<?x2x3xf32>, !mp.packed<4x3xf16, panel16_v1> -> tensor<2x4xf32>
  return
}

// -----

func.func @c6_columns_from_bias(%x: tensor<3xf32>, %w: !mp.packed<?x3xf16, panel16_v1>, %bias: tensor<4xf32>) {
  // expected-error @+1 {{result must have shape [4], but has shape [5]}}
  %0 = mp.linear %x, %w, %bias acc f32 : tensor<3xf32>, !mp.packed<?x3xf16, panel16_v1>, tensor<4xf32> -> tensor<5xf32>
  return
}

// -----

func.func @unknown_activation(%x: tensor<3xf32>, %w: !mp.packed<4x3xf16, panel16_v1>) {
  // expected-error @+1 {{expected an activation: relu, gelu, gelu_tanh or silu}}
  %0 = mp.linear %x, %w acc f32 activation tanh : tensor<3xf32>, !mp.packed<4x3xf16, panel16_v1> -> tensor<4xf32>
  return
}

// -----

func.func @missing_activation(%x: tensor<3xf32>, %w: !mp.packed<4x3xf16, panel16_v1>) {
  // expected-error @+1 {{expected an activation: relu, gelu, gelu_tanh or silu}}
  %0 = mp.linear %x, %w acc f32 activation : tensor<3xf32>, !mp.packed<4x3xf16, panel16_v1> -> tensor<4xf32>
  return
}

// -----

func.func @integers_without_scales(%x: tensor<4x8xf32>, %w: !mp.packed<2x8xi8, word16_v1>) {
  // expected-error @below {{integer weights need scales, but are '!mp.packed<2x8xi8, word16_v1>': use 'mp.quantized_matmul'}}
  %y = mp.linear %x, %w acc f32 : tensor<4x8xf32>, !mp.packed<2x8xi8, word16_v1> -> tensor<4x2xf32>
  return
}
