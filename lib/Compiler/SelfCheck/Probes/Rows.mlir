// A whole group of rows and a part of one. Each has a whole step of columns, a
// whole vector and a part of one. Every result is exact until it is stored.

!pairs = tensor<19x109xbf16>
!x = tensor<19x109xf32>
!rows = tensor<19xf32>

func.func @pairs(%dy: !pairs, %y: !pairs) -> !pairs {
  %dx = mp.softmax_grad %dy, %y axis -1 acc f32 : !pairs, !pairs -> !pairs
  return %dx : !pairs
}

func.func @center(%x: !x) -> (!x, !rows) {
  %zeros = arith.constant dense<0.0> : !rows
  %quarters = arith.constant dense<0.25> : !rows
  %sums = linalg.reduce { arith.addf } ins(%x : !x) outs(%zeros : !rows) dimensions = [1]
  %shifts = arith.mulf %sums, %quarters : !rows
  %empty = tensor.empty() : !x
  %wide = linalg.broadcast ins(%shifts : !rows) outs(%empty : !x) dimensions = [1]
  %y = arith.subf %x, %wide : !x
  return %y, %shifts : !x, !rows
}
