// What version 2 adds: an epsilon and a scale that are values, and convolutions.

!f = tensor<?x32xf32>
!v = tensor<32xf32>
!r = tensor<?xf32>

func.func @norms(%x: !f, %g: !v, %b: !v, %e: f64) {
  %y, %m, %v = mp.layer_norm %x weight %g bias %b axis -1 epsilon %e acc f32
      : !f, !v, !v -> !f, !r, !r
  %0:3 = mp.layer_norm %x weight %g axis -1 epsilon %e acc f32 : !f, !v -> !f, !r, !r
  %1:3 = mp.layer_norm_grad %y, %x, %m, %v weight %g axis -1 epsilon %e acc f32
      : !f, !f, !r, !r, !v -> !f, !v, !v
  %2 = mp.rms_norm %x axis 1 epsilon %e acc f64 : !f -> !f
  %3:2 = mp.rms_norm_grad %y, %x weight %g axis 1 epsilon %e acc f32 : !f, !f, !v -> !f, !v
  return
}

func.func @attention(%x: !f, %mask: tensor<?xi1>, %n: index, %s: f64) {
  %0 = mp.attention %x, %x, %x scale %s acc f32 : !f, !f, !f -> !f
  %1:3 = mp.attention_grad %x, %x, %x, %x mask %mask causal offset %n scale %s acc f32
      : !f, !f, !f, !f, tensor<?xi1> -> !f, !f, !f
  return
}

!image = tensor<?x?x?x32xf32>
!signal = tensor<?x32x?xi8>
!packed = !mp.packed<32x96xf16, panel16_v1>

func.func @convolutions(%x: !image, %w: tensor<32x16x3x2xf32>, %b: !v, %q: !signal,
                        %u: tensor<32x3x32xi8>, %z: i32, %s: f32) {
  %m = mp.flatten_filter %w : tensor<32x16x3x2xf32> -> tensor<32x96xf32>
  %n = mp.flatten_filter %u channels_last : tensor<32x3x32xi8> -> tensor<32x96xi8>
  %p = mp.pack_weights %m : tensor<32x96xf32> -> !packed
  %0 = mp.conv %x, %p, %b acc f32 kernel [3, 2] stride [1, 2] padding [3, 4, 5, 6]
      dilation [7, 8] groups 2 channels_last activation silu reassociate flush_subnormals
      : !image, !packed, !v -> !image
  %1 = mp.conv %q, %u acc i32 filter_channels_last unsigned_input input_zero_point(%z : i32)
      multiplier(%z : i32) shift(%z : i32) out_zero_point(%z : i32) rounding double
      unsigned_result : !signal, tensor<32x3x32xi8> -> !signal
  %2 = mp.conv %q, %u acc i64 filter_channels_last unsigned_filter filter_zero_point(%z : i32)
      scale(%s : f32) : !signal, tensor<32x3x32xi8> -> tensor<?x32x?xf16>
  return
}
