// RUN: mp-opt %s --mp-lower-to-loops --verify-diagnostics | FileCheck %s --implicit-check-not=linalg

// CHECK-LABEL:   @loops
// CHECK-COUNT-3: scf.for
func.func @loops(%x: memref<8xf32>, %at: memref<4xindex>, %value: f32) {
  linalg.fill ins(%value : f32) outs(%x : memref<8xf32>)
  %before = memref.subview %x[0] [7] [1] : memref<8xf32> to memref<7xf32, strided<[1]>>
  %after = memref.subview %x[1] [7] [1] : memref<8xf32> to memref<7xf32, strided<[1], offset: 1>>
  // expected-remark @below {{this op runs as plain loops, as it may read what it writes}}
  linalg.exp ins(%before : memref<7xf32, strided<[1]>>) outs(%after : memref<7xf32, strided<[1], offset: 1>>)
  // expected-remark @below {{this op runs as plain loops, as its body allocates or writes memory}}
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]} ins(%at : memref<4xindex>) {
  ^bb0(%i: index):
    memref.store %value, %x[%i] : memref<8xf32>
    linalg.yield
  }
  return
}
