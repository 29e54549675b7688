// RUN: mp-opt %s --mp-split-nvvm-host-code --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @checked_and_copied(
//  CHECK-SAME: %[[SIZES:[^:]*]]:
//       CHECK: %[[COPY:.*]] = memref.alloc
//       CHECK: gpu.memcpy %[[COPY]],
//       CHECK: %[[SUM:.*]] = scf.for
//  CHECK-NEXT:   memref.load %[[SIZES]]
//   CHECK-NOT:   memref.store
//       CHECK:   cf.assert
//       CHECK: scf.for
//   CHECK-NOT:   %[[SIZES]]
//   CHECK-NOT:   cf.assert
//       CHECK:   memref.store
//       CHECK: return %[[SUM]]
func.func @checked_and_copied(%sizes: memref<4xindex> {mp.host}, %starts: memref<4xindex>) -> index
    attributes {mpk.kernel = (tensor<4xindex>) -> tensor<4xindex>} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %total = scf.for %i = %c0 to %c4 step %c1 iter_args(%sum = %c0) -> index {
    %size = memref.load %sizes[%i] : memref<4xindex>
    %good = arith.cmpi sge, %size, %c0 : index
    cf.assert %good, "negative"
    memref.store %sum, %starts[%i] : memref<4xindex>
    %next = arith.addi %sum, %size : index
    scf.yield %next : index
  }
  return %total : index
}

// -----

// CHECK-LABEL: @counter
//  CHECK-NEXT: memref.load
//  CHECK-NEXT: arith.addi
//  CHECK-NEXT: memref.store
//  CHECK-NEXT: return
func.func @counter(%count: memref<i64> {mp.host}) attributes {mpk.kernel = (memref<i64>) -> ()} {
  %old = memref.load %count[] : memref<i64>
  %new = arith.addi %old, %old : i64
  memref.store %new, %count[] : memref<i64>
  return
}

// -----

func.func @written_on_device(%state: memref<4xf32> {mp.host}, %x: memref<4xf32>)
    attributes {mpk.kernel = (memref<4xf32>, tensor<4xf32>) -> ()} {
  // expected-error @below {{state that says 'mp.host' can be used only by scalar code that needs no other tensor}}
  memref.copy %x, %state : memref<4xf32> to memref<4xf32>
  return
}
