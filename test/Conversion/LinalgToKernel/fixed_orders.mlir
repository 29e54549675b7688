// RUN: mp-opt %s --mp-isolate-contractions=fixed-orders --mp-form-contractions=fixed-orders \
// RUN:   --mp-form-row-programs=fixed-orders --mlir-print-local-scope | FileCheck %s

#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
#column = affine_map<(i, j) -> (j)>
#dots = {indexing_maps = [#all, #all, #row], iterator_types = ["parallel", "reduction"]}
#weighted = {indexing_maps = [#all, #column, #row], iterator_types = ["parallel", "reduction"]}
!m = tensor<4x8xf32>
!v = tensor<4xf32>

// CHECK-LABEL: @dots
// CHECK:       mpk.contract
func.func @dots(%a: !m, %b: !m, %init: !v) -> !v {
  %y = linalg.generic #dots ins(%a, %b : !m, !m) outs(%init : !v) {
  ^bb0(%p: f32, %q: f32, %sum: f32):
    %product = arith.mulf %p, %q : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> !v
  return %y : !v
}

// CHECK-LABEL: @rounded_products_in_any_order
// CHECK:       mpk.reduce addf
func.func @rounded_products_in_any_order(%a: !m, %w: tensor<8xf32>, %init: !v) -> !v {
  %y = linalg.generic #weighted ins(%a, %w : !m, tensor<8xf32>) outs(%init : !v) {
  ^bb0(%p: f32, %q: f32, %sum: f32):
    %product = arith.mulf %p, %q : f32
    %next = arith.addf %sum, %product fastmath<reassoc> : f32
    linalg.yield %next : f32
  } -> !v
  return %y : !v
}

// CHECK-LABEL: @squared_differences
// CHECK:       mpk.reduce addf
func.func @squared_differences(%a: !m, %b: !m, %init: !v) -> !v {
  %y = linalg.generic #dots ins(%a, %b : !m, !m) outs(%init : !v) {
  ^bb0(%p: f32, %q: f32, %sum: f32):
    %difference = arith.subf %p, %q : f32
    %square = arith.mulf %difference, %difference : f32
    %next = arith.addf %sum, %square : f32
    linalg.yield %next : f32
  } -> !v
  return %y : !v
}

// The columns are the contiguous dimension, and the initial value comes last.
// CHECK-LABEL: @middle
// CHECK:       %[[SUMS:.*]] = mpk.rows
// CHECK-SAME:    (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d2)>
// CHECK:         mpk.reduce_rows addf
// CHECK:       mpk.rows ins(%arg1, %[[SUMS]]
func.func @middle(%x: tensor<4x5x8xf32>, %init: !m) -> !m {
  %y = linalg.reduce {arith.addf} ins(%x : tensor<4x5x8xf32>) outs(%init : !m) dimensions = [1]
  return %y : !m
}

// CHECK-LABEL: @inner_two
// CHECK:       mpk.rows
// CHECK-SAME:    (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d0)>
// CHECK:         mpk.reduce_rows addf
func.func @inner_two(%x: tensor<4x5x8xf32>, %init: !v) -> !v {
  %y = linalg.reduce {arith.addf} ins(%x : tensor<4x5x8xf32>) outs(%init : !v) dimensions = [1, 2]
  return %y : !v
}

// A convolution is a contraction, and so takes the blocked order.
// CHECK-LABEL: @window
// CHECK:       mpk.contract
!image = tensor<1x4x12x12xf32>
!filter = tensor<5x4x3x3xf32>
!out = tensor<1x5x10x10xf32>
func.func @window(%x: !image, %w: !filter, %init: !out) -> !out {
  %y = linalg.conv_2d_nchw_fchw ins(%x, %w : !image, !filter) outs(%init : !out) -> !out
  return %y : !out
}
