// RUN: mp-opt %s --mp-expand-x86-divisions=cpu=x86-64-v3 | FileCheck %s

// CHECK-LABEL: @narrow
// CHECK:       arith.divf {{.*}} : vector<8xf32>
// CHECK:       math.floor
// CHECK-NOT:   arith.floordivsi
func.func @narrow(%a: vector<8xi16>, %b: vector<8xi16>) -> vector<8xi16> {
  %0 = arith.floordivsi %a, %b : vector<8xi16>
  return %0 : vector<8xi16>
}

// CHECK-LABEL: @wide
// CHECK:       scf.if
// CHECK:         arith.divf {{.*}} : vector<8xf64>
// CHECK:       else
// CHECK-NEXT:    arith.remsi
func.func @wide(%a: vector<8xi64>, %b: vector<8xi64>) -> vector<8xi64> {
  %0 = arith.remsi %a, %b : vector<8xi64>
  return %0 : vector<8xi64>
}

// CHECK-LABEL: @constant
// CHECK-NOT:   arith.divf
// CHECK:       arith.divsi
func.func @constant(%a: vector<8xi32>) -> vector<8xi32> {
  %b = arith.constant dense<7> : vector<8xi32>
  %0 = arith.divsi %a, %b : vector<8xi32>
  return %0 : vector<8xi32>
}
