// RUN: mp-opt %s --mp-to-x86=cpu=x86-64-v3 --split-input-file --verify-diagnostics

func.func @not_a_dictionary(%a: tensor<4x4xf32>) -> tensor<4x4xf32> {
  // expected-error @below {{mp.schedule: must be a dictionary}}
  %c = mp.matmul %a, %a acc f32 {mp.schedule = 4} : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
  return %c : tensor<4x4xf32>
}

// -----

func.func @unknown_entry(%a: tensor<4x4xf32>) -> tensor<4x4xf32> {
  // expected-error @below {{mp.schedule: unknown entry 'tile'; the entries are lanes, dot_k, tile_m}}
  %c = mp.matmul %a, %a acc f32 {mp.schedule = {tile = "fma"}} : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
  return %c : tensor<4x4xf32>
}

// -----

func.func @out_of_range(%a: tensor<4x4xf32>) -> tensor<4x4xf32> {
  // expected-error @below {{mp.schedule: 'tile_m' must be an integer from 1 to 16}}
  %c = mp.matmul %a, %a acc f32 {mp.schedule = {tile_m = 0}} : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
  return %c : tensor<4x4xf32>
}

// -----

func.func @not_a_power_of_two(%a: tensor<4x4xf32>) -> tensor<4x4xf32> {
  // expected-error @below {{mp.schedule: 'lanes' and 'tile_n' must be powers of two}}
  %c = mp.matmul %a, %a acc f32 {mp.schedule = {tile_n = 24}} : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
  return %c : tensor<4x4xf32>
}

// -----

func.func @short_shallow_block(%a: tensor<4x4xf32>) -> tensor<4x4xf32> {
  // expected-error @below {{mp.schedule: 'shallow_block_m' must be at least twice 'tile_m'}}
  %c = mp.matmul %a, %a acc f32 {mp.schedule = {shallow_block_m = 6}} : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
  return %c : tensor<4x4xf32>
}

// -----

func.func @short_block(%a: tensor<4x4xf32>) -> tensor<4x4xf32> {
  // expected-error @below {{mp.schedule: 'block_m' must be at least twice 'tile_m'}}
  %c = mp.matmul %a, %a acc f32 {mp.schedule = {block_m = 6}} : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
  return %c : tensor<4x4xf32>
}

// -----

func.func @ragged_block(%a: tensor<4x4xf32>) -> tensor<4x4xf32> {
  // expected-error @below {{mp.schedule: 'block_k' must be a multiple of 16}}
  %c = mp.matmul %a, %a acc f32 {mp.schedule = {block_k = 100}} : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
  return %c : tensor<4x4xf32>
}

// -----

func.func @several_k_of_f32(%a: tensor<4x4xf32>) -> tensor<4x4xf32> {
  // expected-error @below {{mp.schedule: 'dot_k' must divide 1 for these types}}
  %c = mp.matmul %a, %a acc f32 {mp.schedule = {dot_k = 2}} : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
  return %c : tensor<4x4xf32>
}

// -----

func.func @may_not_flush(%a: tensor<4x4xbf16>) -> tensor<4x4xf32> {
  // expected-error @below {{mp.schedule: 'tile_k' must be 1, or 16 for a product of bytes or of bf16 that may flush}}
  %c = mp.matmul %a, %a acc f32 {mp.schedule = {tile_k = 16}} : tensor<4x4xbf16>, tensor<4x4xbf16> -> tensor<4x4xf32>
  return %c : tensor<4x4xf32>
}
