// RUN: mp-opt %s --mp-to-linalg --canonicalize | FileCheck %s --implicit-check-not '= mp.'
// RUN: mp-opt %s --mp-to-linalg --mp-form-contractions | FileCheck %s --check-prefix=FUSED --implicit-check-not linalg.generic

// CHECK-LABEL: func @requantized(
// CHECK:         cf.assert {{.*}}overflow
// CHECK:         arith.extui {{.*}} : i8 to i32
// CHECK:         arith.subi
// CHECK:         arith.extsi {{.*}} : i8 to i32
// CHECK:         arith.muli
// CHECK:         arith.sitofp
// FUSED-LABEL: func @requantized(
// FUSED:         mpk.contract {{.*}}lhs_unsigned
// FUSED:           mpk.yield {{.*}} : i8
func.func @requantized(%a: tensor<?x?xi8>, %b: tensor<?x4xi8>, %za: i8, %s: f32) -> tensor<?x4xi8> {
  %c = mp.quantized_matmul %a, %b acc i32 unsigned_a a_zero_point(%za : i8) scale(%s : f32)
      rounding nearest_even : tensor<?x?xi8>, tensor<?x4xi8> -> tensor<?x4xi8>
  return %c : tensor<?x4xi8>
}

// A K that is safe for any zero point needs no guard.
// CHECK-LABEL: func @short_sum(
// CHECK-NOT:     cf.assert
// CHECK:         return
func.func @short_sum(%a: tensor<1x4x8x32xi8>, %b: tensor<1x4x32x8xi8>, %za: i8) -> tensor<1x4x8x8xi32> {
  %c = mp.quantized_matmul %a, %b acc i32 a_zero_point(%za : i8)
      : tensor<1x4x8x32xi8>, tensor<1x4x32x8xi8> -> tensor<1x4x8x8xi32>
  return %c : tensor<1x4x8x8xi32>
}

!nibbles = !mp.packed<32x256xi4, word16_v1, group 128>

// CHECK-LABEL: func @weights(
// CHECK-SAME:    tensor<2x32x16xi32> {{.*}} tensor<2x2x16xf32>
// CHECK:         arith.trunci {{.*}} : i32 to i4
// CHECK:         arith.mulf {{.*}} fastmath<reassoc>
// FUSED-LABEL: func @weights(
// FUSED:         mpk.contract {{.*}}field_bits = 4 {{.*}}scale_group = 128
func.func @weights(%x: tensor<?x256xf32>, %w: !nibbles) -> tensor<?x32xf32> {
  %y = mp.linear %x, %w acc f32 : tensor<?x256xf32>, !nibbles -> tensor<?x32xf32>
  return %y : tensor<?x32xf32>
}
