// This CPU prefers 256-bit vectors, which must not split ours.
// RUN: mp-test-emit skylake-avx512 asm < %s | FileCheck %s --implicit-check-not=ymm

!v = vector<16xf32>

// CHECK-LABEL: fused:
// CHECK: vfmadd{{.*}}zmm
llvm.func @fused(%a: !v, %b: !v, %c: !v) -> !v {
  %0 = llvm.intr.fmuladd(%a, %b, %c) : (!v, !v, !v) -> !v
  llvm.return %0 : !v
}

// CHECK-LABEL: contracted:
// CHECK: vfmadd{{.*}}zmm
llvm.func @contracted(%a: !v, %b: !v, %c: !v) -> !v {
  %0 = llvm.fmul %a, %b {fastmathFlags = #llvm.fastmath<contract>} : !v
  %1 = llvm.fadd %0, %c {fastmathFlags = #llvm.fastmath<contract>} : !v
  llvm.return %1 : !v
}

// CHECK-LABEL: separate:
// CHECK: vmulps{{.*}}zmm
// CHECK-NEXT: vaddps{{.*}}zmm
llvm.func @separate(%a: !v, %b: !v, %c: !v) -> !v {
  %0 = llvm.fmul %a, %b : !v
  %1 = llvm.fadd %0, %c : !v
  llvm.return %1 : !v
}
