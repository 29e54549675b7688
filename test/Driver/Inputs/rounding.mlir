func.func @cast(%x: tensor<?xf32>) -> tensor<?xbf16> {
  %y = mp.cast %x rounding nearest_even : tensor<?xf32> -> tensor<?xbf16>
  return %y : tensor<?xbf16>
}
