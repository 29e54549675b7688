// RUN: mp-opt %s --mp-guard-shapes --canonicalize | FileCheck %s

// CHECK-LABEL: @named
// CHECK-DAG:   cf.assert %{{.*}}, "linalg.matmul: dimension 0 of 'b' must equal dimension 1 of argument 0"
// CHECK-DAG:   cf.assert %{{.*}}, "linalg.matmul: dimension 1 of argument 2 must equal dimension 1 of 'b'"
// CHECK:       linalg.matmul ins
func.func @named(%a: tensor<4x?xf32>, %b: tensor<?x?xf32> {mp.name = "b"}, %c: tensor<4x?xf32>) -> tensor<4x?xf32> {
  %0 = linalg.matmul ins(%a, %b : tensor<4x?xf32>, tensor<?x?xf32>) outs(%c : tensor<4x?xf32>) -> tensor<4x?xf32>
  return %0 : tensor<4x?xf32>
}

// CHECK-LABEL: @window
// CHECK:       cf.assert %{{.*}}, "linalg.conv_1d: dimension 0 of argument 0 is too small for the indices used on it"
func.func @window(%x: tensor<?xf32>, %w: tensor<3xf32>, %y: tensor<8xf32>) -> tensor<8xf32> {
  %0 = linalg.conv_1d ins(%x, %w : tensor<?xf32>, tensor<3xf32>) outs(%y : tensor<8xf32>) -> tensor<8xf32>
  return %0 : tensor<8xf32>
}

// CHECK-LABEL: @gathers
// CHECK:       cf.assert %{{.*}}, "linalg.generic: dimension 0 of argument 0 is too small
// CHECK:       linalg.generic
// CHECK-NOT:     cf.assert
// CHECK:         tensor.extract %arg0
// CHECK:         cf.assert %{{.*}}, "tensor.extract: out-of-bounds access"
// CHECK-NEXT:    tensor.extract %arg1
func.func @gathers(%indices: tensor<?xindex>, %table: tensor<?xf32>, %y: tensor<8xf32>) -> tensor<8xf32> {
  %c2 = arith.constant 2 : index
  %0 = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]} outs(%y : tensor<8xf32>) {
  ^bb0(%unused: f32):
    %i = linalg.index 0 : index
    %half = arith.divui %i, %c2 : index
    %row = tensor.extract %indices[%half] : tensor<?xindex>
    %value = tensor.extract %table[%row] : tensor<?xf32>
    linalg.yield %value : f32
  } -> tensor<8xf32>
  return %0 : tensor<8xf32>
}

// CHECK-LABEL: @cast
// CHECK:       cf.assert %{{.*}}, "tensor.cast: size mismatch of dim 0"
func.func @cast(%x: tensor<?xf32>) -> tensor<8xf32> {
  %0 = tensor.cast %x : tensor<?xf32> to tensor<8xf32>
  return %0 : tensor<8xf32>
}

// CHECK-LABEL: @divisions
// CHECK:       cf.assert %{{.*}}, "arith.divsi: the divisor must not be zero"
// CHECK:       cf.assert %{{.*}}, "arith.divsi: the quotient must fit its type"
// CHECK-NEXT:  arith.divsi
// CHECK-NOT:   cf.assert
func.func @divisions(%a: i32, %b: i32) -> i32 {
  %c1 = arith.constant 1 : i32
  %0 = arith.divsi %a, %b : i32
  %positive = arith.maxsi %b, %c1 : i32
  %1 = arith.remui %0, %positive : i32
  return %1 : i32
}

// CHECK-LABEL: @vectors
// CHECK:       cf.assert %{{.*}}, "vector.load: out-of-bounds access"
// CHECK:       vector.load
// CHECK:       vector.reduction <and>
// CHECK:       cf.assert %{{.*}}, "arith.divui: the divisor must not be zero"
// CHECK:       cf.assert %{{.*}}, "vector.maskedstore: out-of-bounds access"
// CHECK:       cf.assert %{{.*}}, "vector.extract: out-of-bounds access"
func.func @vectors(%m: memref<?xi32>, %i: index, %mask: vector<4xi1>, %d: vector<4xi32>) -> i32 {
  %0 = vector.load %m[%i] : memref<?xi32>, vector<4xi32>
  %1 = arith.divui %0, %d : vector<4xi32>
  vector.maskedstore %m[%i], %mask, %1 : memref<?xi32>, vector<4xi1>, vector<4xi32>
  %2 = vector.extract %1[%i] : i32 from vector<4xi32>
  return %2 : i32
}

// CHECK-LABEL: @step
// CHECK:       cf.assert %{{.*}}, "scf.for: the step must be positive"
func.func @step(%m: memref<i32>, %x: i32, %n: index, %step: index) {
  %c0 = arith.constant 0 : index
  scf.for %i = %c0 to %n step %step {
    memref.store %x, %m[] : memref<i32>
  }
  return
}
