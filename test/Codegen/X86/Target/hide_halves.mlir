// RUN: mp-opt %s --mp-hide-x86-halves=cpu=x86-64-v3 | FileCheck %s --check-prefixes=CHECK,F16C --implicit-check-not=bf16
// RUN: mp-opt %s --mp-hide-x86-halves=cpu=x86-64 | FileCheck %s --check-prefixes=CHECK,SSE2 --implicit-check-not=f16

// CHECK: @table(dense<[16256, -16384]> : tensor<2xi16>) {{.*}} : !llvm.array<2 x i16>
llvm.mlir.global internal constant @table(dense<[1.0, -2.0]> : tensor<2xbf16>) : !llvm.array<2 x bf16>

// CHECK-LABEL: @moves
// CHECK:       llvm.mlir.constant(16256 : i16) : i16
// F16C:        llvm.load %{{.*}} -> vector<8xf16>
// SSE2:        llvm.load %{{.*}} -> vector<8xi16>
llvm.func @moves(%address: !llvm.ptr) -> vector<8xf16> {
  %one = llvm.mlir.constant(1.0 : bf16) : bf16
  llvm.store %one, %address : bf16, !llvm.ptr
  %0 = llvm.load %address : !llvm.ptr -> vector<8xf16>
  llvm.return %0 : vector<8xf16>
}
