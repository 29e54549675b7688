// RUN: mp-opt %s --mp-isolate-contractions=fixed-orders | FileCheck %s

// CHECK-LABEL: func @masked_difference_and_maximum
//       CHECK: %[[SUM:.+]] = linalg.generic
//       CHECK: ^bb0(%[[X:.+]]: f32, %[[KEEP:.+]]: i1, %{{.+}}: f32, %[[ACC:.+]]: f32):
//  CHECK-NEXT:   %[[MINUS:.+]] = arith.negf %[[X]]
//       CHECK:   %[[TERM:.+]] = arith.select %[[KEEP]], %[[MINUS]],
//  CHECK-NEXT:   arith.addf %[[ACC]], %[[TERM]]
//  CHECK-NEXT:   linalg.yield
//       CHECK: %[[MAX:.+]] = linalg.generic
//  CHECK-NEXT: ^bb0
//  CHECK-NEXT:   arith.maximumf
//  CHECK-NEXT:   linalg.yield
//       CHECK: return %[[SUM]], %[[MAX]]
func.func @masked_difference_and_maximum(%x: tensor<?xf32>, %mask: tensor<?xi1>, %init: tensor<f32>)
    -> (tensor<f32>, tensor<f32>) {
  %y:2 = linalg.generic {
      indexing_maps = [affine_map<(k) -> (k)>, affine_map<(k) -> (k)>,
                       affine_map<(k) -> ()>, affine_map<(k) -> ()>],
      iterator_types = ["reduction"]}
      ins(%x, %mask : tensor<?xf32>, tensor<?xi1>) outs(%init, %init : tensor<f32>, tensor<f32>) {
  ^bb0(%element: f32, %keep: i1, %sum: f32, %max: f32):
    %less = arith.subf %sum, %element : f32
    %next = arith.select %keep, %less, %sum : f32
    %larger = arith.maximumf %max, %element : f32
    linalg.yield %next, %larger : f32, f32
  } -> (tensor<f32>, tensor<f32>)
  return %y#0, %y#1 : tensor<f32>, tensor<f32>
}
