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
