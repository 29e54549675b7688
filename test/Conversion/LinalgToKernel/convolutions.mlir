// RUN: mp-opt %s --split-input-file --mp-isolate-contractions=fixed-orders --mp-form-contractions=fixed-orders \
// RUN:   --verify-diagnostics --mlir-print-local-scope | FileCheck %s --implicit-check-not=tensor.pad

// As torch-mlir writes it. The rows are (h, w), the column is f, and the taps follow k.
// CHECK-LABEL: @padded
// CHECK:       %[[FILTER:.*]] = tensor.collapse_shape %arg1 {{.*}} into tensor<20x72xf32>
// CHECK:       mpk.contract ins(%arg0, %[[FILTER]], %arg2 : {{.*}} size_k %c72 padding(%{{.*}} : f32)
// CHECK-SAME:    dest_map = affine_map<(d0, d1, d2) -> (0, d2, d0, d1)>
// CHECK-SAME:    loop_sizes = affine_map<() -> (5, 5, 20, 8, 3, 3)>
// CHECK-SAME:    -> (0, d4, d0 * 2 + d5 - 1, d1 * 2 + d6 - 1)>, {{.*}} -> (d2, d3)>, {{.*}} -> (d2)>
// CHECK:         arith.addf
// CHECK-NEXT:    math.absf
!y = tensor<1x20x5x5xf32>
func.func @padded(%x: tensor<1x8x9x9xf32>, %w: tensor<20x8x3x3xf32>, %bias: tensor<20xf32>) -> !y {
  %zero = arith.constant 0.0 : f32
  %p = tensor.pad %x low[0, 0, 1, 1] high[0, 0, 1, 1] {
  ^bb0(%n: index, %c: index, %i: index, %j: index):
    tensor.yield %zero : f32
  } : tensor<1x8x9x9xf32> to tensor<1x8x11x11xf32>
  %e = tensor.empty() : !y
  %init = linalg.broadcast ins(%bias : tensor<20xf32>) outs(%e : !y) dimensions = [0, 2, 3]
  %s = linalg.conv_2d_nchw_fchw {strides = dense<2> : vector<2xi64>}
      ins(%p, %w : tensor<1x8x11x11xf32>, tensor<20x8x3x3xf32>) outs(%init : !y) -> !y
  %y = linalg.abs ins(%s : !y) outs(%e : !y) -> !y
  return %y : !y
}

// -----

// Groups are a batch, and the reshapes around them become maps.
// CHECK-LABEL: @groups
// CHECK:       %[[Y:.*]] = mpk.contract ins(%arg0,
// CHECK-SAME:    dest_map = affine_map<(d0, d1, d2, d3) -> (0, d0 * 6 + d3, d1, d2)>
// CHECK-SAME:    -> (0, d0 * 4 + d5, d1 + d6, d2 + d7)>
// CHECK:       return %[[Y]]
!s = tensor<1x2x6x7x7xf32>
func.func @groups(%x: tensor<1x8x9x9xf32>, %w: tensor<2x6x4x3x3xf32>, %init: !s) -> tensor<1x12x7x7xf32> {
  %g = tensor.expand_shape %x [[0], [1, 2], [3], [4]] output_shape [1, 2, 4, 9, 9]
      : tensor<1x8x9x9xf32> into tensor<1x2x4x9x9xf32>
  %s = linalg.conv_2d_ngchw_gfchw ins(%g, %w : tensor<1x2x4x9x9xf32>, tensor<2x6x4x3x3xf32>) outs(%init : !s) -> !s
  %y = tensor.collapse_shape %s [[0], [1, 2], [3], [4]] : !s into tensor<1x12x7x7xf32>
  return %y : tensor<1x12x7x7xf32>
}

// -----

// The image of a depthwise convolution varies along N. Its zero points are prologues.
// CHECK-LABEL: @depthwise
// CHECK:       mpk.contract {{.*}} -> (0, d0 + d4, d1 + d5, d2)>, {{.*}} -> (d3, d2)>{{.*}} lhs {
// CHECK:         arith.subi %{{.*}}, %arg2
// CHECK:       } rhs {
// CHECK:         arith.subi %{{.*}}, %arg3
!y = tensor<1x7x7x16xi32>
func.func @depthwise(%x: tensor<1x9x9x16xi8>, %w: tensor<3x3x16xi8>, %zx: i32, %zw: i32, %init: !y) -> !y {
  %y = linalg.depthwise_conv_2d_nhwc_hwc_q
      ins(%x, %w, %zx, %zw : tensor<1x9x9x16xi8>, tensor<3x3x16xi8>, i32, i32) outs(%init : !y) -> !y
  return %y : !y
}

// -----

// One filter would fill one lane, so each line of the result is a GEMV.
// CHECK-LABEL: @one_filter
// CHECK-NOT:   dest_map
// CHECK:       -> (d0 + d2 floordiv 3, d1 + d2 mod 3)>
func.func @one_filter(%x: tensor<9x40xf32>, %w: tensor<3x3xf32>, %init: tensor<7x38xf32>) -> tensor<7x38xf32> {
  %y = linalg.conv_2d ins(%x, %w : tensor<9x40xf32>, tensor<3x3xf32>) outs(%init : tensor<7x38xf32>) -> tensor<7x38xf32>
  return %y : tensor<7x38xf32>
}

// -----

#image = affine_map<(w, f, j, c) -> (w + j, c)>
#backward = affine_map<(w, f, j, c) -> (w - j + 2, c)>
#filter = affine_map<(w, f, j, c) -> (j, c, f)>
#result = affine_map<(w, f, j, c) -> (w, f)>
#conv = {indexing_maps = [#image, #filter, #result], iterator_types = ["parallel", "parallel", "reduction", "reduction"]}
#flipped = {indexing_maps = [#backward, #filter, #result], iterator_types = ["parallel", "parallel", "reduction", "reduction"]}
!x = tensor<9x4xf32>
!w = tensor<3x4x8xf32>
!y = tensor<7x8xf32>

// What a host has fused into the body is computed once for each element of the image.
// CHECK-LABEL: @fused
// CHECK:       %[[IMAGE:.*]] = linalg.generic {{.*}} outs(%{{.*}} : tensor<9x4xf32>)
// CHECK:         math.exp
// CHECK:       mpk.contract ins(%[[IMAGE]], {{.*}}dest_map
func.func @fused(%x: !x, %w: !w, %init: !y) -> !y {
  %y = linalg.generic #conv ins(%x, %w : !x, !w) outs(%init : !y) {
  ^bb0(%a: f32, %b: f32, %acc: f32):
    %e = math.exp %a : f32
    %p = arith.mulf %e, %b : f32
    %s = arith.addf %acc, %p : f32
    linalg.yield %s : f32
  } -> !y
  return %y : !y
}

// CHECK-LABEL: @flipped
// CHECK:       mpk.contract
// CHECK-NOT:   dest_map
func.func @flipped(%x: !x, %w: !w, %init: !y) -> !y {
  // expected-remark @+1 {{this convolution gathers its image, as an index of its image is not a positive multiple}}
  %y = linalg.generic #flipped ins(%x, %w : !x, !w) outs(%init : !y) {
  ^bb0(%a: f32, %b: f32, %acc: f32):
    %p = arith.mulf %a, %b : f32
    %s = arith.addf %acc, %p : f32
    linalg.yield %s : f32
  } -> !y
  return %y : !y
}

// CHECK-LABEL: @maximum
// CHECK-NOT:   mpk.contract
func.func @maximum(%x: !x, %w: !w, %init: !y) -> !y {
  // expected-remark @+1 {{this convolution misses the contraction kernel, as its body does not add to the accumulator}}
  %y = linalg.generic #conv ins(%x, %w : !x, !w) outs(%init : !y) {
  ^bb0(%a: f32, %b: f32, %acc: f32):
    %p = arith.mulf %a, %b : f32
    %s = arith.maximumf %acc, %p : f32
    linalg.yield %s : f32
  } -> !y
  return %y : !y
}

// -----

// With the channels innermost in the sum but not in the filter, K has no runs. N gets them.
// CHECK-LABEL: @scattered
// CHECK:       %[[FILTER:.*]] = linalg.transpose {{.*}} outs(%{{.*}} : tensor<12x8xf32>)
// CHECK:       mpk.contract ins(%arg0, %[[FILTER]],
!y = tensor<7x8xf32>
func.func @scattered(%x: tensor<9x4xf32>, %w: tensor<8x4x3xf32>, %init: !y) -> !y {
  %y = linalg.generic {iterator_types = ["parallel", "parallel", "reduction", "reduction"], indexing_maps = [
      affine_map<(w, f, j, c) -> (w + j, c)>, affine_map<(w, f, j, c) -> (f, c, j)>, affine_map<(w, f, j, c) -> (w, f)>]}
      ins(%x, %w : tensor<9x4xf32>, tensor<8x4x3xf32>) outs(%init : !y) {
  ^bb0(%a: f32, %b: f32, %acc: f32):
    %p = arith.mulf %a, %b : f32
    %s = arith.addf %acc, %p : f32
    linalg.yield %s : f32
  } -> !y
  return %y : !y
}
