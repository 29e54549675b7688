// On stock MLIR, both forms of attention and of its gradient leave out what is
// hidden, and keep what is seen.

// DEFINE: %{run} = mlir-opt --one-shot-bufferize=bufferize-function-boundaries \
// DEFINE:     --convert-linalg-to-loops --scf-forall-to-for --convert-scf-to-cf \
// DEFINE:     --expand-strided-metadata --lower-affine --convert-to-llvm \
// DEFINE:     --reconcile-unrealized-casts \
// DEFINE:   | mlir-runner --entry-point-result=void \
// DEFINE:     --shared-libs=%llvm_lib_dir/libmlir_runner_utils.so,%llvm_lib_dir/libmlir_c_runner_utils.so

// RUN: mp-opt %s --mp-to-linalg | %{run} | FileCheck %s
// RUN: mp-opt %s --mp-decompose --mp-to-linalg | %{run} | FileCheck %s

!x = tensor<4x1xf32>
!m = tensor<4xi1>

func.func private @printMemrefF32(tensor<*xf32>)

func.func private @print(%x: !x) {
  %row = tensor.collapse_shape %x [[0, 1]] : !x into tensor<4xf32>
  %any = tensor.cast %row : tensor<4xf32> to tensor<*xf32>
  call @printMemrefF32(%any) : (tensor<*xf32>) -> ()
  return
}

// Queries of zero take the mean of the values that they see. The mask hides the
// second key, and only the last query sees the last one.
func.func @main() {
  %q = arith.constant dense<0.0> : !x
  %k = arith.constant dense<[[1.0], [0x7FC00000], [3.0], [1.0]]> : !x
  %v = arith.constant dense<[[2.0], [0x7FC00000], [4.0], [0x7F800000]]> : !x
  %mask = arith.constant dense<[true, false, true, true]> : !m
  %scale = arith.constant 2.0 : f64

  // CHECK: [2, 2, 3, inf]
  %y = mp.attention %q, %k, %v mask %mask causal scale %scale acc f32 : !x, !x, !x, !m -> !x
  call @print(%y) : (!x) -> ()

  // The first query's gradient reaches the first key alone.
  // CHECK: [{{-?}}nan, 0, 2, {{-?}}nan]
  // CHECK: [inf, 0, 0.5, 0]
  %dy = arith.constant dense<[[0x7F800000], [1.0], [1.0], [0.0]]> : !x
  %0:3 = mp.attention_grad %dy, %q, %k, %v mask %mask causal scale %scale acc f32
      : !x, !x, !x, !x, !m -> !x, !x, !x
  call @print(%0#0) : (!x) -> ()
  call @print(%0#2) : (!x) -> ()
  return
}
