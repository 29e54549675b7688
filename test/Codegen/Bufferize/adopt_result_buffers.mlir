// RUN: mp-opt %s --mp-make-kernels --canonicalize --mp-adopt-result-buffers | FileCheck %s

// CHECK-LABEL: func @built_in_place(
// CHECK-SAME:    %[[OUT:[a-z0-9]+]]: memref<1xf32
// CHECK-NOT:     memref.alloc
// CHECK:         memref.store {{.*}}, %[[OUT]][
// CHECK-NOT:     materialize_in_destination
func.func @built_in_place(%x: f32) -> tensor<1xf32> {
  %c0 = arith.constant 0 : index
  %buffer = memref.alloc() : memref<1xf32>
  memref.store %x, %buffer[%c0] : memref<1xf32>
  %result = bufferization.to_tensor %buffer restrict writable : memref<1xf32> to tensor<1xf32>
  return %result : tensor<1xf32>
}
