// RUN: mp-opt %s --pass-pipeline='builtin.module(func.func(mp-isolate-contractions))' | FileCheck %s

#a = affine_map<(m, n, h, d) -> (h, m, d)>
#b = affine_map<(m, n, h, d) -> (n, h, d)>
#c = affine_map<(m, n, h, d) -> (m, n)>

// CHECK-LABEL: @fused
// CHECK: %[[EXP:.*]] = linalg.generic {{.*}} outs(%{{.*}} : tensor<5x2x4xf16>)
// CHECK: math.exp
// CHECK: %[[A:.*]] = tensor.collapse_shape %[[EXP]] {{.*}} into tensor<5x8xf16>
// CHECK: %[[B:.*]] = tensor.collapse_shape %arg1 {{.*}} into tensor<6x8xf16>
// CHECK: ["parallel", "parallel", "reduction"]} ins(%[[A]], %[[B]] :
// CHECK-NOT: math.exp
// CHECK: return
func.func @fused(%a: tensor<2x5x4xf16>, %b: tensor<6x2x4xf16>, %c: tensor<5x6xf32>)
    -> tensor<5x6xf32> {
  %0 = linalg.generic {indexing_maps = [#a, #b, #c],
                       iterator_types = ["parallel", "parallel", "reduction", "reduction"]}
      ins(%a, %b : tensor<2x5x4xf16>, tensor<6x2x4xf16>) outs(%c : tensor<5x6xf32>) {
  ^bb0(%x: f16, %y: f16, %sum: f32):
    %e = math.exp %x : f16
    %u = arith.extf %e : f16 to f32
    %v = arith.extf %y : f16 to f32
    %product = arith.mulf %u, %v : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<5x6xf32>
  return %0 : tensor<5x6xf32>
}

// An operand that varies with every loop would take far more memory than the inputs.
// CHECK-LABEL: @too_large
// CHECK-NOT: tensor.empty
// CHECK: return
func.func @too_large(%a: tensor<2x5x4xf32>, %b: tensor<6x2x4xf32>, %c: tensor<5x6xf32>)
    -> tensor<5x6xf32> {
  %0 = linalg.generic {indexing_maps = [#a, #b, #c],
                       iterator_types = ["parallel", "parallel", "reduction", "reduction"]}
      ins(%a, %b : tensor<2x5x4xf32>, tensor<6x2x4xf32>) outs(%c : tensor<5x6xf32>) {
  ^bb0(%x: f32, %y: f32, %sum: f32):
    %both = arith.addf %x, %y : f32
    %product = arith.mulf %both, %y : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<5x6xf32>
  return %0 : tensor<5x6xf32>
}
