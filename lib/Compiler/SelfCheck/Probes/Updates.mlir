// Runs of 8 rows that take several blocks of registers, and end inside one.

!layout = tensor<1x3xi64>
!features = tensor<1xi64>
!indices = tensor<40xi32>
!offsets = tensor<4xi32>
!tables = memref<1456xf32>
!grad = tensor<3x182xf32>

func.func @update(%tables: !tables, %grad: !grad, %any: !indices) -> tensor<40xf32> {
  %width = arith.constant 182 : index
  %rate = arith.constant 0.5 : f64
  %layout = arith.constant dense<[[0, 8, 182]]> : !layout
  %features = arith.constant dense<0> : !features
  %offsets = arith.constant dense<[0, 1, 1, 40]> : !offsets
  %last = arith.constant dense<7> : !indices
  %indices = arith.andi %any, %last : !indices
  %dw = mp.embedding_bag_weights_grad %tables, %grad
      bags(%layout, %features, %indices, %offsets : !layout, !features, !indices, !offsets)
      bounds error index i32 acc f32 : !tables, !grad -> tensor<40xf32>
  mp.embedding_bag_update %tables, %grad max_width %width optimizer sgd(%rate)
      bags(%layout, %features, %indices, %offsets : !layout, !features, !indices, !offsets)
      pooling sum bounds error index i32 acc f32 : !tables, !grad
  return %dw : tensor<40xf32>
}
