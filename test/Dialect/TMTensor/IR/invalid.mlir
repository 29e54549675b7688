// RUN: mp-opt %s --split-input-file --verify-diagnostics

func.func @scatter(%x: tensor<4x4xf32>, %i: tensor<2x1xi32>, %u: tensor<2xf32>) {
  // expected-error @below {{needs an index or a window for dimension 1}}
  %y = tm_tensor.scatter {dimension_map = array<i64: 0>} unique_indices(false)
      ins(%u, %i : tensor<2xf32>, tensor<2x1xi32>) outs(%x : tensor<4x4xf32>) {
  ^bb0(%new: f32, %old: f32):
    tm_tensor.yield %new : f32
  } -> tensor<4x4xf32>
  return
}

// -----

func.func @sort(%x: tensor<4xf32>) {
  // expected-error @below {{needs a region from 'f32', 'f32' to 'i1'}}
  %y = tm_tensor.sort dimension(0) outs(%x : tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32):
    tm_tensor.yield %a : f32
  } -> tensor<4xf32>
  return
}

// -----

func.func @scan(%x: tensor<4xf32>) {
  // expected-error @below {{needs an accumulator of the input's type, without the scanned dimension}}
  %y:2 = tm_tensor.scan dimension(0) inclusive(true) ins(%x : tensor<4xf32>)
      outs(%x, %x : tensor<4xf32>, tensor<4xf32>) {
  ^bb0(%total: f32, %term: f32):
    tm_tensor.yield %term : f32
  } -> tensor<4xf32>, tensor<4xf32>
  return
}

// -----

func.func @other(%x: tensor<4xf32>) {
  // expected-error @below {{cannot compile 'tm_tensor.topk': of this dialect, a kernel takes scatter, sort and scan}}
  %y = tm_tensor.topk dimension(0) ins(%x : tensor<4xf32>)
  return
}
