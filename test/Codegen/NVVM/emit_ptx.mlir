// RUN: mp-opt %s --mp-emit-ptx=chip=sm_86 --split-input-file --verify-diagnostics | FileCheck %s

// CHECK: gpu.binary @device {mpk.capability = 86 {{.*}}.target sm_86{{.*}}.entry square{{.*}}mul.rn.f32
gpu.module @device {
  llvm.func @square(%x: f32, %out: !llvm.ptr) {
    %y = llvm.fmul %x, %x : f32
    llvm.store %y, %out : f32, !llvm.ptr
    llvm.return
  }
}

// -----

gpu.module @device {
  // expected-error @below {{a GPU kernel cannot call 'fmodf'}}
  llvm.func @fmodf(f32, f32) -> f32
}
