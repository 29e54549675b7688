// RUN: mp-opt %s --mp-decompose --mlir-print-local-scope | FileCheck %s --implicit-check-not contract

!x = tensor<?x8xbf16>

// CHECK-LABEL: @rms_norm
// CHECK:       cf.assert {{.*}} "mp.rms_norm: dimension 0 of argument 1 must equal dimension 1 of argument 0"
// CHECK:       ^bb0
// CHECK-NEXT:    arith.extf %in : bf16 to f32
// CHECK-NEXT:    linalg.yield
// CHECK:       ^bb0
// CHECK-NEXT:    arith.mulf %in, %in : f32
// CHECK-NEXT:    linalg.yield
// CHECK:       ["parallel", "reduction"]
// CHECK-NEXT:  ^bb0
// CHECK-NEXT:    arith.addf %out, %in
// CHECK-NEXT:    linalg.yield
// CHECK:       ^bb0
// CHECK-NEXT:    arith.divf
// CHECK:       ^bb0
// CHECK-NEXT:    arith.addf
// CHECK:       ^bb0
// CHECK-NEXT:    math.sqrt
// CHECK:       ^bb0
// CHECK-NEXT:    arith.divf
// CHECK:       ^bb0
// CHECK-NEXT:    arith.mulf
// CHECK:       ^bb0
// CHECK-NEXT:    arith.extf
// CHECK:       ^bb0
// CHECK-NEXT:    arith.mulf
// CHECK:       ^bb0
// CHECK-NEXT:    arith.truncf %in : f32 to bf16
// CHECK-NEXT:    linalg.yield
// CHECK-NEXT:  }
// CHECK-NEXT:  return
func.func @rms_norm(%x: !x, %g: tensor<?xbf16>) -> !x {
  %y = mp.rms_norm %x weight %g axis -1 epsilon 1.0e-5 acc f32 : !x, tensor<?xbf16> -> !x
  return %y : !x
}

// CHECK-LABEL: @other_ops_stay
// CHECK-NEXT:  mp.matmul
// CHECK-NOT:   mp.softmax
// CHECK:       mp.matmul
func.func @other_ops_stay(%x: !x, %w: tensor<?x?xbf16>) -> !x {
  %0 = mp.matmul %x, %w acc f32 : !x, tensor<?x?xbf16> -> !x
  %1 = mp.softmax %0 axis -1 acc f32 : !x -> !x
  %2 = mp.matmul %1, %w acc f32 : !x, tensor<?x?xbf16> -> !x
  return %2 : !x
}
