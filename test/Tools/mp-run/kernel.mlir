// Compiled code, through the C API.

!weights = !mp.packed<?x8xf16, panel16_v1>

// RUN: mp-run %s --entry pack --check 2>&1 | FileCheck %s --check-prefix PACK
// PACK:      mp-run: warning: packing clamped 2 weights
// PACK-NEXT: result 0: !mp.packed<2x2xf16, panel16_v1>
// PACK-NEXT:   [0, :] 1 65504
// PACK-NEXT:   [1, :] -65504 4
// PACK-NEXT: result 1: index
// PACK-NEXT:   2
// PACK-NEXT: check passed: 5 identical, 0 within their allowance
func.func @pack() -> (!mp.packed<2x2xf16, panel16_v1>, index) {
  %w = arith.constant dense<[[1.0, 1.0e9], [-1.0e9, 4.0]]> : tensor<2x2xf32>
  %p = mp.pack_weights %w : tensor<2x2xf32> -> !mp.packed<2x2xf16, panel16_v1>
  %n = mp.packed_dim %p, 0 : !mp.packed<2x2xf16, panel16_v1>
  return %p, %n : !mp.packed<2x2xf16, panel16_v1>, index
}

// DEFINE: %{layer} = --entry layer --shape 3x8 --shape 17x8

// The check models each target's multiply-add.
// RUN: mp-run %s %{layer} --check | FileCheck %s --check-prefix EXACT
// RUN: mp-run %s %{layer} --check --target x86-64 | FileCheck %s --check-prefix EXACT
// EXACT: result 0: tensor<3x17xf32>
// EXACT: check passed: 51 identical, 0 within their allowance

// Lowered IR takes the same arguments. Only its source says in which order it sums.
// RUN: mp-opt %s --mp-to-linalg -o %t.mlir
// RUN: mp-run %t.mlir %{layer} --check-against %s | FileCheck %s --check-prefix EXACT
// RUN: mp-run %t.mlir %{layer} --check | FileCheck %s --check-prefix LOWERED
// LOWERED: check passed: {{[0-9]+}} identical

// RUN: mp-run %s %{layer} --bench --threads 3 | FileCheck %s --check-prefix BENCH
// BENCH: bench: median {{[0-9.]+}} us, fastest {{[0-9.]+}} us, {{[0-9]+}} runs on 3 threads

// RUN: not mp-run %s --entry layer 2>&1 | FileCheck %s --check-prefix GUARD
// GUARD: mp-run: error: {{.*}}[19, 19]
// GUARD: mp-run: note: each dynamic size was taken to be 19
func.func @layer(%x: tensor<?x?xf32>, %w: !weights) -> tensor<?x?xf32> {
  %0 = mp.linear %x, %w acc f32 : tensor<?x?xf32>, !weights -> tensor<?x?xf32>
  return %0 : tensor<?x?xf32>
}

// A second run finds the code in the cache, and leaves the entry as it is.
// RUN: rm -rf %t.cache
// RUN: env MP_CACHE_DIR=%t.cache mp-run %s %{layer} > %t.first
// RUN: ls -i %t.cache | tee %t.entries | FileCheck %s --check-prefix CACHE
// RUN: env MP_CACHE_DIR=%t.cache mp-run %s %{layer} | diff %t.first -
// RUN: ls -i %t.cache | diff %t.entries -
// CACHE: {{[0-9a-f]{16}.?}}

// RUN: echo 'func.func @f(%x: tensor<?xf32>, %y: tensor<f32>) -> tensor<f32> { \
// RUN:   %0 = linalg.reduce {arith.mulf} ins(%x : tensor<?xf32>) outs(%y : tensor<f32>) dimensions = [0] \
// RUN:   return %0 : tensor<f32> }' | mp-run - 2>&1 > %t.printed | FileCheck %s --check-prefix REMARK
// REMARK: <stdin>:1:{{[0-9]+}}: remark: this op runs as plain loops
