// A stage refuses the output of any stage but the one before it, and a target
// that differs from theirs.

// RUN: not mp-opt %s --mp-codegen-pipeline 2>&1 | FileCheck %s --check-prefix=SOURCE
// SOURCE: error: mp-codegen-pipeline takes no mp ops: run the stages in order, from mp-legalize-pipeline

// RUN: mp-opt %s --mp-legalize-pipeline=target=x86-64 -o %t.1
// RUN: not mp-opt %t.1 --mp-bufferize-pipeline 2>&1 | FileCheck %s --check-prefix=SKIPPED
// SKIPPED: error: mp-bufferize-pipeline is stage 3, but the module comes from stage 1
// RUN: not mp-opt %t.1 --mp-legalize-pipeline=target=x86-64 2>&1 | FileCheck %s --check-prefix=TWICE
// TWICE: error: mp-legalize-pipeline is stage 1, but the module comes from stage 1

// The target outlasts the stages that ignore it.
// RUN: mp-opt %t.1 --mp-fuse-pipeline=target=x86-64 --mp-bufferize-pipeline \
// RUN:   --mp-schedule-pipeline=target=x86-64 --mp-codegen-pipeline=target=x86-64 --mp-plan-pipeline -o %t.6
// RUN: not mp-opt %t.6 --mp-llvm-pipeline=target=sm_90 2>&1 | FileCheck %s --check-prefix=TARGET
// TARGET: error: mp-llvm-pipeline has the target 'sm_90', but the stages before it had 'x86-64'

// IR that no stage has marked enters anywhere, and other tools ignore the marks.
// RUN: mp-opt %s --mp-to-linalg --mp-fuse-pipeline | grep mpk.contract
// RUN: mlir-opt %t.1 -o /dev/null
// RUN: mp-run %t.1 --check

func.func @product(%a: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %c = mp.matmul %a, %a acc f32 : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
  return %c : tensor<4x4xf32>
}
