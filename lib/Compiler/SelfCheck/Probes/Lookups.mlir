// Bags of 8 rows that take several blocks of registers, and end inside one.

!layout = tensor<1x3xi64>
!features = tensor<1xi64>
!indices = tensor<40xi32>
!offsets = tensor<4xi32>
!floats = tensor<1456xf16>
!bytes = tensor<760xi8>
!y = tensor<3x182xf32>

func.func @lookups(%floats: !floats, %bits: !bytes, %any: !indices, %weights: tensor<40xf32>)
    -> (!y, !y) {
  %width = arith.constant 182 : index
  %layout = arith.constant dense<[[0, 8, 182]]> : !layout
  %features = arith.constant dense<0> : !features
  %offsets = arith.constant dense<[0, 1, 1, 40]> : !offsets
  %last = arith.constant dense<7> : !indices
  %indices = arith.andi %any, %last : !indices
  %0 = mp.embedding_bag %floats columns %width
      bags(%layout, %features, %indices, %offsets : !layout, !features, !indices, !offsets)
      weights(%weights : tensor<40xf32>) pooling sum bounds error index i32 acc f32
      : !floats -> !y

  // Scales and biases are then multiples of 2^-13, below 1.
  %kept = arith.constant dense<0x0B> : !bytes
  %exponent = arith.constant dense<0x30> : !bytes
  %some = arith.andi %bits, %kept : !bytes
  %rows = arith.ori %some, %exponent : !bytes
  %1 = mp.embedding_bag %rows format u4 columns %width
      bags(%layout, %features, %indices, %offsets : !layout, !features, !indices, !offsets)
      pooling sum bounds error index i32 acc f32 : !bytes -> !y
  return %0, %1 : !y, !y
}
