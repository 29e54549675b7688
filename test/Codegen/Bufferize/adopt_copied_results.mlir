// RUN: mp-opt %s --mp-adopt-result-buffers | FileCheck %s

// After bufferization, a temporary that takes several steps to fill.
// CHECK-LABEL: @padded
// CHECK-NOT:   memref.alloc
// CHECK:       linalg.fill {{.*}} outs(%arg2
// CHECK:       memref.subview %arg2
// CHECK:       memref.copy %arg0
// CHECK-NEXT:  return
func.func @padded(%x: memref<2x2xf32>, %value: f32, %y: memref<4x4xf32, strided<[?, 1]>>)
    attributes {mpk.kernel = (tensor<2x2xf32>, f32) -> tensor<4x4xf32>} {
  %all = memref.alloc() : memref<4x4xf32>
  linalg.fill ins(%value : f32) outs(%all : memref<4x4xf32>)
  %inner = memref.subview %all[1, 1] [2, 2] [1, 1] : memref<4x4xf32> to memref<2x2xf32, strided<[4, 1], offset: 5>>
  memref.copy %x, %inner : memref<2x2xf32> to memref<2x2xf32, strided<[4, 1], offset: 5>>
  memref.copy %all, %y : memref<4x4xf32> to memref<4x4xf32, strided<[?, 1]>>
  return
}

// CHECK-LABEL: @reshaped
// CHECK:       %[[FLAT:.*]] = scf.if
// CHECK:         memref.reinterpret_cast %arg1
// CHECK:       else
// CHECK:         memref.alloc
// CHECK:       linalg.fill {{.*}} outs(%[[FLAT]]
// CHECK:       scf.if
// CHECK-NEXT:    memref.copy
func.func @reshaped(%value: f32, %y: memref<4x4xf32, strided<[?, 1]>>)
    attributes {mpk.kernel = (f32) -> tensor<4x4xf32>} {
  %flat = memref.alloc() : memref<16xf32>
  linalg.fill ins(%value : f32) outs(%flat : memref<16xf32>)
  %square = memref.expand_shape %flat [[0, 1]] output_shape [4, 4] : memref<16xf32> into memref<4x4xf32>
  memref.copy %square, %y : memref<4x4xf32> to memref<4x4xf32, strided<[?, 1]>>
  return
}

// A call that fails must leave the result as it was.
// CHECK-LABEL: @before_a_guard
// CHECK:       memref.alloc
// CHECK:       cf.assert
// CHECK-NEXT:  memref.copy
func.func @before_a_guard(%flag: memref<i1>, %value: f32, %y: memref<4xf32>)
    attributes {mpk.kernel = (tensor<i1>, f32) -> tensor<4xf32>} {
  %all = memref.alloc() : memref<4xf32>
  linalg.fill ins(%value : f32) outs(%all : memref<4xf32>)
  %holds = memref.load %flag[] : memref<i1>
  cf.assert %holds, "the flag must be set"
  memref.copy %all, %y : memref<4xf32> to memref<4xf32>
  return
}
