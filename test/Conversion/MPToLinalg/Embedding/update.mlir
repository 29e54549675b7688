// RUN: mp-opt %s --mp-to-linalg --cse | FileCheck %s

!l = tensor<?x3xi64>
!f = tensor<?xi64>
!i = tensor<?xi32>
!g = tensor<?x?xf32>
!m = memref<?xf32>
!h = memref<?xf16>

// Every guard comes before the first use of the tables' rows, and a weight is rounded once.
// CHECK-LABEL: @sgd(
// CHECK-SAME:    %[[TABLES:[^:]+]]: memref<?xf16>, %[[LR64:[^:]+]]: f64
// CHECK:       %[[LR:.+]] = arith.truncf %[[LR64]] : f64 to f32
// CHECK-NOT:   memref.subview %[[TABLES]]
// CHECK:       call @mp_sort
// CHECK-NOT:   cf.assert
// CHECK:       %[[ROW:.+]] = memref.subview %[[TABLES]]
// CHECK:       linalg.generic {{.*}} outs(%[[ROW]] :
// CHECK-NEXT:  ^bb0(%[[G:.+]]: f32, %[[OLD:.+]]: f16)
// CHECK:         memref.prefetch %[[TABLES]][%{{.+}}], write
// CHECK:         %[[W:.+]] = arith.extf %[[OLD]]
// CHECK:         %[[STEP:.+]] = arith.mulf %[[G]], %[[LR]] : f32
// CHECK:         %[[NEW:.+]] = arith.subf %[[W]], %[[STEP]] : f32
// CHECK:         %[[STORED:.+]] = arith.truncf %[[NEW]] : f32 to f16
// CHECK-NEXT:    linalg.yield %[[STORED]]
// CHECK-NOT:   cf.assert
func.func @sgd(%t: !h, %lr: f64,
    %g: !g, %w: index, %l: !l, %f: !f, %i: !i, %o: !i) {
  mp.embedding_bag_update %t, %g max_width %w optimizer sgd(%lr)
      bags(%l, %f, %i, %o : !l, !f, !i, !i) pooling sum bounds none index i32 acc f32 : !h, !g
  return
}

// CHECK-LABEL: @adagrad(
// CHECK-SAME:    %[[TABLES:[^:]+]]: memref<?xf32>, %[[STATE:[^:]+]]: memref<?xf32>
// CHECK:       cf.assert {{.*}} the optimizer's state must have ? elements, but has ?
// CHECK:       memref.subview %[[TABLES]][%[[FIRST:[^ ]+]]]
// CHECK:       memref.subview %[[STATE]][%[[FIRST]]]
// CHECK:       ^bb0(%[[G:.+]]: f32, %[[W:.+]]: f32, %[[OLD:.+]]: f32)
// CHECK:         %[[SQUARE:.+]] = arith.mulf %[[G]], %[[G]] : f32
// CHECK:         %[[M:.+]] = arith.addf %[[OLD]], %[[SQUARE]] : f32
// CHECK:         math.sqrt %[[M]]
// CHECK:         %[[STEP:.+]] = arith.divf
// CHECK:         %[[NEW:.+]] = arith.subf %[[W]], %[[STEP]] : f32
// CHECK-NEXT:    linalg.yield %[[NEW]], %[[M]]
func.func @adagrad(%t: !m, %m: !m, %lr: f64, %eps: f64,
    %g: !g, %w: index, %l: !l, %f: !f, %i: !i, %o: !i) {
  mp.embedding_bag_update %t, %g max_width %w optimizer adagrad(%lr, %eps) state(%m : !m)
      bags(%l, %f, %i, %o : !l, !f, !i, !i) pooling sum bounds none index i32 acc f32 : !m, !g
  return
}

// The state is one scalar for each row, so the rate is computed outside the loop over columns.
// CHECK-LABEL: @rowwise(
// CHECK-SAME:    %[[TABLES:[^:]+]]: memref<?xf32>, %[[STATE:[^:]+]]: memref<?xf32>
// CHECK:       cf.assert {{.*}} the optimizer's state must have ? elements, but has ?
// CHECK:       %[[ROW:.+]] = memref.subview %[[TABLES]]
// CHECK:       linalg.generic {{.*}}["reduction"]
// CHECK:       %[[OLD:.+]] = memref.load %[[STATE]][%[[AT:.+]]]
// CHECK:       %[[M:.+]] = arith.addf %[[OLD]],
// CHECK:       memref.store %[[M]], %[[STATE]][%[[AT]]]
// CHECK:       math.sqrt %[[M]]
// CHECK:       %[[RATE:.+]] = arith.divf
// CHECK:       linalg.generic {{.*}} outs(%[[ROW]] :
// CHECK:         arith.mulf %in, %[[RATE]]
func.func @rowwise(%t: !m, %m: !m, %lr: f64, %eps: f64,
    %g: !g, %w: index, %l: !l, %f: !f, %i: !i, %o: !i) {
  mp.embedding_bag_update %t, %g max_width %w optimizer rowwise_adagrad(%lr, %eps) state(%m : !m)
      bags(%l, %f, %i, %o : !l, !f, !i, !i) pooling sum bounds none index i32 acc f32 : !m, !g
  return
}

// The bias corrections are computed once, in f64.
// CHECK-LABEL: @adam(
// CHECK:       cf.assert {{.*}} the step counts from 1
// CHECK-COUNT-2: math.powf {{.*}} : f64
// CHECK:       call @mp_sort
// CHECK-NOT:   math.powf
// CHECK:       linalg.yield %{{[^ ]+}}, %{{[^ ]+}}, %{{[^ ]+}} : f32, f32, f32
func.func @adam(%t: !m, %m: !m, %v: !m, %lr: f64, %b1: f64, %b2: f64, %eps: f64, %decay: f64, %step: i64,
    %g: !g, %w: index, %l: !l, %f: !f, %i: !i, %o: !i) {
  mp.embedding_bag_update %t, %g max_width %w optimizer adam(%lr, %b1, %b2, %eps, %decay)
      state(%m, %v : !m, !m) step %step
      bags(%l, %f, %i, %o : !l, !f, !i, !i) pooling sum bounds none index i32 acc f32 : !m, !g
  return
}

// A draw depends on the element's position in the tables, and not on the batch.
// CHECK-LABEL: @stochastic(
// CHECK-SAME:    %[[TABLES:[^:]+]]: memref<?xf16>, %{{[^:]+}}: f64, %{{[^:]+}}: i64, %[[STEP:[^:]+]]: i64
// CHECK:       arith.addi %{{.+}}, %[[STEP]] : i64
// CHECK:       memref.subview %[[TABLES]][%[[FIRST:[^ ]+]]]
// CHECK:         %[[D:.+]] = linalg.index 0
// CHECK:         %[[AT:.+]] = arith.addi %[[FIRST]], %[[D]]
// CHECK:         %[[POSITION:.+]] = arith.index_cast %[[AT]] : index to i64
// CHECK:         arith.xori {{.*}}%[[POSITION]]
func.func @stochastic(%t: !h, %lr: f64, %seed: i64, %step: i64,
    %g: !g, %w: index, %l: !l, %f: !f, %i: !i, %o: !i) {
  mp.embedding_bag_update %t, %g max_width %w optimizer sgd(%lr) stochastic %seed step %step
      bags(%l, %f, %i, %o : !l, !f, !i, !i) pooling sum bounds none index i32 acc f32 : !h, !g
  return
}
