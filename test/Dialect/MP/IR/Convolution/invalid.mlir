// RUN: mp-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<1x4x5xf32>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{acc must hold every f32 value of input}}
  %0 = mp.conv %x, %w acc f16 : tensor<1x4x5xf32>, tensor<6x4x3xf32> -> tensor<?x?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x5xf32>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{acc must be a float type since input holds floats}}
  %0 = mp.conv %x, %w acc i32 : tensor<1x4x5xf32>, tensor<6x4x3xf32> -> tensor<?x?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x5xf32>, %w: !mp.packed<6x12xi8, word16_v1>) {
  // expected-error @+1 {{filter must hold floats as input does}}
  %0 = mp.conv %x, %w acc f32 kernel [3] : tensor<1x4x5xf32>, !mp.packed<6x12xi8, word16_v1> -> tensor<?x?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x5xf32>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{'unsigned_input' does not apply, since input holds floats}}
  %0 = mp.conv %x, %w acc f32 unsigned_input : tensor<1x4x5xf32>, tensor<6x4x3xf32> -> tensor<?x?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x5xi8>, %w: tensor<6x4x3xi8>) {
  // expected-error @+1 {{'flush_subnormals' does not apply, since input holds integers}}
  %0 = mp.conv %x, %w acc i32 flush_subnormals : tensor<1x4x5xi8>, tensor<6x4x3xi8> -> tensor<?x?x?xi32>
  return
}

// -----

func.func @f(%x: tensor<1x4x5xi8>, %w: !mp.packed<6x12xi8, word16_v1, unsigned>) {
  // expected-error @+1 {{add 'unsigned_filter'}}
  %0 = mp.conv %x, %w acc i32 kernel [3] : tensor<1x4x5xi8>, !mp.packed<6x12xi8, word16_v1, unsigned> -> tensor<?x?x?xi32>
  return
}

// -----

func.func @f(%x: tensor<1x4x5xi8>, %w: tensor<6x4x3xi8>, %s: tensor<4xf32>) {
  // expected-error @+1 {{scale must be one value, or follow filter with shape [6], but has shape [4]}}
  %0 = mp.conv %x, %w acc i32 scale(%s : tensor<4xf32>) : tensor<1x4x5xi8>, tensor<6x4x3xi8> -> tensor<?x?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<1x32768x4xi8>, %w: tensor<6x?x4xi8>) {
  // expected-error @+1 {{the sum could overflow: K is 131072, but the largest safe K is 131071; use acc i64}}
  %0 = mp.conv %x, %w acc i32 : tensor<1x32768x4xi8>, tensor<6x?x4xi8> -> tensor<?x?x?xi32>
  return
}

// -----

func.func @f(%x: tensor<4x5xf32>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{input must have rank 3 or 4}}
  %0 = mp.conv %x, %w acc f32 : tensor<4x5xf32>, tensor<6x4x3xf32> -> tensor<?x?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x5xf32>, %w: !mp.packed<6x12xf32, panel16_v1>) {
  // expected-error @+1 {{a packed filter needs 'kernel'}}
  %0 = mp.conv %x, %w acc f32 : tensor<1x4x5xf32>, !mp.packed<6x12xf32, panel16_v1> -> tensor<?x?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x5xf32>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{only a packed filter takes 'kernel'}}
  %0 = mp.conv %x, %w acc f32 kernel [3] : tensor<1x4x5xf32>, tensor<6x4x3xf32> -> tensor<?x?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x5xf32>, %w: !mp.packed<6x12xf32, panel16_v1>) {
  // expected-error @+1 {{remove 'filter_channels_last'}}
  %0 = mp.conv %x, %w acc f32 kernel [3] filter_channels_last : tensor<1x4x5xf32>, !mp.packed<6x12xf32, panel16_v1> -> tensor<?x?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x5xf32>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{padding must have 2 entries for a 1-D convolution, but has 1}}
  %0 = mp.conv %x, %w acc f32 padding [1] : tensor<1x4x5xf32>, tensor<6x4x3xf32> -> tensor<?x?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x5xf32>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{dilation must be from 1 to 2147483647, but has the value 2147483648}}
  %0 = mp.conv %x, %w acc f32 dilation [2147483648] : tensor<1x4x5xf32>, tensor<6x4x3xf32> -> tensor<?x?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x5xf32>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{groups must be from 1 to 2147483647, but has the value -2}}
  %0 = mp.conv %x, %w acc f32 groups -2 : tensor<1x4x5xf32>, tensor<6x4x3xf32> -> tensor<?x?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x5xf32>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{expected integer value}}
  %0 = mp.conv %x, %w acc f32 groups channels_last : tensor<1x4x5xf32>, tensor<6x4x3xf32> -> tensor<?x?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x5xf32>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{input has 4 channels, which do not divide into 3 groups}}
  %0 = mp.conv %x, %w acc f32 groups 3 : tensor<1x4x5xf32>, tensor<6x4x3xf32> -> tensor<?x?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x5xf32>, %w: tensor<?x2x3xf32>) {
  // expected-error @+1 {{filter has 5 filters, which do not divide into 2 groups}}
  %0 = mp.conv %x, %w acc f32 groups 2 : tensor<1x4x5xf32>, tensor<?x2x3xf32> -> tensor<?x5x?xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x5xf32>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{filter reads 3 channels, but input has 4 channels}}
  %0 = mp.conv %x, %w acc f32 filter_channels_last : tensor<1x4x5xf32>, tensor<6x4x3xf32> -> tensor<?x?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<1x?x5xf32>, %w: !mp.packed<6x12xf32, panel16_v1>) {
  // expected-error @+1 {{filter has K = 12 for a kernel of 5 positions, but input has ? channels}}
  %0 = mp.conv %x, %w acc f32 kernel [5] : tensor<1x?x5xf32>, !mp.packed<6x12xf32, panel16_v1> -> tensor<?x?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x5xf32>, %w: tensor<6x4x3xf32>, %b: tensor<4xf32>) {
  // expected-error @+1 {{bias must have one value per filter, shape [6], but has shape [4]}}
  %0 = mp.conv %x, %w, %b acc f32 : tensor<1x4x5xf32>, tensor<6x4x3xf32>, tensor<4xf32> -> tensor<?x?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x5xf32>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{a kernel of size 3 with dilation 3 does not fit the width of input, which is 6 with its padding}}
  %0 = mp.conv %x, %w acc f32 dilation [3] padding [0, 1] : tensor<1x4x5xf32>, tensor<6x4x3xf32> -> tensor<?x?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x5xf32>, %w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{result must have shape [1, 6, 2], but has shape [1, 6, 3]}}
  %0 = mp.conv %x, %w acc f32 stride [2] : tensor<1x4x5xf32>, tensor<6x4x3xf32> -> tensor<1x6x3xf32>
  return
}

// -----

func.func @f(%w: tensor<6x4xf32>) {
  // expected-error @+1 {{filter must have rank 3 or 4, but has rank 2}}
  %0 = mp.flatten_filter %w : tensor<6x4xf32> -> tensor<6x4xf32>
  return
}

// -----

func.func @f(%w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{the result must have the type 'f32' of filter}}
  %0 = mp.flatten_filter %w : tensor<6x4x3xf32> -> tensor<6x12xf16>
  return
}

// -----

func.func @f(%w: tensor<6x4x3xf32>) {
  // expected-error @+1 {{result must have shape [6, 12], but has shape [24, 3]}}
  %0 = mp.flatten_filter %w : tensor<6x4x3xf32> -> tensor<24x3xf32>
  return
}
