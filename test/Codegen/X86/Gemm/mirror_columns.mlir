// RUN: mp-opt %s --mp-mirror-x86-columns | FileCheck %s

#lhs = affine_map<(m, n, k) -> (m, k)>
#rhs = affine_map<(m, n, k) -> (k, n)>

// CHECK-DAG:   #[[VECTOR:.*]] = affine_map<(d0, d1) -> (d1, 0)>
// CHECK-DAG:   #[[MATRIX:.*]] = affine_map<(d0, d1) -> (d0, d1)>
// CHECK-LABEL: @dynamic
// CHECK-SAME:  (%[[A:.*]]: memref<?x?xf32>, %[[B:.*]]: memref<?x?xf16>,
// CHECK:       scf.if
// CHECK:         mpk.contract ins(%[[B]], %[[A]] : {{.*}} outs({{.*}} : memref<?xf32, strided<[?]>>)
// CHECK-SAME:      maps = [#[[VECTOR]], #[[MATRIX]]]
// CHECK:       else
// CHECK:         mpk.contract ins(%[[A]], %[[B]] :
func.func @dynamic(%a: memref<?x?xf32>, %b: memref<?x?xf16>, %c: memref<?x?xf32>, %k: index) {
  mpk.contract ins(%a, %b : memref<?x?xf32>, memref<?x?xf16>) outs(%c : memref<?x?xf32>) size_k %k
      attributes {maps = [#lhs, #rhs]} {
  ^bb0(%sum: f32):
    mpk.yield %sum : f32
  }
  return
}

// CHECK-LABEL: @static
// CHECK-NOT:   scf.if
// CHECK:       mpk.contract {{.*}} : memref<64xf32, strided<[1]>>)
// CHECK-NOT:   scf.if
// CHECK:       mpk.contract {{.*}} : memref<64x2xf32>) size_k
// CHECK-NOT:   mpk.contract
func.func @static(%a: memref<64x?xf32>, %b: memref<?x?xf32>, %one: memref<64x1xf32>,
                  %two: memref<64x2xf32>, %k: index) {
  mpk.contract ins(%a, %b : memref<64x?xf32>, memref<?x?xf32>) outs(%one : memref<64x1xf32>) size_k %k
      attributes {maps = [#lhs, #rhs]} {
  ^bb0(%sum: f32):
    mpk.yield %sum : f32
  }
  mpk.contract ins(%a, %b : memref<64x?xf32>, memref<?x?xf32>) outs(%two : memref<64x2xf32>) size_k %k
      attributes {maps = [#lhs, #rhs]} {
  ^bb0(%sum: f32):
    mpk.yield %sum : f32
  }
  return
}
