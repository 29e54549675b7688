// RUN: mp-opt %s --mp-to-linalg --cse --mlir-print-local-scope | FileCheck %s
// Stock MLIR reads the output.
// RUN: mp-opt %s --mp-to-linalg | mlir-opt -o /dev/null

!x = tensor<4x8xbf16>
!rows = tensor<4xf32>
!columns = tensor<8xf32>

// Both sums of the second pass need only the first. Roots and quotients are
// taken once for a row.
// CHECK-LABEL: @layer_norm
// CHECK:       ["parallel", "reduction"]} ins(%arg0 :
// CHECK:       %[[M:.*]] = linalg.generic {{.*}} ["parallel"]
// CHECK:         arith.divf
// CHECK:       ["parallel", "reduction"]} ins(%arg0, %[[M]] :
// CHECK:       ["parallel", "reduction"]} ins(%arg0, %[[M]] :
// CHECK:         %[[D:.*]] = arith.subf
// CHECK-NEXT:    arith.mulf %[[D]], %[[D]] fastmath<contract>
// CHECK-NEXT:    arith.addf %out, {{.*}}contract>
// CHECK:       ["parallel"]
// CHECK:         arith.mulf %[[C:.*]], %[[C]] : f32
// CHECK-NEXT:    arith.subf
// CHECK-NEXT:    arith.maximumf
// CHECK:       ["parallel"]
// CHECK:         math.sqrt
// CHECK-NEXT:    arith.divf
// CHECK:       ["parallel", "parallel"]
// CHECK-NOT:     arith.divf
// CHECK:         arith.mulf {{.*}} fastmath<contract>
// CHECK-NEXT:    arith.addf {{.*}} fastmath<contract>
// CHECK-NEXT:    arith.truncf %{{[^ ]*}} : f32 to bf16
// CHECK-NOT:   "reduction"
// CHECK:       return
func.func @layer_norm(%x: !x, %g: !columns, %b: !columns) -> (!x, !rows, !rows) {
  %0:3 = mp.layer_norm %x weight %g bias %b axis -1 epsilon 1.0e-5 acc f32
      : !x, !columns, !columns -> !x, !rows, !rows
  return %0#0, %0#1, %0#2 : !x, !rows, !rows
}

// CHECK-LABEL: @layer_norm_grad
// CHECK:       ["parallel", "reduction"]} ins(%arg0, %arg4 :
// CHECK:         arith.mulf %{{[^ ]*}}, %{{[^ ]*}} : f32
// CHECK:       ["parallel", "reduction"]} ins(%arg0, %arg4, %arg1, %arg2, %{{[0-9]+}} :
// CHECK:       ["parallel", "parallel"]
// CHECK:       ["reduction", "parallel"]} {{.*}} outs(%{{.*}} : tensor<8xf32>)
// CHECK:       ["reduction", "parallel"]} ins(%arg0 : {{.*}} outs(%{{.*}} : tensor<8xf32>)
// CHECK:       ["parallel"]
// CHECK:         arith.truncf
// CHECK-NOT:   linalg.generic
// CHECK:       return
func.func @layer_norm_grad(%dy: !x, %x: !x, %mean: !rows, %variance: !rows, %g: !columns)
    -> (!x, !columns, tensor<8xbf16>) {
  %0:3 = mp.layer_norm_grad %dy, %x, %mean, %variance weight %g axis -1 epsilon 1.0e-5 acc f32
      : !x, !x, !rows, !rows, !columns -> !x, !columns, tensor<8xbf16>
  return %0#0, %0#1, %0#2 : !x, !columns, tensor<8xbf16>
}

// CHECK-LABEL: @softmax
// CHECK:       arith.constant 0xFF800000
// CHECK:       (d0, d2, d1)>{{.*}}["parallel", "parallel", "reduction"]
// CHECK:         arith.maxnumf
// CHECK:         math.exp
// CHECK-NOT:     math.exp
// CHECK:       ["parallel", "parallel"]
// CHECK:         arith.divf
// CHECK:       ["parallel", "parallel", "parallel"]
// CHECK-NOT:     math.exp
// CHECK:       return
func.func @softmax(%x: tensor<2x?x3xf16>) -> tensor<2x?x3xf16> {
  %y = mp.softmax %x axis 1 acc f32 : tensor<2x?x3xf16> -> tensor<2x?x3xf16>
  return %y : tensor<2x?x3xf16>
}

// CHECK-LABEL: @collapses_only_the_row
// CHECK:       cf.assert {{.*}} "mp.rms_norm: dimension 0 of argument 1 must equal the product of dimensions 2 to 3 of argument 0"
// CHECK:       cf.assert {{.*}} "mp.rms_norm: the operands must give the result its declared shape [5, 2, ?, 3]"
// CHECK:       tensor.collapse_shape %arg0 {{\[}}[0], [1], [2, 3]]
// CHECK:       ["parallel", "parallel", "reduction"]
// CHECK-NOT:   tensor.collapse_shape
// CHECK:       tensor.expand_shape %{{.*}} {{\[}}[0], [1], [2, 3]]
func.func @collapses_only_the_row(%x: tensor<?x2x?x3xf32>, %g: tensor<?xf32>) -> tensor<5x2x?x3xf32> {
  %y = mp.rms_norm %x weight %g axis 2 epsilon 1.0e-5 acc f32
      : tensor<?x2x?x3xf32>, tensor<?xf32> -> tensor<5x2x?x3xf32>
  return %y : tensor<5x2x?x3xf32>
}
