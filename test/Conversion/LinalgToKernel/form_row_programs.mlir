// RUN: mp-opt %s --mp-form-row-programs --mlir-print-local-scope | FileCheck %s

#all = affine_map<(i, j) -> (i, j)>
#kept = affine_map<(i, j) -> (i, 0)>
!m = tensor<?x8xf32>
!k = tensor<?x1xf32>

// An RMS norm as a front end spells it, with the reduced dimension kept.
// CHECK-LABEL: @rms_norm
// CHECK-NOT:   linalg
// CHECK:       mpk.rows ins(%arg0 :
// CHECK:         %[[SQUARE:.*]] = arith.mulf
// CHECK-NEXT:    %[[SUM:.*]] = mpk.reduce addf %[[SQUARE]]
// CHECK-NEXT:    math.rsqrt %[[SUM]]
// CHECK-NEXT:    arith.mulf
// CHECK-NEXT:    mpk.yield
// CHECK-NOT:   {{linalg|mpk}}
func.func @rms_norm(%x: !m, %rows: index) -> !m {
  %zero = arith.constant 0.0 : f32
  %squares = linalg.square ins(%x : !m) outs(%x : !m) -> !m
  %empty = tensor.empty(%rows) : tensor<?xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<?xf32>) -> tensor<?xf32>
  %sums = linalg.reduce {arith.addf} ins(%squares : !m) outs(%zeros : tensor<?xf32>) dimensions = [1]
  %kept = tensor.expand_shape %sums [[0, 1]] output_shape [%rows, 1] : tensor<?xf32> into !k
  %scales = linalg.rsqrt ins(%kept : !k) outs(%kept : !k) -> !k
  %y = linalg.generic {indexing_maps = [#all, #kept, #all], iterator_types = ["parallel", "parallel"]}
      ins(%x, %scales : !m, !k) outs(%x : !m) {
  ^bb0(%element: f32, %scale: f32, %unused: f32):
    %product = arith.mulf %element, %scale : f32
    linalg.yield %product : f32
  } -> !m
  return %y : !m
}

// Sums over rows share a pass with what reads the same tensor, and their users
// wait for a second program.
// CHECK-LABEL: @over_rows
// CHECK:       %[[FIRST:.*]]:2 = mpk.rows
// CHECK:         math.exp
// CHECK-NEXT:    mpk.reduce_rows addf
// CHECK:       mpk.rows ins(%[[FIRST]]#1 :
// CHECK:         math.absf
func.func @over_rows(%x: !m) -> (!m, tensor<8xf32>) {
  %zero = arith.constant 0.0 : f32
  %y = linalg.exp ins(%x : !m) outs(%x : !m) -> !m
  %empty = tensor.empty() : tensor<8xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<8xf32>) -> tensor<8xf32>
  %sums = linalg.reduce {arith.addf} ins(%y : !m) outs(%zeros : tensor<8xf32>) dimensions = [0]
  %z = linalg.abs ins(%sums : tensor<8xf32>) outs(%empty : tensor<8xf32>) -> tensor<8xf32>
  return %y, %z : !m, tensor<8xf32>
}

// A value that is read both ways round has to be stored first.
// CHECK-LABEL:   @both_ways
// CHECK-COUNT-2: mpk.rows
// CHECK-NOT:     mpk.rows
func.func @both_ways(%x: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %y = linalg.exp ins(%x : tensor<8x8xf32>) outs(%x : tensor<8x8xf32>) -> tensor<8x8xf32>
  %t = linalg.transpose ins(%y : tensor<8x8xf32>) outs(%x : tensor<8x8xf32>) permutation = [1, 0]
  %z = linalg.add ins(%y, %t : tensor<8x8xf32>, tensor<8x8xf32>) outs(%x : tensor<8x8xf32>) -> tensor<8x8xf32>
  return %z : tensor<8x8xf32>
}

// CHECK-LABEL: @keeps_roundings
// CHECK:       mpk.rows
// CHECK:         arith.truncf
// CHECK-NEXT:    arith.extf
func.func @keeps_roundings(%x: tensor<8xf32>, %half: tensor<8xf16>) -> tensor<8xf32> {
  %h = linalg.copy ins(%x : tensor<8xf32>) outs(%half : tensor<8xf16>) -> tensor<8xf16>
  %y = linalg.copy ins(%h : tensor<8xf16>) outs(%x : tensor<8xf32>) -> tensor<8xf32>
  return %y : tensor<8xf32>
}

// Only the subtraction says that the broadcast is as wide as %x.
// CHECK-LABEL: @dynamic_broadcast
// CHECK:       mpk.rows
// CHECK-NOT:   {{linalg|mpk.rows}}
func.func @dynamic_broadcast(%x: tensor<?x?xf32>, %init: tensor<?xf32>, %wide: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %sums = linalg.reduce {arith.addf} ins(%x : tensor<?x?xf32>) outs(%init : tensor<?xf32>) dimensions = [1]
  %each = linalg.broadcast ins(%sums : tensor<?xf32>) outs(%wide : tensor<?x?xf32>) dimensions = [1]
  %y = linalg.sub ins(%x, %each : tensor<?x?xf32>, tensor<?x?xf32>) outs(%x : tensor<?x?xf32>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// A single window spans 4 of the 7 columns. The sum of all 7 has another length,
// and so another program.

// CHECK-LABEL: func.func @single_window(
// CHECK-DAG:     %[[FOUR:.*]] = arith.constant 4 : index
// CHECK-DAG:     %[[SEVEN:.*]] = arith.constant 7 : index
// CHECK:         mpk.rows {{.*}} sizes(%[[FOUR]])
// CHECK:         mpk.rows {{.*}} sizes(%[[SEVEN]])
func.func @single_window(%x: tensor<7xf32>, %window: tensor<4xf32>, %a: tensor<1xf32>, %b: tensor<f32>)
    -> (tensor<1xf32>, tensor<f32>) {
  %0 = linalg.generic {
      indexing_maps = [affine_map<(o, k) -> (2 * o + k)>, affine_map<(o, k) -> (k)>, affine_map<(o, k) -> (o)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x, %window : tensor<7xf32>, tensor<4xf32>) outs(%a : tensor<1xf32>) {
  ^bb0(%element: f32, %unused: f32, %sofar: f32):
    %next = arith.maximumf %sofar, %element : f32
    linalg.yield %next : f32
  } -> tensor<1xf32>
  %1 = linalg.reduce { arith.addf } ins(%x : tensor<7xf32>) outs(%b : tensor<f32>) dimensions = [0]
  return %0, %1 : tensor<1xf32>, tensor<f32>
}

// The two reduced dimensions become the columns, for the sum and for its user.
// CHECK-LABEL: @joined_loops
// CHECK:       %[[ROWS:.*]] = tensor.collapse_shape %arg0 {{\[}}[0], [1, 2]]
// CHECK:       %[[Y:.*]] = mpk.rows ins(%[[ROWS]],
// CHECK:         mpk.reduce addf
// CHECK:         arith.subf
// CHECK-NOT:   {{linalg|mpk.rows}}
// CHECK:       tensor.expand_shape %[[Y]]
func.func @joined_loops(%x: tensor<?x7x7xf32>, %init: tensor<?x1x1xf32>) -> tensor<?x7x7xf32> {
  %sums = linalg.generic {
      indexing_maps = [affine_map<(n, h, w) -> (n, h, w)>, affine_map<(n, h, w) -> (n, 0, 0)>],
      iterator_types = ["parallel", "reduction", "reduction"]}
      ins(%x : tensor<?x7x7xf32>) outs(%init : tensor<?x1x1xf32>) {
  ^bb0(%element: f32, %sofar: f32):
    %next = arith.addf %sofar, %element : f32
    linalg.yield %next : f32
  } -> tensor<?x1x1xf32>
  %y = linalg.generic {
      indexing_maps = [affine_map<(n, h, w) -> (n, h, w)>, affine_map<(n, h, w) -> (n, 0, 0)>, affine_map<(n, h, w) -> (n, h, w)>],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%x, %sums : tensor<?x7x7xf32>, tensor<?x1x1xf32>) outs(%x : tensor<?x7x7xf32>) {
  ^bb0(%element: f32, %sum: f32, %unused: f32):
    %difference = arith.subf %element, %sum : f32
    linalg.yield %difference : f32
  } -> tensor<?x7x7xf32>
  return %y : tensor<?x7x7xf32>
}
