// RUN: mp-opt %s --mp-to-linalg --cse --mlir-print-local-scope | FileCheck %s

// The terms are in the order (kh, kw, c), though the channels come first.
// CHECK-LABEL: @channels_first
// CHECK: %[[PADDED:.*]] = tensor.pad %arg0 low[0, 0, 1, 0] high[0, 0, 2, 3]
// CHECK: %[[SUM:.*]] = linalg.generic
// CHECK-SAME: (d0, d6, d2 * 2 + d4, d3 + d5 * 3)>
// CHECK-SAME: (d1, d6, d4, d5)>
// CHECK-SAME: (d0, d1, d2, d3)>
// CHECK-SAME: ins(%[[PADDED]], %arg1 :
// CHECK-COUNT-2: arith.extf
// CHECK: linalg.generic {{.*}} -> (d1)>{{.*}} ins(%[[SUM]], %arg2 :
// CHECK: arith.addf
// CHECK: arith.maximumf
// CHECK: arith.truncf
func.func @channels_first(%x: tensor<1x4x8x8xf16>, %w: tensor<6x4x3x2xf16>, %b: tensor<6xf32>)
    -> tensor<1x6x5x8xf16> {
  %0 = mp.conv %x, %w, %b acc f32 stride [2, 1] padding [1, 2, 0, 3] dilation [1, 3] activation relu
      : tensor<1x4x8x8xf16>, tensor<6x4x3x2xf16>, tensor<6xf32> -> tensor<1x6x5x8xf16>
  return %0 : tensor<1x6x5x8xf16>
}

// The epilogue keeps the loop over groups, so that it fuses with the sum.
// CHECK-LABEL: @packed_groups
// CHECK: tensor.expand_shape %arg0 {{.*}} into tensor<1x9x2x4xf32>
// CHECK: tensor.expand_shape {{.*}} tensor<6x12xf32> into tensor<2x3x3x4xf32>
// CHECK: %[[BIAS:.*]] = tensor.expand_shape %arg3 {{.*}} into tensor<2x3xf32>
// CHECK: %[[SUM:.*]] = linalg.generic {{.*}} (d0, d1 + d4, d2, d5)>{{.*}} (d2, d3, d4, d5)>
// CHECK: %[[Y:.*]] = linalg.generic {{.*}} ins(%[[SUM]], %[[BIAS]] :
// CHECK: tensor.collapse_shape %[[Y]] {{.*}} into tensor<1x7x6xf32>
func.func @packed_groups(%x: tensor<1x9x8xf32>, %w: !mp.packed<6x12xf32, panel16_v1>,
                         %b: tensor<6xf32>) -> tensor<1x7x6xf32> {
  %0 = mp.conv %x, %w, %b acc f32 kernel [3] groups 2 channels_last
      : tensor<1x9x8xf32>, !mp.packed<6x12xf32, panel16_v1>, tensor<6xf32> -> tensor<1x7x6xf32>
  return %0 : tensor<1x7x6xf32>
}

// CHECK-LABEL: @depthwise
// CHECK-NOT: tensor.expand_shape
// CHECK: tensor.collapse_shape %arg1 {{.*}} into tensor<8x3xf32>
// CHECK: linalg.generic {{.*}} (d0, d1, d2 + d3)>{{.*}} (d1, d3)>
// CHECK-NOT: tensor.collapse_shape
// CHECK: return
func.func @depthwise(%x: tensor<1x8x9xf32>, %w: tensor<8x1x3xf32>) -> tensor<1x8x7xf32> {
  %0 = mp.conv %x, %w acc f32 groups 8 : tensor<1x8x9xf32>, tensor<8x1x3xf32> -> tensor<1x8x7xf32>
  return %0 : tensor<1x8x7xf32>
}

// CHECK-LABEL: @integers
// CHECK: cf.assert {{.*}} "mp.conv: filter reads ? channels, but input has ? channels
// CHECK: cf.assert {{.*}} "mp.conv: a kernel of size 3 with dilation 1 does not fit the width
// CHECK: cf.assert {{.*}} "mp.conv: the sum could overflow: K is ?
// CHECK: tensor.pad %arg0
// CHECK: tensor.yield %arg2 : i8
// CHECK: linalg.generic
// CHECK: arith.extui
// CHECK-NEXT: arith.subi
// CHECK-NEXT: arith.extsi
// CHECK-NEXT: arith.muli
func.func @integers(%x: tensor<?x?x?xi8>, %w: tensor<?x?x3xi8>, %z: i8) -> tensor<?x?x?xi32> {
  %0 = mp.conv %x, %w acc i32 padding [1, 1] unsigned_input input_zero_point(%z : i8)
      : tensor<?x?x?xi8>, tensor<?x?x3xi8> -> tensor<?x?x?xi32>
  return %0 : tensor<?x?x?xi32>
}

// CHECK-LABEL: @flatten
// CHECK: %[[LAST:.*]] = linalg.transpose ins(%arg0 {{.*}} permutation = [0, 2, 3, 1]
// CHECK: tensor.collapse_shape %[[LAST]] {{\[}}[0], [1, 2, 3]]
func.func @flatten(%w: tensor<?x?x3x3xf32>) -> tensor<?x?xf32> {
  %0 = mp.flatten_filter %w : tensor<?x?x3x3xf32> -> tensor<?x?xf32>
  return %0 : tensor<?x?xf32>
}
