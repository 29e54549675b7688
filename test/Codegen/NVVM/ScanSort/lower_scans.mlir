// RUN: mp-opt %s --mp-lower-nvvm-scans | FileCheck %s

// The sum's terms need the maximum, whose totals so come first.
// CHECK-LABEL: @two_scans
//       CHECK: %[[TOTALS:.*]] = memref.alloc() : memref<2048x2xindex>
// CHECK-COUNT-2: function(@scan_totals)
//       CHECK: function(@scan)
//       CHECK:   nvvm.shfl.sync
//       CHECK:   gpu.terminator
//       CHECK: %[[SUM:.*]] = memref.load %[[TOTALS]]
//       CHECK: return %[[SUM]]
func.func @two_scans(%x: memref<?xindex>, %n: index) -> index
    attributes {mpk.kernel = (tensor<?xindex>, index) -> ()} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %y = memref.alloc(%n) : memref<?xindex>
  %r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %c0, %max = %c0) -> (index, index) {
    %value = memref.load %x[%i] : memref<?xindex>
    %greatest = arith.maxsi %max, %value : index
    memref.store %sum, %y[%i] : memref<?xindex>
    %next = arith.addi %greatest, %sum : index
    scf.yield %next, %greatest : index, index
  }
  return %r#0 : index
}

// CHECK-LABEL: @no_scans
//   CHECK-NOT: gpu.launch
func.func @no_scans(%x: memref<?xindex>, %n: index) -> (index, index)
    attributes {mpk.kernel = (tensor<?xindex>, index) -> ()} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %y = memref.alloc(%n) : memref<?xindex>
  // The term depends on the sum itself.
  %a = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %c0) -> index {
    %value = memref.load %x[%sum] : memref<?xindex>
    %next = arith.addi %sum, %value : index
    scf.yield %next : index
  }
  // An iteration reads what an earlier one wrote.
  scf.for %i = %c1 to %n step %c1 iter_args(%sum = %c0) -> index {
    %before = arith.subi %i, %c1 : index
    %value = memref.load %y[%before] : memref<?xindex>
    %next = arith.addi %sum, %value : index
    memref.store %next, %y[%i] : memref<?xindex>
    scf.yield %next : index
  }
  // Iterations may write one element.
  scf.for %i = %c0 to %n step %c1 iter_args(%sum = %c0) -> index {
    %value = memref.load %x[%i] : memref<?xindex>
    memref.store %sum, %y[%value] : memref<?xindex>
    %next = arith.addi %sum, %value : index
    scf.yield %next : index
  }
  // The host would have to wait for the bound.
  %b = scf.for %i = %c0 to %a step %c1 iter_args(%sum = %c0) -> index {
    %value = memref.load %x[%i] : memref<?xindex>
    %next = arith.addi %sum, %value : index
    scf.yield %next : index
  }
  return %a, %b : index, index
}
