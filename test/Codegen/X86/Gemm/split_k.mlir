// Threads divide K only if it has many groups and the result is small.

// RUN: mp-opt %s --mp-choose-x86-schedule=cpu=x86-64-v3 --mp-lower-x86-contractions=cpu=x86-64-v3 --canonicalize \
// RUN: | FileCheck %s --strict-whitespace

#mk = affine_map<(m, n, k) -> (m, k)>
#kn = affine_map<(m, n, k) -> (k, n)>

// After the workers, the splits are added up and the result is written.
// CHECK-LABEL: func.func @long_k
// CHECK:       {{^    }}scf.forall
// CHECK:       {{^    }}}
// CHECK:       arith.addf
// CHECK:       store %arg2
func.func @long_k(%a: memref<24x65536xf32>, %b: memref<65536x32xf32>, %c: memref<24x32xf32>) {
  %k = arith.constant 65536 : index
  mpk.contract ins(%a, %b : memref<24x65536xf32>, memref<65536x32xf32>) outs(%c : memref<24x32xf32>) size_k %k
      attributes {maps = [#mk, #kn]} {
  ^bb0(%sum: f32):
    mpk.yield %sum : f32
  }
  return
}

// CHECK-LABEL: func.func @short_k
// CHECK:       {{^    }}scf.forall
// CHECK:       {{^    }}}
// CHECK-NEXT:  mpk.sum_order
func.func @short_k(%a: memref<24x4096xf32>, %b: memref<4096x32xf32>, %c: memref<24x32xf32>) {
  %k = arith.constant 4096 : index
  mpk.contract ins(%a, %b : memref<24x4096xf32>, memref<4096x32xf32>) outs(%c : memref<24x32xf32>) size_k %k
      attributes {maps = [#mk, #kn]} {
  ^bb0(%sum: f32):
    mpk.yield %sum : f32
  }
  return
}

// CHECK-LABEL: func.func @large_result
// CHECK:       {{^    }}scf.forall
// CHECK:       {{^    }}}
// CHECK-NEXT:  mpk.sum_order
func.func @large_result(%a: memref<256x65536xf32>, %b: memref<65536x256xf32>, %c: memref<256x256xf32>) {
  %k = arith.constant 65536 : index
  mpk.contract ins(%a, %b : memref<256x65536xf32>, memref<65536x256xf32>) outs(%c : memref<256x256xf32>) size_k %k
      attributes {maps = [#mk, #kn]} {
  ^bb0(%sum: f32):
    mpk.yield %sum : f32
  }
  return
}
