// RUN: mp-test-load %s | FileCheck %s
// RUN: mp-opt %s --emit-bytecode -o %t.mlirbc
// RUN: mp-test-load %t.mlirbc | FileCheck %s --check-prefix=BYTECODE

// Bytecode holds no SSA names.
// CHECK: kernel f(x, given, _, _, argument, arg)
// BYTECODE: kernel f(_, given, _, _, _, _)
func.func @f(%x: f32, %y: f32 {mp.name = "given"}, %arg7: f32, %0: f32, %argument: f32,
             %arg: f32) {
  return
}
