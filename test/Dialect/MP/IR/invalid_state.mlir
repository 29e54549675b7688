// RUN: mp-opt %s --split-input-file --verify-diagnostics

func.func @c1(%x: tensor<1x8xf16>, %state: memref<4x8xf16>, %n: index) {
  // expected-error @+1 {{axis -3 is not a dimension of the state, which has rank 2}}
  mp.write_slice %x into %state axis -3 start %n : tensor<1x8xf16>, memref<4x8xf16>
  return
}

// -----

func.func @c2_type(%x: tensor<1x8xf32>, %state: memref<4x8xf16>, %n: index) {
  // expected-error @+1 {{the slice must have the state's element type 'f16', but has 'f32'}}
  mp.write_slice %x into %state axis 0 start %n : tensor<1x8xf32>, memref<4x8xf16>
  return
}

// -----

func.func @c2_shape(%state: memref<4x8xf16>, %n: index) {
  // expected-error @+1 {{the slice must have shape [?, 8], but has shape [?, 7]}}
  %0 = mp.read_slice %state axis 0 length %n : memref<4x8xf16> -> tensor<?x7xf16>
  return
}

// -----

!state = memref<8xf16, affine_map<(i) -> (i floordiv 2)>>
func.func @layout(%state: !state, %n: index) {
  // expected-error @+1 {{the state must have a strided layout}}
  %0 = mp.read_slice %state axis 0 length %n : !state -> tensor<?xf16>
  return
}

// -----

func.func @rank(%x: tensor<8xf32>, %state: memref<?x8xf32>, %at: index) {
  // expected-error @below {{the slice must have the state's rank 2, but has shape [8]}}
  mp.write_slice %x into %state axis 1 start %at : tensor<8xf32>, memref<?x8xf32>
  return
}
