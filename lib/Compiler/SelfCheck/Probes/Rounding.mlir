// Any bits, of which half are ties, in two registers at once; and sums, in one.

!bits = tensor<4x999xi32>
!wide = tensor<4x999xf32>
!narrow = tensor<4x999xbf16>

func.func @cast(%bits: !bits) -> !narrow {
  %mask = arith.constant dense<0xFFFF8001> : !bits
  %ties = arith.andi %bits, %mask : !bits
  %x = arith.bitcast %ties : !bits to !wide
  %y = mp.cast %x rounding nearest_even : !wide -> !narrow
  return %y : !narrow
}

func.func @sums(%a: tensor<1x4xf32>, %b: tensor<4x64xf32>) -> tensor<1x64xbf16> {
  %c = mp.matmul %a, %b acc f32 : tensor<1x4xf32>, tensor<4x64xf32> -> tensor<1x64xbf16>
  return %c : tensor<1x64xbf16>
}
