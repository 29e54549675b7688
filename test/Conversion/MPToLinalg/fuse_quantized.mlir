// RUN: mp-opt %s --mp-fuse-quantized --verify-diagnostics | FileCheck %s

!a = tensor<?x8xi8>
!b = tensor<8x4xi8>
!x = tensor<?x8xf32>
!w = tensor<8x4xf32>
!y = tensor<?x4xf32>

// CHECK-LABEL: func @requantized(
// CHECK-SAME:    %[[A:.*]]: tensor<?x8xi8>, %[[B:.*]]: tensor<8x4xi8>, %[[ZA:.*]]: i8, %[[ZO:.*]]: i8)
// CHECK:         %[[S:.*]] = arith.constant 3.000000e+00 : f32
// CHECK-NEXT:    %[[C:.*]] = mp.quantized_matmul %[[A]], %[[B]] acc i32 unsigned_a a_zero_point(%[[ZA]] : i8)
// CHECK-SAME:      scale(%[[S]] : f32) out_zero_point(%[[ZO]] : i8) rounding nearest_even unsigned_result
// CHECK-NEXT:    return %[[C]]
func.func @requantized(%a: !a, %b: !b, %za: i8, %zo: i8) -> tensor<?x4xi8> {
  %sa = arith.constant 2.0 : f32
  %sb = arith.constant 6.0 : f32
  %so = arith.constant 4.0 : f32
  %x = mp.dequantize %a scale(%sa : f32) zero_point(%za : i8) unsigned : !a -> !x
  %w = mp.dequantize %b scale(%sb : f32) : !b -> !w
  %y = mp.matmul %x, %w acc f32 : !x, !w -> !y
  %c = mp.quantize %y scale(%so : f32) zero_point(%zo : i8) unsigned : !y -> tensor<?x4xi8>
  return %c : tensor<?x4xi8>
}

// CHECK-LABEL: func @scale_per_row(
// CHECK-NEXT:    mp.quantized_matmul {{.*}} scale({{.*}} : tensor<4xf32>) row_scale({{.*}} : tensor<?xf32>)
// CHECK-NEXT:    mp.quantize
func.func @scale_per_row(%a: !a, %b: !b, %sa: tensor<?xf32>, %sb: tensor<4xf32>, %so: f32) -> tensor<?x4xi8> {
  %x = mp.dequantize %a scale(%sa : tensor<?xf32>) axis 0 : !a -> !x
  %w = mp.dequantize %b scale(%sb : tensor<4xf32>) axis 1 : !b -> !w
  %y = mp.matmul %x, %w acc f32 : !x, !w -> !y
  %c = mp.quantize %y scale(%so : f32) : !y -> tensor<?x4xi8>
  return %c : tensor<?x4xi8>
}

// CHECK-LABEL: func @long_sum(
// CHECK:         mp.quantized_matmul {{.*}} acc i64
func.func @long_sum(%a: tensor<131072xi8>, %s: f32) -> tensor<f32> {
  %x = mp.dequantize %a scale(%s : f32) : tensor<131072xi8> -> tensor<131072xf32>
  %y = mp.matmul %x, %x acc f32 : tensor<131072xf32>, tensor<131072xf32> -> tensor<f32>
  return %y : tensor<f32>
}

// CHECK-LABEL: func @obstacles(
// CHECK-NOT:     mp.quantized_matmul
func.func @obstacles(%a: !a, %b: !b, %wide: tensor<8x4xi32>, %s: f32, %per_k: tensor<8xf32>, %bias: tensor<4xf32>) {
  %x = mp.dequantize %a scale(%s : f32) : !a -> !x
  %w = mp.dequantize %b scale(%s : f32) : !b -> !w
  // expected-remark @below {{stays in floats: it has a float bias}}
  %0 = mp.matmul %x, %w, %bias acc f32 : !x, !w, tensor<4xf32> -> !y
  // expected-remark @below {{it computes in f64}}
  %1 = mp.matmul %x, %w acc f64 : !x, !w -> !y
  %v = mp.dequantize %b scale(%per_k : tensor<8xf32>) axis 0 : !b -> !w
  // expected-remark @below {{a parameter varies along K}}
  %2 = mp.matmul %x, %v acc f32 : !x, !w -> !y
  %u = mp.dequantize %wide scale(%s : f32) : tensor<8x4xi32> -> !w
  // expected-remark @below {{an operand is not i8}}
  %3 = mp.matmul %x, %u acc f32 : !x, !w -> !y
  %huge = arith.constant 1.0e20 : f32
  %t = mp.dequantize %b scale(%huge : f32) : !b -> !w
  // expected-remark @below {{its scale is not finite in f32}}
  %4 = mp.matmul %t, %t acc f32 transpose_a : !w, !w -> tensor<4x4xf32>
  return
}

// A scale of unknown sign cannot pass relu. A window spans the channels of the input.
// CHECK-LABEL: func @convolutions(
// CHECK:         %[[Y:.*]] = mp.conv %arg0, %arg1 acc i32 padding [1, 1] input_zero_point(%arg3 : i8)
// CHECK-SAME:      scale({{.*}} : tensor<4xf32>) activation relu
// CHECK-NEXT:    mp.quantize %[[Y]]
// CHECK:         mp.conv {{.*}} acc f32
func.func @convolutions(%a: tensor<1x4x9xi8>, %b: tensor<4x4x3xi8>, %s: f32, %z: i8, %each: tensor<4xf32>)
    -> (tensor<1x4x9xi8>, tensor<1x4x7xf32>) {
  %x = mp.dequantize %a scale(%s : f32) zero_point(%z : i8) : tensor<1x4x9xi8> -> tensor<1x4x9xf32>
  %w = mp.dequantize %b scale(%each : tensor<4xf32>) axis 0 : tensor<4x4x3xi8> -> tensor<4x4x3xf32>
  %y = mp.conv %x, %w acc f32 padding [1, 1] activation relu
      : tensor<1x4x9xf32>, tensor<4x4x3xf32> -> tensor<1x4x9xf32>
  %c = mp.quantize %y scale(%s : f32) : tensor<1x4x9xf32> -> tensor<1x4x9xi8>
  %u = mp.dequantize %a scale(%each : tensor<4xf32>) axis 1 : tensor<1x4x9xi8> -> tensor<1x4x9xf32>
  // expected-remark @+1 {{a parameter varies along K}}
  %v = mp.conv %u, %w acc f32 : tensor<1x4x9xf32>, tensor<4x4x3xf32> -> tensor<1x4x7xf32>
  return %c, %v : tensor<1x4x9xi8>, tensor<1x4x7xf32>
}
