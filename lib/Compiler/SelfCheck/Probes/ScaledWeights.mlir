// Words of bytes and of nibbles, expanded in registers and into scratch memory.

!few = tensor<1x147xf32>
!many = tensor<12x147xf32>
!bytes = !mp.packed<37x147xi8, word16_v1, per_channel>
!nibbles = !mp.packed<37x147xi4, word16_v1, group 128>
!short = tensor<1x37xf32>
!tall = tensor<12x37xf32>

func.func @products(%few: !few, %many: !many, %large: tensor<37x147xf32>,
                    %small: tensor<37x147xf16>) -> (!short, !short, !tall) {
  %bytes = mp.pack_weights %large : tensor<37x147xf32> -> !bytes
  %nibbles = mp.pack_weights %small : tensor<37x147xf16> -> !nibbles
  %0 = mp.linear %few, %bytes acc f32 : !few, !bytes -> !short
  %1 = mp.linear %few, %nibbles acc f32 : !few, !nibbles -> !short
  %2 = mp.linear %many, %nibbles acc f32 : !many, !nibbles -> !tall
  return %0, %1, %2 : !short, !short, !tall
}
