// RUN: mp-opt %s --mp-lower-nvvm-rows | FileCheck %s

// CHECK-LABEL: @sums
//       CHECK: scf.if
//       CHECK:   function(@rows)
// CHECK-COUNT-4:   vector.load {{.*}} {alignment = 16 : i64} : memref<?x?xf32>, vector<4xf32>
// CHECK-COUNT-5:   nvvm.shfl.sync bfly
//       CHECK:     nvvm.barrier0
//       CHECK: else
//       CHECK:   function(@rows)
//   CHECK-NOT:     vector.load
//       CHECK: return
func.func @sums(%x: memref<?x?xf32>, %y: memref<?xf32>, %m: index, %n: index) {
  %zero = arith.constant 0.0 : f32
  mpk.rows ins(%x : memref<?x?xf32>) outs(%y : memref<?xf32>) sizes(%m, %n)
      attributes {maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>]} {
  ^bb0(%element: f32):
    %sum = mpk.reduce addf %element into %zero : f32
    mpk.yield %sum : f32
  }
  return
}

// CHECK-LABEL: @copy
//       CHECK: function(@pointwise)
//       CHECK:   vector.store {{.*}} vector<16xi8>
func.func @copy(%x: memref<64xi8>, %y: memref<64xi8>) {
  memref.copy %x, %y : memref<64xi8> to memref<64xi8>
  return
}

// The exponentials stay in registers for the second pass: one for each of the
// four kept vectors, and one in each pass's loop over the rest of a long row.
// CHECK-LABEL: @exponentials
// CHECK-COUNT-6: math.exp
//   CHECK-NOT: math.exp
//       CHECK: gpu.terminator
func.func @exponentials(%x: memref<?x?xf32>, %y: memref<?x?xf32>, %m: index, %n: index) {
  %zero = arith.constant 0.0 : f32
  mpk.rows ins(%x : memref<?x?xf32>) outs(%y : memref<?x?xf32>) sizes(%m, %n)
      attributes {maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>]} {
  ^bb0(%element: f32):
    %exp = math.exp %element : f32
    %sum = mpk.reduce addf %exp into %zero : f32
    %share = arith.divf %exp, %sum : f32
    mpk.yield %share : f32
  }
  return
}
