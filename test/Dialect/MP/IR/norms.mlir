// RUN: mp-opt %s | mp-opt | FileCheck %s
// RUN: mp-opt %s --mlir-print-op-generic | mp-opt | FileCheck %s
// RUN: mp-opt %s --emit-bytecode | mp-opt | FileCheck %s

// The sizes of a result are found without computing it.
// RUN: mp-opt %s --resolve-ranked-shaped-type-result-dims --canonicalize --cse \
// RUN:   | FileCheck %s --check-prefix SIZES --implicit-check-not mp.

!x = tensor<?x6x3xbf16>
!rows = tensor<?xf32>

// CHECK-LABEL: @layer_norm
func.func @layer_norm(%x: !x, %g: tensor<6x3xbf16>, %b: tensor<18xf32>) {
  // CHECK: mp.layer_norm %arg0 weight %arg1 bias %arg2 axis 1 epsilon 1.000000e-05 acc f32 :
  // CHECK-SAME: tensor<?x6x3xbf16>, tensor<6x3xbf16>, tensor<18xf32> -> tensor<?x6x3xbf16>, tensor<?xf32>, tensor<?xf32>
  %0:3 = mp.layer_norm %x weight %g bias %b axis 1 epsilon 1.0e-5 acc f32
      : !x, tensor<6x3xbf16>, tensor<18xf32> -> !x, !rows, !rows
  // CHECK: mp.layer_norm %arg0 bias %arg2 axis -2 epsilon 0.000000e+00 acc f32 : tensor<?x6x3xbf16>, tensor<18xf32> ->
  %1:3 = mp.layer_norm %x bias %b axis -2 epsilon 0.0 acc f32 : !x, tensor<18xf32> -> !x, !rows, !rows
  // CHECK: mp.layer_norm %arg0 axis 0 epsilon 5.000000e-01 acc f64 : tensor<?x6x3xbf16> -> tensor<2x?x?xf16>, tensor<f64>, tensor<f64>
  %2:3 = mp.layer_norm %x axis 0 epsilon 0.5 acc f64 : !x -> tensor<2x?x?xf16>, tensor<f64>, tensor<f64>
  // CHECK: mp.layer_norm_grad %{{.*}}, %arg0, %{{.*}}, %{{.*}} weight %arg1 axis 1 epsilon 1.000000e-05 acc f32 :
  %3:3 = mp.layer_norm_grad %0#0, %x, %0#1, %0#2 weight %g axis 1 epsilon 1.0e-5 acc f32
      : !x, !x, !rows, !rows, tensor<6x3xbf16> -> !x, tensor<18xbf16>, tensor<6x3xf32>
  return
}

// CHECK-LABEL: @rms_norm
func.func @rms_norm(%x: !x, %dy: !x, %g: tensor<3xf32>) {
  // CHECK: mp.rms_norm %arg0 weight %arg2 axis -1 epsilon 2.500000e-01 acc f32 :
  %0 = mp.rms_norm %x weight %g axis -1 epsilon 0.25 acc f32 : !x, tensor<3xf32> -> !x
  // CHECK: mp.rms_norm_grad %arg1, %arg0 axis 2 epsilon 2.500000e-01 acc f32 :
  %1:2 = mp.rms_norm_grad %dy, %x axis 2 epsilon 0.25 acc f32 : !x, !x -> !x, tensor<3xbf16>
  return
}

// CHECK-LABEL: @softmax
func.func @softmax(%x: !x, %dy: !x) {
  // CHECK: %[[Y:.*]] = mp.softmax %arg0 axis -3 acc f32 : tensor<?x6x3xbf16> -> tensor<?x6x3xbf16>
  %y = mp.softmax %x axis -3 acc f32 : !x -> !x
  // CHECK: mp.softmax_grad %arg1, %[[Y]] axis 0 acc f64 :
  %dx = mp.softmax_grad %dy, %y axis 0 acc f64 : !x, !x -> !x
  return
}

!any = tensor<?x?x?xf32>

// SIZES-LABEL: @sizes
// SIZES-DAG: %[[D0:.*]] = tensor.dim %arg0, %c0
// SIZES-DAG: %[[D1:.*]] = tensor.dim %arg0, %c1
// SIZES-DAG: %[[D2:.*]] = tensor.dim %arg0, %c2
// SIZES-DAG: %[[N:.*]] = arith.muli %[[D1]], %[[D2]]
// SIZES: return %[[D0]], %[[N]], %[[D2]], %[[D1]]
func.func @sizes(%x: !any, %dy: !any) -> (index, index, index, index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %y, %mean, %variance = mp.layer_norm %x axis 1 epsilon 1.0e-5 acc f32 : !any -> !any, !rows, !rows
  %dx, %dg, %db = mp.layer_norm_grad %dy, %x, %mean, %variance axis 1 epsilon 1.0e-5 acc f32
      : !any, !any, !rows, !rows -> !any, tensor<?xf32>, tensor<?x?xf32>
  %p = mp.softmax %dx axis 1 acc f32 : !any -> !any
  %0 = tensor.dim %variance, %c0 : !rows
  %1 = tensor.dim %dg, %c0 : tensor<?xf32>
  %2 = tensor.dim %db, %c1 : tensor<?x?xf32>
  %3 = tensor.dim %p, %c1 : !any
  return %0, %1, %2, %3 : index, index, index, index
}
