// RUN: mp-opt %s --mp-make-kernels --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @signature(
// CHECK-SAME:    %[[X:[^:]*]]: memref<?x4xf16, strided<[?, 1]>>, %[[N:[^:]*]]: i64,
// CHECK-SAME:    %[[Y:[^:]*]]: memref<?x4xf16, strided<[?, 1]>> {mp.name = "y"}, %[[M:[^:]*]]: memref<i64>) -> (index, index)
// CHECK:       %[[T:.*]] = bufferization.to_tensor %[[X]] restrict :
// CHECK:       bufferization.materialize_in_destination %[[T]] in restrict writable %[[Y]]
// CHECK:       memref.store %[[N]], %[[M]][]
// CHECK-NOT:   @unused
func.func @signature(%x: tensor<?x4xf16>, %n: i64) -> (tensor<?x4xf16> {mp.name = "y"}, i64) {
  return %x, %n : tensor<?x4xf16>, i64
}
func.func private @unused() {
  return
}

// -----

// expected-error @below {{argument 0 of 'unranked' has type 'tensor<*xf32>', but a kernel takes scalars and ranked tensors}}
func.func @unranked(%x: tensor<*xf32>) {
  return
}

// -----

// expected-error @below {{result 0 of 'odd_width' has type 'tensor<2xi24>'}}
func.func @odd_width() -> tensor<2xi24> {
  %0 = arith.constant dense<1> : tensor<2xi24>
  return %0 : tensor<2xi24>
}

// -----

// expected-error @below {{'branches' has several blocks: write its control flow with scf}}
func.func @branches() {
  cf.br ^end
^end:
  return
}

// -----

func.func private @elsewhere()
func.func @calls() {
  // expected-error @below {{cannot inline the call to 'elsewhere'}}
  call @elsewhere() : () -> ()
  return
}

// -----

func.func private @elsewhere()
func.func @indirect() {
  // expected-error @below {{a kernel cannot use a function as a value: call it directly}}
  %f = constant @elsewhere : () -> ()
  return
}

// -----

// CHECK-LABEL: @state(
// CHECK-SAME:    %[[DENSE:[^:]*]]: memref<?x4xf32, strided<[?, 1]>>,
// CHECK:       memref.extract_strided_metadata %[[DENSE]]
// CHECK:       cf.assert %{{.*}}, "argument 0 must be row-major without gaps
// CHECK-NOT:   cf.assert
// CHECK:       return
func.func @state(%dense: memref<?x4xf32>, %any: memref<?x4xf32, strided<[?, 1], offset: ?>>) {
  return
}

// -----

// expected-error @below {{only an argument can be a memref}}
func.func @returns(%x: memref<4xf32>) -> memref<4xf32> {
  return %x : memref<4xf32>
}

// -----

// expected-error @below {{state must be dense, or have the strides [?, ..., ?, 1]}}
func.func @stepped(%x: memref<4xf32, strided<[2]>>) {
  return
}

// -----

// expected-error @below {{only integers of 2 bits or more can be 'mp.unsigned'}}
func.func @floats(%x: tensor<4xf32> {mp.unsigned}) {
  return
}

// -----

// expected-error @below {{'mp.host' belongs on an argument of a function}}
func.func @result_on_host(%x: tensor<4xf32>) -> (tensor<4xf32> {mp.host}) {
  return %x : tensor<4xf32>
}

// -----

// expected-error @below {{the name of a kernel cannot hold a null byte}}
func.func @"a\00b"() {
  return
}

// -----

// expected-error @below {{this function is a kernel already}}
func.func @twice() attributes {mpk.kernel = () -> ()} {
  return
}
