// RUN: mp-opt %s --canonicalize | FileCheck %s

#k = affine_map<(k) -> (k)>

// Upstream clones the op to fold the cast, with the prologues that are not written.
// CHECK-LABEL: @folds_casts
// CHECK-NEXT:  mpk.contract ins(%arg0, %arg0 : {{.*}}]} {
func.func @folds_casts(%a: tensor<4xf32>, %c: tensor<f32>, %k: index) -> tensor<f32> {
  %b = tensor.cast %a : tensor<4xf32> to tensor<?xf32>
  %r = mpk.contract ins(%b, %b : tensor<?xf32>, tensor<?xf32>) outs(%c : tensor<f32>) size_k %k
      attributes {maps = [#k, #k]} {
  ^bb0(%sum: f32):
    mpk.yield %sum : f32
  } -> tensor<f32>
  return %r : tensor<f32>
}
