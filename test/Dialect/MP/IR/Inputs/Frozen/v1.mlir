// Every op, clause and keyword of version 1. Neither this file nor v1.mlirbc may change.

!h = tensor<?x32xf16>
!f = tensor<?x32xf32>
!q = tensor<?x32xi8>
!v = tensor<32xf32>
!r = tensor<?xf32>
!l = tensor<?x3xi64>
!i = tensor<?xi64>
!j = tensor<?xi32>
!panels = !mp.packed<32x32xf16, panel16_v1>
!groups = !mp.packed<32x32xi4, word16_v1, group 16>
!channels = !mp.packed<?x?xi8, word16_v1, per_channel>
!bytes = !mp.packed<32x32xi8, word16_v1, unsigned>

func.func @casts(%x: !f, %seed: i64) {
  %0 = mp.cast %x rounding nearest_even : !f -> !h
  %1 = mp.cast %x rounding toward_zero saturate : !f -> tensor<?x32xf8E5M2>
  %2 = mp.cast %x rounding stochastic seed %seed : !f -> tensor<?x32xf8E4M3FN>
  return
}

func.func @contractions(%h: !h, %x: !f, %b: !v, %p: !panels, %g: !groups, %c: !channels) {
  %0 = mp.matmul %h, %h acc f16 transpose_a : !h, !h -> tensor<32x32xf16>
  %1 = mp.matmul %h, %x acc f32 transpose_b reassociate : !h, !f -> tensor<?x?xbf16>
  %2 = mp.matmul %h, %x, %b acc f64 flush_subnormals : !h, !f, !v -> !f
  %3 = mp.linear %x, %p, %b acc f32 activation relu : !f, !panels, !v -> !f
  %4 = mp.linear %x, %g acc f32 activation gelu reassociate : !f, !groups -> !f
  %5 = mp.linear %x, %c acc f32 activation gelu_tanh flush_subnormals : !f, !channels -> !f
  %6 = mp.linear %h, %p acc f16 activation silu : !h, !panels -> !h
  return
}

func.func @packing(%x: !f, %ids: !j) {
  %0 = mp.pack_weights %x : !f -> !panels
  %1 = mp.pack_weights %x transposed : !f -> !groups
  %2 = mp.unpack_weights %1 : !groups -> !f
  %3 = mp.packed_constant clamped 1 dense<[[1.0, 65504.0]]> : tensor<1x2xf16>
      -> !mp.packed<1x2xf16, panel16_v1>
  %4 = mp.packed_dim %0, 1 : !panels
  %5 = mp.lookup_weights %1, %ids index i32 : !groups, !j -> !h
  return
}

func.func @rows(%x: !f, %dy: !f, %g: !v, %b: !v) {
  %y, %m, %v = mp.layer_norm %x weight %g bias %b axis -1 epsilon 1.0e-5 acc f32
      : !f, !v, !v -> !f, !r, !r
  %0:3 = mp.layer_norm %x bias %b axis 1 epsilon 0.0 acc f32 : !f, !v -> !f, !r, !r
  %1:3 = mp.layer_norm_grad %dy, %x, %m, %v weight %g axis -1 epsilon 1.0e-5 acc f32
      : !f, !f, !r, !r, !v -> !f, !v, !v
  %2 = mp.rms_norm %x weight %g axis 1 epsilon 1.0e-6 acc f64 : !f, !v -> !f
  %3:2 = mp.rms_norm_grad %dy, %x weight %g axis 1 epsilon 1.0e-6 acc f32 : !f, !f, !v -> !f, !v
  %4 = mp.softmax %x axis 0 acc f32 : !f -> !f
  %5 = mp.softmax_grad %dy, %4 axis 0 acc f32 : !f, !f -> !f
  return
}

func.func @integers(%x: !f, %p: !bytes, %s: !v, %r: !r, %z: i8, %b: tensor<32xi32>, %m: i32,
                    %n: i32) {
  %q = mp.quantize %x scale(%s : !v) zero_point(%z : i8) axis 1 : !f -> !q
  %0 = mp.dequantize %q scale(%r : !r) axis 0 unsigned : !q -> !h
  %1 = mp.quantized_matmul %q, %q acc i64 transpose_a : !q, !q -> tensor<32x32xi64>
  %2 = mp.quantized_matmul %q, %q acc i32 unsigned_a transpose_b a_zero_point(%z : i8)
      row_scale(%r : !r) : !q, !q -> !f
  %3 = mp.quantized_matmul %q, %p, %b acc i32 unsigned_b b_zero_point(%z : i8) scale(%s : !v)
      rounding nearest_even : !q, !bytes, tensor<32xi32> -> !q
  %4 = mp.quantized_matmul %q, %q acc i32 multiplier(%m : i32) shift(%n : i32)
      out_zero_point(%z : i8) rounding single unsigned_result : !q, !q -> !q
  %5 = mp.quantized_matmul %q, %q acc i32 multiplier(%m : i32) shift(%n : i32) rounding double
      : !q, !q -> !q
  return
}

func.func @lookups(%t: !r, %u: memref<?xi8>, %g: !f, %w: !r, %l: !l, %f: !i, %i: !j, %o: !i,
                   %d: index, %max: f64) {
  %0 = mp.embedding_bag %t columns %d bags(%l, %f, %i, %o : !l, !i, !j, !i) weights(%w : !r)
      pooling sum bounds error index i32 acc f32 : !r -> !f
  %1 = mp.embedding_bag %u format u8 columns %d bags(%l, %f, %o, %i : !l, !i, !i, !j)
      pooling mean bounds warn allow_pruned index i64 acc f32 : memref<?xi8> -> !h
  %2 = mp.embedding_bag %u format u4 columns %d bags(%l, %f, %i, %o : !l, !i, !j, !i)
      pooling none bounds ignore index i32 acc f64 : memref<?xi8> -> !f
  %3 = mp.embedding_bag_weights_grad %t, %g max_gradient %max
      bags(%l, %f, %i, %o : !l, !i, !j, !i) bounds none index i32 acc f32 : !r, !f -> !r
  %4:3 = mp.embedding_bag_rows_grad %g max_width %d max_gradient %max
      bags(%l, %f, %i, %o : !l, !i, !j, !i) pooling mean bounds error index i32 acc f32
      : !f -> tensor<?x2xi64>, !f
  return
}

!s = memref<?xf32>
func.func @updates(%t: memref<?xf16>, %m: !s, %v: !s, %g: !f, %w: !r, %l: !l, %f: !i, %i: !j,
                   %d: index, %a: f64, %b: f64, %seed: i64, %step: i64) {
  mp.embedding_bag_update %t, %g max_width %d max_gradient %b optimizer sgd(%a)
      bags(%l, %f, %i, %i : !l, !i, !j, !j) weights(%w : !r)
      pooling sum bounds error index i32 acc f32 : memref<?xf16>, !f
  mp.embedding_bag_update %t, %g max_width %d optimizer adagrad(%a, %b) state(%m : !s)
      stochastic %seed step %step bags(%l, %f, %i, %i : !l, !i, !j, !j)
      pooling mean bounds warn allow_pruned index i32 acc f32 : memref<?xf16>, !f
  mp.embedding_bag_update %t, %g max_width %d optimizer rowwise_adagrad(%a, %b) state(%m : !s)
      bags(%l, %f, %i, %i : !l, !i, !j, !j)
      pooling sum bounds error index i32 acc f32 : memref<?xf16>, !f
  mp.embedding_bag_update %t, %g max_width %d optimizer rowwise_adagrad_l2(%a, %b, %b)
      state(%m : !s) bags(%l, %f, %i, %i : !l, !i, !j, !j)
      pooling sum bounds error index i32 acc f32 : memref<?xf16>, !f
  mp.embedding_bag_update %t, %g max_width %d optimizer rowwise_adagrad_decoupled(%a, %b, %b)
      state(%m : !s) bags(%l, %f, %i, %i : !l, !i, !j, !j)
      pooling sum bounds error index i32 acc f32 : memref<?xf16>, !f
  mp.embedding_bag_update %t, %g max_width %d optimizer adam(%a, %b, %b, %a, %b)
      state(%m, %v : !s, !s) step %step bags(%l, %f, %i, %i : !l, !i, !j, !j)
      pooling sum bounds error index i32 acc f32 : memref<?xf16>, !f
  return
}

func.func @attention(%h: !h, %x: !f, %mask: tensor<?xi1>, %r: !r, %state: memref<?x32xf16>,
                     %n: index) {
  %0 = mp.attention %h, %h, %h acc f32 : !h, !h, !h -> !h
  %1:2 = mp.attention %x, %h, %h mask %mask causal offset %n scale 0.5 acc f32
      : !f, !h, !h, tensor<?xi1> -> !f, !r
  %2:3 = mp.attention_grad %x, %x, %h, %h mask %r causal offset %n scale 0.5 acc f64
      : !f, !f, !h, !h, !r -> !f, !h, !h
  mp.write_slice %h into %state axis 0 start %n : !h, memref<?x32xf16>
  %3 = mp.read_slice %state axis 0 length %n : memref<?x32xf16> -> !h
  %4 = mp.read_slice %state axis -2 start %n length %n : memref<?x32xf16> -> !h
  return
}
