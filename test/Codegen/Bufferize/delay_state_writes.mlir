// RUN: mp-opt %s --mp-delay-state-writes | FileCheck %s

// CHECK-LABEL: func @behind_a_guard(
// CHECK-NEXT:    memref.load %arg1
// CHECK-NEXT:    cf.assert
// CHECK-NEXT:    memref.store
// CHECK-NEXT:    memref.load %arg0
// CHECK-NEXT:    arith.addi
func.func @behind_a_guard(%state: memref<i32>, %other: memref<i1>, %x: i32) -> i32 {
  memref.store %x, %state[] : memref<i32>
  %new = memref.load %state[] : memref<i32>
  %twice = arith.addi %new, %new : i32
  %holds = memref.load %other[] : memref<i1>
  cf.assert %holds, "must hold"
  return %twice : i32
}

// CHECK-LABEL: func @inside_a_branch(
// CHECK-NEXT:    scf.if
// CHECK-NEXT:      cf.assert
// CHECK-NEXT:      memref.store
func.func @inside_a_branch(%state: memref<i32>, %x: i32, %taken: i1, %holds: i1) {
  scf.if %taken {
    memref.store %x, %state[] : memref<i32>
    cf.assert %holds, "must hold"
  }
  return
}

// CHECK-LABEL: func @guard_reads_the_write(
// CHECK:         memref.store
// CHECK:         cf.assert
func.func @guard_reads_the_write(%state: memref<i1>, %other: memref<i1>, %x: i1) {
  memref.store %x, %state[] : memref<i1>
  %either = arith.select %x, %state, %other : memref<i1>
  %holds = memref.load %either[] : memref<i1>
  cf.assert %holds, "must hold"
  return
}

// CHECK-LABEL: func @guard_reads_only_a_size(
// CHECK:         memref.dim %arg0
// CHECK:         cf.assert
// CHECK-NEXT:    memref.store
func.func @guard_reads_only_a_size(%state: memref<?xf32>, %x: f32, %n: index) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  memref.store %x, %state[%c0] : memref<?xf32>
  %new = bufferization.to_tensor %state restrict : memref<?xf32> to tensor<?xf32>
  %twice = linalg.add ins(%new, %new : tensor<?xf32>, tensor<?xf32>) outs(%new : tensor<?xf32>) -> tensor<?xf32>
  %size = tensor.dim %twice, %c0 : tensor<?xf32>
  %holds = arith.cmpi eq, %size, %n : index
  cf.assert %holds, "must hold"
  return %twice : tensor<?xf32>
}
