// RUN: mp-opt %s --mp-lower-to-loops --verify-diagnostics | FileCheck %s --implicit-check-not=linalg

// CHECK-LABEL:   @loops
// CHECK-COUNT-2: scf.for
func.func @loops(%x: memref<?xf32>, %value: f32) {
  linalg.fill ins(%value : f32) outs(%x : memref<?xf32>)
  // expected-remark @below {{this op fits no kernel family, and runs as plain loops on one thread}}
  linalg.abs ins(%x : memref<?xf32>) outs(%x : memref<?xf32>)
  return
}
