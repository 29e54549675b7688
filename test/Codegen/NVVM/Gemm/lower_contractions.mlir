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
  mpk.contract ins(%a, %b : memref<64x64xbf16>, memref<64x64xbf16>) outs(%c : memref<64x64xf32>) size_k %k attributes {maps = [#lhs, #rhs]} {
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
  mpk.contract ins(%a, %b : memref<?x64xf32>, memref<64x64xf32>) outs(%c : memref<?x64xf32>) size_k %k attributes {maps = [#lhs, #rhs]} {
  ^bb0(%sum: f32):
    mpk.yield %sum : f32
  }
  return
}

// Launches for some of the blocks each; then five groups, their blocks, and steps.
// CHECK-LABEL: @blocked_order
//       CHECK: %[[SCRATCH:.+]] = memref.alloc({{.*}}) : memref<?x16384xf32>
//       CHECK: scf.for {{.*}} to %c16384
//       CHECK:   function(@fma)
//       CHECK:     scf.for {{.*}} to %c5
//       CHECK:       scf.for {{.*}} step %c64
//       CHECK:         scf.for {{.*}} step %c16
//       CHECK:           math.fma
//       CHECK:         arith.addf
//       CHECK:       vector.load %[[SCRATCH]]
//       CHECK:       vector.store {{.*}}, %[[SCRATCH]]
func.func @blocked_order(%a: memref<16384x9000xf32>, %b: memref<9000x16384xf32>, %c: memref<16384x16384xf32>) {
  %k = arith.constant 9000 : index
  mpk.contract ins(%a, %b : memref<16384x9000xf32>, memref<9000x16384xf32>) outs(%c : memref<16384x16384xf32>) size_k %k attributes {maps = [#lhs, #rhs]} {
  ^bb0(%sum: f32):
    mpk.yield %sum : f32
  }
  return
}
