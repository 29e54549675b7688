// No pass writes out a splat that stands for more than the limit, or reads it
// element by element.

// RUN: split-file %s %t
// RUN: not mp-opt %t/huge.mlir --mp-select-precision=budget=0.1 2>&1 | FileCheck %s
// RUN: not mp-opt %t/huge.mlir --mp-to-linalg 2>&1 | FileCheck %s
// RUN: not mp-opt %t/padded.mlir --mp-to-linalg 2>&1 | FileCheck %s
// RUN: not mp-opt %t/padded.mlir --mp-to-x86 2>&1 | FileCheck %s
// RUN: not mp-opt %t/empty.mlir --mp-to-linalg 2>&1 | FileCheck %s
// CHECK: error: the constants take more than the limit of 1073741824 bytes

// RUN: not mp-run %t/huge.mlir --target reference 2>&1 | FileCheck %s --check-prefix=INTERPRET
// INTERPRET: 'arith.constant' op stands for more than the limit of 1073741824 bytes

// RUN: mp-opt %t/huge.mlir --mp-audit --mp-report-ranges --mp-narrow-indices --mp-check-ranges \
// RUN:   --mp-drop-guards --mp-fuse-quantized --mp-raise-from-linalg --mp-widen-accumulators \
// RUN:   --mp-decompose --canonicalize 2>&1 | FileCheck %s --check-prefix=KEPT
// KEPT: mp.packed_constant dense<3.000490e-01> : tensor<1048576x1048576xf16>

// RUN: mp-opt %t/large.mlir --mp-select-precision=budget=0.1 2>&1 | FileCheck %s --check-prefix=LARGE
// LARGE: remark: selected '!mp.packed<1048576x256xi4, word16_v1, per_channel>'

//--- huge.mlir
!x = tensor<1x1048576xf32>
!w = !mp.packed<1048576x1048576xf16, panel16_v1>
func.func @f(%x: !x {mp.range = [-1.0, 1.0]}) -> !x {
  %c = arith.constant dense<0.3> : tensor<1048576x1048576xf32>
  %w = mp.pack_weights %c : tensor<1048576x1048576xf32> -> !w
  %y = mp.linear %x, %w acc f32 : !x, !w -> !x
  return %y : !x
}

//--- padded.mlir
!w = !mp.packed<1x268435456xf32, panel16_v1>
func.func @f() -> !w {
  %w = mp.packed_constant dense<0.3> : tensor<1x268435456xf32> -> !w
  return %w : !w
}

//--- empty.mlir
!w = !mp.packed<1099511627776x0xi8, word16_v1, per_channel>
func.func @f() -> !w {
  %w = mp.packed_constant dense<> : tensor<1099511627776x0xf32> -> !w
  return %w : !w
}

//--- large.mlir
!w = !mp.packed<1048576x256xf32, panel16_v1>
func.func @f(%x: tensor<1x256xf32> {mp.range = [-1.0, 1.0]}) -> tensor<1x1048576xf32> {
  %w = mp.packed_constant dense<0.3> : tensor<1048576x256xf32> -> !w
  %y = mp.linear %x, %w acc f32 : tensor<1x256xf32>, !w -> tensor<1x1048576xf32>
  return %y : tensor<1x1048576xf32>
}
