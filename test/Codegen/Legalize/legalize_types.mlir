// RUN: mp-opt %s --mp-legalize-types | FileCheck %s --implicit-check-not=complex. --implicit-check-not=_cast

// CHECK-LABEL: @signs
// CHECK-SAME:  (%[[X:.*]]: tensor<?xi8> {mp.unsigned}, %{{.*}}: i16) -> (tensor<?xi8> {mp.unsigned})
// CHECK-NEXT:  %[[Y:.*]] = arith.shrui %[[X]], %[[X]]
// CHECK-NEXT:  return %[[Y]]
func.func @signs(%x: tensor<?xui8>, %s: si16) -> tensor<?xui8> {
  %0 = builtin.unrealized_conversion_cast %x : tensor<?xui8> to tensor<?xi8>
  %1 = arith.shrui %0, %0 : tensor<?xi8>
  %2 = builtin.unrealized_conversion_cast %1 : tensor<?xi8> to tensor<?xui8>
  return %2 : tensor<?xui8>
}

// Nothing is left of a number that never reaches memory, whatever its width.
// CHECK-LABEL: @parts
// CHECK:       %[[SUM:.*]] = arith.addf %arg0, %arg0 : f64
// CHECK:       return %[[SUM]]
func.func @parts(%re: f64, %im: f64) -> f64 {
  %z = complex.create %re, %im : complex<f64>
  %sum = complex.add %z, %z fastmath<nnan> : complex<f64>
  %0 = complex.re %sum : complex<f64>
  return %0 : f64
}

// CHECK-LABEL: @in_memory
// CHECK:       arith.constant dense<4611686019492741120> : tensor<2xi64>
// CHECK:       arith.shrui
// CHECK:       arith.bitcast {{.*}} : i32 to f32
func.func @in_memory(%i: index) -> f32 {
  %zs = arith.constant dense<(1.0, 2.0)> : tensor<2xcomplex<f32>>
  %z = tensor.extract %zs[%i] : tensor<2xcomplex<f32>>
  %0 = complex.im %z : complex<f32>
  return %0 : f32
}
