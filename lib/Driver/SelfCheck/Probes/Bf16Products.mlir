// Tall and short tiles, two blocks of K, and an edge in each dimension.

!a = tensor<45x531xbf16>
!w = tensor<37x531xbf16>
!packed = !mp.packed<37x531xbf16, panel16_v1>
!c = tensor<45x37xf32>

func.func @products(%a: !a, %w: !w) -> (!c, !c) {
  %plain = mp.matmul %a, %w acc f32 transpose_b flush_subnormals : !a, !w -> !c
  %p = mp.pack_weights %w : !w -> !packed
  %packed = mp.linear %a, %p acc f32 flush_subnormals : !a, !packed -> !c
  return %plain, %packed : !c, !c
}
