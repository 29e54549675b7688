// RUN: mp-opt %s --mp-choose-x86-schedule=cpu=x86-64-v3 --verify-diagnostics

!words = memref<1x2x16xi32, strided<[64, 32, 2]>>
func.func @panels_with_gaps(%a: memref<4x8xi8>, %w: memref<1x2x32xi32>, %c: memref<4x16xi32>) {
  %k = arith.constant 8 : index
  %panels = memref.subview %w[0, 0, 0] [1, 2, 16] [1, 1, 2] : memref<1x2x32xi32> to !words
  // expected-error @below {{the columns in a panel of packed weights, and of their scales, must be adjacent}}
  mpk.contract ins(%a, %panels : memref<4x8xi8>, !words) outs(%c : memref<4x16xi32>) size_k %k
      attributes {field_bits = 8, maps = [affine_map<(m, n, k) -> (m, k)>,
                                          affine_map<(m, n, k) -> (n floordiv 16, k floordiv 4, n mod 16)>]} {
  ^bb0(%sum: i32, %lhsSum: i32, %rhsSum: i32):
    mpk.yield %sum : i32
  }
  return
}
