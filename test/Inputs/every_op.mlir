// A function for each op, under its name. test/Python/support/samples.py draws their
// arguments, and varies the first six aliases as docs/support.md says.

!float = f32
!acc = f32
!weights = !mp.packed<?x?xf16, panel16_v1>
!integer = i8
!index = i32
!table = !float

!x = tensor<?x?x!float>
!v = tensor<?x!float>
!f32 = tensor<?x?xf32>
!statistic = tensor<?x!acc>
!q = tensor<?x?x!integer>
!signals = tensor<?x?x?x!float>
!codes = tensor<?x?x?x!integer>
!indices = tensor<?x!index>
!layout = tensor<?x3xi64>
!longs = tensor<?xi64>

func.func @matmul(%a: !x, %b: !x) -> !x {
  %c = mp.matmul %a, %b acc !acc transpose_b : !x, !x -> !x
  return %c : !x
}

func.func @linear(%x: !x, %w: !weights) -> !x {
  %y = mp.linear %x, %w acc !acc activation gelu : !x, !weights -> !x
  return %y : !x
}

func.func @conv(%x: !signals, %w: !weights, %q: !codes, %v: tensor<?x?x?xi8>, %scale: f32)
    -> (!signals, !signals) {
  %y = mp.conv %x, %w acc !acc kernel [2] stride [3] padding [1, 0] groups 2 activation relu
      : !signals, !weights -> !signals
  %z = mp.conv %q, %v acc i32 filter_channels_last scale(%scale : f32)
      : !codes, tensor<?x?x?xi8> -> !signals
  return %y, %z : !signals, !signals
}

func.func @flatten_filter(%w: !signals, %v: !codes)
    -> (tensor<?x484x!float>, tensor<?x484x!integer>) {
  %a = mp.flatten_filter %w : !signals -> tensor<?x484x!float>
  %b = mp.flatten_filter %v channels_last : !codes -> tensor<?x484x!integer>
  return %a, %b : tensor<?x484x!float>, tensor<?x484x!integer>
}

func.func @pack_weights(%w: !x) -> !weights {
  %p = mp.pack_weights %w : !x -> !weights
  return %p : !weights
}

func.func @unpack_weights(%w: !weights) -> tensor<?x?xf16> {
  %y = mp.unpack_weights %w : !weights -> tensor<?x?xf16>
  return %y : tensor<?x?xf16>
}

func.func @lookup_weights(%w: !weights, %indices: !indices) -> !x {
  %y = mp.lookup_weights %w, %indices index !index : !weights, !indices -> !x
  return %y : !x
}

func.func @packed_constant() -> !weights {
  %p = mp.packed_constant dense<[[1.0, 2.0]]> : tensor<1x2xf16> -> !weights
  return %p : !weights
}

func.func @packed_dim(%w: !weights) -> index {
  %n = mp.packed_dim %w, 0 : !weights
  return %n : index
}

func.func @cast(%x: !x, %y: !f32, %seed: i64) -> (!f32, !x) {
  %wide = mp.cast %x rounding nearest_even : !x -> !f32
  %narrow = mp.cast %y rounding stochastic seed %seed : !f32 -> !x
  return %wide, %narrow : !f32, !x
}

func.func @quantize(%x: !x, %scale: f32) -> !q {
  %q = mp.quantize %x scale(%scale : f32) : !x -> !q
  return %q : !q
}

func.func @dequantize(%q: !q, %scale: f32) -> !x {
  %x = mp.dequantize %q scale(%scale : f32) : !q -> !x
  return %x : !x
}

func.func @quantized_matmul(%a: !q, %b: tensor<?x?xi8>, %scale: f32) -> !x {
  %c = mp.quantized_matmul %a, %b acc i32 scale(%scale : f32) : !q, tensor<?x?xi8> -> !x
  return %c : !x
}

func.func @layer_norm(%x: !x, %g: !v) -> (!x, !statistic, !statistic) {
  %y, %mean, %variance = mp.layer_norm %x weight %g axis -1 epsilon 1.0e-5 acc !acc
      : !x, !v -> !x, !statistic, !statistic
  return %y, %mean, %variance : !x, !statistic, !statistic
}

func.func @layer_norm_grad(%dy: !x, %x: !x, %mean: !statistic, %variance: !statistic, %g: !v)
    -> (!x, !v, !v) {
  %dx, %dg, %db = mp.layer_norm_grad %dy, %x, %mean, %variance weight %g
      axis -1 epsilon 1.0e-5 acc !acc : !x, !x, !statistic, !statistic, !v -> !x, !v, !v
  return %dx, %dg, %db : !x, !v, !v
}

func.func @rms_norm(%x: !x, %g: !v) -> !x {
  %y = mp.rms_norm %x weight %g axis -1 epsilon 1.0e-6 acc !acc : !x, !v -> !x
  return %y : !x
}

func.func @rms_norm_grad(%dy: !x, %x: !x, %g: !v) -> (!x, !v) {
  %dx, %dg = mp.rms_norm_grad %dy, %x weight %g axis -1 epsilon 1.0e-6 acc !acc
      : !x, !x, !v -> !x, !v
  return %dx, %dg : !x, !v
}

func.func @softmax(%x: !x) -> !x {
  %y = mp.softmax %x axis -1 acc !acc : !x -> !x
  return %y : !x
}

func.func @softmax_grad(%dy: !x, %y: !x) -> !x {
  %dx = mp.softmax_grad %dy, %y axis -1 acc !acc : !x, !x -> !x
  return %dx : !x
}

func.func @attention(%q: !x, %k: !x, %v: !x) -> !x {
  %y = mp.attention %q, %k, %v causal acc !acc : !x, !x, !x -> !x
  return %y : !x
}

func.func @attention_grad(%dy: !x, %q: !x, %k: !x, %v: !x) -> (!x, !x, !x) {
  %dq, %dk, %dv = mp.attention_grad %dy, %q, %k, %v acc !acc : !x, !x, !x, !x -> !x, !x, !x
  return %dq, %dk, %dv : !x, !x, !x
}

func.func @write_slice(%x: !x, %cache: memref<?x?x!float>, %start: index) {
  mp.write_slice %x into %cache axis 0 start %start : !x, memref<?x?x!float>
  return
}

func.func @read_slice(%cache: memref<?x?x!float>, %n: index) -> !x {
  %y = mp.read_slice %cache axis 0 length %n : memref<?x?x!float> -> !x
  return %y : !x
}

func.func @embedding_bag(%tables: tensor<?x!table>, %d: index, %layout: !layout,
                         %features: !longs, %indices: !indices, %offsets: !indices) -> !x {
  %y = mp.embedding_bag %tables columns %d
      bags(%layout, %features, %indices, %offsets : !layout, !longs, !indices, !indices)
      pooling sum bounds error index !index acc !acc : tensor<?x!table> -> !x
  return %y : !x
}

func.func @embedding_bag_weights_grad(%tables: !v, %grad: !x, %layout: !layout, %features: !longs,
                                      %indices: !indices, %offsets: !indices) -> !v {
  %dw = mp.embedding_bag_weights_grad %tables, %grad
      bags(%layout, %features, %indices, %offsets : !layout, !longs, !indices, !indices)
      bounds error index !index acc !acc : !v, !x -> !v
  return %dw : !v
}

func.func @embedding_bag_rows_grad(%grad: !x, %d: index, %layout: !layout, %features: !longs,
                                   %indices: !indices, %offsets: !indices)
    -> (index, tensor<?x2xi64>, tensor<?x?x!acc>) {
  %count, %rows, %sums = mp.embedding_bag_rows_grad %grad max_width %d
      bags(%layout, %features, %indices, %offsets : !layout, !longs, !indices, !indices)
      pooling sum bounds error index !index acc !acc : !x -> tensor<?x2xi64>, tensor<?x?x!acc>
  return %count, %rows, %sums : index, tensor<?x2xi64>, tensor<?x?x!acc>
}

func.func @embedding_bag_update(%tables: memref<?x!float>, %lr: f64, %grad: !x, %d: index,
                                %layout: !layout, %features: !longs, %indices: !indices,
                                %offsets: !indices) {
  mp.embedding_bag_update %tables, %grad max_width %d optimizer sgd(%lr)
      bags(%layout, %features, %indices, %offsets : !layout, !longs, !indices, !indices)
      pooling sum bounds error index !index acc !acc : memref<?x!float>, !x
  return
}
