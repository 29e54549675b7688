// RUN: mp-opt %s --mp-keep-destinations --one-shot-bufferize --canonicalize | FileCheck %s

// CHECK-LABEL: func.func @every_other(
// CHECK:         memref.copy
// CHECK:         linalg.generic
// CHECK-NOT:     unrealized_conversion_cast
func.func @every_other(%x: tensor<4xf32>, %init: tensor<8xf32>) -> tensor<8xf32> {
  %0 = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (2 * i)>], iterator_types = ["parallel"]}
      ins(%x : tensor<4xf32>) outs(%init : tensor<8xf32>) {
  ^bb0(%element: f32, %old: f32):
    linalg.yield %element : f32
  } -> tensor<8xf32>
  return %0 : tensor<8xf32>
}

// CHECK-LABEL: func.func @last_of_maybe_none(
// CHECK:         memref.copy
func.func @last_of_maybe_none(%x: tensor<4x?xf32>, %init: tensor<4xf32>) -> tensor<4xf32> {
  %0 = linalg.reduce ins(%x : tensor<4x?xf32>) outs(%init : tensor<4xf32>) dimensions = [1]
    (%element: f32, %old: f32) { linalg.yield %element : f32 }
  return %0 : tensor<4xf32>
}

// CHECK-LABEL: func.func @last_of_three(
// CHECK-NOT:     memref.copy
func.func @last_of_three(%x: tensor<4x3xf32>, %init: tensor<4xf32>) -> tensor<4xf32> {
  %0 = linalg.reduce ins(%x : tensor<4x3xf32>) outs(%init : tensor<4xf32>) dimensions = [1]
    (%element: f32, %old: f32) { linalg.yield %element : f32 }
  return %0 : tensor<4xf32>
}
