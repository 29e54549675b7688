// RUN: mp-opt %s --mp-lower-to-loops --verify-diagnostics | FileCheck %s --implicit-check-not=linalg

// CHECK-LABEL:   @loops
// CHECK-COUNT-2: scf.for
func.func @loops(%x: memref<?xf32>, %value: f32) {
  linalg.fill ins(%value : f32) outs(%x : memref<?xf32>)
  // expected-remark @below {{this op fits no kernel family, and runs as plain loops on one thread}}
  linalg.abs ins(%x : memref<?xf32>) outs(%x : memref<?xf32>)
  return
}

// CHECK-LABEL: @reasons
func.func @reasons(%x: memref<?xf32>, %acc: memref<f32>, %a: memref<?xi16>, %narrow: memref<i16>) {
  // expected-remark @below {{it is no contraction, as its body does not add to the accumulator}}
  linalg.reduce { arith.mulf } ins(%x : memref<?xf32>) outs(%acc : memref<f32>) dimensions = [0]
  // expected-remark @below {{it is no contraction, as what it adds is not a product}}
  linalg.reduce { arith.addf } ins(%x : memref<?xf32>) outs(%acc : memref<f32>) dimensions = [0]
  // expected-remark @below {{it is no contraction, as its accumulator is not i32, i64}}
  linalg.dot ins(%a, %a : memref<?xi16>, memref<?xi16>) outs(%narrow : memref<i16>)
  return
}
