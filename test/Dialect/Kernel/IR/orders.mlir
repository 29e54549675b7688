// RUN: mp-opt %s --split-input-file --verify-diagnostics | mp-opt | FileCheck %s

// CHECK-LABEL: @orders
func.func @orders() {
  // CHECK-NEXT: mpk.sum_order <[<Chain of Rows, per = 128, most = 256, least = 32>, <Tree of Chains>], across_rows = true>
  mpk.sum_order <[<Chain of Rows, least = 32, most = 256, per = 128>, <Tree of Chains, per = 1>], across_rows = true>
  // CHECK-NEXT: mpk.sum_order <[<Chain of Steps, per = 16>], when = LargeM, rows = 8, arithmetic = TensorCores, operand = bf16>
  mpk.sum_order <[<Chain of Steps, per = 16>], when = LargeM, rows = 8, arithmetic = TensorCores, operand = bf16>
  return
}

// -----

// expected-error @+2 {{'per', 'least' and 'times' must be positive}}
// expected-error @+1 {{failed to parse}}
#order = #mpk.order<[<Chain of Blocks, per = 0>]>

// -----

// expected-error @+1 {{an order has an 'operand' if and only if it is on tensor cores}}
#order = #mpk.order<[<Chain of Steps>], arithmetic = TensorCores>

// -----

// expected-error @+1 {{the mpk dialect has no attribute "mpk.plan" = 1}}
func.func private @f() attributes {mpk.plan = 1}
