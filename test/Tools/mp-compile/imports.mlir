// No library is written that a program could not link.

// RUN: rm -rf %t && mkdir %t
// RUN: not mp-compile %s -o %t/model.o 2>&1 | FileCheck %s
// RUN: not mp-compile %s -o %t/model.a 2>&1 | FileCheck %s
// RUN: not mp-compile %s -o %t/model.so 2>&1 | FileCheck %s
// RUN: rmdir %t

// CHECK: error: the compiled code needs 'print{{.*}}', which is not in the mp runtime, libc, libm or libgcc
func.func @f(%x: f32) {
  vector.print %x : f32
  return
}
