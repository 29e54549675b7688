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
