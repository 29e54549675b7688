// RUN: mp-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{expected a layout: add ', panel16_v1'}}
func.func private @type_without_layout(!mp.packed<4x3xf16>)

// -----

// expected-error @+1 {{unknown panel layout 'panel16_v2': this version of mp reads 'panel16_v1'}}
func.func private @type_with_unknown_layout(!mp.packed<4x3xf16, panel16_v2>)

// -----

// expected-error @+1 {{packed weights have two sizes, N and K, but got [?, 4, 3]}}
func.func private @type_with_three_sizes(!mp.packed<?x4x3xf16, panel16_v1>)

// -----

// expected-error @+1 {{packed weights are stored as f8E4M3FN, f8E5M2, f16, bf16 or f32, not 'f64'}}
func.func private @type_with_f64_storage(!mp.packed<4x3xf64, panel16_v1>)

// -----

func.func @pack_weights_c1(%w: tensor<2x4x3xf32>) {
  // expected-error @+1 {{weights must have rank 2, but has rank 3}}
  %0 = mp.pack_weights %w : tensor<2x4x3xf32> -> !mp.packed<4x3xf16, panel16_v1>
  return
}

// -----

func.func @pack_weights_c2(%w: tensor<3x4xf32>) {
  // expected-error @+1 {{result must have sizes [3, 4] as [N, K], but has [4, 3]; change them, or check 'transposed'}}
  %0 = mp.pack_weights %w : tensor<3x4xf32> -> !mp.packed<4x3xf16, panel16_v1>
  return
}

// -----

func.func @pack_weights_c2_transposed(%w: tensor<4x?xf32>) {
  // expected-error @+1 {{result must have sizes [?, 4] as [N, K], but has [4, 3]}}
  %0 = mp.pack_weights %w transposed : tensor<4x?xf32> -> !mp.packed<4x3xf16, panel16_v1>
  return
}

// -----

func.func @unpack_weights_c1(%w: !mp.packed<4x3xf16, panel16_v1>) {
  // expected-error @+1 {{result must have the storage type 'f16', but has 'f32'}}
  %0 = mp.unpack_weights %w : !mp.packed<4x3xf16, panel16_v1> -> tensor<4x3xf32>
  return
}

// -----

func.func @unpack_weights_c2(%w: !mp.packed<4x3xf16, panel16_v1>) {
  // expected-error @+1 {{result must have shape [4, 3], but has shape [3, 4]}}
  %0 = mp.unpack_weights %w : !mp.packed<4x3xf16, panel16_v1> -> tensor<3x4xf16>
  return
}

// -----

func.func @lookup_weights_c1(%w: !mp.packed<4x3xf16, panel16_v1>, %i: tensor<2xi32>) {
  // expected-error @+1 {{indices must have the index type 'i64', but have 'i32'}}
  %0 = mp.lookup_weights %w, %i index i64 : !mp.packed<4x3xf16, panel16_v1>, tensor<2xi32> -> tensor<2x3xf32>
  return
}

// -----

func.func @lookup_weights_c2(%w: !mp.packed<4x3xi8, word16_v1>, %i: tensor<2xi32>) {
  // expected-error @+1 {{weights must hold floats, or integers with scales}}
  %0 = mp.lookup_weights %w, %i index i32 : !mp.packed<4x3xi8, word16_v1>, tensor<2xi32> -> tensor<2x3xf32>
  return
}

// -----

func.func @lookup_weights_c3(%w: !mp.packed<4x3xf16, panel16_v1>, %i: tensor<?x2xi32>) {
  // expected-error @+1 {{result must have shape [?, 2, 3], but has shape [2, 3]}}
  %0 = mp.lookup_weights %w, %i index i32 : !mp.packed<4x3xf16, panel16_v1>, tensor<?x2xi32> -> tensor<2x3xf32>
  return
}

// -----

func.func @packed_constant_c1() {
  // expected-error @+1 {{value must have the storage type 'f16', but has 'f32'}}
  %0 = mp.packed_constant dense<1.0> : tensor<4x3xf32> -> !mp.packed<4x3xf16, panel16_v1>
  return
}

// -----

func.func @packed_constant_c2() {
  // expected-error @+1 {{value must have shape [4, 3], but has shape [12]}}
  %0 = mp.packed_constant dense<1.0> : tensor<12xf16> -> !mp.packed<4x3xf16, panel16_v1>
  return
}

// -----

func.func @packed_constant_vector() {
  // expected-error @+1 {{attribute 'value' failed to satisfy constraint}}
  %0 = mp.packed_constant dense<1.0> : vector<4x3xf16> -> !mp.packed<4x3xf16, panel16_v1>
  return
}

// -----

func.func @packed_constant_negative_count() {
  // expected-error @+1 {{attribute 'clamped' failed to satisfy constraint}}
  %0 = mp.packed_constant clamped -1 dense<1.0> : tensor<4x3xf16> -> !mp.packed<4x3xf16, panel16_v1>
  return
}

// -----

func.func @packed_dim_out_of_range(%w: !mp.packed<4x3xf16, panel16_v1>) {
  // expected-error @+1 {{attribute 'dimension' failed to satisfy constraint}}
  %0 = mp.packed_dim %w, 2 : !mp.packed<4x3xf16, panel16_v1>
  return
}
