// RUN: mp-opt %s --mp-check-limits --split-input-file --verify-diagnostics

func.func @at_the_limits(%x: tensor<1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1xf32>) {
  %0 = arith.constant dense<1.0> : tensor<16384x16384xf32>
  func.call @at_the_limits(%x) : (tensor<1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1xf32>) -> ()
  return
}

// -----

// expected-error @+1 {{a tensor has rank 33, but the limit is 32}}
func.func @rank(%x: memref<1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1xf32>) {
  return
}

// -----

func.func @constants() {
  %0 = arith.constant dense<1.0> : tensor<16384x16384xf32>
  // expected-error @+1 {{the constants take more than the limit of 1073741824 bytes}}
  %1 = arith.constant dense<true> : tensor<1xi1>
  return
}

// -----

func.func private @largest(%x: tensor<?x2305843009213693951xf32>, %v: vector<64x64xi256>) {
  return
}

// -----

// expected-error @+1 {{'tensor<0x2305843009213693952xf32>' is too large to address}}
func.func @bytes(%x: tensor<0x2305843009213693952xf32>) {
  return
}

// -----

func.func @vector(%x: f32) {
  // expected-error @+1 {{'vector<4097xf32>' has more than the limit of 4096 elements}}
  %0 = vector.broadcast %x : f32 to vector<4097xf32>
  return
}

// -----

func.func @integer(%x: tensor<2xi8>) {
  // expected-error @+1 {{'i257' has more than the limit of 256 bits}}
  %0 = arith.extsi %x : tensor<2xi8> to tensor<2xi257>
  return
}

// -----

// expected-error @+1 {{'!mp.packed<1x288230376151711744xf16, panel16_v1>' is too large to address}}
func.func @panels(%w: !mp.packed<1x288230376151711744xf16, panel16_v1>) {
  return
}

// -----

func.func @empty_constant() {
  %0 = arith.constant dense<> : tensor<0x1073741824xf32>
  return
}
