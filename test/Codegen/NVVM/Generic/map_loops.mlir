// RUN: mp-opt %s --mp-map-nvvm-loops -verify-diagnostics | FileCheck %s

// CHECK-LABEL: @reductions
func.func @reductions(%i: memref<4x4xi32>, %count: memref<i32>, %f: memref<4x4xf32>, %sum: memref<f32>) {
  // CHECK: function(@linalg)
  // CHECK:   memref.atomic_rmw addi
  linalg.reduce { arith.addi } ins(%i : memref<4x4xi32>) outs(%count : memref<i32>) dimensions = [0, 1]
  // CHECK: function(@linalg)
  // CHECK-NOT: atomic
  // CHECK:   arith.addf
  // expected-remark @+1 {{runs as plain loops, as it has no parallel loop}}
  linalg.reduce { arith.addf } ins(%f : memref<4x4xf32>) outs(%sum : memref<f32>) dimensions = [0, 1]
  return
}

// CHECK-LABEL: @transpose
// CHECK:       function(@transpose)
// CHECK:         llvm.store {{.*}} !llvm.ptr<3>
// CHECK:         nvvm.barrier
// CHECK:         llvm.load {{.*}} !llvm.ptr<3>
// CHECK:         memref.store
func.func @transpose(%x: memref<?x?xf32>, %y: memref<?x?xf32>) {
  linalg.transpose ins(%x : memref<?x?xf32>) outs(%y : memref<?x?xf32>) permutation = [1, 0]
  return
}

// A warp takes each row. Down the columns, a thread for each is coalesced already.
// CHECK-LABEL: @products
func.func @products(%x: memref<?x?xf32>, %y: memref<?xf32>) {
  // CHECK: function(@ordered)
  // CHECK:   memref.load %arg0
  // CHECK:   scf.while
  // CHECK:     arith.mulf
  // CHECK:     nvvm.vote.sync ballot
  // CHECK:     nvvm.shfl.sync idx
  linalg.reduce { arith.mulf } ins(%x : memref<?x?xf32>) outs(%y : memref<?xf32>) dimensions = [1]
  // CHECK: function(@linalg)
  // CHECK:   scf.for {{.*}} iter_args
  linalg.reduce { arith.mulf } ins(%x : memref<?x?xf32>) outs(%y : memref<?xf32>) dimensions = [0]
  return
}

// CHECK-LABEL: @loops
func.func @loops(%x: memref<?xf32>, %n: index, %v: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  // CHECK: function(@loop)
  scf.parallel (%i) = (%c0) to (%n) step (%c1) {
    memref.store %v, %x[%i] : memref<?xf32>
  }
  // CHECK: memref.alloc({{.*}}) : memref<?x?xf32>
  // CHECK: function(@warps)
  // CHECK:   nvvm.bar.warp.sync
  // CHECK:   memref.load
  // CHECK:   nvvm.bar.warp.sync
  // CHECK:   scf.if
  // CHECK-NEXT: memref.store
  scf.parallel (%i) = (%c0) to (%n) step (%c1) {
    %row = memref.alloc() : memref<64xf32>
    linalg.fill ins(%v : f32) outs(%row : memref<64xf32>)
    %first = memref.load %row[%c0] : memref<64xf32>
    memref.store %first, %x[%i] : memref<?xf32>
  }
  return
}
