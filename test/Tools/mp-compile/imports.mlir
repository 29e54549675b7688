// No library is written that a program could not link.

// RUN: rm -rf %t && mkdir %t
// RUN: not mp-compile %s -o %t/model.o 2>&1 | FileCheck %s
// RUN: not mp-compile %s -o %t/model.a 2>&1 | FileCheck %s
// RUN: not mp-compile %s -o %t/model.so 2>&1 | FileCheck %s
// RUN: rmdir %t

// CHECK: error: the compiled code needs 'elsewhere', which is not in the mp runtime, libc, libm or libgcc
memref.global constant @elsewhere : memref<f32>
func.func @f() -> f32 {
  %0 = memref.get_global @elsewhere : memref<f32>
  %1 = memref.load %0[] : memref<f32>
  return %1 : f32
}
