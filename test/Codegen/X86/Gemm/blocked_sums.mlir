// RUN: mp-opt %s --mp-choose-x86-schedule=cpu=znver4 --mp-lower-x86-contractions=cpu=znver4 --canonicalize > %t
// RUN: FileCheck %s < %t
// RUN: FileCheck %s --check-prefix=BLOCK < %t
// RUN: FileCheck %s --check-prefix=PLAIN < %t

#maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>]

// Threads may leave partial sums, which are added and finished after them.
// CHECK-LABEL: func.func @split_k
// CHECK:       %[[PARTIALS:.*]] = memref.reinterpret_cast {{.*}} to memref<?x24x64xf32
// CHECK:       scf.forall
// CHECK:         math.ctpop
// CHECK:         vector.store %{{.*}}, %[[PARTIALS]]
// CHECK:       vector.load %[[PARTIALS]]
// CHECK:       arith.addf
// CHECK:       vector.maskedstore %arg2
func.func @split_k(%a: memref<24x?xf32>, %b: memref<?x64xf32>, %c: memref<24x64xf32>, %k: index) {
  mpk.contract ins(%a, %b : memref<24x?xf32>, memref<?x64xf32>) outs(%c : memref<24x64xf32>) size_k %k
      attributes {maps = #maps} {
  ^bb0(%sum: f32):
    mpk.yield %sum : f32
  }
  return
}

// The least exponents decide, first for whole blocks and then for a few rows.
// CHECK-LABEL: func.func @proved
// CHECK:       vector.reduction <minui>, %{{.*}} : vector<32xi16>
// CHECK:       arith.cmpi sge, %{{.*}}, %c142
// CHECK:       call @mp.tile.8x32.v16.u2.k2.dot
// CHECK:       arith.cmpi sge, %{{.*}}, %c142
// CHECK:       call @mp.tile.6x32.v16.u1.k2.dot
// CHECK:       call @mp.tile.3x32.v16.u1.k2.fma
func.func @proved(%a: memref<24x64xbf16>, %b: memref<64x64xbf16>, %c: memref<24x64xf32>) {
  %k = arith.constant 64 : index
  mpk.contract ins(%a, %b : memref<24x64xbf16>, memref<64x64xbf16>) outs(%c : memref<24x64xf32>) size_k %k
      attributes {maps = #maps} {
  ^bb0(%sum: f32):
    mpk.yield %sum : f32
  }
  return
}

// A block is 32 pairs. Its sums start from zero, and ordinary additions take them.
// BLOCK-LABEL:    func.func private @mp.tile.8x32.v16.u2.k2.dot
// BLOCK:          scf.while (%{{.*}} = %c0, %{{.*}} = %cst,
// BLOCK:            :16 = scf.for
// BLOCK-COUNT-32:     llvm.x86.avx512bf16.dpbf16ps.512
// BLOCK:            arith.addi %{{.*}}, %c32
// BLOCK:            scf.condition
// BLOCK:            arith.addf
// BLOCK-NEXT:       vector.store
// BLOCK-NEXT:       llvm.inline_asm {{.*}} %cst
// BLOCK-COUNT-15:   arith.addf

// PLAIN-LABEL: func.func private @mp.tile.3x32.v16.u1.k2.fma
// PLAIN-NOT:   dpbf16ps
// PLAIN:       vector.fma
// PLAIN-NOT:   dpbf16ps
// PLAIN:       return
