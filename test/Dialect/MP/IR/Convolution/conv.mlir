// RUN: mp-opt %s | mp-opt | FileCheck %s
// RUN: mp-opt %s --resolve-ranked-shaped-type-result-dims --canonicalize \
// RUN: | FileCheck %s --check-prefix=FOLD

// CHECK-LABEL: @clauses
// CHECK: mp.conv %arg0, %arg1 acc i32 kernel [3] stride [2] padding [1, 0] dilation [4] groups 2
// CHECK-SAME: channels_last unsigned_input input_zero_point(%arg2 : i8) activation relu
// CHECK-SAME: : tensor<?x?x8xi8>, !mp.packed<6x12xi8, word16_v1> -> tensor<?x?x6xi32>
func.func @clauses(%x: tensor<?x?x8xi8>, %w: !mp.packed<6x12xi8, word16_v1>, %z: i8)
    -> tensor<?x?x6xi32> {
  %0 = mp.conv %x, %w acc i32 activation relu groups 2 input_zero_point(%z : i8) dilation [4]
      unsigned_input padding [1, 0] channels_last stride [2] kernel [3]
      : tensor<?x?x8xi8>, !mp.packed<6x12xi8, word16_v1> -> tensor<?x?x6xi32>
  return %0 : tensor<?x?x6xi32>
}

// The padding keeps the height, and (20 - 2 * 2 - 1) / 3 + 1 windows fit the width.
// FOLD-LABEL: @sizes
// FOLD-DAG: %[[SIX:.*]] = arith.constant 6 : index
// FOLD-DAG: %[[H:.*]] = tensor.dim %arg0, %c2
// FOLD: return %[[H]], %[[SIX]]
func.func @sizes(%x: tensor<1x4x?x20xf32>, %w: tensor<8x4x3x3xf32>) -> (index, index) {
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %0 = mp.conv %x, %w acc f32 stride [1, 3] padding [1, 1, 0, 0] dilation [1, 2]
      : tensor<1x4x?x20xf32>, tensor<8x4x3x3xf32> -> tensor<?x?x?x?xf32>
  %h = tensor.dim %0, %c2 : tensor<?x?x?x?xf32>
  %v = tensor.dim %0, %c3 : tensor<?x?x?x?xf32>
  return %h, %v : index, index
}

// FOLD-LABEL: @constant_filter
// FOLD-NEXT: mp.packed_constant dense<{{\[}}[1, 4, 2, 5, 3, 6], [7, 10, 8, 11, 9, 12]]>
// FOLD-NEXT: return
func.func @constant_filter() -> !mp.packed<2x6xi8, word16_v1> {
  %w = arith.constant dense<[[[1, 2, 3], [4, 5, 6]], [[7, 8, 9], [10, 11, 12]]]> : tensor<2x2x3xi8>
  %m = mp.flatten_filter %w : tensor<2x2x3xi8> -> tensor<2x6xi8>
  %p = mp.pack_weights %m : tensor<2x6xi8> -> !mp.packed<2x6xi8, word16_v1>
  return %p : !mp.packed<2x6xi8, word16_v1>
}
