// RUN: mp-opt %s --mp-verify-plans --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: func.func @in_turn
func.func @in_turn(%x: i8, %buffer: memref<?xi8>) attributes {mpk.kernel = (i8) -> (), mpk.plan = @plan} {
  %c0 = arith.constant 0 : index
  %a = memref.view %buffer[%c0][] : memref<?xi8> to memref<i8>
  %b = memref.view %buffer[%c0][] : memref<?xi8> to memref<i8>
  memref.store %x, %a[] : memref<i8>
  %y = memref.load %a[] : memref<i8>
  memref.store %y, %b[] : memref<i8>
  return
}

// -----

func.func @through_a_cast(%x: i1, %y: i8, %buffer: memref<?xi8>)
    attributes {mpk.kernel = (i1, i8) -> (), mpk.plan = @plan} {
  %c0 = arith.constant 0 : index
  // expected-error @below {{the plan gives the same memory to two temporaries that are live together}}
  %a = memref.view %buffer[%c0][] : memref<?xi8> to memref<i1>
  // expected-note @below {{this is the other one}}
  %b = memref.view %buffer[%c0][] : memref<?xi8> to memref<i8>
  memref.store %x, %a[] : memref<i1>
  %bytes = builtin.unrealized_conversion_cast %a : memref<i1> to memref<i8>
  memref.store %y, %b[] : memref<i8>
  %0 = memref.load %bytes[] : memref<i8>
  return
}

// -----

func.func @in_one_loop(%x: i8, %n: index, %buffer: memref<?xi8>)
    attributes {mpk.kernel = (i8, index) -> (), mpk.plan = @plan} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  // expected-error @below {{live together}}
  %a = memref.view %buffer[%c0][] : memref<?xi8> to memref<i8>
  // expected-note @below {{this is the other one}}
  %b = memref.view %buffer[%c0][] : memref<?xi8> to memref<i8>
  %address = memref.extract_aligned_pointer_as_index %a : memref<i8> -> index
  %word = arith.index_cast %address : index to i64
  %pointer = llvm.inttoptr %word : i64 to !llvm.ptr
  scf.for %i = %c0 to %n step %c1 {
    %0 = llvm.load %pointer : !llvm.ptr -> i8
    memref.store %0, %b[] : memref<i8>
  }
  return
}
