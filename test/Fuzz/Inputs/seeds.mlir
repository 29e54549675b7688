// Its results are seeds, and so is its entry in the cache, which has a remark.
func.func @f(%a: tensor<3x2xf16>, %b: tensor<0x5xbf16>, %c: tensor<2x1x3xi1>, %d: i64, %e: tensor<4xf32>)
    -> (tensor<3x2xf16>, tensor<0x5xbf16>, tensor<2x1x3xi1>, i64, tensor<f32>) {
  %one = arith.constant dense<1.0> : tensor<f32>
  %product = linalg.reduce { arith.mulf } ins(%e : tensor<4xf32>) outs(%one : tensor<f32>) dimensions = [0]
  return %a, %b, %c, %d, %product : tensor<3x2xf16>, tensor<0x5xbf16>, tensor<2x1x3xi1>, i64, tensor<f32>
}
