// RUN: mp-opt %s --mp-narrow-indices | FileCheck %s

// CHECK-LABEL: @chain(
// CHECK: %[[PRODUCT:.*]] = arith.muli {{.*}} : i32
// CHECK: %[[SUM:.*]] = arith.addi %[[PRODUCT]], {{.*}} : i32
// CHECK-NEXT: %[[WIDE:.*]] = arith.extsi %[[SUM]] : i32 to i64
// CHECK-NEXT: return %[[WIDE]]
func.func @chain(%row: i64 {mp.range = [0, 32767]}, %column: i64 {mp.range = [0, 65535]}) -> i64 {
  %width = arith.constant 65536 : i64
  %0 = arith.muli %row, %width : i64
  %1 = arith.addi %0, %column : i64
  return %1 : i64
}

// CHECK-LABEL: @beyond(
// CHECK-NOT: i32
func.func @beyond(%row: i64 {mp.range = [0, 32768]}, %least: i64 {mp.range = [-2147483648, 0]},
                  %sign: i64 {mp.range = [-1, 1]}, %amount: i64 {mp.range = [0, 32]}, %x: tensor<?xf32>)
    -> (i64, i64, i64, i64, index) {
  %width = arith.constant 65536 : i64
  %c0 = arith.constant 0 : index
  %0 = arith.muli %row, %width : i64
  %1 = arith.remsi %least, %sign : i64
  %2 = arith.remui %sign, %width : i64
  %3 = arith.shrsi %row, %amount : i64
  %size = tensor.dim %x, %c0 : tensor<?xf32>
  %4 = arith.maxsi %size, %c0 : index
  return %0, %1, %2, %3, %4 : i64, i64, i64, i64, index
}

// CHECK-LABEL: @loop(
// CHECK: arith.muli {{.*}} : i32
// CHECK-NEXT: arith.index_cast {{.*}} : i32 to index
func.func @loop(%x: tensor<?xf32>) -> tensor<100xf32> {
  %y = tensor.generate {
  ^bb0(%i: index):
    %square = arith.muli %i, %i : index
    %0 = tensor.extract %x[%square] : tensor<?xf32>
    tensor.yield %0 : f32
  } : tensor<100xf32>
  return %y : tensor<100xf32>
}

// CHECK-LABEL: @ops(
// CHECK-SAME: %[[SHORT:[^ ]*]]: tensor<?xi32>
// CHECK: %[[IDS:.*]] = arith.trunci
// CHECK: mp.lookup_weights %{{.*}}, %[[IDS]] index i32
// CHECK: mp.lookup_weights {{.*}} index i64
// CHECK-NOT: arith.extsi
// CHECK: mp.lookup_weights %{{.*}}, %[[SHORT]] index i32
!w = !mp.packed<?x8xf16, panel16_v1>
!y = tensor<?x8xf16>
func.func @ops(%short: tensor<?xi32>, %w: !w, %fits: tensor<?xi64> {mp.range = [0, 2147483647]},
               %over: tensor<?xi64> {mp.range = [0, 2147483648]}) -> (!y, !y, !y) {
  %0 = mp.lookup_weights %w, %fits index i64 : !w, tensor<?xi64> -> !y
  %1 = mp.lookup_weights %w, %over index i64 : !w, tensor<?xi64> -> !y
  %long = arith.extsi %short : tensor<?xi32> to tensor<?xi64>
  %2 = mp.lookup_weights %w, %long index i64 : !w, tensor<?xi64> -> !y
  return %0, %1, %2 : !y, !y, !y
}

// A symbol of an affine op must stay one.
// CHECK-LABEL: @symbol(
// CHECK-NOT:     i32
// CHECK:         return
func.func @symbol(%n: index {mp.range = [0, 9]}, %m: memref<?xf32>) {
  %c2 = arith.constant 2 : index
  affine.for %i = 0 to 4 {
    %twice = arith.muli %n, %c2 : index
    %start = arith.addi %twice, %c2 : index
    %x = affine.load %m[%i + symbol(%start)] : memref<?xf32>
    affine.store %x, %m[%i] : memref<?xf32>
  }
  return
}
