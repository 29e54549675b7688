// RUN: mp-opt %s --mp-to-linalg --mp-drop-guards | FileCheck %s

// The sum of 131071 products leaves room for a bias of 16383. The scan of the bias goes too.
// CHECK-LABEL: @fits(
// CHECK-NOT: {{cf.assert|minsi|call}}
// CHECK: return
!a = tensor<2x131071xi8>
func.func @fits(%a: !a, %bias: tensor<2xi32> {mp.range = [-16383, 16383]}) -> tensor<2x2xi32> {
  %0 = mp.quantized_matmul %a, %a, %bias acc i32 transpose_b : !a, !a, tensor<2xi32> -> tensor<2x2xi32>
  return %0 : tensor<2x2xi32>
}

// CHECK-LABEL: @beyond(
// CHECK-NOT: cf.assert
// CHECK: cf.assert {{.*}} the sum could overflow
func.func @beyond(%a: !a, %bias: tensor<2xi32> {mp.range = [-16384, 0]}) -> tensor<2x2xi32> {
  %0 = mp.quantized_matmul %a, %a, %bias acc i32 transpose_b : !a, !a, tensor<2xi32> -> tensor<2x2xi32>
  return %0 : tensor<2x2xi32>
}

// CHECK-LABEL: @scales(
// CHECK-NOT: cf.assert
// CHECK: cf.assert {{.*}} argument 2 must be finite and not 0
// CHECK-NOT: cf.assert
// CHECK: return
!x = tensor<4xf32>
func.func @scales(%x: !x, %s: !x {mp.range = [1.0e-3, 1]}, %t: !x {mp.range = [0, 1]})
    -> (tensor<4xi8>, tensor<4xi8>) {
  %0 = mp.quantize %x scale(%s : !x) axis 0 : !x -> tensor<4xi8>
  %1 = mp.quantize %x scale(%t : !x) axis 0 : !x -> tensor<4xi8>
  return %0, %1 : tensor<4xi8>, tensor<4xi8>
}

// An assert proves those after it, but neither itself nor those outside its branch.
// CHECK-LABEL: @order(
// CHECK-NOT: "second"
// CHECK: cf.assert {{.*}} "in a branch"
// CHECK: cf.assert {{.*}} "first"
// CHECK-NOT: "second"
// CHECK: cf.assert {{.*}} "NaN"
func.func @order(%i: i32, %flag: i1, %x: f32) {
  %ten = arith.constant 10 : i32
  scf.if %flag {
    %0 = arith.cmpi slt, %i, %ten : i32
    cf.assert %0, "in a branch"
  }
  %1 = arith.cmpi slt, %i, %ten : i32
  cf.assert %1, "first"
  %2 = arith.cmpi sle, %i, %ten : i32
  cf.assert %2, "second"
  %zero = arith.constant 0.0 : f32
  %magnitude = math.absf %x : f32
  %3 = arith.cmpf oge, %magnitude, %zero : f32
  cf.assert %3, "NaN"
  return
}

// Integers wrap, whatever their flags promise.
// CHECK-LABEL: @promises(
// CHECK-COUNT-4: cf.assert
func.func @promises(%x: i32 {mp.range = [1, 2147483647]}) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %minus = arith.constant -1 : i32
  %a = arith.addi %x, %x overflow<nsw> : i32
  %b = arith.subi %x, %minus overflow<nsw> : i32
  %c = arith.muli %x, %x overflow<nsw> : i32
  %d = arith.shli %x, %one overflow<nsw> : i32
  %0 = arith.cmpi sge, %a, %zero : i32
  %1 = arith.cmpi sge, %b, %zero : i32
  %2 = arith.cmpi sge, %c, %zero : i32
  %3 = arith.cmpi sge, %d, %zero : i32
  cf.assert %0, "sum"
  cf.assert %1, "difference"
  cf.assert %2, "product"
  cf.assert %3, "shift"
  return
}
