// RUN: mp-opt %s --canonicalize | FileCheck %s

// 65504 is in range. The rest are counted, infinities too.
// CHECK-LABEL: @pack_clamps
// CHECK-NEXT{LITERAL}: mp.packed_constant clamped 4 dense<[[6.550400e+04, 6.550400e+04, -6.550400e+04, 6.550400e+04, -6.550400e+04]]>
// CHECK-NEXT: return
func.func @pack_clamps() -> !mp.packed<1x5xf16, panel16_v1> {
  %w = arith.constant dense<[[65504.0, 65505.0, -1.0e9, 0x7F800000, 0xFF800000]]> : tensor<1x5xf32>
  %0 = mp.pack_weights %w : tensor<1x5xf32> -> !mp.packed<1x5xf16, panel16_v1>
  return %0 : !mp.packed<1x5xf16, panel16_v1>
}

// CHECK-LABEL: @pack_clamps_to_its_own_type
// CHECK-NEXT{LITERAL}: mp.packed_constant clamped 1 dense<[[3.389530e+38, 1.310720e+05]]>
// CHECK-NEXT: return
func.func @pack_clamps_to_its_own_type() -> !mp.packed<1x2xbf16, panel16_v1> {
  %w = arith.constant dense<[[0x7F7FFFFF, 131073.0]]> : tensor<1x2xf32>
  %0 = mp.pack_weights %w : tensor<1x2xf32> -> !mp.packed<1x2xbf16, panel16_v1>
  return %0 : !mp.packed<1x2xbf16, panel16_v1>
}

// Cutting off the low bits would make this NaN an infinity.
// CHECK-LABEL: @pack_keeps_nan
// CHECK-NEXT{LITERAL}: mp.packed_constant dense<[[0x7FC0, -0.000000e+00]]>
// CHECK-NEXT: return
func.func @pack_keeps_nan() -> !mp.packed<1x2xbf16, panel16_v1> {
  %w = arith.constant dense<[[0x7F800001, -0.0]]> : tensor<1x2xf32>
  %0 = mp.pack_weights %w : tensor<1x2xf32> -> !mp.packed<1x2xbf16, panel16_v1>
  return %0 : !mp.packed<1x2xbf16, panel16_v1>
}

// Two ties go to even. Through f32, the third value would be a tie as well.
// CHECK-LABEL: @pack_rounds_f64_once
// CHECK-NEXT{LITERAL}: mp.packed_constant dense<[[2.048000e+03, 2.052000e+03, 2.050000e+03]]>
// CHECK-NEXT: return
func.func @pack_rounds_f64_once() -> !mp.packed<1x3xf16, panel16_v1> {
  %w = arith.constant dense<[[2049.0, 2051.0, 2049.000001]]> : tensor<1x3xf64>
  %0 = mp.pack_weights %w : tensor<1x3xf64> -> !mp.packed<1x3xf16, panel16_v1>
  return %0 : !mp.packed<1x3xf16, panel16_v1>
}

// CHECK-LABEL: @pack_transposed
// CHECK-NEXT{LITERAL}: mp.packed_constant dense<[[1.000000e+00, 4.000000e+00], [2.000000e+00, 5.000000e+00], [3.000000e+00, 6.000000e+00]]> : tensor<3x2xf16> -> !mp.packed<?x2xf16,
// CHECK-NEXT: return
func.func @pack_transposed() -> !mp.packed<?x2xf16, panel16_v1> {
  %w = arith.constant dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]> : tensor<2x3xf32>
  %0 = mp.pack_weights %w transposed : tensor<2x3xf32> -> !mp.packed<?x2xf16, panel16_v1>
  return %0 : !mp.packed<?x2xf16, panel16_v1>
}

// A splat stays one, and counts once for each element.
// CHECK-LABEL: @pack_splat
// CHECK-NEXT: mp.packed_constant clamped 20000000000 dense<6.550400e+04> : tensor<200000x100000xf16>
// CHECK-NEXT: return
func.func @pack_splat() -> !mp.packed<200000x100000xf16, panel16_v1> {
  %w = arith.constant dense<1.0e9> : tensor<100000x200000xf32>
  %0 = mp.pack_weights %w transposed : tensor<100000x200000xf32> -> !mp.packed<200000x100000xf16, panel16_v1>
  return %0 : !mp.packed<200000x100000xf16, panel16_v1>
}

// CHECK-LABEL: @pack_empty
// CHECK-NEXT: mp.packed_constant dense<> : tensor<3x0xf16>
// CHECK-NEXT: return
func.func @pack_empty() -> !mp.packed<3x0xf16, panel16_v1> {
  %w = arith.constant dense<> : tensor<0x3xf32>
  %0 = mp.pack_weights %w transposed : tensor<0x3xf32> -> !mp.packed<3x0xf16, panel16_v1>
  return %0 : !mp.packed<3x0xf16, panel16_v1>
}

// No element, so none is clamped.
// CHECK-LABEL: @pack_empty_splat
// CHECK-NEXT: mp.packed_constant dense<{{.*}}> : tensor<0x3xf16>
// CHECK-NEXT: return
func.func @pack_empty_splat() -> !mp.packed<0x3xf16, panel16_v1> {
  %w = arith.constant dense<1.0e9> : tensor<0x3xf32>
  %0 = mp.pack_weights %w : tensor<0x3xf32> -> !mp.packed<0x3xf16, panel16_v1>
  return %0 : !mp.packed<0x3xf16, panel16_v1>
}

// CHECK-LABEL: @pack_resource
// CHECK-NEXT{LITERAL}: mp.packed_constant clamped 1 dense<[[1.000000e+00, 6.550400e+04]]>
// CHECK-NEXT: return
func.func @pack_resource() -> !mp.packed<1x2xf16, panel16_v1> {
  %w = arith.constant dense_resource<one_and_infinity> : tensor<1x2xf32>
  %0 = mp.pack_weights %w : tensor<1x2xf32> -> !mp.packed<1x2xf16, panel16_v1>
  return %0 : !mp.packed<1x2xf16, panel16_v1>
}

// CHECK-LABEL: @pack_without_data
// CHECK-COUNT-3: mp.pack_weights
!row = !mp.packed<1x4xf16, panel16_v1>
func.func @pack_without_data(%w: tensor<1x4xf32>) -> (!row, !row, !row) {
  %elided = arith.constant dense_resource<__elided__> : tensor<1x4xf32>
  %short = arith.constant dense_resource<one_and_infinity> : tensor<1x4xf32>
  %0 = mp.pack_weights %w : tensor<1x4xf32> -> !row
  %1 = mp.pack_weights %elided : tensor<1x4xf32> -> !row
  %2 = mp.pack_weights %short : tensor<1x4xf32> -> !row
  return %0, %1, %2 : !row, !row, !row
}

// CHECK-LABEL: @unpack_constant
// CHECK-NEXT: %[[W:.*]] = arith.constant dense<2.048000e+03> : tensor<1x4xf16>
// CHECK-NEXT: return %[[W]]
func.func @unpack_constant() -> tensor<1x4xf16> {
  %w = arith.constant dense<2049.0> : tensor<1x4xf32>
  %p = mp.pack_weights %w : tensor<1x4xf32> -> !row
  %0 = mp.unpack_weights %p : !row -> tensor<1x4xf16>
  return %0 : tensor<1x4xf16>
}

// Folding would lose the warning.
// CHECK-LABEL: @unpack_clamped_constant
// CHECK-NEXT: mp.packed_constant clamped 4
// CHECK-NEXT: mp.unpack_weights
func.func @unpack_clamped_constant() -> tensor<1x4xf16> {
  %p = mp.packed_constant clamped 4 dense<65504.0> : tensor<1x4xf16> -> !row
  %0 = mp.unpack_weights %p : !row -> tensor<1x4xf16>
  return %0 : tensor<1x4xf16>
}

// A constant cannot have a dynamic type.
// CHECK-LABEL: @unpack_to_dynamic_type
// CHECK: mp.unpack_weights
func.func @unpack_to_dynamic_type() -> tensor<?x4xf16> {
  %p = mp.packed_constant dense<1.0> : tensor<1x4xf16> -> !row
  %0 = mp.unpack_weights %p : !row -> tensor<?x4xf16>
  return %0 : tensor<?x4xf16>
}

// Even in its own type, packing clamps infinities.
// CHECK-LABEL: @round_trip_is_not_identity
// CHECK-NEXT: mp.pack_weights
// CHECK-NEXT: mp.unpack_weights
func.func @round_trip_is_not_identity(%w: tensor<1x4xf16>) -> tensor<1x4xf16> {
  %p = mp.pack_weights %w : tensor<1x4xf16> -> !row
  %0 = mp.unpack_weights %p : !row -> tensor<1x4xf16>
  return %0 : tensor<1x4xf16>
}

// CHECK-LABEL: @packed_dim
// CHECK-DAG: %[[K:.*]] = arith.constant 4 : index
// CHECK-DAG: %[[ROWS:.*]] = arith.constant 17 : index
// CHECK-DAG: %[[N:.*]] = mp.packed_dim %arg0, 0
// CHECK: return %[[N]], %[[K]], %[[ROWS]]
!rows = !mp.packed<?x4xf16, panel16_v1>
func.func @packed_dim(%p: !rows) -> (index, index, index) {
  %constant = mp.packed_constant dense<1.0> : tensor<17x4xf16> -> !rows
  %0 = mp.packed_dim %p, 0 : !rows
  %1 = mp.packed_dim %p, 1 : !rows
  %2 = mp.packed_dim %constant, 0 : !rows
  return %0, %1, %2 : index, index, index
}

{-#
  dialect_resources: {
    builtin: { one_and_infinity: "0x040000000000803F0000807F" }
  }
#-}
