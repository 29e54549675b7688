// RUN: mp-opt %s --mp-mark-x86-tile-loops | FileCheck %s --check-prefix=MARKED
// RUN: mp-opt %s --mp-mark-x86-tile-loops --mp-lower-x86-rows --mp-thread-x86-loops --canonicalize \
// RUN:   | FileCheck %s

// MARKED-LABEL: @tiles(
// MARKED:         scf.parallel
// MARKED:         } {mp.cost = 1000000 : i64, mp.in_bounds}

// Each thread gets room for the largest tile, and starts no threads of its own.
// CHECK-LABEL: @tiles(
// CHECK:         %[[ALL:.+]] = memref.alloc(%{{.+}}) {alignment = 64 : i64} : memref<?xi8>
// CHECK:         scf.forall
// CHECK-NOT:       memref.alloc
// CHECK:           memref.view %[[ALL]]{{.+}} to memref<?x64xf32>
// CHECK-NOT:       scf.forall
// CHECK:           vector.store
// CHECK-NOT:       scf.forall
// CHECK:         return
func.func @tiles(%x: memref<?x64xf32>, %n: index) {
  %c8 = arith.constant 8 : index
  %zero = arith.constant 0.0 : f32
  scf.forall (%i) = (0) to (%n) step (8) {
    %rest = arith.subi %n, %i : index
    %rows = arith.minsi %rest, %c8 : index
    %tile = memref.alloc(%rows) : memref<?x64xf32>
    linalg.fill ins(%zero : f32) outs(%tile : memref<?x64xf32>)
    %own = memref.subview %x[%i, 0] [%rows, 64] [1, 1]
        : memref<?x64xf32> to memref<?x64xf32, strided<[64, 1], offset: ?>>
    memref.copy %tile, %own : memref<?x64xf32> to memref<?x64xf32, strided<[64, 1], offset: ?>>
  } {mp.cost = 1000000, mp.in_bounds}
  return
}

// MARKED-LABEL: @unvouched(
// MARKED:         scf.forall
func.func @unvouched(%x: memref<?xindex>, %n: index) {
  scf.forall (%i) in (%n) {
    memref.store %i, %x[%i] : memref<?xindex>
  } {mp.cost = 1000000}
  return
}
