// RUN: mp-opt %s --mp-to-linalg --cse | FileCheck %s

!l = tensor<?x3xi64>
!f = tensor<?xi64>
!i = tensor<?xi32>
!r = tensor<?x?xf32>

// Each product is rounded before it is added, and a pruned position reads nothing.
// CHECK-LABEL: @weighted(
// CHECK-SAME:    %[[TABLES:[^:]+]]: tensor<?xf16>, %[[WEIGHTS:[^:]+]]: tensor<?xf16>
// CHECK:       scf.parallel
// CHECK:         linalg.generic
// CHECK:           scf.for %[[P:.+]] = {{.*}} iter_args(%[[ACC:.+]] = %{{.+}}) -> (f16)
// CHECK:             %[[PRUNED:.+]] = arith.cmpi eq, %{{.+}}, %c-1
// CHECK:             scf.if %[[PRUNED]]
// CHECK-NEXT:          scf.yield %[[ACC]]
// CHECK-NEXT:        } else {
// CHECK:               memref.prefetch
// CHECK:               %[[X:.+]] = tensor.extract %[[TABLES]][
// CHECK:               %[[W:.+]] = tensor.extract %[[WEIGHTS]][%[[P]]]
// CHECK:               %[[TERM:.+]] = arith.mulf %[[W]], %[[X]] : f16
// CHECK:               arith.addf %[[ACC]], %[[TERM]] : f16
func.func @weighted(%t: tensor<?xf16>, %w: tensor<?xf16>, %n: index, %l: !l, %f: !f, %i: !i, %o: !i) -> !r {
  %r = mp.embedding_bag %t columns %n bags(%l, %f, %i, %o : !l, !f, !i, !i)
      weights(%w : tensor<?xf16>) pooling sum bounds none allow_pruned index i32 acc f16 : tensor<?xf16> -> !r
  return %r : !r
}

// The division is in f32, and an empty bag divides by 1.
// CHECK-LABEL: @mean(
// CHECK:       scf.parallel
// CHECK:         %[[SUM:.+]] = scf.for {{.*}} -> (f16)
// CHECK-DAG:     %[[WIDE:.+]] = arith.extf %[[SUM]] : f16 to f32
// CHECK-DAG:     %[[LENGTH:.+]] = arith.maxsi %{{.+}}, %c1
// CHECK:         %[[INTEGER:.+]] = arith.index_cast %[[LENGTH]]
// CHECK:         %[[DIVISOR:.+]] = arith.sitofp %[[INTEGER]]
// CHECK:         %[[MEAN:.+]] = arith.divf %[[WIDE]], %[[DIVISOR]] : f32
// CHECK-NEXT:    linalg.yield %[[MEAN]]
func.func @mean(%t: tensor<?xf16>, %n: index, %l: !l, %f: !f, %i: !i, %o: !i) -> !r {
  %r = mp.embedding_bag %t columns %n bags(%l, %f, %i, %o : !l, !f, !i, !i)
      pooling mean bounds none index i32 acc f16 : tensor<?xf16> -> !r
  return %r : !r
}

// Positions before the first bag get zeros. The others copy their row.
// CHECK-LABEL: @unpooled(
// CHECK-SAME:    %[[TABLES:[^:]+]]: tensor<?xf16>
// CHECK:       %[[RESULT:.+]] = memref.alloc(%{{.+}}, %{{.+}}) : memref<?x?xf32>
// CHECK:       scf.parallel (%[[BEFORE:.+]]) =
// CHECK:         memref.subview %[[RESULT]][%[[BEFORE]], %c0]
// CHECK:         linalg.yield %cst
// CHECK:       scf.parallel
// CHECK:         scf.for %[[P:[^ ]+]] =
// CHECK:           memref.subview %[[RESULT]][%[[P]], %c0]
// CHECK:           %[[X:.+]] = tensor.extract %[[TABLES]][
// CHECK-NEXT:      %[[Y:.+]] = arith.extf %[[X]]
// CHECK-NEXT:      linalg.yield %[[Y]]
func.func @unpooled(%t: tensor<?xf16>, %n: index, %l: !l, %f: !f, %i: !i, %o: !i) -> !r {
  %r = mp.embedding_bag %t columns %n bags(%l, %f, %i, %o : !l, !f, !i, !i)
      pooling none bounds none index i32 acc f32 : tensor<?xf16> -> !r
  return %r : !r
}

// CHECK-LABEL: @bytes(
// CHECK:       linalg.index 0
// CHECK:       %[[SCALE:.+]] = arith.bitcast %{{.+}} : i32 to f32
// CHECK:       %[[BIAS:.+]] = arith.bitcast %{{.+}} : i32 to f32
// CHECK:       %[[Q:.+]] = arith.extui %{{.+}} : i8 to i32
// CHECK:       %[[X:.+]] = arith.sitofp %[[Q]]
// CHECK:       math.fma %[[SCALE]], %[[X]], %[[BIAS]] : f32
func.func @bytes(%t: tensor<?xi8>, %n: index, %l: !l, %f: !f, %i: !i, %o: !i) -> !r {
  %r = mp.embedding_bag %t format u8 columns %n bags(%l, %f, %i, %o : !l, !f, !i, !i)
      pooling none bounds none index i32 acc f32 : tensor<?xi8> -> !r
  return %r : !r
}

// An f16 scale times 4 bits is exact in f32, so there is no FMA.
// CHECK-LABEL: @nibbles(
// CHECK:       cf.assert {{.*}} has 4-bit rows, so its width must be even
// CHECK:       %[[SCALE:.+]] = arith.extf %{{.+}} : f16 to f32
// CHECK:       %[[BIAS:.+]] = arith.extf %{{.+}} : f16 to f32
// CHECK:       %[[Q:.+]] = arith.andi %{{.+}}, %c15_i32
// CHECK:       %[[X:.+]] = arith.sitofp %[[Q]]
// CHECK:       %[[SCALED:.+]] = arith.mulf %[[SCALE]], %[[X]] : f32
// CHECK:       arith.addf %[[SCALED]], %[[BIAS]] : f32
func.func @nibbles(%t: tensor<?xi8>, %n: index, %l: !l, %f: !f, %i: !i, %o: !i) -> !r {
  %r = mp.embedding_bag %t format u4 columns %n bags(%l, %f, %i, %o : !l, !f, !i, !i)
      pooling none bounds none index i32 acc f32 : tensor<?xi8> -> !r
  return %r : !r
}
