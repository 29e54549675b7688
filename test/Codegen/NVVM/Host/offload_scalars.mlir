// RUN: mp-opt %s --mp-offload-nvvm-scalars | FileCheck %s

// CHECK-LABEL: @guard
//       CHECK: memref.get_global @mp.message
//       CHECK: %[[RECORD:.*]] = mpk.context_field 96
//       CHECK: cf.assert %arg1, "on the host"
//       CHECK: function(@scalars)
//       CHECK:   memref.load %arg0
//       CHECK:   llvm.cmpxchg {{.*}} syncscope("device")
//       CHECK:   nvvm.exit
//       CHECK:   gpu.terminator
//       CHECK: %[[WAITS:.*]] = arith.cmpi eq, %[[RECORD]], %c0
//  CHECK-NEXT: scf.if %[[WAITS]]
//  CHECK-NEXT:   gpu.memcpy
//       CHECK:   cf.assert {{.*}} "on the device"
func.func @guard(%x: memref<i1>, %known: i1) attributes {mpk.kernel = (tensor<i1>, i1) -> ()} {
  %loaded = memref.load %x[] : memref<i1>
  cf.assert %known, "on the host"
  cf.assert %loaded, "on the device"
  return
}

// CHECK-LABEL: @warning
//       CHECK: mpk.context_field 88
//       CHECK: scf.if
//       CHECK:   function(@warn)
//       CHECK:     llvm.atomicrmw add {{.*}} syncscope("device")
//       CHECK: mpk.context_field 80
//       CHECK:   gpu.memcpy
//       CHECK:   mpk.warn 1
func.func @warning(%x: memref<i64>) attributes {mpk.kernel = (tensor<i64>) -> ()} {
  %count = memref.load %x[] : memref<i64>
  mpk.warn 1, %count
  return
}
