// Each finding stands beside the nearest code that is sound.
// RUN: mp-opt %s --mp-audit --split-input-file --verify-diagnostics -o /dev/null

func.func @integers(%a: tensor<131071xi8>, %b: tensor<131071xi8>, %c: tensor<131072xi8>,
                    %d: tensor<131072xi8>, %e: tensor<?xi8>, %f: tensor<?xi32>, %zero: tensor<i32>) {
  %0 = linalg.dot ins(%a, %b : tensor<131071xi8>, tensor<131071xi8>) outs(%zero : tensor<i32>) -> tensor<i32>
  // expected-warning@+2 {{a sum of 131072 terms can overflow i32: it ranges over [-2130706432, 2147483648]}}
  // expected-note@+1 {{cure: sum in i64}}
  %1 = linalg.dot ins(%c, %d : tensor<131072xi8>, tensor<131072xi8>) outs(%zero : tensor<i32>) -> tensor<i32>
  %2 = linalg.dot ins(%e, %e : tensor<?xi8>, tensor<?xi8>) outs(%zero : tensor<i32>) -> tensor<i32>
  // Nothing says that wide integers are large.
  %3 = linalg.reduce {arith.addi} ins(%f : tensor<?xi32>) outs(%zero : tensor<i32>) dimensions = [0]
  return
}

// -----

func.func @zero_points(%a: memref<1x?xi8>, %b: memref<?x1xi8>, %za: i8, %zb: i8, %c: memref<1x1xi32>) {
  %0 = arith.extsi %za : i8 to i32
  %1 = arith.extsi %zb : i8 to i32
  // expected-warning@+2 {{a sum of dynamic length, taken as 65536 terms, can overflow i32}}
  // expected-note@+1 {{cure: sum in i64}}
  linalg.quantized_matmul ins(%a, %b, %0, %1 : memref<1x?xi8>, memref<?x1xi8>, i32, i32)
      outs(%c : memref<1x1xi32>)
  return
}

// -----

// A sum that only fits without a sign must be read that way.
func.func @unsigned(%a: tensor<1x40000xi8>, %b: tensor<40000x1xi8>, %zero: tensor<1x1xi32>)
    -> (tensor<1x1xi32> {mp.unsigned}, tensor<1x1xi32>) {
  %0 = linalg.matmul {cast = #linalg.type_fn<cast_unsigned>}
      ins(%a, %b : tensor<1x40000xi8>, tensor<40000x1xi8>) outs(%zero : tensor<1x1xi32>) -> tensor<1x1xi32>
  // expected-warning@+2 {{can overflow i32: it ranges over [0, 2601000000]}}
  // expected-note@+1 {{cure}}
  %1 = linalg.matmul {cast = #linalg.type_fn<cast_unsigned>}
      ins(%a, %b : tensor<1x40000xi8>, tensor<40000x1xi8>) outs(%zero : tensor<1x1xi32>) -> tensor<1x1xi32>
  return %0, %1 : tensor<1x1xi32>, tensor<1x1xi32>
}

// -----

// The same largest weight, but only one of these has a row that overflows.
!x = tensor<?x4xf16>
!w = tensor<2x4xf16>
!p = !mp.packed<2x4xf16, panel16_v1>
func.func @weights(%x: !x {mp.range = [-100, 100]}) {
  %light = arith.constant dense<[[600.0, 1.0, 2.0, 3.0], [1.0, -600.0, 2.0, 3.0]]> : !w
  %heavy = arith.constant dense<[[600.0, -60.0, 2.0, 3.0], [1.0, 1.0, 2.0, 3.0]]> : !w
  %0 = mp.matmul %x, %light acc f16 transpose_b : !x, !w -> tensor<?x2xf16>
  // expected-warning@+2 {{a sum of 4 terms can overflow f16: it ranges over [-66500, 66500] [accumulator-overflow]}}
  // expected-note@+1 {{cure: use acc f32}}
  %1 = mp.matmul %x, %heavy acc f16 transpose_b : !x, !w -> tensor<?x2xf16>
  %packed = mp.pack_weights %heavy : !w -> !p
  // expected-warning@+2 {{mp.linear can overflow f16, which ends at 65504}}
  // expected-note@+1 {{cure}}
  %2 = mp.linear %x, %packed acc f32 : !x, !p -> tensor<?x2xf16>
  %3 = mp.linear %x, %packed acc f32 : !x, !p -> tensor<?x2xbf16>
  return
}

// -----

func.func @lengths(%a: tensor<128xf16>, %b: tensor<129xf16>, %c: tensor<?xbf16>,
                   %d: tensor<?xf32>, %e: tensor<2000000xf32>, %f: tensor<2000000xf16>) {
  %0 = mp.matmul %a, %a acc f16 : tensor<128xf16>, tensor<128xf16> -> tensor<f16>
  // expected-warning@+2 {{a sum of 129 terms is too long for f16}}
  // expected-note@+1 {{cure: use acc f32}}
  %1 = mp.matmul %b, %b acc f16 : tensor<129xf16>, tensor<129xf16> -> tensor<f16>
  // expected-warning@+2 {{a sum of 128 terms is rounded to f16 at each step, and only then widened to f32}}
  // expected-note@+1 {{cure: use acc f32}}
  %2 = mp.matmul %a, %a acc f16 : tensor<128xf16>, tensor<128xf16> -> tensor<f32>
  // expected-warning@+2 {{a sum of dynamic length, taken as 65536 terms, is too long for bf16}}
  // expected-note@+1 {{cure: sum in f32}}
  %3 = linalg.softmax dimension(0) ins(%c : tensor<?xbf16>) outs(%c : tensor<?xbf16>) -> tensor<?xbf16>
  %4 = mp.matmul %d, %d acc f32 : tensor<?xf32>, tensor<?xf32> -> tensor<f32>
  // The blocked order is accurate at any length.
  %5 = mp.matmul %e, %e acc f32 : tensor<2000000xf32>, tensor<2000000xf32> -> tensor<f32>
  // A norm does not sum in one chain.
  %6 = mp.rms_norm %e axis 0 epsilon 1.0e-6 acc f32 : tensor<2000000xf32> -> tensor<2000000xf32>
  // expected-warning@+2 {{a sum of 2000000 terms is too long for f32 on tensor cores, which sum it in one chain}}
  // expected-note@+1 {{cure: use acc f64}}
  %7 = mp.matmul %f, %f acc f32 : tensor<2000000xf16>, tensor<2000000xf16> -> tensor<f32>
  // Linalg leaves the order to whichever compiler takes it.
  // expected-warning@+2 {{a sum of 2000000 terms is too long for f32, in which adding ones stalls at 16777216}}
  // expected-note@+1 {{cure: sum in f64}}
  %8 = linalg.dot ins(%e, %e : tensor<2000000xf32>, tensor<2000000xf32>) outs(%4 : tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @norm(%x: tensor<4x8xf32> {mp.range = [-1.0e20, 1.0e20]}) {
  // expected-warning@+2 {{a sum of 8 terms can overflow f32}}
  // expected-note@+1 {{cure: use acc f64}}
  %0 = mp.rms_norm %x axis 1 epsilon 1.0e-6 acc f32 : tensor<4x8xf32> -> tensor<4x8xf32>
  %1 = mp.rms_norm %x axis 1 epsilon 1.0e-6 acc f64 : tensor<4x8xf32> -> tensor<4x8xf32>
  return
}

// -----

func.func @bags(%tables: tensor<?xf16>, %n: index, %layout: tensor<1x3xi64>, %features: tensor<1xi64>,
                %indices: tensor<1000xi32>, %many: tensor<101xi32>, %few: tensor<3xi32>) {
  %0 = mp.embedding_bag %tables columns %n
      bags(%layout, %features, %indices, %many : tensor<1x3xi64>, tensor<1xi64>, tensor<1000xi32>, tensor<101xi32>)
      pooling sum bounds error index i32 acc f16 : tensor<?xf16> -> tensor<?x?xf16>
  // expected-warning@+2 {{a sum of 500 terms is too long for f16}}
  // expected-note@+1 {{cure: use acc f32}}
  %1 = mp.embedding_bag %tables columns %n
      bags(%layout, %features, %indices, %few : tensor<1x3xi64>, tensor<1xi64>, tensor<1000xi32>, tensor<3xi32>)
      pooling sum bounds error index i32 acc f16 : tensor<?xf16> -> tensor<?x?xf16>
  return
}

// -----

// One operand, or the end of a tile, shows that these are short.
func.func @short(%a: tensor<?xf16>, %b: tensor<8xf16>, %start: tensor<f16>, %zero: f16, %begin: index) {
  %0 = linalg.dot ins(%a, %b : tensor<?xf16>, tensor<8xf16>) outs(%start : tensor<f16>) -> tensor<f16>
  %c1 = arith.constant 1 : index
  %c32 = arith.constant 32 : index
  %end = arith.addi %begin, %c32 : index
  %1 = scf.for %i = %begin to %end step %c1 iter_args(%sum = %zero) -> f16 {
    %e = tensor.extract %a[%i] : tensor<?xf16>
    %next = arith.addf %sum, %e : f16
    scf.yield %next : f16
  }
  return
}

// -----

// Tiles of 64 are short, but they add to one accumulator. A count is exact.
func.func @loops(%x: tensor<64x64xf16>, %mask: tensor<2048xi1>, %zero: f16, %start: tensor<f16>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  %0 = scf.for %i = %c0 to %c64 step %c1 iter_args(%outer = %zero) -> f16 {
    %1 = scf.for %j = %c0 to %c64 step %c1 iter_args(%sum = %outer) -> f16 {
      %e = tensor.extract %x[%i, %j] : tensor<64x64xf16>
      // expected-warning@+2 {{a sum of 4096 terms is too long for f16}}
      // expected-note@+1 {{cure: sum in f32}}
      %next = arith.addf %sum, %e : f16
      scf.yield %next : f16
    }
    scf.yield %1 : f16
  }
  %ones = arith.uitofp %mask : tensor<2048xi1> to tensor<2048xf16>
  %count = linalg.reduce {arith.addf} ins(%ones : tensor<2048xf16>) outs(%start : tensor<f16>) dimensions = [0]
  return
}

// -----

// A convolution sums over its kernel and the channels of one group.
func.func @convolutions(%x: tensor<1x64x?x?xf16>, %w: tensor<64x64x3x3xf16>, %v: tensor<64x1x3x3xf16>) {
  // expected-warning@+2 {{a sum of 576 terms is too long for f16}}
  // expected-note@+1 {{cure: use acc f32}}
  %0 = mp.conv %x, %w acc f16 : tensor<1x64x?x?xf16>, tensor<64x64x3x3xf16> -> tensor<1x64x?x?xf16>
  %1 = mp.conv %x, %v acc f16 groups 64 : tensor<1x64x?x?xf16>, tensor<64x1x3x3xf16> -> tensor<1x64x?x?xf16>
  return
}
