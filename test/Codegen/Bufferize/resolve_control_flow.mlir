// RUN: mp-opt %s --mp-resolve-control-flow | FileCheck %s

// CHECK-LABEL: @loop
// CHECK:       scf.for {{.*}} iter_args(%{{.*}} = %arg0)
// CHECK:         cf.assert %{{.*}}, "scf.for: a tensor must keep its shape
// CHECK:       %[[SIZE:.*]] = tensor.dim %arg0
// CHECK:       return %{{.*}}, %[[SIZE]]
func.func @loop(%x: tensor<?xf32>, %next: tensor<?xf32>, %n: index) -> (tensor<?xf32>, index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %y = scf.for %i = %c0 to %n step %c1 iter_args(%carried = %x) -> tensor<?xf32> {
    scf.yield %next : tensor<?xf32>
  }
  %size = tensor.dim %y, %c0 : tensor<?xf32>
  return %y, %size : tensor<?xf32>, index
}

// CHECK-LABEL: @branch
// CHECK:       %[[BOTH:.*]]:2 = scf.if
// CHECK:         tensor.dim %arg0
// CHECK:         tensor.dim %arg1
// CHECK:       return %[[BOTH]]#1
func.func @branch(%x: tensor<?xf32>, %y: tensor<?xf32>, %which: i1) -> index {
  %c0 = arith.constant 0 : index
  %z = scf.if %which -> tensor<?xf32> {
    scf.yield %x : tensor<?xf32>
  } else {
    scf.yield %y : tensor<?xf32>
  }
  %size = tensor.dim %z, %c0 : tensor<?xf32>
  return %size : index
}
