// One row takes a GEMV kernel, which the layout of the right operand selects.

// RUN: mp-opt %s --mp-choose-x86-schedule=cpu=x86-64-v3 --mp-lower-x86-contractions=cpu=x86-64-v3 --canonicalize \
// RUN: | FileCheck %s --implicit-check-not=@mp.tile

#mk = affine_map<(m, n, k) -> (m, k)>
#kn = affine_map<(m, n, k) -> (k, n)>
#nk = affine_map<(m, n, k) -> (n, k)>

// Rows of the right operand are read in place, and nothing is transposed.
// CHECK-LABEL: func.func @along_n
// CHECK-NOT:   vector.shuffle
// CHECK:       vector.load %arg1{{.*}} vector<8xf32>
// CHECK-NOT:   vector.shuffle
// CHECK:       vector.fma
// CHECK-NOT:   vector.shuffle
func.func @along_n(%a: memref<1x?xf32>, %b: memref<?x256xf32>, %c: memref<1x256xf32>, %k: index) {
  mpk.contract ins(%a, %b : memref<1x?xf32>, memref<?x256xf32>) outs(%c : memref<1x256xf32>) size_k %k
      attributes {maps = [#mk, #kn]} {
  ^bb0(%sum: f32):
    mpk.yield %sum : f32
  }
  return
}

// A window is contiguous along both N and K. It is read along N, in vectors.
// CHECK-LABEL: func.func @window
// CHECK-NOT:   vector.shuffle
// CHECK:       vector.load %arg1{{.*}} vector<8xf32>
// CHECK-NOT:   vector.shuffle
// CHECK:       vector.fma
// CHECK-NOT:   vector.shuffle
func.func @window(%a: memref<?xf32>, %b: memref<?xf32>, %c: memref<256xf32>, %k: index) {
  mpk.contract ins(%a, %b : memref<?xf32>, memref<?xf32>) outs(%c : memref<256xf32>) size_k %k
      attributes {maps = [affine_map<(n, k) -> (k)>, affine_map<(n, k) -> (n + k)>]} {
  ^bb0(%sum: f32):
    mpk.yield %sum : f32
  }
  return
}

// Columns are transposed, so that each sum keeps its groups and blocks.
// CHECK-LABEL: func.func @along_k
// CHECK:       scf.for {{.*}} step %c2048 iter_args
// CHECK:         scf.for {{.*}} step %c64 iter_args
// CHECK:           vector.load %arg1
// CHECK:           vector.shuffle
// CHECK:           vector.fma {{.*}} vector<8xf32>
func.func @along_k(%a: memref<1x?xf32>, %b: memref<256x?xf32>, %c: memref<1x256xf32>, %k: index) {
  mpk.contract ins(%a, %b : memref<1x?xf32>, memref<256x?xf32>) outs(%c : memref<1x256xf32>) size_k %k
      attributes {maps = [#mk, #nk]} {
  ^bb0(%sum: f32):
    mpk.yield %sum : f32
  }
  return
}

// If the order is free, 16 lanes run along K on any CPU, and a tree adds them.
// CHECK-LABEL: func.func @dots
// CHECK:       vector.fma {{.*}} vector<16xf32>
// CHECK:       arith.addf {{.*}} vector<8xf32>
// CHECK:       arith.addf {{.*}} vector<4xf32>
// CHECK:       arith.addf {{.*}} vector<2xf32>
// CHECK:       arith.addf {{.*}} vector<1xf32>
func.func @dots(%a: memref<1x?xf32>, %b: memref<256x?xf32>, %c: memref<1x256xf32>, %k: index) {
  mpk.contract ins(%a, %b : memref<1x?xf32>, memref<256x?xf32>) outs(%c : memref<1x256xf32>) size_k %k
      attributes {maps = [#mk, #nk], reassociate} {
  ^bb0(%sum: f32):
    mpk.yield %sum : f32
  }
  return
}
