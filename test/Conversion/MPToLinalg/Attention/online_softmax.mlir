// RUN: mp-opt %s --mp-to-linalg --cse | FileCheck %s

!q = tensor<8x4xf32>
!k = tensor<?x4xf32>

// The maximum starts at the least finite value, so that it can be subtracted from -inf.
// CHECK-LABEL: @tiles(
// CHECK:       scf.forall
// CHECK:         arith.constant -3.40282347E+38
// CHECK:         %[[LAST:.+]]:3 = scf.for {{.*}} step %c512 iter_args(%[[MAX:[^ ]+]] = %{{[^ ]+}} %[[TOTAL:[^ ]+]] = %{{[^ ]+}} %[[Y:[^ ]+]] =
// CHECK:           %[[NEW_MAX:[^ ]+]] = linalg.generic {{.*}} ins(%{{[^ ]+}}, %[[MAX]] :
// CHECK:             arith.maxnumf
// CHECK:           %[[P:[^ ]+]] = linalg.generic {{.*}} ins(%{{[^ ]+}}, %[[NEW_MAX]] :
// CHECK:             math.exp
// CHECK:           %[[SHRINK:[^ ]+]] = linalg.generic {{.*}} ins(%[[MAX]], %[[NEW_MAX]] :
// CHECK:             math.exp
// CHECK:           %[[SUM:[^ ]+]] = linalg.generic {{.*}} ins(%[[P]] :
// CHECK:           linalg.generic {{.*}} ins(%[[SUM]], %[[SHRINK]] : {{.*}} outs(%[[TOTAL]] :
// CHECK:           linalg.generic {{.*}} outs(%[[MAX]] :
// CHECK:           %[[PV:[^ ]+]] = linalg.generic {{.*}} ins(%[[P]],
// CHECK:           linalg.generic {{.*}} ins(%[[PV]], %[[SHRINK]] : {{.*}} outs(%[[Y]] :
// Nothing is hidden, so nothing is redone.
// CHECK-NOT:       scf.forall
// A query that sees no key gives zeros.
// CHECK:         linalg.generic {{.*}} ins(%[[LAST]]#2, %[[LAST]]#1 :
// CHECK:           %[[IS_EMPTY:.+]] = arith.cmpf oeq
// CHECK:           %[[QUOTIENT:.+]] = arith.divf
// CHECK:           arith.select %[[IS_EMPTY]], %cst{{.*}}, %[[QUOTIENT]]
// CHECK:           math.log
func.func @tiles(%q: !q, %k: !k, %v: !k) -> (!q, tensor<8xf32>) {
  %y, %lse = mp.attention %q, %k, %v acc f32 : !q, !k, !k -> !q, tensor<8xf32>
  return %y, %lse : !q, tensor<8xf32>
}
