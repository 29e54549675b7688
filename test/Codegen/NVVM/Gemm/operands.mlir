// How each kind of operand reaches the multiply-adds.

// RUN: mp-opt %s --mp-lower-nvvm-contractions --canonicalize | FileCheck %s

#mk = affine_map<(m, n, k) -> (m, k)>
#kn = affine_map<(m, n, k) -> (k, n)>
#nk = affine_map<(m, n, k) -> (n, k)>

// fp8 is copied as it is, and converted in shared memory between two barriers.
// CHECK-LABEL: @converted
//       CHECK: function(@mma)
//       CHECK:   nvvm.cp.async.shared.global
//       CHECK:   nvvm.cp.async.wait.group
//  CHECK-NEXT:   nvvm.barrier0
//       CHECK:   arith.extf {{.*}}f8E4M3FN>
//       CHECK:   nvvm.barrier0
//       CHECK:   nvvm.ldmatrix
//       CHECK:   nvvm.mma.sync
func.func @converted(%a: memref<64x?xf8E4M3FN>, %b: memref<64x?xf8E4M3FN>, %c: memref<64x64xf32>, %k: index) {
  mpk.contract ins(%a, %b : memref<64x?xf8E4M3FN>, memref<64x?xf8E4M3FN>) outs(%c : memref<64x64xf32>) size_k %k
      attributes {maps = [#mk, #nk]} {
  ^bb0(%sum: f32):
    mpk.yield %sum : f32
  }
  return
}

// The GEMV kernel reads 16 bytes of the right operand at once, and stages nothing.
// CHECK-LABEL: @gemv
//       CHECK: function(@few_rows)
//   CHECK-NOT:   nvvm.cp.async
//       CHECK:   vector.load %arg1{{.*}} {alignment = 16 : i64} : {{.*}} vector<4xf32>
//   CHECK-NOT:   nvvm.cp.async
func.func @gemv(%a: memref<1x?xf32>, %b: memref<?x64xf32>, %c: memref<1x64xf32>, %k: index) {
  mpk.contract ins(%a, %b : memref<1x?xf32>, memref<?x64xf32>) outs(%c : memref<1x64xf32>) size_k %k
      attributes {maps = [#mk, #kn]} {
  ^bb0(%sum: f32):
    mpk.yield %sum : f32
  }
  return
}

// A window is contiguous, but its vectors are not aligned.
// CHECK-LABEL: @window
//       CHECK: function(@few_rows)
//   CHECK-NOT:   vector.load %arg1
//       CHECK:   memref.load %arg1
//   CHECK-NOT:   vector.load %arg1
func.func @window(%a: memref<?xf32>, %b: memref<?xf32>, %c: memref<64xf32>, %k: index) {
  mpk.contract ins(%a, %b : memref<?xf32>, memref<?xf32>) outs(%c : memref<64xf32>) size_k %k
      attributes {maps = [affine_map<(n, k) -> (k)>, affine_map<(n, k) -> (n + k)>]} {
  ^bb0(%sum: f32):
    mpk.yield %sum : f32
  }
  return
}
