// Each pair of signs, few rows and many, several blocks of K, and an edge in
// each dimension.

!many = tensor<48x1099xi8>
!few = tensor<2x1099xi8>
!w = tensor<37x1099xi8>
!signed = !mp.packed<37x1099xi8, word16_v1>
!unsigned = !mp.packed<37x1099xi8, word16_v1, unsigned>
!tall = tensor<48x37xi32>
!short = tensor<2x37xi32>

func.func @products(%many: !many, %few: !few, %w: !w) -> (!tall, !tall, !short, !short, !short) {
  %zero = arith.constant 3 : i32
  %s = mp.pack_weights %w : !w -> !signed
  %u = mp.pack_weights %w : !w -> !unsigned
  %us = mp.quantized_matmul %many, %s acc i32 unsigned_a : !many, !signed -> !tall
  %su = mp.quantized_matmul %many, %w acc i32 transpose_b unsigned_b : !many, !w -> !tall
  %ss = mp.quantized_matmul %few, %s acc i32 : !few, !signed -> !short
  %uu = mp.quantized_matmul %few, %u acc i32 unsigned_a unsigned_b b_zero_point(%zero : i32)
      : !few, !unsigned -> !short
  %dots = mp.quantized_matmul %few, %w acc i32 transpose_b : !few, !w -> !short
  return %us, %su, %ss, %uu, %dots : !tall, !tall, !short, !short, !short
}
