// RUN: mp-opt %s --mp-make-kernels --mp-write-results-in-place | FileCheck %s

// %y is in the memory of result 1. That of result 0 must not hold it as well.

// CHECK-LABEL: @chain(
// CHECK:       %[[SECOND:.*]] = bufferization.to_tensor %arg2 restrict writable
// CHECK:       %[[Y:.*]] = linalg.abs {{.*}} outs(%[[SECOND]] :
// CHECK-NEXT:  linalg.exp {{.*}} outs(%[[Y]] :
func.func @chain(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %empty = tensor.empty() : tensor<4xf32>
  %y = linalg.abs ins(%x : tensor<4xf32>) outs(%empty : tensor<4xf32>) -> tensor<4xf32>
  %z = linalg.exp ins(%y : tensor<4xf32>) outs(%y : tensor<4xf32>) -> tensor<4xf32>
  return %z, %y : tensor<4xf32>, tensor<4xf32>
}

// A cache that grows is copied once, and its new size is known before the call.

// CHECK-LABEL: @concat(
// CHECK:       %[[OUT:.*]] = bufferization.to_tensor %arg2 restrict writable
// CHECK:       %[[FIRST:.*]] = tensor.insert_slice %{{.*}} into %[[OUT]]
// CHECK:       %[[BOTH:.*]] = tensor.insert_slice %{{.*}} into %[[FIRST]]
// CHECK-NOT:   tensor.dim %[[BOTH]]
func.func @concat(%old: tensor<?x4xf32>, %new: tensor<1x4xf32>) -> tensor<?x4xf32> {
  %all = tensor.concat dim(0) %old, %new : (tensor<?x4xf32>, tensor<1x4xf32>) -> tensor<?x4xf32>
  return %all : tensor<?x4xf32>
}
