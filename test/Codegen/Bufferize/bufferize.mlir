// RUN: mp-opt %s --mp-bufferize --canonicalize --split-input-file --verify-diagnostics \
// RUN: | FileCheck %s

// CHECK-LABEL: @in_place
// CHECK:       scf.for
// CHECK-NEXT:    memref.store
// CHECK-NEXT:  }
func.func @in_place(%x: tensor<8xf32>, %v: f32, %n: index) -> tensor<8xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %y = scf.for %i = %c0 to %n step %c1 iter_args(%a = %x) -> tensor<8xf32> {
    %b = tensor.insert %v into %a[%i] : tensor<8xf32>
    scf.yield %b : tensor<8xf32>
  }
  return %y : tensor<8xf32>
}

// CHECK-LABEL: @copied_back
// CHECK:       %[[CARRIED:.*]] = memref.alloc
// CHECK:       scf.for
// CHECK-NOT:   iter_args
// CHECK-NEXT:    %[[NEXT:.*]] = memref.alloc
// CHECK-NEXT:    linalg.exp ins(%[[CARRIED]] : {{.*}}) outs(%[[NEXT]] :
// CHECK-NEXT:    memref.copy %[[NEXT]], %[[CARRIED]]
// CHECK-NEXT:  }
func.func @copied_back(%x: tensor<8xf32>, %n: index) -> (tensor<8xf32>, tensor<8xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %y = scf.for %i = %c0 to %n step %c1 iter_args(%a = %x) -> tensor<8xf32> {
    %empty = tensor.empty() : tensor<8xf32>
    %b = linalg.exp ins(%a : tensor<8xf32>) outs(%empty : tensor<8xf32>) -> tensor<8xf32>
    scf.yield %b : tensor<8xf32>
  }
  return %y, %x : tensor<8xf32>, tensor<8xf32>
}

// CHECK-LABEL: @empty_part
// CHECK:       memref.copy
// CHECK-NOT:   memref.copy
func.func @empty_part(%x: tensor<2xf32>, %none: tensor<0xf32>) -> tensor<2xf32> {
  %y = tensor.concat dim(0) %x, %none : (tensor<2xf32>, tensor<0xf32>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}

// CHECK-LABEL: @nothing_to_copy
// CHECK-NOT:   memref.copy
// CHECK:       linalg.fill
func.func @nothing_to_copy(%v: f32, %n: index) -> tensor<?xf32> {
  %empty = tensor.empty(%n) : tensor<?xf32>
  %both = tensor.concat dim(0) %empty, %empty : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  %y = linalg.fill ins(%v : f32) outs(%both : tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

func.func @changes_type(%x: tensor<2xf32>, %y: tensor<3xf32>, %again: i1) -> tensor<3xf32> {
  // expected-error @below {{a tensor that a loop carries must keep its type and its place}}
  %z = scf.while (%a = %x) : (tensor<2xf32>) -> tensor<3xf32> {
    scf.condition(%again) %y : tensor<3xf32>
  } do {
  ^bb0(%b: tensor<3xf32>):
    scf.yield %x : tensor<2xf32>
  }
  return %z : tensor<3xf32>
}

// -----

func.func @no_form_on_memory(%i: index) -> f32 {
  // expected-error @below {{cannot compile 'ub.poison' on 'tensor<?xf32>'}}
  %x = ub.poison : tensor<?xf32>
  %y = tensor.extract %x[%i] : tensor<?xf32>
  return %y : f32
}

// -----

// CHECK-LABEL: @copy_over_a_shared_fill
// CHECK-NOT:   linalg.fill
// CHECK:       return
func.func @copy_over_a_shared_fill(%x: tensor<4xf32>, %y: tensor<4xf32>, %v: f32)
    -> (tensor<4xf32>, tensor<4xf32>) {
  %empty = tensor.empty() : tensor<4xf32>
  %fill = linalg.fill ins(%v : f32) outs(%empty : tensor<4xf32>) -> tensor<4xf32>
  %0 = bufferization.materialize_in_destination %x in %fill : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  %1 = bufferization.materialize_in_destination %y in %fill : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return %0, %1 : tensor<4xf32>, tensor<4xf32>
}
