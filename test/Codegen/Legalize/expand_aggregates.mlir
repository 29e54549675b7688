// RUN: mp-opt %s --mp-expand-aggregates --verify-diagnostics | FileCheck %s --implicit-check-not=linalg.softmax

// CHECK: arith.maxnumf
// CHECK: math.exp
// CHECK: arith.divf
func.func @f(%x: tensor<4x?xf32>) -> tensor<4x?xf32> {
  %y = linalg.softmax dimension(1) ins(%x : tensor<4x?xf32>) outs(%x : tensor<4x?xf32>) -> tensor<4x?xf32>
  return %y : tensor<4x?xf32>
}

// CHECK-LABEL: @pack
// CHECK:       tensor.pad %{{.*}} low[0, 0] high[3, 0]
// CHECK:       tensor.expand_shape {{.*}} into tensor<2x8x5xf32>
// CHECK:       linalg.transpose {{.*}} permutation = [0, 2, 1]
func.func @pack(%x: tensor<13x5xf32>, %v: f32, %d: tensor<2x5x8xf32>) -> tensor<2x5x8xf32> {
  %y = linalg.pack %x padding_value(%v : f32) inner_dims_pos = [0] inner_tiles = [8] into %d
      : tensor<13x5xf32> -> tensor<2x5x8xf32>
  return %y : tensor<2x5x8xf32>
}

// CHECK-LABEL: @unpack
// CHECK:       cf.assert {{.*}} "linalg.unpack: the packed tensor must have just the tiles that cover dimension 0"
// CHECK:       linalg.transpose
// CHECK:       tensor.collapse_shape
// CHECK:       tensor.extract_slice
func.func @unpack(%x: tensor<?x5x8xf32>, %d: tensor<?x5xf32>) -> tensor<?x5xf32> {
  %y = linalg.unpack %x inner_dims_pos = [0] inner_tiles = [8] into %d
      : tensor<?x5x8xf32> -> tensor<?x5xf32>
  return %y : tensor<?x5xf32>
}

// CHECK-LABEL: @reshape
// CHECK:       cf.assert {{.*}} "tensor.reshape: the shape must have as many elements as the source"
// CHECK:       tensor.collapse_shape {{.*}} into tensor<?xf32>
// CHECK:       tensor.expand_shape {{.*}} into tensor<?x?xf32>
func.func @reshape(%x: tensor<?x4x2xf32>, %shape: tensor<2xi64>) -> tensor<?x?xf32> {
  %y = tensor.reshape %x(%shape) : (tensor<?x4x2xf32>, tensor<2xi64>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// CHECK-LABEL: @gather
// CHECK:       linalg.generic {{.*}} ["parallel", "parallel"]
// CHECK:         cf.assert {{.*}} "tensor.gather: an index is out of bounds in dimension 0"
// CHECK:         tensor.extract {{.*}} {mp.in_bounds}
func.func @gather(%x: tensor<?x8xf32>, %i: tensor<?x1xi32>) -> tensor<?x8xf32> {
  %y = tensor.gather %x[%i] gather_dims([0]) : (tensor<?x8xf32>, tensor<?x1xi32>) -> tensor<?x8xf32>
  return %y : tensor<?x8xf32>
}

// CHECK-LABEL: @scatter
// CHECK:       scf.for
// CHECK:         cf.assert {{.*}} "tensor.scatter: an index is out of bounds in dimension 0"
// CHECK:         tensor.insert %
func.func @scatter(%x: tensor<9xf32>, %i: tensor<?x1xi32>, %u: tensor<?xf32>) -> tensor<9xf32> {
  // expected-remark @below {{this scatter runs as plain loops on one thread}}
  %y = tensor.scatter %u into %x[%i] scatter_dims([0]) unique
      : (tensor<?xf32>, tensor<9xf32>, tensor<?x1xi32>) -> tensor<9xf32>
  return %y : tensor<9xf32>
}

// CHECK-LABEL:   @sort
// CHECK-COUNT-2: scf.for
// CHECK:           linalg.generic {{.*}} ["parallel"]
// CHECK-COUNT-2:     arith.cmpf oge
func.func @sort(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = tm_tensor.sort dimension(0) outs(%x : tensor<?xf32>) {
  ^bb0(%a: f32, %b: f32):
    %leads = arith.cmpf oge, %a, %b : f32
    tm_tensor.yield %leads : i1
  } -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// CHECK-LABEL: @scan
// CHECK:       :2 = linalg.generic {{.*}} ["reduction"]
func.func @scan(%x: tensor<?xi64>, %a: tensor<i64>) -> tensor<?xi64> {
  %y:2 = tm_tensor.scan dimension(0) inclusive(true) ins(%x : tensor<?xi64>)
      outs(%x, %a : tensor<?xi64>, tensor<i64>) {
  ^bb0(%total: i64, %term: i64):
    %sum = arith.addi %total, %term : i64
    tm_tensor.yield %sum : i64
  } -> tensor<?xi64>, tensor<i64>
  return %y#0 : tensor<?xi64>
}
