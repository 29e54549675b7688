// RUN: mp-opt %s --mp-vectorize-x86-row-ops=cpu=x86-64-v3 | FileCheck %s

#row = {indexing_maps = [affine_map<(d) -> (d)>], iterator_types = ["parallel"]}

// CHECK-LABEL: func @sum_in_registers(
// CHECK:         scf.for {{.*}} -> (vector<64xf32>)
// CHECK-COUNT-5:   memref.prefetch
// CHECK:           vector.load {{.*}} vector<64xf32>
// CHECK:         vector.store {{.*}} vector<32xf32>
// CHECK:         vector.store {{.*}} vector<16xf32>
// CHECK:         vector.store {{.*}} vector<8xf32>
// CHECK:         vector.maskedstore
// CHECK-NOT:     linalg.generic
func.func @sum_in_registers(%table: memref<?x?xf32>, %n: index, %out: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  linalg.generic #row outs(%out : memref<?xf32>) {
  ^bb0(%old: f32):
    %d = linalg.index 0 : index
    %total = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %zero) -> f32 {
      memref.prefetch %table[%i, %d], read, locality<3>, data : memref<?x?xf32>
      %x = memref.load %table[%i, %d] : memref<?x?xf32>
      %next = arith.addf %sum, %x : f32
      scf.yield %next : f32
    }
    linalg.yield %total : f32
  }
  return
}

// CHECK-LABEL: func @columns_that_are_not_adjacent(
// CHECK:         linalg.generic
func.func @columns_that_are_not_adjacent(%table: memref<?x?xf32>, %out: memref<?xf32>) {
  linalg.generic #row outs(%out : memref<?xf32>) {
  ^bb0(%old: f32):
    %d = linalg.index 0 : index
    %x = memref.load %table[%d, %d] : memref<?x?xf32>
    linalg.yield %x : f32
  }
  return
}
