// RUN: mp-opt %s --mp-lower-nvvm-sort | FileCheck %s --implicit-check-not=atomic --implicit-check-not=mpk.sort

// CHECK-LABEL: @sort
//       CHECK: memref.alloc({{.*}}) : memref<?x256xindex>
//       CHECK: scf.for
//       CHECK:   function(@sort_count)
//       CHECK:     nvvm.match.sync any
//       CHECK:   function(@sort_offsets)
//       CHECK:     nvvm.shfl.sync
//       CHECK:   function(@sort_scatter)
//       CHECK:     nvvm.match.sync any
//       CHECK: function(@sort_copy)
func.func @sort(%words: memref<?xi64>, %spare: memref<?xi64>, %low: index, %high: index) {
  %counters = memref.alloc(%low) : memref<?xi64>
  mpk.sort %words, %spare, %low, %high, %counters
      : memref<?xi64>, memref<?xi64>, index, index, memref<?xi64>
  return
}
