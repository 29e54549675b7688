// RUN: mp-opt %s --split-input-file --verify-diagnostics --loop-invariant-code-motion \
// RUN:   | mp-opt --split-input-file | FileCheck %s

!x = tensor<2x4xf32>
!c = tensor<4xf32>
!r = tensor<2xf32>

// CHECK-LABEL: @syntax(
// CHECK-SAME:    %[[X:[^:]+]]: {{[^%]+}}%[[C:[^:]+]]: {{[^%]+}}%[[E:[^:]+]]: f64, %[[N:[^:]+]]: index)
// CHECK: mp.layer_norm %[[X]] bias %[[C]] axis -1 epsilon %[[E]] acc f32 {note} : tensor<2x4xf32>, tensor<4xf32> ->
// CHECK: mp.layer_norm %[[X]] weight %[[C]] axis -1 epsilon %[[E]] acc f32 : tensor<2x4xf32>, tensor<4xf32> ->
// CHECK: mp.rms_norm_grad %[[X]], %[[X]] axis 1 epsilon %[[E]] acc f64 : tensor<2x4xf32>, tensor<2x4xf32> ->
// CHECK: mp.attention %[[X]], %[[X]], %[[X]] scale %[[E]] acc f32 :
// CHECK: mp.attention %[[X]], %[[X]], %[[X]] causal offset %[[N]] scale %[[E]] acc f32 :
func.func @syntax(%x: !x, %c: !c, %e: f64, %n: index) {
  %0:3 = mp.layer_norm %x bias %c axis -1 epsilon %e acc f32 {note} : !x, !c -> !x, !r, !r
  %1:3 = mp.layer_norm %x weight %c axis -1 epsilon %e acc f32 : !x, !c -> !x, !r, !r
  %2:2 = mp.rms_norm_grad %x, %x axis 1 epsilon %e acc f64 : !x, !x -> !x, !c
  %3 = mp.attention %x, %x, %x scale %e acc f32 : !x, !x, !x -> !x
  %4 = mp.attention %x, %x, %x causal offset %n scale %e acc f32 : !x, !x, !x -> !x
  return
}

// A bad value fails the kernel, so its op stays in a loop that may not run.
// CHECK-LABEL: @hoisting(
// CHECK:         mp.rms_norm {{.+}} epsilon 1.0
// CHECK:         mp.attention {{.+}} scale 1.0
// CHECK:         scf.for
// CHECK-NEXT:      mp.rms_norm {{.+}} epsilon %
// CHECK-NEXT:      mp.attention {{.+}} scale %
func.func @hoisting(%x: !x, %e: f64, %n: index) {
  scf.for %i = %n to %n step %n {
    %0 = mp.rms_norm %x axis 1 epsilon %e acc f32 : !x -> !x
    %1 = mp.attention %x, %x, %x scale %e acc f32 : !x, !x, !x -> !x
    %2 = mp.rms_norm %x axis 1 epsilon 1.0 acc f32 : !x -> !x
    %3 = mp.attention %x, %x, %x scale 1.0 acc f32 : !x, !x, !x -> !x
  }
  return
}

// -----

func.func @missing(%x: tensor<4xf32>) {
  // expected-error @+1 {{must have one epsilon}}
  %0 = "mp.rms_norm"(%x) <{acc = f32, axis = 0 : si64, epsilon}> : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @twice(%x: tensor<4xf32>, %e: f64) {
  // expected-error @+1 {{must have one epsilon}}
  %0 = "mp.rms_norm"(%x, %e) <{acc = f32, axis = 0 : si64, epsilon = 1.0}>
      : (tensor<4xf32>, f64) -> tensor<4xf32>
  return
}

// -----

func.func @two_weights(%x: tensor<4xf32>) {
  // expected-error @+1 {{must have one epsilon}}
  %0 = "mp.rms_norm"(%x, %x, %x) <{acc = f32, axis = 0 : si64, epsilon = 1.0}>
      : (tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

!x = tensor<4x4xf32>
func.func @two_scales(%x: !x, %s: f64) {
  // expected-error @+1 {{may have one offset and then one scale}}
  %0 = "mp.attention"(%x, %x, %x, %s)
      <{acc = f32, scale = 1.0, operandSegmentSizes = array<i32: 1, 1, 1, 0, 1>}>
      : (!x, !x, !x, f64) -> !x
  return
}

// -----

!x = tensor<4x4xf32>
func.func @out_of_order(%x: !x, %s: f64, %n: index) {
  // expected-error @+1 {{may have one offset and then one scale}}
  %0 = "mp.attention"(%x, %x, %x, %s, %n)
      <{acc = f32, causal, operandSegmentSizes = array<i32: 1, 1, 1, 0, 2>}>
      : (!x, !x, !x, f64, index) -> !x
  return
}
