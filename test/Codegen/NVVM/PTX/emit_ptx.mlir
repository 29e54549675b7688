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

// -----

// No store takes the low bits of a register that a float instruction wrote.
// CHECK: .entry low_bits
// CHECK-SAME: add.rn.f32 \09[[FLOAT:%r[0-9]+]],
// CHECK-SAME: and.b32 %low0, [[FLOAT]], 255;\0A\09st.global.b8 {{[^;]*}}, %low0;
// CHECK-SAME: add.rn.f64 \09[[DOUBLE:%rd[0-9]+]],
// CHECK-SAME: and.b64 %low0, [[DOUBLE]], 4294967295;\0A\09st.global.b32 {{[^;]*}}, %low0;
gpu.module @device {
  llvm.func @low_bits(%x: f32, %y: f64, %first: !llvm.ptr, %second: !llvm.ptr) {
    %float = llvm.fadd %x, %x : f32
    %word = llvm.bitcast %float : f32 to i32
    %byte = llvm.trunc %word : i32 to i8
    llvm.store %byte, %first : i8, !llvm.ptr
    %double = llvm.fadd %y, %y : f64
    %long = llvm.bitcast %double : f64 to i64
    %half = llvm.trunc %long : i64 to i32
    llvm.store %half, %second : i32, !llvm.ptr
    llvm.return
  }
}
