// RUN: mp-opt %s --mp-outline-nvvm-kernels | FileCheck %s

// Constants move into the kernel, and other values become its arguments.
// CHECK-LABEL: func.func @"fill it"
// CHECK:         gpu.launch_func @device::@mp_fill_it_pointwise {{.*}} args(%{{[^,]*}} : memref<32xf32>)
// CHECK:       gpu.module @device
// CHECK:         func.func @mp_fill_it_pointwise(%[[OUT:.*]]: memref<32xf32>) {{.*}}gpu.kernel
// CHECK-DAG:       nvvm.read.ptx.sreg.tid.x
// CHECK-DAG:       %[[ONE:.*]] = arith.constant 1.0
// CHECK:           memref.store %[[ONE]], %[[OUT]]
func.func @"fill it"(%out: memref<32xf32>) {
  %c1 = arith.constant 1 : index
  %c32 = arith.constant 32 : index
  %shared = arith.constant 0 : i32
  %one = arith.constant 1.0 : f32
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
      threads(%tx, %ty, %tz) in (%sx = %c32, %sy = %c1, %sz = %c1)
      dynamic_shared_memory_size %shared function(@pointwise) {
    memref.store %one, %out[%tx] : memref<32xf32>
    gpu.terminator
  }
  return
}
