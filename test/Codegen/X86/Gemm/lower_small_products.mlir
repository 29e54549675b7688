// RUN: mp-opt %s --mp-lower-x86-small-products=cpu=x86-64-v3 | FileCheck %s

#lhs = affine_map<(b, m, n, k) -> (b, m, k)>
#rhs = affine_map<(b, m, n, k) -> (b, n, k)>

// The lanes are matrices or blocks, and any other size keeps the contraction.
// CHECK-LABEL: @dynamic
// CHECK:       scf.if
// CHECK:         scf.forall
// CHECK:           vector.shuffle
// CHECK-COUNT-8:   vector.fma {{.*}} : vector<8xf32>
// CHECK:       } else {
// CHECK:         scf.forall
// CHECK:           :8 = scf.for
// CHECK-COUNT-8:     vector.fma {{.*}} : vector<8xf32>
// CHECK:       } else {
// CHECK:         mpk.contract
func.func @dynamic(%a: memref<?x?x?xf32>, %b: memref<?x?x?xf32>, %c: memref<?x?x?xf32>, %k: index) {
  mpk.contract ins(%a, %b : memref<?x?x?xf32>, memref<?x?x?xf32>) outs(%c : memref<?x?x?xf32>) size_k %k
      attributes {maps = [#lhs, #rhs]} {
  ^bb0(%sum: f32):
    mpk.yield %sum : f32
  }
  return
}

// CHECK-LABEL: @dots
// CHECK-NOT:   mpk.contract
// CHECK:       vector.fma
// CHECK-NOT:   mpk.contract
func.func @dots(%a: memref<100x1x64xf32>, %b: memref<100x1x64xf32>, %c: memref<100x1x1xf32>) {
  %k = arith.constant 64 : index
  mpk.contract ins(%a, %b : memref<100x1x64xf32>, memref<100x1x64xf32>) outs(%c : memref<100x1x1xf32>) size_k %k
      attributes {maps = [#lhs, #rhs]} {
  ^bb0(%sum: f32):
    mpk.yield %sum : f32
  }
  return
}

// Neither many columns nor a sum that is one chain get the branch.
// CHECK-LABEL: @left_alone
// CHECK-NOT:   scf.if
// CHECK:       mpk.contract
// CHECK-NOT:   scf.if
// CHECK:       mpk.contract
func.func @left_alone(%a: memref<?x?x?xf16>, %wide: memref<?x?x100xf32>, %c: memref<?x?x?xf16>, %k: index) {
  mpk.contract ins(%a, %a : memref<?x?x?xf16>, memref<?x?x?xf16>) outs(%wide : memref<?x?x100xf32>) size_k %k
      attributes {maps = [#lhs, #rhs]} {
  ^bb0(%sum: f32):
    mpk.yield %sum : f32
  }
  mpk.contract ins(%a, %a : memref<?x?x?xf16>, memref<?x?x?xf16>) outs(%c : memref<?x?x?xf16>) size_k %k
      attributes {maps = [#lhs, #rhs]} {
  ^bb0(%sum: f16):
    mpk.yield %sum : f16
  }
  return
}
