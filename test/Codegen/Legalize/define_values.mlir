// RUN: mp-opt %s --mp-define-values --canonicalize | FileCheck %s

// CHECK-LABEL: @signed_cast
// CHECK-DAG:   %[[HIGH:.*]] = arith.constant 2.14748352E+9 : f32
// CHECK-DAG:   %[[LOW:.*]] = arith.constant -2.14748365E+9 : f32
// CHECK:       arith.fptosi
// CHECK:       arith.cmpf ogt, %arg0, %[[HIGH]]
// CHECK:       arith.cmpf olt, %arg0, %[[LOW]]
// CHECK:       arith.cmpf uno, %arg0, %arg0
func.func @signed_cast(%x: f32) -> i32 {
  %0 = arith.fptosi %x : f32 to i32
  return %0 : i32
}

// CHECK-LABEL: @constants
// CHECK-DAG:   %[[WRAPPED:.*]] = arith.constant -56 : i8
// CHECK-DAG:   %[[ONES:.*]] = arith.constant -1 : i8
// CHECK-DAG:   %[[ZERO:.*]] = arith.constant 0 : i8
// CHECK:       return %[[WRAPPED]], %[[ONES]], %[[ZERO]], %[[ZERO]], %[[ONES]], %[[ZERO]]
func.func @constants() -> (i8, i8, i8, i8, i8, i8) {
  %byte = arith.constant 200.0 : f32
  %high = arith.constant 1.0e10 : f32
  %nan = arith.constant 0x7FC00000 : f32
  %minus = arith.constant -3 : i8
  %0 = arith.fptosi %byte : f32 to i8
  %1 = arith.fptoui %high : f32 to i8
  %2 = arith.fptosi %nan : f32 to i8
  %3 = arith.shli %minus, %minus : i8
  %4 = arith.shrsi %minus, %minus : i8
  %5 = ub.poison : i8
  return %0, %1, %2, %3, %4, %5 : i8, i8, i8, i8, i8, i8
}

// CHECK-LABEL: @bounded_shift
// CHECK-NOT:   arith.select
func.func @bounded_shift(%x: i32, %k: index) -> i32 {
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  %field = arith.remui %k, %c8 : index
  %bit = arith.muli %field, %c4 : index
  %amount = arith.index_cast %bit : index to i32
  %0 = arith.shrui %x, %amount : i32
  return %0 : i32
}

// CHECK-LABEL: @flags
// CHECK:       arith.muli %arg0, %arg0 : i32
// CHECK:       arith.divsi %{{.*}}, %arg1 : i32
// CHECK:       arith.addf %arg2, %arg2 fastmath<reassoc,contract> : f32
func.func @flags(%i: i32, %j: i32, %x: f32) -> (i32, f32) {
  %0 = arith.muli %i, %i overflow<nsw, nuw> : i32
  %1 = arith.divsi %0, %j exact : i32
  %2 = arith.addf %x, %x fastmath<fast> : f32
  return %1, %2 : i32, f32
}

// CHECK-LABEL: @named
// CHECK:       linalg.generic
// CHECK:         arith.fptosi
// CHECK:         arith.select
// CHECK:       linalg.generic
// CHECK:         arith.shli
// CHECK:         arith.select
func.func @named(%x: tensor<?xf32>, %y: tensor<?xi32>) -> tensor<?xi32> {
  %0 = linalg.copy ins(%x : tensor<?xf32>) outs(%y : tensor<?xi32>) -> tensor<?xi32>
  %1 = arith.shli %0, %y : tensor<?xi32>
  return %1 : tensor<?xi32>
}

// CHECK-LABEL: @other_dialects
// CHECK:       arith.divui %arg0, %arg1
// CHECK:       arith.remsi %arg0, %arg1
// CHECK:       memref.load
func.func @other_dialects(%i: index, %n: index, %m: memref<?xindex>) -> (index, index, index) {
  %0 = index.divu %i, %n
  %1 = affine.apply affine_map<()[s0, s1] -> (s0 mod s1)>()[%i, %n]
  %2 = affine.load %m[symbol(%i)] : memref<?xindex>
  return %0, %1, %2 : index, index, index
}

// CHECK-LABEL: @fp4
// CHECK:       arith.divf {{.*}} : f32
// CHECK:       arith.cmpf olt
// CHECK:       arith.cmpf ogt
// CHECK:       arith.truncf {{.*}} : f32 to f4E2M1FN
func.func @fp4(%x: f4E2M1FN, %y: f4E2M1FN) -> f4E2M1FN {
  %0 = arith.divf %x, %y : f4E2M1FN
  return %0 : f4E2M1FN
}
