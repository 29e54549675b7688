// RUN: mp-opt %s --mp-form-contractions=fixed-orders --verify-diagnostics --mlir-print-local-scope | FileCheck %s

#all = affine_map<(n, g, i) -> (n, g, i)>
#group = affine_map<(n, g, i) -> (n, g)>
#same = affine_map<(i, j) -> (i, j)>
#map = {indexing_maps = [#same, #same], iterator_types = ["parallel", "parallel"]}
#x = affine_map<(m, n, k) -> (m, k)>
#w = affine_map<(m, n, k) -> (n, k)>
#y = affine_map<(m, n, k) -> (m, n)>
!x = tensor<?x64xf32>
!w = tensor<48x64xf32>
!y = tensor<?x48xf32>

// CHECK-LABEL: @groups
// CHECK-NOT:   linalg
// CHECK:       mpk.contract ins(%arg0, %arg1, %arg2, %arg3 :
// CHECK-SAME:    -> (d0, d2)>, {{.*}} -> (d1, d2)>, {{.*}} -> (d1, d2 floordiv 32)>, {{.*}} rhs {
// CHECK-NEXT:  ^bb0(%{{.*}}: i8, %{{.*}}: f32):
// CHECK-NEXT:    arith.sitofp
// CHECK-NEXT:    arith.mulf
func.func @groups(%x: !x, %codes: tensor<48x64xi8>, %scales: tensor<48x2xf32>, %init: !y) -> !y {
  %g = tensor.expand_shape %codes [[0], [1, 2]] output_shape [48, 2, 32] : tensor<48x64xi8> into tensor<48x2x32xi8>
  %e = tensor.empty() : tensor<48x2x32xf32>
  %d = linalg.generic {indexing_maps = [#group, #all, #all], iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%scales, %g : tensor<48x2xf32>, tensor<48x2x32xi8>) outs(%e : tensor<48x2x32xf32>) {
  ^bb0(%scale: f32, %code: i8, %old: f32):
    %number = arith.sitofp %code : i8 to f32
    %weight = arith.mulf %scale, %number : f32
    linalg.yield %weight : f32
  } -> tensor<48x2x32xf32>
  %w = tensor.collapse_shape %d [[0], [1, 2]] : tensor<48x2x32xf32> into !w
  %y = linalg.matmul indexing_maps = [#x, #w, #y] ins(%x, %w : !x, !w) outs(%init : !y) -> !y
  return %y : !y
}

// CHECK-LABEL: @shared
// CHECK:       linalg.abs
func.func @shared(%x: !x, %v: !w, %init: !y) -> (!y, !w) {
  %e = tensor.empty() : !w
  // expected-remark @+1 {{this operand of a contraction is materialized, as it has other users}}
  %w = linalg.abs ins(%v : !w) outs(%e : !w) -> !w
  %y = linalg.matmul indexing_maps = [#x, #w, #y] ins(%x, %w : !x, !w) outs(%init : !y) -> !y
  return %y, %w : !y, !w
}

// CHECK-LABEL: @costly
// CHECK:       linalg.exp
func.func @costly(%x: !x, %v: !w, %init: !y) -> !y {
  %e = tensor.empty() : !w
  // expected-remark @+1 {{as it costs too much to compute for each block}}
  %w = linalg.exp ins(%v : !w) outs(%e : !w) -> !w
  %y = linalg.matmul indexing_maps = [#x, #w, #y] ins(%x, %w : !x, !w) outs(%init : !y) -> !y
  return %y : !y
}

// Packed int4 with every choice spelled the other way.
// CHECK-LABEL: @respelled
// CHECK-NOT:   linalg
// CHECK:       mpk.contract {{.*}}field_bits = 4 {{.*}} scale_group = 32
func.func @respelled(%x: !x, %words: tensor<3x8x16xi32>, %scales: tensor<3x2x16xf32>, %init: !y) -> !y {
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %c7 = arith.constant 7 : index
  %c15 = arith.constant 15 : index
  %c32 = arith.constant 32 : index
  %two = arith.constant 2 : i32
  %e = tensor.empty() : !w
  %w = linalg.generic {indexing_maps = [#same], iterator_types = ["parallel", "parallel"]} outs(%e : !w) {
  ^bb0(%old: f32):
    %n = linalg.index 0 : index
    %k = linalg.index 1 : index
    %panel = arith.shrui %n, %c4 : index
    %lane = arith.andi %c15, %n : index
    %row = arith.shrsi %k, %c3 : index
    %group = arith.divsi %k, %c32 : index
    %word = tensor.extract %words[%panel, %row, %lane] : tensor<3x8x16xi32>
    %place = arith.andi %k, %c7 : index
    %narrow = arith.index_cast %place : index to i32
    %shift = arith.shli %narrow, %two : i32
    %shifted = arith.shrsi %word, %shift : i32
    %code = arith.trunci %shifted : i32 to i4
    %wide = arith.extsi %code : i4 to i16
    %number = arith.sitofp %wide : i16 to f32
    %scale = tensor.extract %scales[%panel, %group, %lane] : tensor<3x2x16xf32>
    %weight = arith.mulf %scale, %number fastmath<reassoc> : f32
    linalg.yield %weight : f32
  } -> !w
  %y = linalg.matmul indexing_maps = [#x, #w, #y] ins(%x, %w : !x, !w) outs(%init : !y) -> !y
  return %y : !y
}

// CHECK-LABEL: @narrow_sum
// CHECK-NOT:   mpk.contract
func.func @narrow_sum(%x: tensor<4x8xi8>, %w: tensor<8x4xi8>, %init: tensor<4x4xi16>) -> tensor<4x4xi16> {
  // expected-remark @+1 {{this product misses the contraction kernel, as its accumulator is not i32}}
  %y = linalg.matmul ins(%x, %w : tensor<4x8xi8>, tensor<8x4xi8>) outs(%init : tensor<4x4xi16>) -> tensor<4x4xi16>
  return %y : tensor<4x4xi16>
}
