// RUN: mp-opt %s --mp-to-nvvm="chip=sm_90" \
// RUN:   --mlir-print-ir-after=mp-outline-nvvm-kernels,mp-expand-nvvm-floats,mp-emit-ptx 2>&1 | FileCheck %s
// RUN: echo | not mp-opt --mp-to-nvvm="chip=sm_70" 2>&1 | FileCheck %s --check-prefix=CHIP

// CHIP: unknown target 'sm_70': the NVIDIA targets are sm_80, sm_86

// CHECK-LABEL: After OutlineNVVMKernelsPass
//       CHECK: gpu.launch_func @device::@mp_add_it_pointwise
//       CHECK: gpu.module @device
//       CHECK:   func.func @mp_add_it_pointwise({{.*}}gpu.kernel
// CHECK-LABEL: After ExpandNVVMFloatsPass
//       CHECK: arith.addf {{.*}} vector<8xf32>
//       CHECK: arith.truncf {{.*}} vector<8xbf16>
// CHECK-LABEL: After EmitPtxPass
//       CHECK: gpu.binary @device {{.*}}.target sm_90{{.*}}.entry mp_add_it_pointwise
//       CHECK: llvm.mlir.global {{.*}} mpk.ptx
//       CHECK: llvm.call @mp_rt_cuda_launch
func.func @"add it"(%x: tensor<64xbf16>) -> tensor<64xbf16> {
  %y = arith.addf %x, %x : tensor<64xbf16>
  return %y : tensor<64xbf16>
}
