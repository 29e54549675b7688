// What upstream passes learn from the ops' interfaces.

// RUN: mp-opt %s --inline --resolve-ranked-shaped-type-result-dims --canonicalize --cse \
// RUN:   --loop-invariant-code-motion | FileCheck %s

!m = tensor<?x?xf32>
!l = tensor<?x3xi64>
!i = tensor<?xi64>

func.func private @square(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %0 = mp.matmul %x, %x acc f32 : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
  return %0 : tensor<4x4xf32>
}
func.func private @use(tensor<4x4xf32>, !m)

// Only an op that cannot fail leaves a loop that may not run.
// CHECK-LABEL: @hoist
// CHECK: mp.matmul %arg0
// CHECK: scf.for
// CHECK: mp.matmul %arg1
func.func @hoist(%static: tensor<4x4xf32>, %dynamic: !m, %n: index, %step: index) {
  scf.for %i = %step to %n step %step {
    %0 = func.call @square(%static) : (tensor<4x4xf32>) -> tensor<4x4xf32>
    %1 = mp.matmul %dynamic, %dynamic acc f32 : !m, !m -> !m
    func.call @use(%0, %1) : (tensor<4x4xf32>, !m) -> ()
  }
  return
}

// A lookup in a memref must be repeated after an update, and one in a tensor need not be.
// CHECK-LABEL: @effects
// CHECK-NEXT: mp.embedding_bag %arg0
// CHECK-NEXT: mp.embedding_bag %arg1
// CHECK-NEXT: mp.embedding_bag_update %arg1
// CHECK-NEXT: mp.embedding_bag %arg1
// CHECK-NEXT: return
func.func @effects(%t: tensor<?xf32>, %s: memref<?xf32>, %l: !l, %i: !i, %d: index, %lr: f64)
    -> (!m, !m, !m) {
  %0 = mp.embedding_bag %t columns %d bags(%l, %i, %i, %i : !l, !i, !i, !i)
      pooling sum bounds error index i64 acc f32 : tensor<?xf32> -> !m
  %1 = mp.embedding_bag %s columns %d bags(%l, %i, %i, %i : !l, !i, !i, !i)
      pooling sum bounds error index i64 acc f32 : memref<?xf32> -> !m
  mp.embedding_bag_update %s, %0 max_width %d optimizer sgd(%lr)
      bags(%l, %i, %i, %i : !l, !i, !i, !i)
      pooling sum bounds error index i64 acc f32 : memref<?xf32>, !m
  %2 = mp.embedding_bag %t columns %d bags(%l, %i, %i, %i : !l, !i, !i, !i)
      pooling sum bounds error index i64 acc f32 : tensor<?xf32> -> !m
  %3 = mp.embedding_bag %s columns %d bags(%l, %i, %i, %i : !l, !i, !i, !i)
      pooling sum bounds error index i64 acc f32 : memref<?xf32> -> !m
  return %1, %2, %3 : !m, !m, !m
}

// CHECK-LABEL: @bag_shapes
// CHECK-NOT: mp.
// CHECK-DAG: %[[B:.*]] = arith.constant 5 : index
// CHECK-DAG: %[[NNZ:.*]] = tensor.dim %arg3
// CHECK-NOT: mp.
// CHECK: return %[[B]], %arg5, %[[NNZ]], %[[NNZ]], %[[NNZ]], %arg5
func.func @bag_shapes(%t: tensor<?xf32>, %l: !l, %f: tensor<2xi64>, %i: !i, %o: tensor<11xi64>,
                      %d: index) -> (index, index, index, index, index, index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %y = mp.embedding_bag %t columns %d bags(%l, %f, %i, %o : !l, tensor<2xi64>, !i, tensor<11xi64>)
      pooling sum bounds error index i64 acc f32 : tensor<?xf32> -> !m
  %z = mp.embedding_bag %t columns %d bags(%l, %f, %i, %o : !l, tensor<2xi64>, !i, tensor<11xi64>)
      pooling none bounds error index i64 acc f32 : tensor<?xf32> -> !m
  %dw = mp.embedding_bag_weights_grad %t, %y
      bags(%l, %f, %i, %o : !l, tensor<2xi64>, !i, tensor<11xi64>)
      bounds error index i64 acc f32 : tensor<?xf32>, !m -> tensor<?xf32>
  %n, %rows, %sums = mp.embedding_bag_rows_grad %y max_width %d
      bags(%l, %f, %i, %o : !l, tensor<2xi64>, !i, tensor<11xi64>)
      pooling sum bounds error index i64 acc f32 : !m -> tensor<?x2xi64>, !m
  %0 = tensor.dim %y, %c0 : !m
  %1 = tensor.dim %y, %c1 : !m
  %2 = tensor.dim %z, %c0 : !m
  %3 = tensor.dim %dw, %c0 : tensor<?xf32>
  %4 = tensor.dim %rows, %c0 : tensor<?x2xi64>
  %5 = tensor.dim %sums, %c1 : !m
  return %0, %1, %2, %3, %4, %5 : index, index, index, index, index, index
}
