// RUN: mp-opt %s --mp-to-linalg --cse | FileCheck %s

!l = tensor<?x3xi64>
!f = tensor<?xi64>
!i = tensor<?xi32>
!t = tensor<?xf16>
!r = tensor<?x?xf16>

// Faults are counted in parallel. Only if there is one do plain loops look for it.
// CHECK-LABEL: @error(
// CHECK:       scf.parallel
// CHECK:         linalg.generic {{.*}}["reduction"]
// CHECK:       scf.if
// CHECK:         scf.for
// CHECK:           cf.assert {{.*}} offsets must rise from 0 or more
// CHECK:         cf.assert {{.*}} the last offset must be the number of indices
// CHECK:         scf.for
// CHECK:           scf.for
// CHECK:             cf.assert {{.*}} index ? at position ? of feature ? is outside its table
// CHECK:       memref.alloc(%{{.+}}, %{{.+}}) : memref<?x?xf16>
func.func @error(%t: !t, %n: index, %l: !l, %f: !f, %i: !i, %o: !i) -> !r {
  %r = mp.embedding_bag %t columns %n bags(%l, %f, %i, %o : !l, !f, !i, !i)
      pooling sum bounds error index i32 acc f16 : !t -> !r
  return %r : !r
}

// Offsets are repaired by a running maximum, and a bad index stands for row 0.
// CHECK-LABEL: @warn(
// CHECK:       the features are too wide
// CHECK:       %[[REPAIRED:.+]] = memref.alloc
// CHECK:       scf.for %[[I:[^ ]+]] = {{.*}} iter_args(%[[BEFORE:[^ ]+]] =
// CHECK:         %[[CLAMPED:.+]] = arith.minsi
// CHECK:         arith.maxsi %[[CLAMPED]], %[[BEFORE]]
// CHECK:         memref.store %{{.+}}, %[[REPAIRED]][%[[I]]]
// CHECK:       call @mp_offset
// CHECK-NOT:   offsets must rise
// CHECK:       call @mp_index
// CHECK:       scf.parallel
// CHECK:         memref.load %[[REPAIRED]]
// CHECK:         %[[INSIDE:.+]] = arith.cmpi ult, %[[ROW:[^,]+]],
// CHECK:         arith.select %[[INSIDE]], %[[ROW]], %c0
func.func @warn(%t: !t, %n: index, %l: !l, %f: !f, %i: !i, %o: !i) -> !r {
  %r = mp.embedding_bag %t columns %n bags(%l, %f, %i, %o : !l, !f, !i, !i)
      pooling sum bounds warn index i32 acc f16 : !t -> !r
  return %r : !r
}

// A table without rows has no row 0, so that fault remains.
// CHECK-LABEL: @ignore(
// CHECK-NOT:   call @mp_{{offset|index}}
// CHECK:       cf.assert {{.*}} is outside its table
// CHECK-NOT:   call @mp_{{offset|index}}
func.func @ignore(%t: !t, %n: index, %l: !l, %f: !f, %i: !i, %o: !i) -> !r {
  %r = mp.embedding_bag %t columns %n bags(%l, %f, %i, %o : !l, !f, !i, !i)
      pooling sum bounds ignore index i32 acc f16 : !t -> !r
  return %r : !r
}

// The layout and the features are checked in every mode.
// CHECK-LABEL: @none(
// CHECK:       cf.assert {{.*}} table ? must lie from
// CHECK:       cf.assert {{.*}} feature ? names table
// CHECK:       cf.assert {{.*}} the features are too wide
// CHECK-NOT:   scf.parallel
// CHECK:       cf.assert {{.*}} the features' widths add up to
// CHECK-NOT:   cf.assert
// CHECK:       func.func private
func.func @none(%t: !t, %n: index, %l: !l, %f: !f, %i: !i, %o: !i) -> !r {
  %r = mp.embedding_bag %t columns %n bags(%l, %f, %i, %o : !l, !f, !i, !i)
      pooling sum bounds none index i32 acc f16 : !t -> !r
  return %r : !r
}
