// RUN: mp-opt %s --mp-choose-x86-schedule=cpu=x86-64-v3 --mp-lower-x86-contractions=cpu=x86-64-v3 --canonicalize > %t
// RUN: FileCheck %s < %t
// RUN: FileCheck %s --check-prefix=TILES < %t

// The microkernel finds each step in a table. A depthwise one broadcasts nothing.
// TILES-LABEL: func.func private @mp.tile.6x16.{{.*}}.band
// TILES:         memref.load {{.*}} : memref<?xindex
// TILES:         vector.broadcast
// TILES:         vector.fma
// TILES-LABEL: func.func private @mp.tile.6x16.{{.*}}.depthwise
// TILES-NOT:     vector.broadcast
// TILES:         vector.fma

#image = affine_map<(w, f, k, j, c) -> (w + j - 1, c)>
#channel = affine_map<(w, f, k, j) -> (w + j - 1, f)>
#filter = affine_map<(w, f, k) -> (k, f)>
#result = affine_map<(w, f) -> (w, f)>

// The image is widened on its way into the band.
// CHECK-LABEL: func.func @dense
// CHECK:       scf.forall
// CHECK:         vector.load %arg0
// CHECK-NEXT:    arith.extf
// CHECK:         call @mp.tile.6x16.{{.*}}.band
func.func @dense(%x: memref<600x32xf16>, %w: memref<96x64xf16>, %y: memref<600x64xf32>) {
  %k = arith.constant 96 : index
  %zero = arith.constant 0.0 : f16
  mpk.contract ins(%x, %w : memref<600x32xf16>, memref<96x64xf16>) outs(%y : memref<600x64xf32>) size_k %k padding(%zero : f16)
      attributes {maps = [#image, #filter], dest_map = #result, loop_sizes = affine_map<() -> (600, 64, 3, 32)>} {
  ^bb0(%sum: f32):
    mpk.yield %sum : f32
  }
  return
}

// CHECK-LABEL: func.func @depthwise
// CHECK:       vector.broadcast %arg3
// CHECK:       call @mp.tile.6x16.{{.*}}.depthwise
func.func @depthwise(%x: memref<600x64xf32>, %w: memref<3x64xf32>, %y: memref<600x64xf32>, %pad: f32) {
  %k = arith.constant 3 : index
  mpk.contract ins(%x, %w : memref<600x64xf32>, memref<3x64xf32>) outs(%y : memref<600x64xf32>) size_k %k padding(%pad : f32)
      attributes {maps = [#channel, #filter], dest_map = #result, loop_sizes = affine_map<() -> (600, 64, 3)>} {
  ^bb0(%sum: f32):
    mpk.yield %sum : f32
  }
  return
}

// Codes are transposed as i32, and dequantized afterwards.
// CHECK-LABEL: func.func @codes
// CHECK:       vector.bitcast {{.*}} : vector<32xi8> to vector<8xi32>
// CHECK:       vector.shuffle {{.*}} : vector<8xi32>
// CHECK:       arith.sitofp
// CHECK:       vector.fma
func.func @codes(%x: memref<1x?xf32>, %w: memref<64x?xi8>, %s: memref<64xf32>, %y: memref<1x64xf32>, %k: index) {
  mpk.contract ins(%x, %w, %s : memref<1x?xf32>, memref<64x?xi8>, memref<64xf32>) outs(%y : memref<1x64xf32>) size_k %k
      attributes {maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (n)>]} rhs {
  ^bb0(%code: i8, %scale: f32):
    %number = arith.sitofp %code : i8 to f32
    %weight = arith.mulf %number, %scale : f32
    mpk.yield %weight : f32
  } {
  ^bb0(%sum: f32):
    mpk.yield %sum : f32
  }
  return
}
