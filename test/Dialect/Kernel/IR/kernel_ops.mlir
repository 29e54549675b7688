// RUN: mp-opt %s --split-input-file --verify-diagnostics

func.func @map_count(%a: memref<4xf32>, %c: memref<f32>, %k: index) {
  // expected-error @below {{needs two inputs or more, and a map for each}}
  mpk.contract ins(%a, %a : memref<4xf32>, memref<4xf32>) outs(%c : memref<f32>) size_k %k attributes {maps = []} {
  ^bb0(%sum: f32):
    mpk.yield %sum : f32
  }
  return
}

// -----

func.func @map_shape(%a: memref<4xf32>, %c: memref<f32>, %k: index) {
  // expected-error @below {{map 1 must take the loops and the symbols, and index its operand}}
  mpk.contract ins(%a, %a : memref<4xf32>, memref<4xf32>) outs(%c : memref<f32>) size_k %k
      attributes {maps = [affine_map<(k) -> (k)>, affine_map<(k) -> (k, k)>]} {
  ^bb0(%sum: f32):
    mpk.yield %sum : f32
  }
  return
}

// -----

func.func @epilogue_type(%a: memref<4xf32>, %c: memref<f16>, %k: index) {
  // expected-error @below {{epilogue must take the sum and an element of each extra input}}
  mpk.contract ins(%a, %a : memref<4xf32>, memref<4xf32>) outs(%c : memref<f16>) size_k %k
      attributes {maps = [affine_map<(k) -> (k)>, affine_map<(k) -> (k)>]} {
  ^bb0(%sum: f32):
    mpk.yield %sum : f32
  }
  return
}

// -----

func.func @rows_without_maps(%y: memref<4xf32>, %n: index, %value: f32) {
  // expected-error @below {{needs a loop over columns, and a map for each operand}}
  mpk.rows outs(%y : memref<4xf32>) sizes(%n) attributes {maps = []} {
    mpk.yield %value : f32
  }
  return
}

// -----

func.func @rows_of_another_type(%y: memref<4xf16>, %n: index, %value: f32) {
  // expected-error @below {{must take an element of each input, and yield one of each destination}}
  mpk.rows outs(%y : memref<4xf16>) sizes(%n) attributes {maps = [affine_map<(j) -> (j)>]} {
    mpk.yield %value : f32
  }
  return
}

// -----

#k = affine_map<(k) -> (k)>
func.func @prologue_of_another_type(%a: memref<4xf32>, %c: memref<f32>, %k: index) {
  // expected-error @below {{prologue must take an element of its operand}}
  mpk.contract ins(%a, %a : memref<4xf32>, memref<4xf32>) outs(%c : memref<f32>) size_k %k
      attributes {maps = [#k, #k]} lhs {
  ^bb0(%x: f16):
    %y = arith.negf %x : f16
    mpk.yield %y : f16
  } {
  ^bb0(%sum: f32):
    mpk.yield %sum : f32
  }
  return
}

// -----

#k = affine_map<(k) -> (k)>
func.func @padding_without_a_window(%a: memref<4xf32>, %c: memref<f32>, %k: index, %pad: f32) {
  // expected-error @below {{needs, as a convolution, a map of two loops or more for its result}}
  mpk.contract ins(%a, %a : memref<4xf32>, memref<4xf32>) outs(%c : memref<f32>) size_k %k padding(%pad : f32)
      attributes {maps = [#k, #k]} {
  ^bb0(%sum: f32):
    mpk.yield %sum : f32
  }
  return
}
