// The options of the pattern sets, through Inputs/Host.cpp.

// RUN: mp-test-host %s | FileCheck %s

!h = tensor<8x8xf16>

// CHECK-LABEL: @f
// CHECK: mp.matmul %arg0, %arg0 acc f32
// CHECK: linalg.matmul {host.keep} {{.*}} -> tensor<8x8xf16>
// CHECK-LABEL: @f
// CHECK-NOT: mp.matmul
// CHECK: "host.save"(%arg1, %arg2) : (tensor<1x8x16xf16>, index) -> ()
func.func @f(%a: !h, %w: !mp.packed<8x8xf16, panel16_v1>) -> (!h, !h) {
  %zeros = arith.constant dense<0.0> : !h
  %0 = linalg.matmul ins(%a, %a : !h, !h) outs(%zeros : !h) -> !h
  %1 = linalg.matmul {host.keep} ins(%a, %a : !h, !h) outs(%zeros : !h) -> !h
  "host.save"(%w) : (!mp.packed<8x8xf16, panel16_v1>) -> ()
  return %0, %1 : !h, !h
}
