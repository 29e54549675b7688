// RUN: mp-opt %s --split-input-file --verify-diagnostics

func.func @c1_plain(%a: tensor<2x131072xi8>, %b: tensor<131072x3xi8>) {
  // expected-error @below {{K is 131072, but the largest safe K is 131071; use acc i64}}
  %0 = mp.quantized_matmul %a, %b acc i32
      : tensor<2x131072xi8>, tensor<131072x3xi8> -> tensor<2x3xi32>
  return
}

// -----

func.func @c1_zero_points(%a: tensor<2x33026xi8>, %b: tensor<33026x3xi8>) {
  %z = arith.constant 127 : i32
  // expected-error @below {{K is 33026, but the largest safe K is 33025; use acc i64}}
  %0 = mp.quantized_matmul %a, %b acc i32 a_zero_point(%z : i32) b_zero_point(%z : i32)
      : tensor<2x33026xi8>, tensor<33026x3xi8> -> tensor<2x3xi32>
  return
}

// -----

func.func @c1_bias(%a: tensor<2x4xi8>, %b: tensor<4x3xi8>) {
  %c = arith.constant dense<2147483648> : tensor<3xi64>
  // expected-error @below {{the magnitude of bias must fit acc 'i32': use acc i64}}
  %0 = mp.quantized_matmul %a, %b, %c acc i32 : tensor<2x4xi8>, tensor<4x3xi8>, tensor<3xi64> -> tensor<2x3xi32>
  return
}

// -----

func.func @c7_scales(%a: tensor<2x4xi8>, %b: !mp.packed<3x4xi8, word16_v1, per_channel>) {
  // expected-error @below {{packed weights must hold integers without scales}}
  %0 = mp.quantized_matmul %a, %b acc i32
      : tensor<2x4xi8>, !mp.packed<3x4xi8, word16_v1, per_channel> -> tensor<2x3xi32>
  return
}

// -----

func.func @c7_transposed(%a: tensor<2x4xi8>, %b: !mp.packed<3x4xi8, word16_v1>) {
  // expected-error @below {{remove 'transpose_b'}}
  %0 = mp.quantized_matmul %a, %b acc i32 transpose_b
      : tensor<2x4xi8>, !mp.packed<3x4xi8, word16_v1> -> tensor<2x3xi32>
  return
}

// -----

func.func @c7_sign(%a: tensor<2x4xi8>, %b: !mp.packed<3x4xi8, word16_v1, unsigned>) {
  // expected-error @below {{add 'unsigned_b'}}
  %0 = mp.quantized_matmul %a, %b acc i32
      : tensor<2x4xi8>, !mp.packed<3x4xi8, word16_v1, unsigned> -> tensor<2x3xi32>
  return
}

// -----

func.func @c7_wide(%a: tensor<2x4xi16>, %b: tensor<4x3xi8>) {
  // expected-error @below {{only i8 can be unsigned, not 'i16'}}
  %0 = mp.quantized_matmul %a, %b acc i64 unsigned_a
      : tensor<2x4xi16>, tensor<4x3xi8> -> tensor<2x3xi64>
  return
}

// -----

func.func @c8_shape(%a: tensor<2x4xi8>, %b: tensor<4x3xi8>, %z: tensor<3xi8>) {
  // expected-error @below {{a_zero_point must be one value, or follow}}
  %0 = mp.quantized_matmul %a, %b acc i32 a_zero_point(%z : tensor<3xi8>)
      : tensor<2x4xi8>, tensor<4x3xi8> -> tensor<2x3xi32>
  return
}

// -----

func.func @c8_zero_point(%a: tensor<2x4xi8>, %b: tensor<4x3xi8>) {
  %z = arith.constant -1 : i32
  // expected-error @below {{b_zero_point must be from 0 to 255, but has the value -1}}
  %0 = mp.quantized_matmul %a, %b acc i32 unsigned_b b_zero_point(%z : i32)
      : tensor<2x4xi8>, tensor<4x3xi8> -> tensor<2x3xi32>
  return
}

// -----

func.func @c8_scale(%a: tensor<2x4xi8>, %b: tensor<4x3xi8>) {
  %s = arith.constant 0x7FC00000 : f32
  // expected-error @below {{scale must be finite}}
  %0 = mp.quantized_matmul %a, %b acc i32 scale(%s : f32)
      : tensor<2x4xi8>, tensor<4x3xi8> -> tensor<2x3xf32>
  return
}

// -----

func.func @c8_shift(%a: tensor<2x4xi8>, %b: tensor<4x3xi8>, %m: i32) {
  %h = arith.constant 30 : i32
  // expected-error @below {{shift must be from -31 to 29, but has the value 30}}
  %0 = mp.quantized_matmul %a, %b acc i32 multiplier(%m : i32) shift(%h : i32)
      : tensor<2x4xi8>, tensor<4x3xi8> -> tensor<2x3xf32>
  return
}

// -----

func.func @c9_alone(%a: tensor<2x4xi8>, %b: tensor<4x3xi8>, %h: i32) {
  // expected-error @below {{'multiplier' and 'shift' must come together}}
  %0 = mp.quantized_matmul %a, %b acc i32 shift(%h : i32)
      : tensor<2x4xi8>, tensor<4x3xi8> -> tensor<2x3xf32>
  return
}

// -----

func.func @c9_both(%a: tensor<2x4xi8>, %b: tensor<4x3xi8>, %s: f32, %m: i32, %h: i32) {
  // expected-error @below {{but not both}}
  %0 = mp.quantized_matmul %a, %b acc i32 scale(%s : f32) multiplier(%m : i32) shift(%h : i32)
      : tensor<2x4xi8>, tensor<4x3xi8> -> tensor<2x3xf32>
  return
}

// -----

func.func @c10_raw(%a: tensor<2x4xi8>, %b: tensor<4x3xi8>) {
  // expected-error @below {{must have the accumulator's type 'i32': add a scale}}
  %0 = mp.quantized_matmul %a, %b acc i32
      : tensor<2x4xi8>, tensor<4x3xi8> -> tensor<2x3xi8>
  return
}

// -----

func.func @c10_row_scale(%a: tensor<2x4xi8>, %b: tensor<4x3xi8>, %s: f32) {
  // expected-error @below {{'row_scale' needs a float result}}
  %0 = mp.quantized_matmul %a, %b acc i32 row_scale(%s : f32)
      : tensor<2x4xi8>, tensor<4x3xi8> -> tensor<2x3xi32>
  return
}

// -----

func.func @c11_float(%a: tensor<2x4xi8>, %b: tensor<4x3xi8>, %z: i32) {
  // expected-error @below {{'out_zero_point' needs a scale and an integer result}}
  %0 = mp.quantized_matmul %a, %b acc i32 out_zero_point(%z : i32)
      : tensor<2x4xi8>, tensor<4x3xi8> -> tensor<2x3xf32>
  return
}

// -----

func.func @c11_wide(%a: tensor<2x4xi8>, %b: tensor<4x3xi8>, %s: f32) {
  // expected-error @below {{a requantized result must have at most 32 bits}}
  %0 = mp.quantized_matmul %a, %b acc i32 scale(%s : f32) rounding nearest_even
      : tensor<2x4xi8>, tensor<4x3xi8> -> tensor<2x3xi64>
  return
}

// -----

func.func @c11_no_rounding(%a: tensor<2x4xi8>, %b: tensor<4x3xi8>, %s: f32) {
  // expected-error @below {{needs a rounding}}
  %0 = mp.quantized_matmul %a, %b acc i32 scale(%s : f32)
      : tensor<2x4xi8>, tensor<4x3xi8> -> tensor<2x3xi8>
  return
}

// -----

func.func @c11_single(%a: tensor<2x4xi8>, %b: tensor<4x3xi8>, %s: f32) {
  // expected-error @below {{rounding single needs 'multiplier' and 'shift'}}
  %0 = mp.quantized_matmul %a, %b acc i32 scale(%s : f32) rounding single
      : tensor<2x4xi8>, tensor<4x3xi8> -> tensor<2x3xi8>
  return
}

// -----

func.func @axis(%s: f32, %x: tensor<2x3xf32>) {
  // expected-error @below {{axis must be less than the rank 2 of input, but is 2}}
  %0 = mp.quantize %x scale(%s : f32) axis 2 : tensor<2x3xf32> -> tensor<2x3xi8>
  return
}

// -----

func.func @no_axis(%s: tensor<3xf32>, %w: tensor<2x3xi8>) {
  // expected-error @below {{scale has rank 1: add 'axis'}}
  %0 = mp.dequantize %w scale(%s : tensor<3xf32>) : tensor<2x3xi8> -> tensor<2x3xf32>
  return
}

// -----

func.func @zero_scale(%x: tensor<2x3xf32>) {
  %s = arith.constant 0.0 : f32
  // expected-error @below {{scale must be}}
  %0 = mp.quantize %x scale(%s : f32) : tensor<2x3xf32> -> tensor<2x3xi8>
  return
}

// -----

func.func @integers_as_floats(%w: tensor<2x3xi8>) {
  // expected-error @below {{integer weights are packed as they are}}
  %0 = mp.pack_weights %w : tensor<2x3xi8> -> !mp.packed<2x3xf16, panel16_v1>
  return
}

// -----

func.func @floats_as_integers(%x: tensor<2x3xf32>) {
  // expected-error @below {{float weights need scales}}
  %0 = mp.pack_weights %x : tensor<2x3xf32> -> !mp.packed<2x3xi8, word16_v1>
  return
}

// -----

func.func @infinite_constant() {
  // expected-error @below {{value must be finite to be quantized}}
  %0 = mp.packed_constant dense<0x7F800000> : tensor<1x1xf32>
      -> !mp.packed<1x1xi8, word16_v1, per_channel>
  return
}

// -----

// expected-error @below {{the group size must be positive}}
!w = !mp.packed<2x3xi4, word16_v1, group 0>

// -----

// expected-error @below {{expected 'unsigned', 'per_channel', or 'group'}}
!w = !mp.packed<2x3xi4, word16_v1, per_row>

// -----

// expected-error @below {{only i8 weights without scales can be unsigned}}
!w = !mp.packed<2x3xi16, word16_v1, unsigned>

// -----

// expected-error @below {{only the layout 'word16_v1' has scales}}
!w = !mp.packed<2x3xf16, panel16_v1, per_channel>

// -----

// expected-error @below {{'word16_v1' stores i4 or i8 with scales}}
!w = !mp.packed<2x3xi4, word16_v1>

// -----

// expected-error @below {{must be a multiple of 16}}
!w = !mp.packed<2x3xi4, word16_v1, group 24>
