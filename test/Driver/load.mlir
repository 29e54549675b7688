// RUN: mp-test-emit host load < %s | grep -x "version 1"

// A symbol of the process, but of neither libc nor libm.
// RUN: sed s/erff/mpCompile/ %s | not mp-test-emit host load 2>&1 \
// RUN:   | FileCheck %s --check-prefix=IMPORT
// IMPORT: error: the compiled code needs 'mpCompile', which is not in the mp runtime, libc, libm or libgcc

// RUN: sed s/@mp_kernels/@other/ %s | not mp-test-emit host load 2>&1 \
// RUN:   | FileCheck %s --check-prefix=TABLE
// TABLE: error: cannot link the compiled code: {{.*}}mp_kernels

// An error inside LLVM is a diagnostic too.
// RUN: sed 's/"nop"/"bogus"/' %s | not mp-test-emit host load 2>&1 \
// RUN:   | FileCheck %s --check-prefix=BACKEND
// BACKEND: <source>: error: LLVM: {{.*}}invalid instruction mnemonic 'bogus'

llvm.mlir.global constant @mp_kernels(dense<[1, 0, 0, 0]> : tensor<4xi32>)
    {alignment = 8} : !llvm.array<4 x i32>

llvm.func @erff(f32) -> f32
llvm.func @strlen(!llvm.ptr) -> i64
llvm.func @mp_rt_warn(!llvm.ptr, i64, i64)

llvm.func @imports(%x: f32, %p: !llvm.ptr) -> f32 {
  %n = llvm.call @strlen(%p) : (!llvm.ptr) -> i64
  llvm.call @mp_rt_warn(%p, %n, %n) : (!llvm.ptr, i64, i64) -> ()
  llvm.inline_asm has_side_effects "nop", "" : () -> ()
  %y = llvm.call @erff(%x) : (f32) -> f32
  llvm.return %y : f32
}
