// RUN: mp-opt %s --mp-lower-x86-rows=cpu=x86-64-v3 | FileCheck %s

#all = affine_map<(i, j) -> (i, j)>

// The exponentials are computed in the first pass only, and wait in scratch.
// CHECK-LABEL:   @normalize
// CHECK:         %[[KEPT:.*]] = memref.alloc
// CHECK:         scf.forall
// CHECK-COUNT-2:   math.exp %{{.*}} : vector<16xf32>
// CHECK:           vector.maskedload %arg0
// CHECK:           math.exp
// CHECK:           vector.store %{{.*}}, %[[KEPT]]
// CHECK-NOT:       math.exp
// CHECK:           memref.prefetch %arg0
// CHECK:           vector.load %[[KEPT]]
// CHECK-NOT:       math.exp
// CHECK:           vector.maskedstore %arg1
func.func @normalize(%x: memref<?x?xf32>, %y: memref<?x?xf32>, %m: index, %n: index) {
  %zero = arith.constant 0.0 : f32
  mpk.rows ins(%x : memref<?x?xf32>) outs(%y : memref<?x?xf32>) sizes(%m, %n) attributes {maps = [#all, #all]} {
  ^bb0(%element: f32):
    %power = math.exp %element : f32
    %sum = mpk.reduce addf %power into %zero : f32
    %share = arith.divf %power, %sum : f32
    mpk.yield %share : f32
  }
  return
}

// The rows become one if the stride of %x turns out to be their length, and they fill %y.
// CHECK-LABEL: @copy
// CHECK:       arith.cmpi eq, %strides
// CHECK:       arith.cmpi eq, %dim
// CHECK-NEXT:  %[[JOINS:.*]] = arith.andi
// CHECK:       %[[COLUMNS:.*]] = arith.select %[[JOINS]]
// CHECK:       %[[X:.*]] = memref.reinterpret_cast {{.*}}, %[[COLUMNS]]], strides
// CHECK:       scf.forall
// CHECK:         vector.load %[[X]]
// CHECK-NOT:   memref.copy
func.func @copy(%x: memref<?x?xf16, strided<[?, 1]>>, %y: memref<?x?xf16>) {
  memref.copy %x, %y : memref<?x?xf16, strided<[?, 1]>> to memref<?x?xf16>
  return
}

// What is summed over rows may be the same in every column, and follow a sum.
// CHECK-LABEL: @uniform_columns
// CHECK-NOT:     mpk.reduce
// CHECK:         vector.maskedstore %arg1
func.func @uniform_columns(%x: memref<?xf32>, %y: memref<?xf32>, %m: index, %n: index) {
  %zero = arith.constant 0.0 : f32
  mpk.rows ins(%x : memref<?xf32>) outs(%y : memref<?xf32>) sizes(%m, %n)
      attributes {maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (j)>]} {
  ^bb0(%element: f32):
    %sum = mpk.reduce addf %element into %zero : f32
    %total = mpk.reduce_rows addf %sum into %zero : f32
    mpk.yield %total : f32
  }
  return
}

// AVX2 holds the 32 chains of a sum in four registers. A long row pushes each
// group on a stack, whose height is the count of the set bits of its number.
// CHECK-LABEL:   @chains
// CHECK:         scf.for {{.*}} -> (vector<16xf32>, vector<16xf32>)
// CHECK-COUNT-2:   math.fma {{.*}} : vector<16xf32>
// CHECK:         vector.shuffle {{.*}} [0, 2, 4, 6, 8, 10, 12, 14]
// CHECK:         math.ctpop
func.func @chains(%x: memref<?x?xf32>, %y: memref<?xf32>, %m: index, %n: index) {
  %zero = arith.constant 0.0 : f32
  mpk.rows ins(%x : memref<?x?xf32>) outs(%y : memref<?xf32>) sizes(%m, %n)
      attributes {maps = [#all, affine_map<(i, j) -> (i)>]} {
  ^bb0(%element: f32):
    %square = arith.mulf %element, %element fastmath<contract> : f32
    %sum = mpk.reduce addf %square into %zero : f32
    mpk.yield %sum : f32
  }
  return
}

// A fill and a copy into its middle are one pass over the rows of the result.
// CHECK-LABEL: @padding
// CHECK:       scf.forall
// CHECK:         scf.if
// CHECK:           memref.store %arg2, %arg1
// CHECK:           vector.load %arg0
// CHECK-NOT:   {{scf.forall \(|linalg|memref.copy}}
// CHECK:       return
func.func @padding(%x: memref<30x30xf32>, %y: memref<32x32xf32>, %value: f32) {
  linalg.fill ins(%value : f32) outs(%y : memref<32x32xf32>)
  %middle = memref.subview %y[1, 1] [30, 30] [1, 1] : memref<32x32xf32> to memref<30x30xf32, strided<[32, 1], offset: 33>>
  memref.copy %x, %middle : memref<30x30xf32> to memref<30x30xf32, strided<[32, 1], offset: 33>>
  return
}
