// RUN: mp-opt %s --split-input-file --verify-diagnostics

func.func @c1(%t: memref<64xf32>, %n: index, %l: tensor<2x3xi64>, %f: tensor<2xi64>, %i: tensor<9xi64>, %o: tensor<7xi32>) {
  // expected-error @below {{indices must have the index type 'i32', but have 'i64'}}
  %0 = mp.embedding_bag %t columns %n
      bags(%l, %f, %i, %o : tensor<2x3xi64>, tensor<2xi64>, tensor<9xi64>, tensor<7xi32>)
      pooling sum bounds error index i32 acc f32 : memref<64xf32> -> tensor<3x8xf32>
  return
}

// -----

func.func @c2(%t: tensor<64xf64>, %n: index, %l: tensor<2x3xi64>, %f: tensor<2xi64>, %i: tensor<9xi32>, %o: tensor<7xi32>) {
  // expected-error @below {{acc must hold every f64 value of tables, but is f32: set acc to f64}}
  %0 = mp.embedding_bag %t columns %n
      bags(%l, %f, %i, %o : tensor<2x3xi64>, tensor<2xi64>, tensor<9xi32>, tensor<7xi32>)
      pooling sum bounds error index i32 acc f32 : tensor<64xf64> -> tensor<3x8xf32>
  return
}

// -----

func.func @c3(%t: memref<64xf32>, %n: index, %l: tensor<2x2xi64>, %f: tensor<2xi64>, %i: tensor<9xi32>, %o: tensor<7xi32>) {
  // expected-error @below {{the layout must have 3 columns, but has 2}}
  %0 = mp.embedding_bag %t columns %n
      bags(%l, %f, %i, %o : tensor<2x2xi64>, tensor<2xi64>, tensor<9xi32>, tensor<7xi32>)
      pooling sum bounds error index i32 acc f32 : memref<64xf32> -> tensor<3x8xf32>
  return
}

// -----

func.func @c4_features(%t: memref<64xf32>, %n: index, %l: tensor<2x3xi64>, %f: tensor<0xi64>, %i: tensor<9xi32>, %o: tensor<7xi32>) {
  // expected-error @below {{there must be at least one feature}}
  %0 = mp.embedding_bag %t columns %n
      bags(%l, %f, %i, %o : tensor<2x3xi64>, tensor<0xi64>, tensor<9xi32>, tensor<7xi32>)
      pooling sum bounds error index i32 acc f32 : memref<64xf32> -> tensor<3x8xf32>
  return
}

// -----

func.func @c4_offsets(%t: memref<64xf32>, %n: index, %l: tensor<2x3xi64>, %f: tensor<2xi64>, %i: tensor<9xi32>, %o: tensor<6xi32>) {
  // expected-error @below {{the number of offsets must be 1 more than a multiple of the 2 feature(s), but is 6}}
  %0 = mp.embedding_bag %t columns %n
      bags(%l, %f, %i, %o : tensor<2x3xi64>, tensor<2xi64>, tensor<9xi32>, tensor<6xi32>)
      pooling sum bounds error index i32 acc f32 : memref<64xf32> -> tensor<3x8xf32>
  return
}

// -----

func.func @c5_pooling(%t: memref<64xf32>, %n: index, %l: tensor<2x3xi64>, %f: tensor<2xi64>, %i: tensor<9xi32>, %o: tensor<7xi32>, %w: tensor<9xf32>) {
  // expected-error @below {{weights go with pooling sum only, not mean}}
  %0 = mp.embedding_bag %t columns %n
      bags(%l, %f, %i, %o : tensor<2x3xi64>, tensor<2xi64>, tensor<9xi32>, tensor<7xi32>)
      weights(%w : tensor<9xf32>) pooling mean bounds error index i32 acc f32 : memref<64xf32> -> tensor<3x8xf32>
  return
}

// -----

func.func @c5_shape(%t: memref<64xf32>, %n: index, %l: tensor<2x3xi64>, %f: tensor<2xi64>, %i: tensor<9xi32>, %o: tensor<7xi32>, %w: tensor<8xf32>) {
  // expected-error @below {{there must be a weight for each of the 9 indices, but there are 8}}
  %0 = mp.embedding_bag %t columns %n
      bags(%l, %f, %i, %o : tensor<2x3xi64>, tensor<2xi64>, tensor<9xi32>, tensor<7xi32>)
      weights(%w : tensor<8xf32>) pooling sum bounds error index i32 acc f32 : memref<64xf32> -> tensor<3x8xf32>
  return
}

// -----

func.func @c6(%t: memref<64xf32>, %n: index, %l: tensor<2x3xi64>, %f: tensor<2xi64>, %i: tensor<9xi32>, %o: tensor<7xi32>) {
  // expected-error @below {{result must have shape [9, ?], but has shape [3, 8]}}
  %0 = mp.embedding_bag %t columns %n
      bags(%l, %f, %i, %o : tensor<2x3xi64>, tensor<2xi64>, tensor<9xi32>, tensor<7xi32>)
      pooling none bounds error index i32 acc f32 : memref<64xf32> -> tensor<3x8xf32>
  return
}

// -----

func.func @c7_bytes(%t: tensor<64xi8>, %n: index, %l: tensor<2x3xi64>, %f: tensor<2xi64>, %i: tensor<9xi32>, %o: tensor<7xi32>) {
  // expected-error @below {{tables of i8 need 'format u8' or 'format u4'}}
  %0 = mp.embedding_bag %t columns %n
      bags(%l, %f, %i, %o : tensor<2x3xi64>, tensor<2xi64>, tensor<9xi32>, tensor<7xi32>)
      pooling sum bounds error index i32 acc f32 : tensor<64xi8> -> tensor<3x8xf32>
  return
}

// -----

func.func @c7_floats(%t: memref<64xf32>, %n: index, %l: tensor<2x3xi64>, %f: tensor<2xi64>, %i: tensor<9xi32>, %o: tensor<7xi32>) {
  // expected-error @below {{a format needs tables of i8}}
  %0 = mp.embedding_bag %t format u4 columns %n
      bags(%l, %f, %i, %o : tensor<2x3xi64>, tensor<2xi64>, tensor<9xi32>, tensor<7xi32>)
      pooling sum bounds error index i32 acc f32 : memref<64xf32> -> tensor<3x8xf32>
  return
}

// -----

func.func @c8(%t: memref<64xf32>, %g: tensor<4x8xf32>, %n: index, %l: tensor<2x3xi64>, %f: tensor<2xi64>, %i: tensor<9xi32>, %o: tensor<7xi32>, %p: f64) {
  // expected-error @below {{the gradient must have 3 rows, but has 4}}
  mp.embedding_bag_update %t, %g max_width %n optimizer sgd(%p)
      bags(%l, %f, %i, %o : tensor<2x3xi64>, tensor<2xi64>, tensor<9xi32>, tensor<7xi32>)
      pooling sum bounds error index i32 acc f32 : memref<64xf32>, tensor<4x8xf32>
  return
}

// -----

func.func @c10(%t: memref<64xf32>, %g: tensor<3x8xf32>, %l: tensor<2x3xi64>, %f: tensor<2xi64>, %i: tensor<9xi32>, %o: tensor<7xi32>) {
  // expected-error @below {{result must have shape [9], but has shape [3]}}
  %0 = mp.embedding_bag_weights_grad %t, %g
      bags(%l, %f, %i, %o : tensor<2x3xi64>, tensor<2xi64>, tensor<9xi32>, tensor<7xi32>)
      bounds error index i32 acc f32 : memref<64xf32>, tensor<3x8xf32> -> tensor<3xf32>
  return
}

// -----

func.func @c13_rows(%g: tensor<3x8xf32>, %n: index, %l: tensor<2x3xi64>, %f: tensor<2xi64>, %i: tensor<9xi32>, %o: tensor<7xi32>) {
  // expected-error @below {{rows must have shape [9, 2]}}
  %0:3 = mp.embedding_bag_rows_grad %g max_width %n
      bags(%l, %f, %i, %o : tensor<2x3xi64>, tensor<2xi64>, tensor<9xi32>, tensor<7xi32>)
      pooling sum bounds error index i32 acc f32 : tensor<3x8xf32> -> tensor<9x1xi64>, tensor<9x4xf32>
  return
}

// -----

func.func @c13_sums(%g: tensor<3x8xf32>, %n: index, %l: tensor<2x3xi64>, %f: tensor<2xi64>, %i: tensor<9xi32>, %o: tensor<7xi32>) {
  // expected-error @below {{sums must have the accumulator's type 'f32', but has 'f16'}}
  %0:3 = mp.embedding_bag_rows_grad %g max_width %n
      bags(%l, %f, %i, %o : tensor<2x3xi64>, tensor<2xi64>, tensor<9xi32>, tensor<7xi32>)
      pooling sum bounds error index i32 acc f32 : tensor<3x8xf32> -> tensor<9x2xi64>, tensor<9x4xf16>
  return
}

// -----

func.func @c14_parameters(%t: memref<64xf32>, %g: tensor<3x8xf32>, %n: index, %l: tensor<2x3xi64>, %f: tensor<2xi64>, %i: tensor<9xi32>, %o: tensor<7xi32>, %p: f64) {
  // expected-error @below {{adagrad takes (lr, eps), but got 1 parameter(s)}}
  mp.embedding_bag_update %t, %g max_width %n optimizer adagrad(%p)
      bags(%l, %f, %i, %o : tensor<2x3xi64>, tensor<2xi64>, tensor<9xi32>, tensor<7xi32>)
      pooling sum bounds error index i32 acc f32 : memref<64xf32>, tensor<3x8xf32>
  return
}

// -----

func.func @c14_state(%t: memref<64xf32>, %g: tensor<3x8xf32>, %n: index, %l: tensor<2x3xi64>, %f: tensor<2xi64>, %i: tensor<9xi32>, %o: tensor<7xi32>, %p: f64) {
  // expected-error @below {{adagrad keeps 1 memref(s) of state, but got 0}}
  mp.embedding_bag_update %t, %g max_width %n optimizer adagrad(%p, %p)
      bags(%l, %f, %i, %o : tensor<2x3xi64>, tensor<2xi64>, tensor<9xi32>, tensor<7xi32>)
      pooling sum bounds error index i32 acc f32 : memref<64xf32>, tensor<3x8xf32>
  return
}

// -----

func.func @c15_same(%t: memref<64xf32>, %g: tensor<3x8xf32>, %n: index, %l: tensor<2x3xi64>, %f: tensor<2xi64>, %i: tensor<9xi32>, %o: tensor<7xi32>, %p: f64) {
  // expected-error @below {{the tables and each state must be different memrefs}}
  mp.embedding_bag_update %t, %g max_width %n optimizer adagrad(%p, %p) state(%t : memref<64xf32>)
      bags(%l, %f, %i, %o : tensor<2x3xi64>, tensor<2xi64>, tensor<9xi32>, tensor<7xi32>)
      pooling sum bounds error index i32 acc f32 : memref<64xf32>, tensor<3x8xf32>
  return
}

// -----

func.func @c15_shape(%t: memref<64xf32>, %g: tensor<3x8xf32>, %n: index, %l: tensor<2x3xi64>, %f: tensor<2xi64>, %i: tensor<9xi32>, %o: tensor<7xi32>, %p: f64, %m: memref<8xf32>) {
  // expected-error @below {{the optimizer's state must have 64 elements, but has 8}}
  mp.embedding_bag_update %t, %g max_width %n optimizer adagrad(%p, %p) state(%m : memref<8xf32>)
      bags(%l, %f, %i, %o : tensor<2x3xi64>, tensor<2xi64>, tensor<9xi32>, tensor<7xi32>)
      pooling sum bounds error index i32 acc f32 : memref<64xf32>, tensor<3x8xf32>
  return
}

// -----

func.func @c16_missing(%t: memref<64xf32>, %g: tensor<3x8xf32>, %n: index, %l: tensor<2x3xi64>, %f: tensor<2xi64>, %i: tensor<9xi32>, %o: tensor<7xi32>, %p: f64, %s: i64) {
  // expected-error @below {{need a step}}
  mp.embedding_bag_update %t, %g max_width %n optimizer sgd(%p) stochastic %s
      bags(%l, %f, %i, %o : tensor<2x3xi64>, tensor<2xi64>, tensor<9xi32>, tensor<7xi32>)
      pooling sum bounds error index i32 acc f32 : memref<64xf32>, tensor<3x8xf32>
  return
}

// -----

func.func @c16_needless(%t: memref<64xf32>, %g: tensor<3x8xf32>, %n: index, %l: tensor<2x3xi64>, %f: tensor<2xi64>, %i: tensor<9xi32>, %o: tensor<7xi32>, %p: f64, %s: i64) {
  // expected-error @below {{sgd takes no step}}
  mp.embedding_bag_update %t, %g max_width %n optimizer sgd(%p) step %s
      bags(%l, %f, %i, %o : tensor<2x3xi64>, tensor<2xi64>, tensor<9xi32>, tensor<7xi32>)
      pooling sum bounds error index i32 acc f32 : memref<64xf32>, tensor<3x8xf32>
  return
}

// -----

!i = tensor<?xi64>
func.func @no_offsets(%t: tensor<?xf32>, %n: index, %l: tensor<?x3xi64>, %f: !i, %i: !i, %o: tensor<0xi64>) {
  // expected-error @below {{the number of offsets must be 1 more than a multiple of the ? feature(s), but is 0}}
  %0 = mp.embedding_bag %t columns %n bags(%l, %f, %i, %o : tensor<?x3xi64>, !i, !i, tensor<0xi64>)
      pooling sum bounds error index i64 acc f32 : tensor<?xf32> -> tensor<?x?xf32>
  return
}
