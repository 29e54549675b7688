// The sort has a portable body, so that the output runs on stock MLIR.

// RUN: mp-opt %s --mp-to-linalg --cse | FileCheck %s

!l = tensor<?x3xi64>
!f = tensor<?xi64>
!i = tensor<?xi32>
!g = tensor<?x?xf32>

func.func @rows(%g: !g, %w: index, %l: !l, %f: !f, %i: !i, %o: !i) -> (index, tensor<?x2xi64>, !g) {
  %n, %rows, %sums = mp.embedding_bag_rows_grad %g max_width %w bags(%l, %f, %i, %o : !l, !f, !i, !i)
      pooling mean bounds none index i32 acc f32 : !g -> tensor<?x2xi64>, !g
  return %n, %rows, %sums : index, tensor<?x2xi64>, !g
}

// CHECK-LABEL: func.func private @mp_sort(
// CHECK-SAME:    %[[ENTRIES:[^:]+]]: memref<?xi64>, %[[SPARE:[^:]+]]: memref<?xi64>, %[[LOW:[^:]+]]: index, %[[HIGH:[^:]+]]: index
// CHECK:       %[[COUNTERS:.+]] = memref.alloc(%c256)
// CHECK:       scf.for %[[SHIFT:.+]] = %[[LOW]] to %[[HIGH]] step %c8
// CHECK:         memref.store %c0, %[[COUNTERS]]

// The histogram. The last digit stops at the highest bit of the key.
// CHECK:         scf.for %[[I:[^ ]+]] = %c0
// CHECK:           memref.load %[[ENTRIES]][%[[I]]]
// CHECK:           memref.store %{{.+}}, %[[SPARE]][%[[I]]]
// CHECK-DAG:       arith.shrui %{{.+}}, %[[SHIFT]]
// CHECK-DAG:       %[[LEFT:.+]] = arith.subi %[[HIGH]], %[[SHIFT]]
// CHECK-DAG:       arith.minsi %[[LEFT]], %c8

// Its exclusive prefix sum.
// CHECK:         scf.for %[[DIGIT:[^ ]+]] = %c0 to %c256 step %c1 iter_args(%[[FIRST:[^ ]+]] = %c0)
// CHECK:           memref.store %[[FIRST]], %[[COUNTERS]][%[[DIGIT]]]

// Scattering in ascending order keeps the sort stable.
// CHECK:         scf.for %[[J:[^ ]+]] = %c0 to %{{.+}} step %c1
// CHECK:           memref.load %[[SPARE]][%[[J]]]
// CHECK:           %[[PLACE:.+]] = memref.load %[[COUNTERS]]
// CHECK:           memref.store %{{.+}}, %[[ENTRIES]][%[[PLACE]]]
