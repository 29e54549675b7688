// RUN: mp-opt %s --mp-form-contractions --mp-bufferize-pipeline | FileCheck %s

// A filter is read in place as a matrix, and copied only in the calls in which it has gaps.
// CHECK-LABEL: @filter
// CHECK:       %[[DENSE:.*]] = scf.if
// CHECK-NEXT:    memref.reinterpret_cast %arg1
// CHECK:       } else {
// CHECK:         memref.copy %arg1
// CHECK:       %[[MATRIX:.*]] = memref.collapse_shape %[[DENSE]]
// CHECK:       mpk.contract ins(%arg0, %[[MATRIX]],
!y = tensor<1x8x7xf32>
func.func @filter(%x: tensor<1x4x9xf32>, %w: tensor<8x4x3xf32>, %init: !y) -> !y {
  %y = linalg.conv_1d_ncw_fcw ins(%x, %w : tensor<1x4x9xf32>, tensor<8x4x3xf32>) outs(%init : !y) -> !y
  return %y : !y
}
