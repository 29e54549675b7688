// What version 2 adds: an epsilon and a scale that are values.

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
