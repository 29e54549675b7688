// RUN: mp-opt %s --mp-to-linalg --cse --mlir-print-local-scope | FileCheck %s
// Stock MLIR reads the output.
// RUN: mp-opt %s --mp-to-linalg | mlir-opt -o /dev/null

// CHECK-LABEL: @sums_in_acc_and_rounds_once
// CHECK:       linalg.fill ins(%{{.*}} : f32)
// CHECK:       linalg.generic
// CHECK-SAME:    (d0, d2)>, affine_map<(d0, d1, d2) -> (d2, d1)>
// CHECK-SAME:    ["parallel", "parallel", "reduction"]
// CHECK:         arith.extf %{{.*}} : f16 to f32
// CHECK-NEXT:    arith.extf %{{.*}} : bf16 to f32
// CHECK-NEXT:    arith.mulf %{{.*}} fastmath<contract> : f32
// CHECK-NEXT:    arith.addf %{{.*}} fastmath<contract> : f32
// CHECK:       linalg.generic
// CHECK:         arith.extf %{{.*}} : f16 to f32
// CHECK-NEXT:    arith.addf %{{[^ ]*}}, %{{[^ ]*}} : f32
// CHECK-NEXT:    arith.truncf %{{[^ ]*}} : f32 to f16
// CHECK-NEXT:    linalg.yield
func.func @sums_in_acc_and_rounds_once(%a: tensor<4x8xf16>, %b: tensor<8x2xbf16>, %bias: tensor<2xf16>) -> tensor<4x2xf16> {
  %c = mp.matmul %a, %b, %bias acc f32 : tensor<4x8xf16>, tensor<8x2xbf16>, tensor<2xf16> -> tensor<4x2xf16>
  return %c : tensor<4x2xf16>
}

// CHECK-LABEL: @f16_accumulator_is_never_fused
// CHECK:         arith.mulf %{{[^ ]*}}, %{{[^ ]*}} : f16
// CHECK-NEXT:    arith.addf %{{[^ ]*}}, %{{[^ ]*}} : f16
// CHECK-NOT:   linalg.generic
func.func @f16_accumulator_is_never_fused(%a: tensor<8xf16>) -> tensor<f16> {
  %c = mp.matmul %a, %a acc f16 : tensor<8xf16>, tensor<8xf16> -> tensor<f16>
  return %c : tensor<f16>
}

// CHECK-LABEL: @flags_and_hints
// CHECK:       linalg.generic
// CHECK-SAME:    (d2, d0)>, affine_map<(d0, d1, d2) -> (d1, d2)>
// CHECK-SAME:    mp.flush_subnormals, mp.schedule = {tile_m = 4 : i64}
// CHECK:         arith.addf %{{.*}} fastmath<reassoc,contract>
func.func @flags_and_hints(%a: tensor<8x4xf32>, %b: tensor<2x8xf32>) -> tensor<4x2xf32> {
  %c = mp.matmul %a, %b acc f32 transpose_a transpose_b reassociate flush_subnormals
      {mp.schedule = {tile_m = 4}} : tensor<8x4xf32>, tensor<2x8xf32> -> tensor<4x2xf32>
  return %c : tensor<4x2xf32>
}

// CHECK-LABEL: @static_broadcast_is_a_map
// CHECK-NOT:   tensor.extract
// CHECK:       linalg.generic
// CHECK-SAME:    -> (d0, 0, d2, d4)>, affine_map<(d0, d1, d2, d3, d4) -> (d1, d4, d3)>
func.func @static_broadcast_is_a_map(%a: tensor<?x1x4x8xf32>, %b: tensor<5x8x2xf32>) -> tensor<?x5x4x2xf32> {
  %c = mp.matmul %a, %b acc f32 : tensor<?x1x4x8xf32>, tensor<5x8x2xf32> -> tensor<?x5x4x2xf32>
  return %c : tensor<?x5x4x2xf32>
}

// CHECK-LABEL: @dynamic_broadcast_is_a_gather
// CHECK:       cf.assert %{{.*}}, "mp.matmul: dimension 0 of 'b' must equal dimension 0 of argument 0, unless one of them is 1"
// CHECK:       %[[STEP:.*]] = arith.select
// CHECK:       linalg.generic
// CHECK:         %[[I:.*]] = arith.muli %{{.*}}, %[[STEP]]
// CHECK:         tensor.extract %arg0[%[[I]],
// CHECK-NOT:     tensor.extract
func.func @dynamic_broadcast_is_a_gather(%a: tensor<?x4x8xf32>, %b: tensor<5x8x2xf32> {mp.name = "b"}) -> tensor<5x4x2xf32> {
  %c = mp.matmul %a, %b acc f32 : tensor<?x4x8xf32>, tensor<5x8x2xf32> -> tensor<5x4x2xf32>
  return %c : tensor<5x4x2xf32>
}

// CHECK-LABEL: @guards
// CHECK:       cf.assert %{{.*}}, "mp.matmul: dimension 0 of argument 1 must equal dimension 1 of argument 0"
// CHECK:       cf.assert %{{.*}}, "mp.matmul: dimension 0 of argument 2 must equal dimension 1 of argument 1"
// CHECK:       cf.assert %{{.*}}, "mp.matmul: the operands must give the result its declared shape [4, ?]"
// CHECK:       linalg.generic
func.func @guards(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>, %bias: tensor<?xf32>) -> tensor<4x?xf32> {
  %c = mp.matmul %a, %b, %bias acc f32 : tensor<?x?xf32>, tensor<?x?xf32>, tensor<?xf32> -> tensor<4x?xf32>
  return %c : tensor<4x?xf32>
}
