// RUN: mp-opt %s --mp-thread-x86-loops | FileCheck %s

// CHECK-LABEL: func @scratch_for_each_thread(
// CHECK:         %[[ROWS:.*]] = memref.alloc({{.*}}) : memref<?x?xf32>
// CHECK:         scf.forall (%[[THREAD:.*]]) in
// CHECK:           scf.while
// CHECK:             memref.atomic_rmw addi
// CHECK:             memref.subview %[[ROWS]][%[[THREAD]], 0]
// CHECK-NOT:     scf.parallel
func.func @scratch_for_each_thread(%n: index, %x: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.parallel (%i) = (%c0) to (%n) step (%c1) {
    %row = memref.alloc(%n) : memref<?xf32>
    memref.store %x, %row[%i] : memref<?xf32>
  }
  return
}

// CHECK-LABEL: func @guard_stays_on_one_thread(
// CHECK-NOT:     scf.forall
// CHECK:         scf.parallel
func.func @guard_stays_on_one_thread(%n: index, %holds: i1) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.parallel (%i) = (%c0) to (%n) step (%c1) {
    cf.assert %holds, "must hold"
  }
  return
}
