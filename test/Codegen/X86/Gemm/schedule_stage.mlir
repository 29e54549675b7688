// RUN: mp-opt %s --mp-schedule-pipeline=target=x86-64-v3 | FileCheck %s

#maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>]

// Branches that the static sizes rule out leave nothing behind.
// CHECK-LABEL: func.func @wide
// CHECK-NEXT:    mpk.contract
// CHECK:         mpk.yield
// CHECK-NEXT:    }
// CHECK-NEXT:    return
func.func @wide(%a: memref<?x?xf32>, %b: memref<?x64xf32>, %c: memref<?x64xf32>, %k: index) {
  mpk.contract ins(%a, %b : memref<?x?xf32>, memref<?x64xf32>) outs(%c : memref<?x64xf32>) size_k %k
      attributes {maps = #maps} {
  ^bb0(%sum: f32):
    mpk.yield %sum : f32
  }
  return
}
