// RUN: mp-opt %s --mp-to-linalg --mp-form-contractions --mlir-print-local-scope | FileCheck %s

!w = !mp.packed<?x8xf16, panel16_v1>

// CHECK-LABEL: @reads_panels_in_place
// CHECK-NOT:   linalg
// CHECK:       mpk.contract ins(%arg0, %arg1, %arg3 :
// CHECK-SAME:    (d1 floordiv 16, d2, d1 mod 16)
// CHECK:         arith.addf
// CHECK-NEXT:    arith.maximumf
// CHECK-NEXT:    arith.truncf
// CHECK-NEXT:    mpk.yield
// CHECK-NOT:   linalg
func.func @reads_panels_in_place(%x: tensor<?x8xf32>, %w: !w, %bias: tensor<?xf32>) -> tensor<?x?xf16> {
  %y = mp.linear %x, %w, %bias acc f32 activation relu : tensor<?x8xf32>, !w, tensor<?xf32> -> tensor<?x?xf16>
  return %y : tensor<?x?xf16>
}

// CHECK-LABEL: @broadcasts_through_symbols
// CHECK-NOT:   linalg
// CHECK:       mpk.contract ins(%arg0, %arg1 :
// CHECK-SAME:    (d0 * s0, d1, d3)>, {{.*}} (d0 * s1, d3, d2)>
func.func @broadcasts_through_symbols(%a: tensor<?x4x8xf32>, %b: tensor<?x8x2xf32>) -> tensor<?x4x2xf32> {
  %c = mp.matmul %a, %b acc f32 : tensor<?x4x8xf32>, tensor<?x8x2xf32> -> tensor<?x4x2xf32>
  return %c : tensor<?x4x2xf32>
}

// CHECK-LABEL: @puts_the_vector_dimension_on_the_right
// CHECK:       mpk.contract ins(%arg1, %arg0 :
func.func @puts_the_vector_dimension_on_the_right(%a: tensor<4x8xf32>, %v: tensor<8xf32>) -> tensor<4xf32> {
  %c = mp.matmul %a, %v acc f32 : tensor<4x8xf32>, tensor<8xf32> -> tensor<4xf32>
  return %c : tensor<4xf32>
}

// A transpose and an extension join the map, and the initial value the epilogue.
// CHECK-LABEL: @foreign
// CHECK-NOT:   linalg
// CHECK:       mpk.contract ins(%arg0, %arg1, %arg2 :
// CHECK-SAME:    (d0, d2)>, affine_map<(d0, d1, d2) -> (d1, d2)>
// CHECK:         arith.addf
func.func @foreign(%a: tensor<4x8xf16>, %b: tensor<2x8xf32>, %c: tensor<4x2xf32>) -> tensor<4x2xf32> {
  %e0 = tensor.empty() : tensor<4x8xf32>
  %wide = linalg.copy ins(%a : tensor<4x8xf16>) outs(%e0 : tensor<4x8xf32>) -> tensor<4x8xf32>
  %e1 = tensor.empty() : tensor<8x2xf32>
  %t = linalg.transpose ins(%b : tensor<2x8xf32>) outs(%e1 : tensor<8x2xf32>) permutation = [1, 0]
  %0 = linalg.matmul ins(%wide, %t : tensor<4x8xf32>, tensor<8x2xf32>) outs(%c : tensor<4x2xf32>) -> tensor<4x2xf32>
  return %0 : tensor<4x2xf32>
}

// CHECK-LABEL: @keeps_the_rounding_of_an_operand
// CHECK:       %[[ROUNDED:.*]] = linalg.copy
// CHECK:       mpk.contract ins(%[[ROUNDED]], %[[ROUNDED]] :
func.func @keeps_the_rounding_of_an_operand(%a: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %e = tensor.empty() : tensor<4x4xf16>
  %h = linalg.copy ins(%a : tensor<4x4xf32>) outs(%e : tensor<4x4xf16>) -> tensor<4x4xf16>
  %c = mp.matmul %h, %h acc f32 : tensor<4x4xf16>, tensor<4x4xf16> -> tensor<4x4xf32>
  return %c : tensor<4x4xf32>
}

// CHECK-LABEL: @keeps_the_rounding_before_a_later_add
// CHECK:       mpk.contract
// CHECK:         arith.truncf
// CHECK-NEXT:    arith.addf %{{.*}} : f16
// CHECK-NOT:   linalg
func.func @keeps_the_rounding_before_a_later_add(%a: tensor<4x4xf16>) -> tensor<4x4xf16> {
  %c = mp.matmul %a, %a acc f32 : tensor<4x4xf16>, tensor<4x4xf16> -> tensor<4x4xf16>
  %0 = linalg.add ins(%c, %a : tensor<4x4xf16>, tensor<4x4xf16>) outs(%a : tensor<4x4xf16>) -> tensor<4x4xf16>
  return %0 : tensor<4x4xf16>
}

// CHECK-LABEL: @a_shared_sum_has_no_epilogue
// CHECK:       mpk.contract
// CHECK:       linalg.abs
func.func @a_shared_sum_has_no_epilogue(%a: tensor<4x4xf32>) -> (tensor<4x4xf32>, tensor<4x4xf32>) {
  %c = mp.matmul %a, %a acc f32 : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
  %0 = linalg.abs ins(%c : tensor<4x4xf32>) outs(%a : tensor<4x4xf32>) -> tensor<4x4xf32>
  return %c, %0 : tensor<4x4xf32>, tensor<4x4xf32>
}

// CHECK-LABEL: @narrowed_operands_are_no_contraction
// CHECK-NOT:   mpk.contract
func.func @narrowed_operands_are_no_contraction(%a: tensor<4x4xf32>, %c: tensor<4x4xf16>) -> tensor<4x4xf16> {
  %0 = linalg.matmul ins(%a, %a : tensor<4x4xf32>, tensor<4x4xf32>) outs(%c : tensor<4x4xf16>) -> tensor<4x4xf16>
  return %0 : tensor<4x4xf16>
}

// CHECK-LABEL: @an_epilogue_may_use_the_sum_twice
// CHECK:       mpk.contract
// CHECK:         math.tanh
// CHECK-NEXT:    arith.mulf
// CHECK-NOT:   linalg
func.func @an_epilogue_may_use_the_sum_twice(%a: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %c = mp.matmul %a, %a acc f32 : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
  %t = linalg.tanh ins(%c : tensor<4x4xf32>) outs(%a : tensor<4x4xf32>) -> tensor<4x4xf32>
  %0 = linalg.mul ins(%c, %t : tensor<4x4xf32>, tensor<4x4xf32>) outs(%a : tensor<4x4xf32>) -> tensor<4x4xf32>
  return %0 : tensor<4x4xf32>
}

// CHECK-LABEL: @row_sums_are_no_contraction
// CHECK-NOT:   mpk.contract
func.func @row_sums_are_no_contraction(%x: tensor<4x8xf32>, %row: tensor<8xf32>) -> (tensor<4x8xf32>, tensor<8xf32>) {
  %0 = mp.rms_norm %x axis -1 epsilon 1.0e-5 acc f32 : tensor<4x8xf32> -> tensor<4x8xf32>
  %1 = mp.rms_norm %row axis -1 epsilon 1.0e-5 acc f32 : tensor<8xf32> -> tensor<8xf32>
  return %0, %1 : tensor<4x8xf32>, tensor<8xf32>
}

// The row sum of dy times the weight has the shape of a product of a matrix and a vector.
// CHECK-LABEL: @nor_are_sums_in_gradients
// CHECK-NOT:   mpk.contract
func.func @nor_are_sums_in_gradients(%x: tensor<4x8xf32>, %s: tensor<4xf32>, %g: tensor<8xf32>) -> tensor<4x8xf32> {
  %dx, %dg, %db = mp.layer_norm_grad %x, %x, %s, %s weight %g axis -1 epsilon 1.0e-5 acc f32
      : tensor<4x8xf32>, tensor<4x8xf32>, tensor<4xf32>, tensor<4xf32>, tensor<8xf32>
      -> tensor<4x8xf32>, tensor<8xf32>, tensor<8xf32>
  return %dx : tensor<4x8xf32>
}

// A size is followed through a chain to the argument that it comes from.

// CHECK-LABEL: @size_of_chain(
// CHECK-SAME:    %[[X:[a-z0-9]*]]:
// CHECK-NEXT:    %[[ONE:.*]] = arith.constant 1 : index
// CHECK-NEXT:    %[[SIZE:.*]] = tensor.dim %[[X]], %[[ONE]]
// CHECK-NEXT:    return %[[SIZE]]
func.func @size_of_chain(%x: tensor<4x?xf32>, %out: tensor<?x4xf32>, %y: tensor<?x?xf32>) -> index {
  %zero = arith.constant 0 : index
  %0 = linalg.transpose ins(%x : tensor<4x?xf32>) outs(%out : tensor<?x4xf32>) permutation = [1, 0]
  %1 = tensor.cast %0 : tensor<?x4xf32> to tensor<?x?xf32>
  %2 = linalg.abs ins(%1 : tensor<?x?xf32>) outs(%y : tensor<?x?xf32>) -> tensor<?x?xf32>
  %size = tensor.dim %2, %zero : tensor<?x?xf32>
  return %size : index
}
