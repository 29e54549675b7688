// Constants and calls, and the interpreter's refusal of what no kernel takes.

// DEFINE: %{run} = mp-run %s --target reference --entry

// RUN: %{run} constants | FileCheck %s --match-full-lines --check-prefix CONSTANTS
// CONSTANTS:      result 0: tensor<3xf16>
// CONSTANTS-NEXT:   1 -2 0.5
// CONSTANTS-NEXT: result 1: tensor<2xi8>
// CONSTANTS-NEXT:   -3 -3
// CONSTANTS-NEXT: result 2: tensor<3xi1>
// CONSTANTS-NEXT:   true false true
// CONSTANTS-NEXT: result 3: f64
// CONSTANTS-NEXT:   0.1
// CONSTANTS-NEXT: result 4: index
// CONSTANTS-NEXT:   -5000000000
func.func @constants() -> (tensor<3xf16>, tensor<2xi8>, tensor<3xi1>, f64, index) {
  %0 = arith.constant dense_resource<three_halves> : tensor<3xf16>
  %1 = arith.constant dense<-3> : tensor<2xi8>
  %2 = arith.constant dense<[true, false, true]> : tensor<3xi1>
  %3 = arith.constant 0.1 : f64
  %4 = arith.constant -5000000000 : index
  return %0, %1, %2, %3, %4 : tensor<3xf16>, tensor<2xi8>, tensor<3xi1>, f64, index
}

// RUN: not %{run} elided 2>&1 | FileCheck %s --check-prefix ELIDED
// ELIDED: error: 'arith.constant' op needs 6 bytes from the resource '__elided__', which holds 0
func.func @elided() -> tensor<3xf16> {
  %0 = arith.constant dense_resource<__elided__> : tensor<3xf16>
  return %0 : tensor<3xf16>
}

// RUN: %{run} sparse | FileCheck %s --match-full-lines --check-prefix SPARSE
// SPARSE: 0 2 0
func.func @sparse() -> tensor<3xf16> {
  %0 = arith.constant sparse<[[1]], [2.0]> : tensor<3xf16>
  return %0 : tensor<3xf16>
}

func.func private @square(%m: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %0 = mp.matmul %m, %m acc f32 : tensor<?x?xf32>, tensor<?x?xf32> -> tensor<?x?xf32>
  return %0 : tensor<?x?xf32>
}

// RUN: %{run} calls | FileCheck %s --match-full-lines --check-prefix CALLS
// CALLS:      [0, :] 5 3
// CALLS-NEXT: [1, :] 3 2
func.func @calls() -> tensor<?x?xf32> {
  %fibonacci = arith.constant dense<[[1.0, 1.0], [1.0, 0.0]]> : tensor<2x2xf32>
  %0 = tensor.cast %fibonacci : tensor<2x2xf32> to tensor<?x?xf32>
  %1 = call @square(%0) : (tensor<?x?xf32>) -> tensor<?x?xf32>
  %2 = call @square(%1) : (tensor<?x?xf32>) -> tensor<?x?xf32>
  return %2 : tensor<?x?xf32>
}

// RUN: not %{run} wrong_cast --shape 3 2>&1 | FileCheck %s --check-prefix CAST
// CAST: error: 'tensor.cast' op result has shape [3], but its type says [4]
func.func @wrong_cast(%x: tensor<?xf32>) -> tensor<4xf32> {
  %0 = tensor.cast %x : tensor<?xf32> to tensor<4xf32>
  return %0 : tensor<4xf32>
}

func.func private @negate(%x: f32) -> f32 {
  // OP: upstream.mlir:[[@LINE+1]]:8: error: the reference interpreter does not cover 'llvm.fneg'
  %0 = llvm.fneg %x : f32
  return %0 : f32
}

// RUN: not %{run} other_op 2>&1 | FileCheck %s --check-prefix OP
func.func @other_op(%x: f32) -> f32 {
  %0 = call @negate(%x) : (f32) -> f32
  return %0 : f32
}

// RUN: not %{run} other_type 2>&1 | FileCheck %s --check-prefix TYPE
// TYPE: error: the reference interpreter does not cover values of type 'vector<[2]xf32>'
func.func @other_type() {
  %0 = arith.constant dense<1.0> : vector<[2]xf32>
  return
}

// RUN: not %{run} recursive 2>&1 | FileCheck %s --check-prefix RECURSIVE
// RECURSIVE: error: the reference interpreter does not cover recursive calls
func.func @recursive() {
  call @recursive() : () -> ()
  return
}

// RUN: not %{run} external 2>&1 | FileCheck %s --check-prefix EXTERNAL
// EXTERNAL: error: the reference interpreter does not cover @elsewhere, which has no body
func.func private @elsewhere()
func.func @external() {
  call @elsewhere() : () -> ()
  return
}

{-#
  dialect_resources: {
    builtin: { three_halves: "0x02000000003C00C00038" }
  }
#-}
