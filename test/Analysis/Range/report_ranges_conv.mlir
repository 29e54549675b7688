// RUN: mp-opt %s --mp-report-ranges --verify-diagnostics -o /dev/null

!x = tensor<1x2x?xi8>
!y = tensor<1x2x?xi32>
!w = tensor<2x2x2xi8>

// The input less its zero point is from 1 to 2, and 0 in the padding.
func.func @zero_point(%x: !x {mp.range = [11, 12]}, %w: !w {mp.range = [3, 3]}) -> !y {
  %z = arith.constant 10 : i8
  // expected-remark@+1 {{is in [0, 24]}}
  %0 = mp.conv %x, %w acc i32 padding [1, 1] input_zero_point(%z : i8) : !x, !w -> !y
  return %0 : !y
}

// Each filter's own weights count, through their packing.
func.func @constant_filter(%x: !x {mp.range = [0, 10]}) -> (!y, !y) {
  %w = arith.constant dense<[[[1, 2], [3, 4]], [[-5, 0], [0, 1]]]> : !w
  %m = mp.flatten_filter %w : !w -> tensor<2x4xi8>
  %p = mp.pack_weights %m : tensor<2x4xi8> -> !mp.packed<2x4xi8, word16_v1>
  // expected-remark@+1 {{is in [-50, 100]}}
  %0 = mp.conv %x, %p acc i32 kernel [2] : !x, !mp.packed<2x4xi8, word16_v1> -> !y
  // expected-remark@+1 {{is in [0, 100]}}
  %1 = mp.conv %x, %w acc i32 activation relu : !x, !w -> !y
  return %0, %1 : !y, !y
}
