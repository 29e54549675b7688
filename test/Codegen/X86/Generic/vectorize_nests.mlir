// RUN: mp-opt %s --mp-vectorize-x86-nests=cpu=x86-64-v3 --cse --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=linalg

#both = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>

// CHECK-LABEL:   @transpose
// CHECK:         scf.forall
// CHECK:           memref.alloca() {{.*}} memref<8x8xf32>
// CHECK-COUNT-8:   vector.load %arg0
// CHECK-COUNT-24:  vector.shuffle
// CHECK:           vector.store {{.*}}, %arg1
// CHECK-NOT:       masked
// CHECK:         return
func.func @transpose(%x: memref<512x256xf32>, %y: memref<256x512xf32>) {
  linalg.transpose ins(%x : memref<512x256xf32>) outs(%y : memref<256x512xf32>) permutation = [1, 0]
  return
}

// The lanes are results. The window is unrolled, and its stride is a shuffle.
// CHECK-LABEL:   @pool
// CHECK:         vector.load %arg2
// CHECK-NOT:     scf.for
// CHECK:         vector.shuffle {{.*}} [0, 2, 4, 6, 8, 10, 12, 14, 17, 19,
// CHECK-COUNT-3: arith.maximumf {{.*}} : vector<16xf32>
// CHECK-NEXT:    vector.store {{.*}}, %arg2
func.func @pool(%x: memref<1x4x65xf32>, %window: memref<3xf32>, %y: memref<1x4x32xf32>) {
  linalg.pooling_ncw_max {strides = dense<2> : tensor<1xi64>, dilations = dense<1> : tensor<1xi64>}
      ins(%x, %window : memref<1x4x65xf32>, memref<3xf32>) outs(%y : memref<1x4x32xf32>)
  return
}

// The lanes are terms, and the scalar body runs only where one of them wins.
// CHECK-LABEL: @argmax
// CHECK:       vector.load %arg0
// CHECK:       arith.cmpf ogt, {{.*}} : vector<16xf32>
// CHECK:       %[[ANY:.*]] = vector.reduction <or>
// CHECK:       scf.if %[[ANY]]
// CHECK:         math.cttz
// CHECK:         scf.for
// CHECK:           arith.cmpf ogt, {{.*}} : f32
func.func @argmax(%x: memref<?x4096xf32>, %best: memref<?xf32>, %at: memref<?xindex>) {
  linalg.generic {indexing_maps = [#both, #row, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : memref<?x4096xf32>) outs(%best, %at : memref<?xf32>, memref<?xindex>) {
  ^bb0(%element: f32, %sofar: f32, %where: index):
    %here = linalg.index 1 : index
    %wins = arith.cmpf ogt, %element, %sofar : f32
    %0 = arith.select %wins, %element, %sofar : f32
    %1 = arith.select %wins, %here, %where : index
    linalg.yield %0, %1 : f32, index
  }
  return
}

// Each lane scans a row, through tiles of the input and of the output.
// CHECK-LABEL:   @scan
// CHECK-COUNT-2: memref.alloca() {{.*}} memref<8x8xf32>
// CHECK-COUNT-8: vector.load %arg0
// CHECK:         scf.for {{.*}} iter_args
// CHECK:           arith.addf {{.*}} : vector<8xf32>
// CHECK-COUNT-8: vector.store {{.*}}, %arg1
func.func @scan(%x: memref<64x64xf32>, %y: memref<64x64xf32>, %total: memref<64xf32>) {
  linalg.generic {indexing_maps = [#both, #both, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : memref<64x64xf32>) outs(%y, %total : memref<64x64xf32>, memref<64xf32>) {
  ^bb0(%element: f32, %unused: f32, %sofar: f32):
    %next = arith.addf %sofar, %element : f32
    linalg.yield %next, %next : f32, f32
  }
  return
}

// One guard serves a vector. Indices that turn out consecutive take one load.
// CHECK-LABEL: @gather
// CHECK:       scf.forall
// CHECK:         vector.reduction <or>
// CHECK:         cf.assert {{.*}}, "out of bounds"
// CHECK:         scf.if
// CHECK:           vector.gather
// CHECK:         else
// CHECK:           vector.load
func.func @gather(%x: memref<100xf32>, %indices: memref<?xindex>, %y: memref<?xf32>) {
  %size = arith.constant 100 : index
  linalg.map ins(%indices : memref<?xindex>) outs(%y : memref<?xf32>) (%i: index, %unused: f32) {
    %inside = arith.cmpi ult, %i, %size : index
    cf.assert %inside, "out of bounds"
    %element = memref.load %x[%i] : memref<100xf32>
    linalg.yield %element : f32
  }
  return
}

// CHECK-LABEL: @sequential
// CHECK-NOT:   vector
// CHECK:       return
func.func @sequential(%x: memref<?xf32>, %product: memref<f32>) {
  // expected-remark @below {{plain loops, as each step needs the result of the last, and it has no parallel loop}}
  linalg.reduce { arith.mulf } ins(%x : memref<?xf32>) outs(%product : memref<f32>) dimensions = [0]
  return
}

// What cannot be vectorized still gets threads.
// CHECK-LABEL: @own_loops
// CHECK:       scf.forall
// CHECK-NOT:   vector
// CHECK:       return
func.func @own_loops(%counts: memref<?xindex>, %y: memref<?xindex>) {
  %c1 = arith.constant 1 : index
  // expected-remark @below {{plain loops, as neighbouring elements cannot run its 'scf.for' together}}
  linalg.map ins(%counts : memref<?xindex>) outs(%y : memref<?xindex>) (%count: index, %unused: index) {
    %product = scf.for %i = %c1 to %count step %c1 iter_args(%sofar = %c1) -> index {
      %next = arith.muli %sofar, %i : index
      scf.yield %next : index
    }
    linalg.yield %product : index
  }
  return
}
