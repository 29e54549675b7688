// RUN: mp-opt %s --mp-expand-math --canonicalize \
// RUN: | FileCheck %s --check-prefixes=CHECK,FUSED
// RUN: mp-opt %s --mp-expand-math=has-fma=false --canonicalize \
// RUN: | FileCheck %s --check-prefixes=CHECK,SPLIT

// CHECK-LABEL:   @exp
// FUSED-COUNT-9: math.fma {{.*}} : vector<8xf32>
// CHECK-NOT:     math.
// CHECK:         return
func.func @exp(%x: vector<8xf32>) -> vector<8xf32> {
  %0 = math.exp %x : vector<8xf32>
  return %0 : vector<8xf32>
}

// CHECK-LABEL: @keeps_what_it_did_not_make
// SPLIT-NOT:   math.fma
// CHECK:       math.floor
// CHECK-NEXT:  math.fma %{{.*}}, %arg0, %arg0
func.func @keeps_what_it_did_not_make(%x: f64) -> f64 {
  %0 = math.erfc %x : f64
  %1 = math.floor %0 : f64
  %2 = math.fma %1, %x, %x : f64
  return %2 : f64
}

// CHECK-LABEL: @narrow_types_are_rounded_once
// CHECK:       %[[WIDE:.*]] = arith.extf %arg0 : bf16 to f32
// CHECK-NEXT:  %[[ROOT:.*]] = math.sqrt %[[WIDE]]
// CHECK-NEXT:  %[[Y:.*]] = arith.divf %{{.*}}, %[[ROOT]]
// CHECK-NEXT:  arith.truncf %[[Y]] : f32 to bf16
func.func @narrow_types_are_rounded_once(%x: bf16) -> bf16 {
  %0 = math.rsqrt %x : bf16
  return %0 : bf16
}

// CHECK-LABEL: @constant_exponents
// CHECK-NEXT:  %[[SQUARE:.*]] = arith.mulf %arg0, %arg0
// CHECK-NEXT:  %[[CUBE:.*]] = arith.mulf %[[SQUARE]], %arg0
// CHECK-NEXT:  %[[SIXTH:.*]] = arith.mulf %[[CUBE]], %[[CUBE]]
// CHECK-NEXT:  return %[[SIXTH]]
func.func @constant_exponents(%x: vector<4xf32>) -> vector<4xf32> {
  %three = arith.constant 3.0 : f32
  %threes = vector.broadcast %three : f32 to vector<4xf32>
  %twos = arith.constant dense<2> : vector<4xi64>
  %0 = math.powf %x, %threes : vector<4xf32>
  %1 = math.fpowi %0, %twos : vector<4xf32>, vector<4xi64>
  return %1 : vector<4xf32>
}

// CHECK-LABEL: @integer_exponents_are_exact_in_f64
// CHECK:       %[[N:.*]] = arith.index_cast %arg1
// CHECK-NEXT:  arith.sitofp %[[N]] : i64 to f64
// CHECK:       arith.truncf %{{.*}} : f64 to f32
func.func @integer_exponents_are_exact_in_f64(%x: f32, %n: index) -> f32 {
  %0 = math.fpowi %x, %n : f32, index
  return %0 : f32
}

// CHECK-LABEL: @large_angles_branch
// CHECK:       %[[ANY:.*]] = vector.reduction <or>, %{{.*}} : vector<8xi1>
// CHECK-NEXT:  scf.if %[[ANY]]
// CHECK:         arith.mului_extended
// CHECK:       } else {
// CHECK-NEXT:    scf.yield
// CHECK-NOT:   scf.if
// CHECK:       return
func.func @large_angles_branch(%x: vector<2x4xf32>) -> (vector<2x4xf32>, vector<2x4xf32>) {
  %sin, %cos = math.sincos %x : vector<2x4xf32>
  return %sin, %cos : vector<2x4xf32>, vector<2x4xf32>
}

// CHECK-LABEL: @comparisons_keep_their_type
// CHECK:       %[[LARGEST:.*]] = arith.constant 6.550400e+04 : f16
// CHECK-NEXT:  %[[MAGNITUDE:.*]] = math.absf %arg0
// CHECK-NEXT:  arith.cmpf ogt, %[[MAGNITUDE]], %[[LARGEST]]
func.func @comparisons_keep_their_type(%x: f16) -> i1 {
  %0 = math.isinf %x : f16
  return %0 : i1
}

// CHECK-LABEL: @other_types_stay
// CHECK-NEXT:  math.exp %arg0 : f80
// CHECK-NEXT:  math.exp %arg1 : tensor<4xf32>
func.func @other_types_stay(%x: f80, %y: tensor<4xf32>) -> (f80, tensor<4xf32>) {
  %0 = math.exp %x : f80
  %1 = math.exp %y : tensor<4xf32>
  return %0, %1 : f80, tensor<4xf32>
}

// Only where the constant is the zero that wins does one comparison do.
// CHECK-LABEL: @bounds
// CHECK:       arith.cmpf ugt, %arg0
// CHECK-NEXT:  arith.select
// CHECK-NEXT:  arith.minimumf %arg0
// CHECK-NEXT:  arith.maximumf %arg0, %arg1
func.func @bounds(%x: f32, %y: f32) -> (f32, f32, f32) {
  %zero = arith.constant 0.0 : f32
  %0 = arith.maximumf %x, %zero : f32
  %1 = arith.minimumf %x, %zero : f32
  %2 = arith.maximumf %x, %y : f32
  return %0, %1, %2 : f32, f32, f32
}

// CHECK-LABEL: @remainder
// FUSED-COUNT-2: scf.while
// FUSED:         math.fma {{.*}} : vector<8xf32>
// SPLIT-NEXT:    arith.remf
func.func @remainder(%x: vector<8xf32>, %y: vector<8xf32>) -> vector<8xf32> {
  %0 = arith.remf %x, %y : vector<8xf32>
  return %0 : vector<8xf32>
}

// CHECK-LABEL:   @integer_powers
// CHECK-COUNT-3: arith.muli {{.*}} : vector<8xi32>
// CHECK-NOT:     arith.muli
// CHECK:         scf.while
// CHECK:           vector.reduction
func.func @integer_powers(%x: vector<8xi32>, %n: vector<8xi32>) -> vector<8xi32> {
  %five = arith.constant dense<5> : vector<8xi32>
  %0 = math.ipowi %x, %five : vector<8xi32>
  %1 = math.ipowi %0, %n : vector<8xi32>
  return %1 : vector<8xi32>
}
