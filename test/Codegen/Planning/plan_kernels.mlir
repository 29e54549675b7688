// RUN: mp-opt %s --mp-plan-kernels --split-input-file --verify-diagnostics | FileCheck %s

// The guard on sizes moves to the plan, and the one on data stays. The first and
// the third temporary share a buffer.

// CHECK-LABEL: func.func private @chain.plan(%{{.*}}: memref<?xf32>, %{{.*}}: index) -> (index, index, index)
// CHECK:         cf.assert %{{.*}}, "sizes" {mpk.show_args = array<i64: 0, 1>}
// CHECK-NOT:     cf.assert
// CHECK:         arith.mului_extended
// CHECK:         arith.maxui
// CHECK-LABEL: func.func @chain(
// CHECK-SAME:    %[[A:[a-z0-9]*]]: memref<?xi8>, %[[B:[a-z0-9]*]]: memref<?xi8>) attributes
// CHECK-NOT:     mpk.only_writes_results
// CHECK-SAME:    mpk.plan = @chain.plan
// CHECK-NOT:     "sizes"
// CHECK:         memref.view %[[A]]
// CHECK:         memref.view %[[B]]
// CHECK:         memref.view %[[A]]
// CHECK:         cf.assert %{{.*}}, "data"
func.func @chain(%x: memref<?xf32>, %limit: index, %y: memref<?xf32>) -> index
    attributes {mpk.kernel = (tensor<?xf32>, index) -> tensor<?xf32>} {
  %c0 = arith.constant 0 : index
  %n = memref.dim %x, %c0 : memref<?xf32>
  %fits = arith.cmpi ule, %n, %limit : index
  cf.assert %fits, "sizes"
  %m = memref.dim %y, %c0 : memref<?xf32>
  %a = memref.alloc(%n) : memref<?xf32>
  %b = memref.alloc(%n) : memref<?xf32>
  %c = memref.alloc(%m) : memref<?xf32>
  memref.copy %x, %a : memref<?xf32> to memref<?xf32>
  memref.copy %a, %b : memref<?xf32> to memref<?xf32>
  memref.copy %b, %c : memref<?xf32> to memref<?xf32>
  %first = memref.load %c[%c0] : memref<?xf32>
  %isNumber = arith.cmpf ord, %first, %first : f32
  cf.assert %isNumber, "data"
  memref.copy %c, %y : memref<?xf32> to memref<?xf32>
  return %n : index
}

// -----

// CHECK-LABEL: func.func @copy(
// CHECK-SAME:    mpk.only_writes_results
func.func @copy(%x: memref<4xf32>, %y: memref<4xf32>) -> index
    attributes {mpk.kernel = (tensor<4xf32>) -> tensor<4xf32>} {
  %n = arith.constant 4 : index
  memref.copy %x, %y : memref<4xf32> to memref<4xf32>
  return %n : index
}

// -----

func.func @result_size(%x: memref<index>, %y: memref<?xf32>) -> index
    attributes {mpk.kernel = (tensor<index>) -> tensor<?xf32>} {
  %n = memref.load %x[] : memref<index>
  // expected-error @below {{the size of a result must follow from the sizes and scalars that the function is given}}
  return %n : index
}

// -----

func.func @temporary_size(%x: memref<index>) attributes {mpk.kernel = (tensor<index>) -> ()} {
  %n = memref.load %x[] : memref<index>
  // expected-error @below {{the size of a temporary must follow from the sizes and scalars that the function is given}}
  %0 = memref.alloc(%n) : memref<?xf32>
  return
}

// -----

// A cast, a pointer and a value that a branch yields each keep a temporary
// alive while the next one is written.

// CHECK-LABEL: func.func @followed(
// CHECK-SAME:    %[[A:[a-z0-9]*]]: memref<?xi8>, %[[B:[a-z0-9]*]]: memref<?xi8>, %[[C:[a-z0-9]*]]: memref<?xi8>, %[[D:[a-z0-9]*]]: memref<?xi8>) attributes
// CHECK:         memref.view %[[A]]
// CHECK:         memref.view %[[B]]
// CHECK:         memref.view %[[C]]
// CHECK:         memref.view %[[D]]
// CHECK:         llvm.load
// CHECK:         memref.view %[[A]]
func.func @followed(%flag: i1, %byte: i8) attributes {mpk.kernel = (i1, i8) -> ()} {
  %a = memref.alloc() : memref<i1>
  memref.store %flag, %a[] : memref<i1>
  %bytes = builtin.unrealized_conversion_cast %a : memref<i1> to memref<i8>
  %b = memref.alloc() : memref<i8>
  memref.store %byte, %b[] : memref<i8>
  %address = memref.extract_aligned_pointer_as_index %b : memref<i8> -> index
  %word = arith.index_cast %address : index to i64
  %pointer = llvm.inttoptr %word : i64 to !llvm.ptr
  %c = memref.alloc() : memref<i8>
  memref.store %byte, %c[] : memref<i8>
  %chosen = scf.if %flag -> memref<i8> {
    scf.yield %c : memref<i8>
  } else {
    scf.yield %bytes : memref<i8>
  }
  %d = memref.alloc() : memref<i8>
  memref.store %byte, %d[] : memref<i8>
  %0 = memref.load %chosen[] : memref<i8>
  %1 = llvm.load %pointer : !llvm.ptr -> i8
  %e = memref.alloc() : memref<i8>
  memref.store %1, %e[] : memref<i8>
  return
}

// -----

// Nothing is known of what these two uses do with the address.

// CHECK-LABEL: func.func @unknown(
// CHECK-SAME:    %[[A:[a-z0-9]*]]: memref<?xi8>, %[[B:[a-z0-9]*]]: memref<?xi8>, %[[C:[a-z0-9]*]]: memref<?xi8>) attributes
// CHECK:         memref.view %[[A]]
// CHECK:         memref.view %[[B]]
// CHECK:         memref.view %[[C]]
// CHECK:         memref.view %[[C]]
func.func private @external(memref<i8>)
func.func @unknown(%byte: i8, %shelf: memref<memref<i8>>)
    attributes {mpk.kernel = (i8, memref<memref<i8>>) -> ()} {
  %a = memref.alloc() : memref<i8>
  call @external(%a) : (memref<i8>) -> ()
  %b = memref.alloc() : memref<i8>
  memref.store %b, %shelf[] : memref<memref<i8>>
  %c = memref.alloc() : memref<i8>
  memref.store %byte, %c[] : memref<i8>
  %d = memref.alloc() : memref<i8>
  memref.store %byte, %d[] : memref<i8>
  return
}

// -----

func.func @carried(%first: memref<i8>, %n: index) attributes {mpk.kernel = (memref<i8>, index) -> ()} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %last = scf.for %i = %c0 to %n step %c1 iter_args(%before = %first) -> memref<i8> {
    // expected-error @below {{memory that a loop allocates cannot outlive its iteration}}
    %next = memref.alloc() : memref<i8>
    memref.copy %before, %next : memref<i8> to memref<i8>
    scf.yield %next : memref<i8>
  }
  return
}
