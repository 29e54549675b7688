// Stock mlir-opt reads, tiles and lowers mp ops with the plugin.

// DEFINE: %{opt} = mlir-opt --load-dialect-plugin=%mp_lib_dir/MPPlugin.so \
// DEFINE:   --load-pass-plugin=%mp_lib_dir/MPPlugin.so

// RUN: split-file %s %t
// RUN: not mlir-opt %t/f.mlir
// RUN: %{opt} %t/f.mlir -o %t/tiled.mlir --pass-pipeline="builtin.module(mp-widen-accumulators, \
// RUN:   transform-preload-library{transform-library-paths=%t/tile.mlir}, transform-interpreter)"
// RUN: FileCheck %s < %t/tiled.mlir
// RUN: %{opt} %t/tiled.mlir --pass-pipeline='builtin.module(mp-to-x86{cpu=x86-64})' -o %t/llvm.mlir
// RUN: mp-opt %t/tiled.mlir --mp-to-x86=cpu=x86-64 | diff - %t/llvm.mlir

// The limits hold there too.
// RUN: not %{opt} %t/huge.mlir --pass-pipeline='builtin.module(mp-to-x86)' 2>&1 | FileCheck %s --check-prefix=LIMIT
// RUN: not %{opt} %t/huge.mlir --pass-pipeline='builtin.module(mp-to-nvvm)' 2>&1 | FileCheck %s --check-prefix=LIMIT
// RUN: not %{opt} %t/huge.mlir --pass-pipeline='builtin.module(mp-to-linalg)' 2>&1 | FileCheck %s --check-prefix=LIMIT
// LIMIT: error: the constants take more than the limit

// CHECK: scf.for
// CHECK: mp.matmul {{.*}} acc f32 : tensor<4x8xf16>, tensor<8x8xf16> -> tensor<4x8xf16>

//--- f.mlir
func.func @f(%a: tensor<8x8xf16>) -> tensor<8x8xf16> {
  %0 = mp.matmul %a, %a acc f16 : tensor<8x8xf16>, tensor<8x8xf16> -> tensor<8x8xf16>
  return %0 : tensor<8x8xf16>
}

//--- huge.mlir
!w = !mp.packed<65536x65536xf32, panel16_v1>
func.func @f() -> !w {
  %w = mp.packed_constant dense<1.0> : tensor<65536x65536xf32> -> !w
  return %w : !w
}

//--- tile.mlir
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["mp.matmul"]} in %root
        : (!transform.any_op) -> !transform.any_op
    %tile, %loop = transform.structured.tile_using_for %op tile_sizes [4]
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
