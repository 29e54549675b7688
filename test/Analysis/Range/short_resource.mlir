// No verifier compares a resource with its type.

// RUN: mp-opt %s --mp-report-ranges --canonicalize | FileCheck %s

// The bytes of the first wrap to 0, which is what its resource holds.
// CHECK: mp.pack_weights
func.func @f() -> (tensor<4611686018427387904xi64>, !mp.packed<?x2xf16, panel16_v1>) {
  %0 = arith.constant dense_resource<__elided__> : tensor<4611686018427387904xi64>
  %1 = arith.constant dense_resource<__elided__> : tensor<?x2xf16>
  %2 = mp.pack_weights %1 : tensor<?x2xf16> -> !mp.packed<?x2xf16, panel16_v1>
  return %0, %2 : tensor<4611686018427387904xi64>, !mp.packed<?x2xf16, panel16_v1>
}
