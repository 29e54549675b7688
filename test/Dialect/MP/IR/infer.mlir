// RUN: mp-test-infer < %s | FileCheck %s --match-full-lines

!x = tensor<2x?x4xf16>
!any = tensor<?x?x?xf16>

func.func @norms(%x: !x, %dy: !any) {
  // CHECK: mp.layer_norm [2, ?, 4] [2, ?]f32 [2, ?]f32
  %0:3 = mp.layer_norm %x axis -1 epsilon 1.0e-5 acc f32 : !x -> !any, tensor<?x?xf32>, tensor<?x?xf32>
  // CHECK-NEXT: mp.layer_norm [2, ?, 4] []f64 []f64
  %1:3 = mp.layer_norm %x axis 0 epsilon 1.0e-5 acc f64 : !x -> !any, tensor<f64>, tensor<f64>
  // CHECK-NEXT: mp.rms_norm [2, ?, 4]
  %2 = mp.rms_norm %x axis 1 epsilon 1.0e-5 acc f32 : !x -> !any
  // CHECK-NEXT: mp.softmax [2, ?, 4]
  %3 = mp.softmax %x axis 1 acc f32 : !x -> !any
  // CHECK-NEXT: mp.softmax_grad [2, ?, 4]
  %4 = mp.softmax_grad %dy, %x axis 1 acc f32 : !any, !x -> !any
  return
}
