// RUN: mp-opt %s --split-input-file --verify-diagnostics

func.func @c1_operand(%dy: tensor<4xf64>, %y: tensor<4xf32>) {
  // expected-error @+1 {{acc must hold every f64 value of dy, but is f32: set acc to f64}}
  %0 = mp.softmax_grad %dy, %y axis 0 acc f32
      : tensor<4xf64>, tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @c1_f16(%x: tensor<4xf16>) {
  // expected-error @+1 {{accumulator 'f16' is too narrow to sum a row in: use acc f32}}
  %0 = mp.softmax %x axis 0 acc f16
      : tensor<4xf16> -> tensor<4xf16>
  return
}

// -----

func.func @c1_bf16(%x: tensor<4xbf16>) {
  // expected-error @+1 {{accumulator 'bf16' is too narrow to sum a row in: use acc f32}}
  %0 = mp.rms_norm %x axis 0 epsilon 1.0e-5 acc bf16
      : tensor<4xbf16> -> tensor<4xbf16>
  return
}

// -----

func.func @c2_scalar(%x: tensor<f32>) {
  // expected-error @+1 {{x must have rank 1 or more, but is a scalar}}
  %0 = mp.softmax %x axis 0 acc f32
      : tensor<f32> -> tensor<f32>
  return
}

// -----

func.func @c2_high(%x: tensor<2x4xf32>) {
  // expected-error @+1 {{axis 2 is not a dimension of x, which has rank 2: use -2 to 1}}
  %0:3 = mp.layer_norm %x axis 2 epsilon 1.0e-5 acc f32
      : tensor<2x4xf32> -> tensor<2x4xf32>, tensor<2xf32>, tensor<2xf32>
  return
}

// -----

func.func @c2_low(%dy: tensor<4xf32>, %y: tensor<4xf32>) {
  // expected-error @+1 {{axis -2 is not a dimension of y, which has rank 1: use -1 to 0}}
  %0 = mp.softmax_grad %dy, %y axis -2 acc f32
      : tensor<4xf32>, tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @c3_negative(%x: tensor<4xf32>) {
  // expected-error @+1 {{epsilon must be finite and not negative, but is -1.0}}
  %0 = mp.rms_norm %x axis 0 epsilon -1.0 acc f32
      : tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @c3_nan(%x: tensor<4xf32>) {
  // expected-error @+1 {{epsilon must be finite and not negative, but is nan}}
  %0 = mp.rms_norm %x axis 0 epsilon 0x7FF8000000000000 acc f32
      : tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @c3_underflow(%x: tensor<4xf32>) {
  // expected-error @+1 {{epsilon 1.000000e-60 is outside the range of 'f32': change it, or use acc f64}}
  %0 = mp.rms_norm %x axis 0 epsilon 1.0e-60 acc f32
      : tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @c3_overflow(%x: tensor<4xf32>) {
  // expected-error @+1 {{epsilon 1.000000e+60 is outside the range of 'f32'}}
  %0 = mp.rms_norm %x axis 0 epsilon 1.0e60 acc f32
      : tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @c4_result(%x: tensor<2x4xf32>) {
  // expected-error @+1 {{y must have the shape of x, [2, 4], but has shape [8]}}
  %0 = mp.softmax %x axis 0 acc f32
      : tensor<2x4xf32> -> tensor<8xf32>
  return
}

// -----

func.func @c4_operand(%dy: tensor<3x4xf32>, %x: tensor<2x?xf32>) {
  // expected-error @+1 {{dy must have the shape of x, [2, ?], but has shape [3, 4]}}
  %0:2 = mp.rms_norm_grad %dy, %x axis 1 epsilon 1.0e-5 acc f32
      : tensor<3x4xf32>, tensor<2x?xf32> -> tensor<2x4xf32>, tensor<4xf32>
  return
}

// -----

func.func @c4_through_a_dynamic_size(%x: tensor<2x?xf32>, %g: tensor<4xf32>) {
  // expected-error @+1 {{y must have the shape of x, [2, 4], but has shape [2, 5]}}
  %0 = mp.rms_norm %x weight %g axis 1 epsilon 1.0e-5 acc f32
      : tensor<2x?xf32>, tensor<4xf32> -> tensor<2x5xf32>
  return
}

// -----

func.func @c5_shape(%x: tensor<2x4xf32>) {
  // expected-error @+1 {{mean must have one value per row, shape [2], but has shape [2, 1]}}
  %0:3 = mp.layer_norm %x axis 1 epsilon 1.0e-5 acc f32
      : tensor<2x4xf32> -> tensor<2x4xf32>, tensor<2x1xf32>, tensor<2xf32>
  return
}

// -----

func.func @c5_type(%x: tensor<2x4xf16>, %m: tensor<2xf32>, %v: tensor<2xf16>) {
  // expected-error @+1 {{variance must have the accumulator's type 'f32', but has 'f16'}}
  %0:3 = mp.layer_norm_grad %x, %x, %m, %v axis 1 epsilon 1.0e-5 acc f32
      : tensor<2x4xf16>, tensor<2x4xf16>, tensor<2xf32>, tensor<2xf16> -> tensor<2x4xf16>, tensor<4xf16>, tensor<4xf16>
  return
}

// -----

func.func @c6_shape(%x: tensor<2x4xf32>, %g: tensor<2xf32>) {
  // expected-error @+1 {{weight must have one value per column, shape [4], but has shape [2]}}
  %0 = mp.rms_norm %x weight %g axis 1 epsilon 1.0e-5 acc f32
      : tensor<2x4xf32>, tensor<2xf32> -> tensor<2x4xf32>
  return
}

// -----

func.func @c6_transposed(%x: tensor<2x3x4xf32>, %b: tensor<4x3xf32>) {
  // expected-error @+1 {{bias must have one value per column, shape [3, 4] or [12], but has shape [4, 3]}}
  %0:3 = mp.layer_norm %x bias %b axis 1 epsilon 1.0e-5 acc f32
      : tensor<2x3x4xf32>, tensor<4x3xf32> -> tensor<2x3x4xf32>, tensor<2xf32>, tensor<2xf32>
  return
}

// -----

func.func @c6_flat(%x: tensor<2x3x4xf32>) {
  // expected-error @+1 {{dweight must have one value per column, shape [3, 4] or [12], but has shape [4]}}
  %0:2 = mp.rms_norm_grad %x, %x axis 1 epsilon 1.0e-5 acc f32
      : tensor<2x3x4xf32>, tensor<2x3x4xf32> -> tensor<2x3x4xf32>, tensor<4xf32>
  return
}

// -----

func.func @c6_two_flat(%x: tensor<?x?xf32>, %g: tensor<6xf32>, %b: tensor<8xf32>) {
  // expected-error @+1 {{bias must have one value per column, shape [?, ?] or [6], but has shape [8]}}
  %0:3 = mp.layer_norm %x weight %g bias %b axis 0 epsilon 1.0e-5 acc f32
      : tensor<?x?xf32>, tensor<6xf32>, tensor<8xf32> -> tensor<?x?xf32>, tensor<f32>, tensor<f32>
  return
}

// -----

func.func @c6_type(%x: tensor<4xbf16>, %g: tensor<4xf16>) {
  // expected-error @+1 {{weight must have the element type of x, 'bf16', or 'f32', but has 'f16'}}
  %0 = mp.rms_norm %x weight %g axis 0 epsilon 1.0e-5 acc f32
      : tensor<4xbf16>, tensor<4xf16> -> tensor<4xbf16>
  return
}

// -----

func.func @c6_result_type(%x: tensor<4xf32>) {
  // expected-error @+1 {{dweight must have the element type of x, 'f32', but has 'f16'}}
  %0:2 = mp.rms_norm_grad %x, %x axis 0 epsilon 1.0e-5 acc f32
      : tensor<4xf32>, tensor<4xf32> -> tensor<4xf32>, tensor<4xf16>
  return
}

// -----

func.func @row_overflows(%x: tensor<4294967296x4294967296xf32>) {
  // expected-error @+1 {{a row of shape [4294967296, 4294967296] has too many elements for 64 bits}}
  %0 = mp.rms_norm %x axis 0 epsilon 1.0e-5 acc f32
      : tensor<4294967296x4294967296xf32> -> tensor<?x?xf32>
  return
}
