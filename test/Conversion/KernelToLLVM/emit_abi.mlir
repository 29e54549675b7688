// RUN: mp-opt %s --mp-plan-kernels --mp-emit-abi --split-input-file --verify-diagnostics \
// RUN: | FileCheck %s --implicit-check-not=func.func --implicit-check-not=cf.assert

// The function's name is that of a runtime symbol, which must do no harm.

// CHECK-LABEL: llvm.func internal @mp_rt_call.plan(
// CHECK:         cf.cond_br
// CHECK:         %[[STATUS:.*]] = llvm.call @mp_rt_fail(%arg0,
// CHECK-NEXT:    llvm.return %[[STATUS]]
// CHECK:       emit_abi.mlir{{.*}}:{{[0-9]+}}:3: too short\00
// CHECK-LABEL: llvm.func internal @mp_rt_call.run(
// CHECK:         %[[TASK:.*]] = llvm.mlir.addressof @mp_rt_call.run.task
// CHECK:         llvm.call @mp_rt_parallel_for(%arg0, %{{.*}}, %[[TASK]],
// CHECK:         llvm.call @mp_rt_warn(%arg0,
// CHECK-LABEL: llvm.func internal @mp_rt_call.run.task(
// CHECK:         memref.store
// CHECK-LABEL: llvm.func internal @mp_rt_call.call(
// CHECK:         llvm.call @mp_rt_call(
// CHECK:       llvm.mlir.global external constant @mp_kernels()
func.func @mp_rt_call(%value: i64, %n: index, %y: memref<?xi64, strided<[1]>>) -> index
    attributes {mpk.kernel = (i64, index) -> tensor<?xi64>} {
  %threads = mpk.num_threads
  %fits = arith.cmpi ule, %threads, %n : index
  cf.assert %fits, "too short"
  scf.forall (%i) in (%threads) {
    memref.store %value, %y[%i] : memref<?xi64, strided<[1]>>
  }
  mpk.warn 0, %value
  return %n : index
}

// -----

// expected-error @below {{the name 'mp_kernels' is reserved: rename that symbol}}
module {
  memref.global @mp_kernels : memref<f32>
}
