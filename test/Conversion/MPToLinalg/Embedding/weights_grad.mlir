// RUN: mp-opt %s --mp-to-linalg --cse | FileCheck %s

!l = tensor<?x3xi64>
!f = tensor<?xi64>
!i = tensor<?xi32>
!g = tensor<?x?xf32>

// CHECK-LABEL: @clamped(
// CHECK:       cf.assert {{.*}} max_gradient must be 0 or more
// CHECK:       %[[RESULT:.+]] = memref.alloc(%{{[^,]+}}) : memref<?xf16>

// Positions before the first bag get zeros.
// CHECK:       scf.parallel (%[[BEFORE:.+]]) =
// CHECK-NEXT:    memref.store %cst{{.*}}, %[[RESULT]][%[[BEFORE]]]

// Any other gets a dot product. The comparisons are ordered, so a NaN is not clamped.
// CHECK:       scf.parallel
// CHECK:         scf.for %[[P:[^ ]+]] =
// CHECK:           linalg.generic {{.*}}["reduction"]
// CHECK-NEXT:      ^bb0(%[[G:.+]]: f32, %[[W:.+]]: f16, %[[ACC:.+]]: f32)
// CHECK:             %[[ABOVE:.+]] = arith.cmpf ogt, %[[G]], %[[LIMIT:.+]] : f32
// CHECK:             %[[CAPPED:.+]] = arith.select %[[ABOVE]], %[[LIMIT]], %[[G]]
// CHECK:             %[[LEAST:.+]] = arith.negf %[[LIMIT]]
// CHECK:             %[[BELOW:.+]] = arith.cmpf olt, %[[CAPPED]], %[[LEAST]]
// CHECK:             %[[X:.+]] = arith.select %[[BELOW]], %[[LEAST]], %[[CAPPED]]
// CHECK:             %[[WIDE:.+]] = arith.extf %[[W]]
// CHECK:             %[[TERM:.+]] = arith.mulf %[[X]], %[[WIDE]]
// CHECK:             arith.addf %[[ACC]], %[[TERM]] : f32
// CHECK:           %[[DOT:.+]] = arith.truncf %{{.+}} : f32 to f16
// CHECK:           memref.store %[[DOT]], %[[RESULT]][%[[P]]]
func.func @clamped(%t: tensor<?xf16>, %g: !g, %max: f64, %l: !l, %f: !f, %i: !i, %o: !i) -> tensor<?xf16> {
  %r = mp.embedding_bag_weights_grad %t, %g max_gradient %max bags(%l, %f, %i, %o : !l, !f, !i, !i)
      bounds none index i32 acc f32 : tensor<?xf16>, !g -> tensor<?xf16>
  return %r : tensor<?xf16>
}
