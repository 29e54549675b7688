// RUN: mp-opt %s --mp-to-linalg --cse | FileCheck %s

!t = tensor<?xf16>
!l = tensor<?x3xi64>
!f = tensor<?xi64>
!i = tensor<?xi32>
!r = tensor<?x?xf16>

// A bag of one block, one of one group, and any other.
// CHECK-LABEL: @blocked(
// CHECK:       %[[TREES:.+]] = memref.alloc(%{{.+}}, %{{.+}}) : memref<?x?xf32>
// CHECK:       arith.cmpi sle, %[[LENGTH:.+]], %c64
// CHECK:         linalg.generic
// CHECK:           scf.for {{.*}} step %c1 {{.*}} -> (f32)
// CHECK:       else
// CHECK:         arith.cmpi sle, %[[LENGTH]], %c2048
// CHECK:           linalg.generic
// CHECK:             scf.for {{.*}} step %c64{{.*}} -> (f32)
// CHECK:               scf.for {{.*}} step %c1 {{.*}} -> (f32)
// CHECK:         else
// CHECK:           memref.subview %[[TREES]]
// CHECK:             scf.for {{.*}} step %c64{{.*}} -> (f32)
// CHECK:             memref.load %[[TREES]]
func.func @blocked(%t: !t, %n: index, %l: !l, %f: !f, %i: !i, %o: !i) -> !r {
  %r = mp.embedding_bag %t columns %n bags(%l, %f, %i, %o : !l, !f, !i, !i)
      pooling sum bounds none index i32 acc f32 : !t -> !r
  return %r : !r
}

// CHECK-LABEL: @one_chain(
// CHECK:       scf.for {{.*}} -> (f16)
// CHECK-NOT:   scf.for
func.func @one_chain(%t: !t, %n: index, %l: !l, %f: !f, %i: !i, %o: !i) -> !r {
  %r = mp.embedding_bag %t columns %n bags(%l, %f, %i, %o : !l, !f, !i, !i)
      pooling sum bounds none index i32 acc f16 : !t -> !r
  return %r : !r
}
