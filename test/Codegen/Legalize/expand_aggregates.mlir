// RUN: mp-opt %s --mp-expand-aggregates | FileCheck %s --implicit-check-not=linalg.softmax

// CHECK: arith.maxnumf
// CHECK: math.exp
// CHECK: arith.divf
func.func @f(%x: tensor<4x?xf32>) -> tensor<4x?xf32> {
  %y = linalg.softmax dimension(1) ins(%x : tensor<4x?xf32>) outs(%x : tensor<4x?xf32>) -> tensor<4x?xf32>
  return %y : tensor<4x?xf32>
}
