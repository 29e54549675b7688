// RUN: mp-opt %s --mp-lower-nvvm-contractions | FileCheck %s

#lhs = affine_map<(m, n, k) -> (m, k)>
#rhs = affine_map<(m, n, k) -> (k, n)>

// CHECK-LABEL: @tiles
//       CHECK: gpu.launch {{.*}} function(@mma)
//       CHECK:   nvvm.cp.async.commit.group
//       CHECK:   scf.for
//       CHECK:     nvvm.cp.async.wait.group 4
//       CHECK:     nvvm.barrier0
// An operand that turns out not to be aligned is shifted into place.
//       CHECK:       llvm.intr.fshr
//       CHECK:       nvvm.barrier0
//       CHECK:     nvvm.cp.async.shared.global
//       CHECK:     nvvm.cp.async.commit.group
//       CHECK:     nvvm.ldmatrix {{.*}}<row>
//       CHECK:     nvvm.ldmatrix {{.*}}<col>
//       CHECK:     nvvm.mma.sync
//       CHECK:   vector.store {{.*}} {alignment = 16 : i64}
//   CHECK-NOT: gpu.launch
func.func @tiles(%a: memref<64x64xbf16>, %b: memref<64x64xbf16>, %c: memref<64x64xf32>, %k: index) {
  mpk.contract ins(%a, %b : memref<64x64xbf16>, memref<64x64xbf16>) outs(%c : memref<64x64xf32>) depth %k attributes {maps = [#lhs, #rhs]} {
  ^bb0(%sum: f32):
    mpk.yield %sum : f32
  }
  return
}

// CHECK-LABEL: @any_rows
//       CHECK: cf.assert {{.*}} "the product needs more than 2^31 - 1 blocks: split the batch"
//       CHECK: function(@few_rows)
//       CHECK:   nvvm.shfl.sync
//       CHECK: function(@few_rows)
//       CHECK: function(@fma)
//       CHECK: function(@fma)
func.func @any_rows(%a: memref<?x64xf32>, %b: memref<64x64xf32>, %c: memref<?x64xf32>, %k: index) {
  mpk.contract ins(%a, %b : memref<?x64xf32>, memref<64x64xf32>) outs(%c : memref<?x64xf32>) depth %k attributes {maps = [#lhs, #rhs]} {
  ^bb0(%sum: f32):
    mpk.yield %sum : f32
  }
  return
}
