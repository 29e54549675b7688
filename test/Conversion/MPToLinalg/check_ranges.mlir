// RUN: mp-opt %s --mp-check-ranges | FileCheck %s
// The passes that trust a range leave its check alone.
// RUN: mp-opt %s --mp-check-ranges --mp-narrow-indices --mp-drop-guards | FileCheck %s

// CHECK-LABEL: @f(
// CHECK: linalg.generic
// CHECK: arith.cmpf ole
// CHECK: cf.assert {{.*}} "'x' must be within its declared range, from -1 to 0.5"
// CHECK: arith.cmpi sle, {{.*}} : i64
// CHECK: cf.assert {{.*}} "argument 1 must be within its declared range, from 0 to 9"
// CHECK: arith.cmpi ule, {{.*}} : i8
// CHECK: cf.assert {{.*}} from 1 to 200"
// CHECK-NOT: cf.assert
func.func @f(%x: tensor<?xf32> {mp.name = "x", mp.range = [-1, 0.5]}, %n: i64 {mp.range = [0, 9]},
             %u: tensor<4xi8> {mp.range = [1, 200], mp.unsigned}, %free: f32) {
  return
}
