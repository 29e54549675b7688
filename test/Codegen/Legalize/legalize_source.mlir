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
// CHECK-NEXT: dense<[1.000000e+00, 2.000000e+00]>
// CHECK-NEXT: dense<[1, 2, -1]> : tensor<3xi4>
func.func @resources() {
  %0 = arith.constant dense_resource<one> : tensor<f32>
  %1 = arith.constant dense_resource<two> : tensor<2xf32>
  %2 = arith.constant dense_resource<packed> : tensor<3xi4>
  return
}
{-# dialect_resources: {builtin: {one: "0x040000000000803F", two: "0x040000000000803F00000040",
                                  packed: "0x01000000210F"}} #-}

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
  // expected-error @+1 {{'tensor.dim' needs a dimension from 0 to below a known rank}}
  %0 = tensor.dim %x, %i : tensor<?xf32>
  return
}

// -----

// CHECK-LABEL: @run_time_dimension
// CHECK:       cf.assert {{.*}} "memref.dim: the dimension must be from 0 to below the rank"
// CHECK:       arith.select
func.func @run_time_dimension(%x: memref<?x3xf32>, %i: index) -> index {
  %0 = memref.dim %x, %i : memref<?x3xf32>
  return %0 : index
}

// -----

func.func @integers(%x: tensor<4xi32>) {
  // expected-error @+1 {{'linalg.softmax' needs floats that an mp op can store, but has 'i32'}}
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

// -----

func.func @short() {
  // expected-error @+1 {{does not hold its value: it has 4 bytes, and not 400}}
  %0 = arith.constant dense_resource<short> : tensor<100xf32>
  return
}
{-# dialect_resources: {builtin: {short: "0x040000000000803F"}} #-}

// -----

// CHECK-NOT: ml_program
// CHECK-LABEL: @unused_global
ml_program.global private mutable @seed(dense<0> : tensor<i64>) : tensor<i64>
func.func @unused_global() {
  return
}

// -----

// expected-error @+1 {{cannot compile the global 'seed': a kernel keeps no state of its own}}
ml_program.global private mutable @seed(dense<0> : tensor<i64>) : tensor<i64>
func.func @used_global() -> tensor<i64> {
  %0 = ml_program.global_load @seed : tensor<i64>
  return %0 : tensor<i64>
}

// -----

func.func @print(%x: f32) {
  // expected-error @+1 {{cannot compile 'vector.print': a kernel does not print}}
  vector.print %x : f32
  return
}

// -----

func.func @no_rank(%x: tensor<4xf32>, %shape: tensor<?xi32>) {
  // expected-error @+1 {{its source and its result must have a rank}}
  %0 = tensor.reshape %x(%shape) : (tensor<4xf32>, tensor<?xi32>) -> tensor<*xf32>
  return
}

// -----

func.func @small_floats(%x: vector<4xf8E5M2>) {
  // expected-error @+1 {{cannot compile 'vector.reduction': extend floats of 8 bits or less first}}
  %0 = vector.reduction <add>, %x : vector<4xf8E5M2> into f8E5M2
  return
}

// -----

func.func @divisor(%n: index) {
  // expected-error @+1 {{cannot compile 'affine.apply': an affine divisor must be positive}}
  %0 = affine.apply affine_map<(d) -> (d mod -3)>(%n)
  return
}

// -----

func.func @assign(%x: f32) {
  // expected-error @+1 {{"assign" is no reduction}}
  %0 = affine.parallel (%i) = (0) to (4) reduce ("assign") -> f32 {
    affine.yield %x : f32
  }
  return
}
