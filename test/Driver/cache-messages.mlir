// A hit repeats what the compiler said, and a refusal is not cached.

// RUN: rm -rf %t
// DEFINE: %{load} = env MP_CACHE_DIR=%t mp-test-load
// RUN: %{load} %s prod.mlir | FileCheck %s -DORIGIN=compiler
// RUN: %{load} %s prod.mlir | FileCheck %s -DORIGIN=cache

// RUN: sed 's/arith.mulf/arith.muli/' %s > %t.mlir
// RUN: not %{load} %t.mlir | grep -x "failed: COMPILE"
// RUN: ls %t/llvmcache-* | count 1

func.func @prod(%x: tensor<?xf32>) -> tensor<f32> {
  %one = arith.constant dense<1.0> : tensor<f32>
  // CHECK: [2] prod.mlir:[[#@LINE+3]]:11: remark: {{.*}}plain loops
  // CHECK-NEXT: %prod = linalg.reduce
  // CHECK: from the [[ORIGIN]]
  %prod = linalg.reduce { arith.mulf } ins(%x : tensor<?xf32>) outs(%one : tensor<f32>)
      dimensions = [0]
  return %prod : tensor<f32>
}
