// RUN: mp-opt %s --mp-select-precision=budget=0.01 -split-input-file -verify-diagnostics \
// RUN: | FileCheck %s
// RUN: echo | not mp-opt --mp-select-precision 2>&1 | FileCheck %s --check-prefix=BUDGET

// BUDGET: error: mp-select-precision needs a finite 'budget' above 0

!x = tensor<?x2xf32>
!y = tensor<?x1xf32>
!w = !mp.packed<1x2xf32, panel16_v1>

// 0.3 is off by 0.0125 in f8E4M3FN, and by 2^-13 * 0.4 in f16.
// CHECK-LABEL: @by_range
// CHECK-DAG: mp.pack_weights {{.*}} -> !mp.packed<1x2xf8E4M3FN, panel16_v1>
// CHECK-DAG: mp.pack_weights {{.*}} transposed {{.*}} -> !mp.packed<1x2xf16, panel16_v1>
// CHECK-DAG: mp.packed_constant
func.func @by_range(%small: !x {mp.range = [-0.5, 0.5]}, %large: !x {mp.range = [-100.0, 100.0]},
                    %huge: !x {mp.range = [-1.0e6, 1.0e6]}) -> (!y, !y, !y) {
  %0 = mp.packed_constant dense<[[1.0, 0.3]]> : tensor<1x2xf32> -> !w
  // expected-remark @+1 {{selected '!mp.packed<1x2xf8E4M3FN, panel16_v1>', 25% of the size: the error is at most 0.006251}}
  %a = mp.linear %small, %0 acc f32 : !x, !w -> !y
  %c = arith.constant dense<[[1.0], [0.3]]> : tensor<2x1xf32>
  %1 = mp.pack_weights %c transposed : tensor<2x1xf32> -> !w
  // expected-remark @+1 {{selected '!mp.packed<1x2xf16, panel16_v1>', 50% of the size: the error is at most 0.004898}}
  %b = mp.linear %large, %1 acc f32 : !x, !w -> !y
  %2 = mp.packed_constant dense<[[1.0, 0.3]]> : tensor<1x2xf32> -> !w
  // expected-remark @+1 {{keeps '!mp.packed<1x2xf32, panel16_v1>': the error is at most 0.155, which is over the budget}}
  %d = mp.linear %huge, %2 acc f32 : !x, !w -> !y
  return %a, %b, %d : !y, !y, !y
}

func.func @shared(%small: !x {mp.range = [-0.5, 0.5]}, %large: !x {mp.range = [-100.0, 100.0]}) -> (!y, !y) {
  %0 = mp.packed_constant dense<[[1.0, 0.3]]> : tensor<1x2xf32> -> !w
  // expected-remark @+1 {{selected '!mp.packed<1x2xf16}}
  %a = mp.linear %small, %0 acc f32 : !x, !w -> !y
  // expected-remark @+1 {{selected '!mp.packed<1x2xf16}}
  %b = mp.linear %large, %0 acc f32 : !x, !w -> !y
  return %a, %b : !y, !y
}

// f8E4M3FN would meet the budget, but it has to clamp.
func.func @clamps(%x: !x {mp.range = [-0.001, 0.001]}) -> !y {
  %0 = mp.packed_constant dense<[[449.0, 1.0]]> : tensor<1x2xf32> -> !w
  // expected-remark @+1 {{selected '!mp.packed<1x2xf8E5M2}}
  %y = mp.linear %x, %0 acc f32 : !x, !w -> !y
  return %y : !y
}

// CHECK-LABEL: @obstacles
// CHECK-NOT: arith.constant
// CHECK-NOT: mp.pack_weights
// CHECK: return
func.func @obstacles(%x: !x, %given: !w) -> (!y, !y, !y, !y, !w) {
  // expected-remark @+1 {{keeps its weights: they are not constant}}
  %a = mp.linear %x, %given acc f32 : !x, !w -> !y
  %0 = mp.packed_constant dense<[[1.0, 0.3]]> : tensor<1x2xf32> -> !w
  // expected-remark @+1 {{keeps its weights: an op other than mp.linear or mp.conv uses them}}
  %b = mp.linear %x, %0 acc f32 : !x, !w -> !y
  %1 = mp.packed_constant dense<[[1.0, 0x7FC00000]]> : tensor<1x2xf32> -> !w
  // expected-remark @+1 {{keeps its weights: one of them is not finite in f32}}
  %c = mp.linear %x, %1 acc f32 : !x, !w -> !y
  %2 = mp.packed_constant dense<[[1.0, 0.3]]> : tensor<1x2xf32> -> !w
  // expected-remark @+1 {{keeps '!mp.packed<1x2xf32, panel16_v1>': the input is unbounded or the result may overflow; declare 'mp.range' on the function's arguments}}
  %d = mp.linear %x, %2 acc f32 : !x, !w -> !y
  return %a, %b, %c, %d, %0 : !y, !y, !y, !y, !w
}

// -----

!v = tensor<?x1xf32>
!w = !mp.packed<1x1xf32, panel16_v1>

// The first choice turns 0.3 into 0.3125, and the input of the second grows by as much. With the
// range that it had, f8E4M3FN would have met the budget there: 0.3 * 0.5 * 0.065 is under 0.01.
func.func @later_ranges_follow(%x: !v {mp.range = [-0.5, 0.5]}) -> !v {
  %0 = mp.packed_constant dense<0.3> : tensor<1x1xf32> -> !w
  // expected-remark @+1 {{selected '!mp.packed<1x1xf8E4M3FN}}
  %h = mp.linear %x, %0 acc f32 : !v, !w -> !v
  %1 = mp.packed_constant dense<4.065> : tensor<1x1xf32> -> !w
  // expected-remark @+1 {{selected '!mp.packed<1x1xf16}}
  %y = mp.linear %h, %1 acc f32 : !v, !w -> !v
  return %y : !v
}

// Scales need an accumulator that holds f32.
func.func @narrow_accumulator(%x: tensor<?x64xf16> {mp.range = [-0.001, 0.001]}) -> tensor<?x1xf16> {
  %0 = mp.packed_constant dense<0.3> : tensor<1x64xf16> -> !mp.packed<1x64xf16, panel16_v1>
  // expected-remark @+1 {{selected '!mp.packed<1x64xf8E4M3FN}}
  %y = mp.linear %x, %0 acc f16 : tensor<?x64xf16>, !mp.packed<1x64xf16, panel16_v1> -> tensor<?x1xf16>
  return %y : tensor<?x1xf16>
}

// -----

!x = tensor<1x1x?xf32>
!w = !mp.packed<1x2xf32, panel16_v1>

// The errors of the two weights nearly cancel on a constant input, but not beside the padding.
// CHECK-LABEL: @convolutions
// CHECK: mp.conv {{.*}} !mp.packed<1x2xf8E4M3FN, panel16_v1>
// CHECK: mp.conv {{.*}} !mp.packed<1x2xf16, panel16_v1>
func.func @convolutions(%x: !x {mp.range = [1.0, 1.0]}) -> (!x, !x) {
  %c = arith.constant dense<[[[0.3, -0.3]]]> : tensor<1x1x2xf32>
  %m = mp.flatten_filter %c : tensor<1x1x2xf32> -> tensor<1x2xf32>
  %0 = mp.pack_weights %m : tensor<1x2xf32> -> !w
  // expected-remark @+1 {{selected}}
  %a = mp.conv %x, %0 acc f32 kernel [2] : !x, !w -> !x
  %1 = mp.pack_weights %m : tensor<1x2xf32> -> !w
  // expected-remark @+1 {{selected}}
  %b = mp.conv %x, %1 acc f32 kernel [2] padding [1, 1] : !x, !w -> !x
  return %a, %b : !x, !x
}
