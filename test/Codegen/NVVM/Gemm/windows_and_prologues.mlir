// RUN: mp-opt %s --mp-lower-nvvm-contractions --canonicalize | FileCheck %s

#image = affine_map<(w, f, k, j, c) -> (w + j - 1, c)>
#channel = affine_map<(w, f, k, j) -> (w + j - 1, f)>
#filter = affine_map<(w, f, k) -> (k, f)>
#result = affine_map<(w, f) -> (w, f)>

// Whole chunks of channels are gathered by cp.async.
// CHECK-LABEL: @dense
//       CHECK: function(@mma)
//       CHECK:   nvvm.cp.async.shared.global
//       CHECK:   nvvm.mma.sync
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
//       CHECK: function(@depthwise)
//   CHECK-NOT:   nvvm.barrier0
//       CHECK:   scf.yield %arg3
func.func @depthwise(%x: memref<600x64xf32>, %w: memref<3x64xf32>, %y: memref<600x64xf32>, %pad: f32) {
  %k = arith.constant 3 : index
  mpk.contract ins(%x, %w : memref<600x64xf32>, memref<3x64xf32>) outs(%y : memref<600x64xf32>) size_k %k padding(%pad : f32)
      attributes {maps = [#channel, #filter], dest_map = #result, loop_sizes = affine_map<() -> (600, 64, 3)>} {
  ^bb0(%sum: f32):
    mpk.yield %sum : f32
  }
  return
}

// CHECK-LABEL: func.func @codes
//       CHECK: function(@few_rows)
//       CHECK:   vector.load %arg1{{.*}} vector<16xi8>
//       CHECK:   arith.sitofp {{.*}} vector<16xi8> to vector<16xf32>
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
