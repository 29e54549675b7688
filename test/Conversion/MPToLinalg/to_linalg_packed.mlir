// RUN: mp-opt %s --mp-to-linalg --cse | FileCheck %s
// RUN: mp-opt %s --mp-to-linalg | mlir-opt -o /dev/null

!w = !mp.packed<20x8xf16, panel16_v1>
!any = !mp.packed<?x?xbf16, panel16_v1>

// CHECK-LABEL: @linear(
// CHECK-SAME:    %[[PANELS:[^:]*]]: tensor<2x8x16xf16> {mp.layout = "panel16_v1", mp.name = "w", mp.part = 0 : i64}
// CHECK-SAME:    index {mp.layout = "panel16_v1", mp.name = "w", mp.part = 1 : i64}
// CHECK-SAME:    tensor<?x8xf32> {mp.name = "x"}
// CHECK:       cf.assert %{{.*}}, "N of 'w' must be 20"
// CHECK:         tensor.extract %[[PANELS]]
// CHECK:         arith.extf %{{.*}} : f16 to f32
// CHECK:         math.erfc %{{.*}} : f32
// CHECK:         arith.truncf %{{.*}} : f32 to bf16
// CHECK-NEXT:    linalg.yield
func.func @linear(%w: !w {mp.name = "w"}, %x: tensor<?x8xf32> {mp.name = "x"}) -> tensor<?x20xbf16> {
  %y = mp.linear %x, %w acc f32 activation gelu : tensor<?x8xf32>, !w -> tensor<?x20xbf16>
  return %y : tensor<?x20xbf16>
}

// CHECK-LABEL: @activation_is_in_f32_at_least
// CHECK:         arith.addf %{{.*}} : f16
// CHECK:         math.exp %{{.*}} : f32
func.func @activation_is_in_f32_at_least(%w: !w, %x: tensor<8xf16>) -> tensor<20xf16> {
  %y = mp.linear %x, %w acc f16 activation silu : tensor<8xf16>, !w -> tensor<20xf16>
  return %y : tensor<20xf16>
}

// CHECK-LABEL: @pack(
// CHECK-SAME:    -> (tensor<?x?x16xbf16> {{.*}}, index
// CHECK:         math.copysign
// CHECK:         arith.truncf %{{.*}} : f64 to bf16
// CHECK:       call @mp_clamped
func.func @pack(%w: tensor<?x?xf64>) -> !any {
  %p = mp.pack_weights %w transposed : tensor<?x?xf64> -> !any
  return %p : !any
}

// CHECK-LABEL: @through_calls_and_branches
// CHECK:       cf.assert %{{.*}}, "N of argument 0 must match its number of panels"
// CHECK:       %[[P:.*]]:2 = scf.if
// CHECK:         func.call @pack({{.*}}) : (tensor<?x?xf64>) -> (tensor<?x?x16xbf16>, index)
// CHECK:       return %{{.*}}, %[[P]]#1
func.func @through_calls_and_branches(%given: !any, %w: tensor<?x?xf64>, %repack: i1) -> (tensor<?x?xbf16>, index) {
  %p = scf.if %repack -> !any {
    %new = func.call @pack(%w) : (tensor<?x?xf64>) -> !any
    scf.yield %new : !any
  } else {
    scf.yield %given : !any
  }
  %u = mp.unpack_weights %p : !any -> tensor<?x?xbf16>
  %n = mp.packed_dim %p, 0 : !any
  return %u, %n : tensor<?x?xbf16>, index
}

// CHECK-LABEL: @lookup_checks_and_then_gathers
// CHECK:       arith.minsi
// CHECK:       arith.maxsi
// CHECK:       cf.assert {{.*}} "mp.lookup_weights: argument 1 holds ?, but the weights have ? rows"
// CHECK:       linalg.generic
// CHECK:         tensor.extract %arg0
// CHECK:         arith.extf
func.func @lookup_checks_and_then_gathers(%p: !any, %ids: tensor<?xi32>) -> tensor<?x?xf32> {
  %e = mp.lookup_weights %p, %ids index i32 : !any, tensor<?xi32> -> tensor<?x?xf32>
  return %e : tensor<?x?xf32>
}

// CHECK-LABEL: @constant_is_packed_at_compile_time
// CHECK:       arith.constant dense<{{\[\[\[}}1.000000e+00, 3.000000e+00, 0.000000e+00{{.*}}], [2.000000e+00, 6.550400e+04, 0.000000e+00{{.*}} : tensor<1x2x16xf16>
// CHECK:       %[[ONE:.*]] = arith.constant 1 : index
// CHECK:       %[[COUNT:.*]] = arith.index_cast %[[ONE]]
// CHECK:       call @mp_clamped(%[[COUNT]])
// CHECK-NOT:   linalg
func.func @constant_is_packed_at_compile_time() -> !mp.packed<2x2xf16, panel16_v1> {
  %w = arith.constant dense<[[1.0, 2.0], [3.0, 1.0e6]]> : tensor<2x2xf32>
  %p = mp.pack_weights %w : tensor<2x2xf32> -> !mp.packed<2x2xf16, panel16_v1>
  return %p : !mp.packed<2x2xf16, panel16_v1>
}

// CHECK:      func.func private @mp_clamped(%{{.*}}: i64) attributes {mp.warning = "clamped", no_inline}
// CHECK:        cf.assert {{.*}} "a count cannot be negative"
// CHECK-NEXT:   return
