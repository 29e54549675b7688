// Of several targets, an error names the one that it is about.

// RUN: not mp-compile %s -o %t.o --target x86-64-v4,x86-64-v3 2>&1 | FileCheck %s
// CHECK: failed-target.mlir:[[#@LINE+5]]:8: error: {{.*}}schedule
// CHECK: error: cannot compile for target 'x86-64-v3'

!t = tensor<64x64xf32>
func.func @product(%a: !t) -> !t {
  %c = mp.matmul %a, %a acc f32 {mp.schedule = #mp.schedule<"x86-64-v3", tile_n = 24>} : !t, !t -> !t
  return %c : !t
}
