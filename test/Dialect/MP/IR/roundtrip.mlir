// RUN: mp-opt %s | mp-opt | FileCheck %s
// RUN: mp-opt %s --mlir-print-op-generic | mp-opt | FileCheck %s
// RUN: mp-opt %s --emit-bytecode | mp-opt | FileCheck %s

// CHECK-LABEL: @matmul
func.func @matmul(%a: tensor<?x768xf16>, %b: tensor<768x3072xf16>, %t: tensor<2x1x768x?xbf16>,
                  %u: tensor<5x8x768xf32>, %bias: tensor<8xf32>, %v: tensor<768xf16>) {
  // CHECK: mp.matmul %arg0, %arg1 acc f32 : tensor<?x768xf16>, tensor<768x3072xf16> -> tensor<?x3072xf16>
  %0 = mp.matmul %a, %b acc f32 : tensor<?x768xf16>, tensor<768x3072xf16> -> tensor<?x3072xf16>
  // CHECK: mp.matmul %arg2, %arg3, %arg4 acc f64 transpose_a transpose_b reassociate flush_subnormals :
  %1 = mp.matmul %t, %u, %bias acc f64 flush_subnormals transpose_b reassociate transpose_a
      : tensor<2x1x768x?xbf16>, tensor<5x8x768xf32>, tensor<8xf32> -> tensor<2x5x?x8xbf16>
  // CHECK: mp.matmul %arg5, %arg5 acc f16 : tensor<768xf16>, tensor<768xf16> -> tensor<f32>
  %2 = mp.matmul %v, %v acc f16 : tensor<768xf16>, tensor<768xf16> -> tensor<f32>
  return
}

// CHECK-LABEL: @linear
func.func @linear(%x: tensor<?x?x4xf32>, %w: tensor<4x?xf32>, %bias: tensor<?xf32>) {
  // CHECK: %[[P:.*]] = mp.pack_weights %arg1 transposed : tensor<4x?xf32> -> !mp.packed<?x4xf16, panel16_v1>
  %p = mp.pack_weights %w transposed : tensor<4x?xf32> -> !mp.packed<?x4xf16, panel16_v1>
  // CHECK: mp.linear %arg0, %[[P]], %arg2 acc f32 activation gelu_tanh :
  %y = mp.linear %x, %p, %bias acc f32 activation gelu_tanh
      : tensor<?x?x4xf32>, !mp.packed<?x4xf16, panel16_v1>, tensor<?xf32> -> tensor<?x?x?xf32>
  // CHECK: mp.unpack_weights %[[P]] : !mp.packed<?x4xf16, panel16_v1> -> tensor<?x4xf16>
  %u = mp.unpack_weights %p : !mp.packed<?x4xf16, panel16_v1> -> tensor<?x4xf16>
  // CHECK: mp.packed_dim %[[P]], 0 :
  %n = mp.packed_dim %p, 0 : !mp.packed<?x4xf16, panel16_v1>
  // CHECK: mp.packed_constant clamped 2 dense<6.550400e+04> : tensor<1x2xf16> -> !mp.packed<1x2xf16, panel16_v1>
  %c = mp.packed_constant clamped 2 dense<65504.0> : tensor<1x2xf16> -> !mp.packed<1x2xf16, panel16_v1>
  return
}
