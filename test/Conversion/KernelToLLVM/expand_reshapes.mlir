// RUN: mp-opt %s --mp-expand-reshapes --canonicalize | FileCheck %s

// CHECK: memref.reinterpret_cast {{.*}} sizes: [%arg1, %arg2], strides: [%arg2, 1]
func.func @f(%x: memref<?xf32>, %m: index, %n: index) -> memref<?x?xf32> {
  %y = memref.expand_shape %x [[0, 1]] output_shape [%m, %n] : memref<?xf32> into memref<?x?xf32>
  return %y : memref<?x?xf32>
}
