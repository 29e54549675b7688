// fp8 weights are widened in vectors inside the register tile, whether or not
// this machine runs the target.

// DEFINE: %{cpu} =
// DEFINE: %{assembly} = mp-opt %s --mp-to-x86=cpu=%{cpu} | mlir-translate --mlir-to-llvmir \
// DEFINE:   | opt -passes=sroa,instcombine\<no-verify-fixpoint\> | llc -mcpu=%{cpu} -mattr=-prefer-256-bit

// REDEFINE: %{cpu} = x86-64-v3
// RUN: %{assembly} | FileCheck %s -DTILE=6x16 -DREGISTER=ymm
// REDEFINE: %{cpu} = x86-64-v4
// RUN: %{assembly} | FileCheck %s -DTILE=12x32 -DREGISTER=zmm

// CHECK:     {{^}}mp.tile.[[TILE]].{{.*}}:
// CHECK-NOT: {{call|pinsr}}
// CHECK:     vcvtph2ps {{.*}}, %[[REGISTER]]
// CHECK-NOT: {{call|pinsr}}
// CHECK:     .Lfunc_end

!w = !mp.packed<?x?xf8E4M3FN, panel16_v1>

func.func @linear(%x: tensor<?x?xf8E5M2>, %w: !w) -> tensor<?x?xf8E5M2> {
  %y = mp.linear %x, %w acc f32 : tensor<?x?xf8E5M2>, !w -> tensor<?x?xf8E5M2>
  return %y : tensor<?x?xf8E5M2>
}
