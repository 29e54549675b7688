// RUN: mp-opt %s --mp-choose-x86-schedule=cpu=x86-64-v3 --mp-lower-x86-contractions=cpu=x86-64-v3 --canonicalize > %t
// RUN: FileCheck %s < %t
// RUN: FileCheck %s --check-prefix=TILE < %t
// RUN: not mp-opt %s --mp-lower-x86-contractions 2>&1 | FileCheck %s --check-prefix=UNSCHEDULED

// UNSCHEDULED: 'lanes' is missing: run mp-choose-x86-schedule

// CHECK-LABEL: func.func @transposed
// CHECK:       mpk.num_threads
// CHECK:       scf.forall
// The left operand is widened with a masked edge,
// CHECK:         vector.maskedload %arg0{{.*}} vector<8xf16>
// the right one is transposed before it is widened,
// CHECK:         vector.shuffle {{.*}} [0, 16, 1, 17, 2, 18, 3, 19, 8, 24, {{.*}} : vector<16xi16>
// a last column of tiles may be one vector wide,
// CHECK:         call @mp.tile.6x8.
// CHECK:         call @mp.tile.6x16.
// and the epilogue works on vectors.
// CHECK:         arith.truncf %{{.*}} : vector<8xf32> to vector<8xf16>
// CHECK:         vector.maskedstore %arg2
func.func @transposed(%a: memref<?x?xf16>, %b: memref<?x?xf16>, %c: memref<?x?xf16>, %k: index) {
  mpk.contract ins(%a, %b : memref<?x?xf16>, memref<?x?xf16>) outs(%c : memref<?x?xf16>) size_k %k
      attributes {maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>]} {
  ^bb0(%sum: f32):
    %0 = arith.truncf %sum : f32 to f16
    mpk.yield %0 : f16
  }
  return
}

// Panels are not copied, and a static M needs one tile.
// CHECK-LABEL:   func.func @panels
// CHECK-COUNT-2: memref.alloc
// CHECK-NOT:     memref.alloc
// CHECK:         call @mp.tile.1x64.
// CHECK-NOT:     call @
func.func @panels(%x: memref<1x?xf32>, %w: memref<?x?x16xf16>, %y: memref<1x?xf32>, %k: index) {
  mpk.contract ins(%x, %w : memref<1x?xf32>, memref<?x?x16xf16>) outs(%y : memref<1x?xf32>) size_k %k
      attributes {maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n floordiv 16, k, n mod 16)>]} {
  ^bb0(%sum: f32):
    mpk.yield %sum : f32
  }
  return
}

// The sums of a tile stay in registers through the loop over K.
// TILE-LABEL:    func.func private @mp.tile.6x16.
// TILE:          %{{.*}}:12 = scf.for {{.*}} iter_args
// TILE-NOT:        vector.store
// TILE-COUNT-48:   vector.fma
// TILE-NOT:        vector.store
// TILE:            scf.yield
