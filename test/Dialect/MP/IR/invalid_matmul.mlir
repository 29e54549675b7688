// RUN: mp-opt %s --split-input-file --verify-diagnostics

func.func @c1_lhs(%a: tensor<2x3xf32>, %b: tensor<3x4xf16>) {
  // expected-error @+1 {{acc must hold every f32 value of lhs, but is f16: set acc to f32}}
  %0 = mp.matmul %a, %b acc f16 : tensor<2x3xf32>, tensor<3x4xf16> -> tensor<2x4xf32>
  return
}

// -----

func.func @c1_range(%a: tensor<2x3xf16>, %b: tensor<3x4xbf16>) {
  // expected-error @+1 {{acc must hold every bf16 value of rhs, but is f16: set acc to f32}}
  %0 = mp.matmul %a, %b acc f16 : tensor<2x3xf16>, tensor<3x4xbf16> -> tensor<2x4xf32>
  return
}

// -----

func.func @c1_precision(%a: tensor<2x3xbf16>, %b: tensor<3x4xf16>) {
  // expected-error @+1 {{acc must hold every f16 value of rhs, but is bf16: set acc to f32}}
  %0 = mp.matmul %a, %b acc bf16 : tensor<2x3xbf16>, tensor<3x4xf16> -> tensor<2x4xf32>
  return
}

// -----

func.func @c1_bias(%a: tensor<3x3xf16>, %bias: tensor<3xf64>) {
  // expected-error @+1 {{acc must hold every f64 value of bias, but is f32: set acc to f64}}
  %0 = mp.matmul %a, %a, %bias acc f32 : tensor<3x3xf16>, tensor<3x3xf16>, tensor<3xf64> -> tensor<3x3xf32>
  return
}

// -----

func.func @c1_advice_suits_all_operands(%a: tensor<2x3xf32>, %b: tensor<3x4xf64>) {
  // expected-error @+1 {{value of lhs, but is f16: set acc to f64}}
  %0 = mp.matmul %a, %b acc f16 : tensor<2x3xf32>, tensor<3x4xf64> -> tensor<2x4xf32>
  return
}

// -----

func.func @c2_scalar_lhs(%a: tensor<f32>, %b: tensor<3xf32>) {
  // expected-error @+1 {{lhs must have rank 1 or more, but is a scalar}}
  %0 = mp.matmul %a, %b acc f32 : tensor<f32>, tensor<3xf32> -> tensor<f32>
  return
}

// -----

func.func @c2_scalar_rhs(%a: tensor<3xf32>, %b: tensor<f32>) {
  // expected-error @+1 {{rhs must have rank 1 or more, but is a scalar}}
  %0 = mp.matmul %a, %b acc f32 : tensor<3xf32>, tensor<f32> -> tensor<f32>
  return
}

// -----

func.func @c2_transposed_lhs(%a: tensor<3xf32>, %b: tensor<3xf32>) {
  // expected-error @+1 {{lhs has rank 1 and cannot be transposed: remove 'transpose_a'}}
  %0 = mp.matmul %a, %b acc f32 transpose_a : tensor<3xf32>, tensor<3xf32> -> tensor<f32>
  return
}

// -----

func.func @c2_transposed_rhs(%a: tensor<3xf32>, %b: tensor<3xf32>) {
  // expected-error @+1 {{rhs has rank 1 and cannot be transposed: remove 'transpose_b'}}
  %0 = mp.matmul %a, %b acc f32 transpose_b : tensor<3xf32>, tensor<3xf32> -> tensor<f32>
  return
}

// -----

func.func @c3(%a: tensor<2x3xf32>, %b: tensor<4x5xf32>) {
  // expected-error @+1 {{operands disagree on K: dimension 1 of lhs is 3 and dimension 0 of rhs is 4; make them equal, or check 'transpose_a' and 'transpose_b'}}
  %0 = mp.matmul %a, %b acc f32 : tensor<2x3xf32>, tensor<4x5xf32> -> tensor<2x5xf32>
  return
}

// -----

func.func @c3_transposed(%a: tensor<7x2x3xf32>, %b: tensor<3x5xf32>) {
  // expected-error @+1 {{dimension 1 of lhs is 2 and dimension 1 of rhs is 5}}
  %0 = mp.matmul %a, %b acc f32 transpose_a transpose_b : tensor<7x2x3xf32>, tensor<3x5xf32> -> tensor<7x3x3xf32>
  return
}

// -----

func.func @c3_does_not_broadcast(%a: tensor<1xf32>, %b: tensor<4xf32>) {
  // expected-error @+1 {{dimension 0 of lhs is 1 and dimension 0 of rhs is 4}}
  %0 = mp.matmul %a, %b acc f32 : tensor<1xf32>, tensor<4xf32> -> tensor<f32>
  return
}

// -----

func.func @c4(%a: tensor<?x2x4x4xf32>, %b: tensor<3x4x4xf32>) {
  // expected-error @+1 {{batch sizes [?, 2] of lhs and [3] of rhs do not broadcast: make 2 and 3 equal, or one of them 1}}
  %0 = mp.matmul %a, %b acc f32 : tensor<?x2x4x4xf32>, tensor<3x4x4xf32> -> tensor<?x3x4x4xf32>
  return
}

// -----

func.func @c4_empty(%a: tensor<0x4x4xf32>, %b: tensor<3x4x4xf32>) {
  // expected-error @+1 {{make 0 and 3 equal}}
  %0 = mp.matmul %a, %b acc f32 : tensor<0x4x4xf32>, tensor<3x4x4xf32> -> tensor<0x4x4xf32>
  return
}

// -----

func.func @c5_size(%a: tensor<2x3xf32>, %b: tensor<3x4xf32>, %bias: tensor<1xf32>) {
  // expected-error @+1 {{bias must have one value per column, shape [4], but has shape [1]}}
  %0 = mp.matmul %a, %b, %bias acc f32 : tensor<2x3xf32>, tensor<3x4xf32>, tensor<1xf32> -> tensor<2x4xf32>
  return
}

// -----

func.func @c5_rank(%a: tensor<2x3xf32>, %b: tensor<3x?xf32>, %bias: tensor<1x4xf32>) {
  // expected-error @+1 {{bias must have rank 1, but has rank 2}}
  %0 = mp.matmul %a, %b, %bias acc f32 : tensor<2x3xf32>, tensor<3x?xf32>, tensor<1x4xf32> -> tensor<2x4xf32>
  return
}

// -----

func.func @c5_one_column(%a: tensor<2x3xf32>, %b: tensor<3xf32>, %bias: tensor<2xf32>) {
  // expected-error @+1 {{bias must have one value per column, shape [1], but has shape [2]}}
  %0 = mp.matmul %a, %b, %bias acc f32 : tensor<2x3xf32>, tensor<3xf32>, tensor<2xf32> -> tensor<2xf32>
  return
}

// -----

func.func @c6_size(%a: tensor<2x3xf32>, %b: tensor<3x4xf32>) {
  // expected-error @+1 {{result must have shape [2, 4], but has shape [4, 2]}}
  %0 = mp.matmul %a, %b acc f32 : tensor<2x3xf32>, tensor<3x4xf32> -> tensor<4x2xf32>
  return
}

// -----

func.func @c6_rank(%a: tensor<3xf32>, %b: tensor<3x4xf32>) {
  // expected-error @+1 {{result must have shape [4], but has shape [1, 4]}}
  %0 = mp.matmul %a, %b acc f32 : tensor<3xf32>, tensor<3x4xf32> -> tensor<1x4xf32>
  return
}

// -----

func.func @c6_batch(%a: tensor<?x1x2x3xf32>, %b: tensor<5x?x3x4xf32>) {
  // expected-error @+1 {{result must have shape [5, ?, 2, 4], but has shape [1, 1, 2, 4]}}
  %0 = mp.matmul %a, %b acc f32 : tensor<?x1x2x3xf32>, tensor<5x?x3x4xf32> -> tensor<1x1x2x4xf32>
  return
}

// -----

func.func @c6_columns_from_bias(%a: tensor<2x3xf32>, %b: tensor<3x?xf32>, %bias: tensor<4xf32>) {
  // expected-error @+1 {{result must have shape [2, 4], but has shape [2, 5]}}
  %0 = mp.matmul %a, %b, %bias acc f32 : tensor<2x3xf32>, tensor<3x?xf32>, tensor<4xf32> -> tensor<2x5xf32>
  return
}

// -----

func.func @integer_operand(%a: tensor<3xi8>, %b: tensor<3xf32>) {
  // expected-error @+1 {{operand #0 must be ranked tensor of f8E4M3FN, f8E5M2, f16, bf16, f32 or f64 values}}
  %0 = mp.matmul %a, %b acc f32 : tensor<3xi8>, tensor<3xf32> -> tensor<f32>
  return
}

// -----

func.func @integer_accumulator(%a: tensor<3xf32>, %b: tensor<3xf32>) {
  // expected-error @+1 {{attribute 'acc' failed to satisfy constraint}}
  %0 = mp.matmul %a, %b acc i32 : tensor<3xf32>, tensor<3xf32> -> tensor<f32>
  return
}

// -----

func.func @no_default_accumulator(%a: tensor<3xf32>, %b: tensor<3xf32>) {
  // expected-error @+1 {{expected 'acc'}}
  %0 = mp.matmul %a, %b : tensor<3xf32>, tensor<3xf32> -> tensor<f32>
  return
}
