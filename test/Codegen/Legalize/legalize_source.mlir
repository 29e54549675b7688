// RUN: mp-opt %s --mp-legalize-source --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @stack
// CHECK-NEXT: memref.alloc(%{{.*}}) : memref<?xf32>
func.func @stack(%n: index) {
  %0 = memref.alloca(%n) : memref<?xf32>
  return
}

// -----

// CHECK-LABEL: @resources
// CHECK-NEXT: dense<1.000000e+00> : tensor<f32>
// CHECK-NEXT: dense_resource<two>
func.func @resources() {
  %0 = arith.constant dense_resource<one> : tensor<f32>
  %1 = arith.constant dense_resource<two> : tensor<2xf32>
  return
}
{-# dialect_resources: {builtin: {one: "0x040000000000803F", two: "0x040000000000803F00000040"}} #-}

// -----

func.func @elided() {
  // expected-error @+1 {{the resource of this constant does not hold its value}}
  %0 = arith.constant dense_resource<__elided__> : tensor<f32>
  return
}

// -----

func.func @dialect() {
  // expected-error @+1 {{cannot compile 'llvm.call_intrinsic': a kernel takes no op of its dialect}}
  %0 = llvm.call_intrinsic "llvm.nvvm.read.ptx.sreg.tid.x"() : () -> i32
  return
}

// -----

// expected-error @+1 {{'terminator' must end in 'return'}}
func.func @terminator() -> f32 {
  ub.unreachable
}

// -----

func.func @negative(%x: tensor<?xf32>) {
  %i = arith.constant -1 : index
  // expected-error @+1 {{'tensor.dim' needs a constant dimension, from 0 to below the rank}}
  %0 = tensor.dim %x, %i : tensor<?xf32>
  return
}

// -----

func.func @unknown(%x: memref<?xf32>, %i: index) {
  // expected-error @+1 {{'memref.dim' needs a constant dimension}}
  %0 = memref.dim %x, %i : memref<?xf32>
  return
}

// -----

func.func @integers(%x: tensor<4xi32>) {
  // expected-error @+1 {{'linalg.softmax' needs floats, but has 'i32'}}
  %0 = linalg.softmax dimension(0) ins(%x : tensor<4xi32>) outs(%x : tensor<4xi32>) -> tensor<4xi32>
  return
}

// -----

func.func @dynamic() {
  // expected-error @+1 {{the resource of this constant does not hold its value}}
  %0 = arith.constant dense_resource<__elided__> : tensor<?xf32>
  return
}

// -----

func.func @vscale() -> index {
  // expected-error@+1 {{no target has scalable vectors}}
  %0 = vector.vscale
  return %0 : index
}

// -----

func.func @scalable(%x: f32) {
  // expected-error@+1 {{no target has scalable vectors}}
  %0 = vector.broadcast %x : f32 to vector<[4]xf32>
  return
}

// -----

// expected-error @below {{a source cannot have 'mpk.plan', which is internal to the pipelines}}
func.func @planned() attributes {mpk.plan = @planned} {
  return
}
