// RUN: mp-opt %s --mp-scalarize-shapes --canonicalize | FileCheck %s

// CHECK-LABEL: @product_of_some
// CHECK-NEXT:  %[[PRODUCT:.*]] = arith.muli %arg{{[12]}}, %arg{{[12]}}
// CHECK-NEXT:  return %[[PRODUCT]]
func.func @product_of_some(%a: i64, %b: i64, %c: i64) -> i64 {
  %one = arith.constant dense<1> : tensor<i64>
  %front = tensor.from_elements %a, %b : tensor<2xi64>
  %back = tensor.splat %c : tensor<1xi64>
  %shape = tensor.concat dim(0) %front, %back : (tensor<2xi64>, tensor<1xi64>) -> tensor<3xi64>
  %rest = tensor.extract_slice %shape[1] [2] [1] : tensor<3xi64> to tensor<2xi64>
  %count = linalg.reduce { arith.muli } ins(%rest : tensor<2xi64>) outs(%one : tensor<i64>) dimensions = [0]
  %0 = tensor.extract %count[] : tensor<i64>
  return %0 : i64
}

// CHECK-LABEL: @beside_data
// CHECK:       %[[DATA:.*]] = tensor.extract
// CHECK:       return %arg0, %[[DATA]]
func.func @beside_data(%a: i64, %data: tensor<1xi64>) -> (i64, i64) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %size = tensor.from_elements %a : tensor<1xi64>
  %both = tensor.concat dim(0) %size, %data : (tensor<1xi64>, tensor<1xi64>) -> tensor<2xi64>
  %0 = tensor.extract %both[%c0] : tensor<2xi64>
  %1 = tensor.extract %both[%c1] : tensor<2xi64>
  return %0, %1 : i64, i64
}

// CHECK-LABEL: @run_time_position
// CHECK:       %[[SIZE:.*]] = arith.select %{{.*}}, %arg0, %c7_i64
// CHECK-NEXT:  return %[[SIZE]]
func.func @run_time_position(%n: i64, %i: index) -> i64 {
  %seven = arith.constant 7 : i64
  %one = tensor.from_elements %n : tensor<1xi64>
  %shape = tensor.pad %one low[1] high[0] {
  ^bb0(%at: index):
    tensor.yield %seven : i64
  } : tensor<1xi64> to tensor<2xi64>
  %size = tensor.extract %shape[%i] : tensor<2xi64>
  return %size : i64
}
