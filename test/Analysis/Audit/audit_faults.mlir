// Naive linalg for inputs on which other systems have given wrong answers.
// RUN: mp-opt %s --mp-audit --split-input-file --verify-diagnostics -o /dev/null

// 4096 ones sum to 2048.
func.func @dot(%a: tensor<4096xf16>, %b: tensor<4096xf16>, %zero: tensor<f16>) -> tensor<f16> {
  // expected-warning@+2 {{a sum of 4096 terms is too long for f16, in which adding ones stalls at 2048 [narrow-accumulator]}}
  // expected-note@+1 {{cure: sum in f32 and round once, as --mp-widen-accumulators does}}
  %c = linalg.dot ins(%a, %b : tensor<4096xf16>, tensor<4096xf16>) outs(%zero : tensor<f16>)
      -> tensor<f16>
  return %c : tensor<f16>
}

// -----

// [2048, 1] . [1, 1] is 2048, though the result could hold 2049.
func.func @widened(%a: tensor<2xf16>, %b: tensor<2xf16>, %zero: tensor<f16>) -> tensor<f32> {
  // expected-warning@+2 {{a sum of 2 terms is rounded to f16 at each step, and only then widened to f32 [narrow-accumulator]}}
  // expected-note@+1 {{cure: sum in f32}}
  %c = linalg.dot ins(%a, %b : tensor<2xf16>, tensor<2xf16>) outs(%zero : tensor<f16>)
      -> tensor<f16>
  %wide = arith.extf %c : tensor<f16> to tensor<f32>
  return %wide : tensor<f32>
}

// -----

// The layer norm of 40000, 40001, 40002, 40003 is NaN.
#row = affine_map<(i, j) -> (i)>
#each = affine_map<(i, j) -> (i, j)>
func.func @layer_norm(%x: tensor<8x4xf32>) -> tensor<8x4xf32> {
  %zeros = arith.constant dense<0.0> : tensor<8xf32>
  %n = arith.constant 4.0 : f32
  %epsilon = arith.constant 1.0e-5 : f32
  %sums:2 = linalg.generic
      {indexing_maps = [#each, #row, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<8x4xf32>) outs(%zeros, %zeros : tensor<8xf32>, tensor<8xf32>) {
  ^bb0(%e: f32, %sum: f32, %squares: f32):
    %square = arith.mulf %e, %e : f32
    %0 = arith.addf %sum, %e : f32
    %1 = arith.addf %squares, %square : f32
    linalg.yield %0, %1 : f32, f32
  } -> (tensor<8xf32>, tensor<8xf32>)
  %y = linalg.generic
      {indexing_maps = [#row, #row, #each], iterator_types = ["parallel", "parallel"]}
      ins(%sums#0, %sums#1 : tensor<8xf32>, tensor<8xf32>) outs(%x : tensor<8x4xf32>) {
  ^bb0(%sum: f32, %squares: f32, %e: f32):
    %mean = arith.divf %sum, %n : f32
    %meanOfSquares = arith.divf %squares, %n : f32
    %squareOfMean = arith.mulf %mean, %mean : f32
    // expected-warning@+2 {{E[x*x] - E[x]^2 cancels where the mean is large beside the spread, and can be negative [one-pass-variance]}}
    // expected-note@+1 {{cure: subtract the mean before squaring, as mp.layer_norm does}}
    %variance = arith.subf %meanOfSquares, %squareOfMean : f32
    %padded = arith.addf %variance, %epsilon : f32
    %r = math.rsqrt %padded : f32
    %d = arith.subf %e, %mean : f32
    %0 = arith.mulf %d, %r : f32
    linalg.yield %0 : f32
  } -> tensor<8x4xf32>
  return %y : tensor<8x4xf32>
}

// -----

// The f16 layer norm of zeros is NaN. The parser has already rounded this epsilon.
func.func @epsilon(%d: tensor<8xf16>, %variance: tensor<8xf16>) -> tensor<8xf16> {
  %epsilon = arith.constant dense<1.0e-12> : tensor<8xf16>
  // expected-warning@+2 {{the epsilon is zero in f16, so it does not keep zeros from giving NaN or infinity [zero-epsilon]}}
  // expected-note@+1 {{cure: use at least 6.4e-05, or compute in f32}}
  %padded = linalg.add ins(%variance, %epsilon : tensor<8xf16>, tensor<8xf16>)
      outs(%d : tensor<8xf16>) -> tensor<8xf16>
  %root = linalg.sqrt ins(%padded : tensor<8xf16>) outs(%d : tensor<8xf16>) -> tensor<8xf16>
  %y = linalg.div ins(%d, %root : tensor<8xf16>, tensor<8xf16>) outs(%d : tensor<8xf16>)
      -> tensor<8xf16>
  return %y : tensor<8xf16>
}

// -----

// 1600 rows of ones sum to 256.
func.func @bias_gradient(%dy: tensor<1600x8xbf16>, %zeros: tensor<8xbf16>) -> tensor<8xbf16> {
  // expected-warning@+2 {{a sum of 1600 terms is too long for bf16, in which adding ones stalls at 256}}
  // expected-note@+1 {{cure: sum in f32}}
  %db = linalg.reduce {arith.addf} ins(%dy : tensor<1600x8xbf16>) outs(%zeros : tensor<8xbf16>)
      dimensions = [0]
  return %db : tensor<8xbf16>
}

// -----

// The NaN 0x7F800001 becomes infinity.
func.func @to_bf16(%x: tensor<8xf32>, %out: tensor<8xbf16>) -> tensor<8xbf16> {
  %y = linalg.map ins(%x : tensor<8xf32>) outs(%out : tensor<8xbf16>) (%e: f32, %unused: bf16) {
    %half = arith.constant 0x7FFF : i32
    %c16 = arith.constant 16 : i32
    %bits = arith.bitcast %e : f32 to i32
    %rounded = arith.addi %bits, %half : i32
    %high = arith.shrui %rounded, %c16 : i32
    // expected-warning@+2 {{taking the upper bits of an f32 as a bf16 can turn a NaN, such as 0x7F800001, into infinity [cast-overflow]}}
    // expected-note@+1 {{cure: use arith.truncf or mp.cast, or select a NaN apart}}
    %short = arith.trunci %high : i32 to i16
    %0 = arith.bitcast %short : i16 to bf16
    linalg.yield %0 : bf16
  }
  return %y : tensor<8xbf16>
}

// -----

// Row 32768 of a table that is 65536 wide starts at 2^31.
#row = affine_map<(i, j) -> (i)>
#each = affine_map<(i, j) -> (i, j)>
func.func @gather(%table: tensor<?xf16>, %ids: tensor<4xi32>, %out: tensor<4x65536xf16>)
    -> tensor<4x65536xf16> {
  %y = linalg.generic {indexing_maps = [#row, #each], iterator_types = ["parallel", "parallel"]}
      ins(%ids : tensor<4xi32>) outs(%out : tensor<4x65536xf16>) {
  ^bb0(%id: i32, %unused: f16):
    %width = arith.constant 65536 : i32
    %j = linalg.index 1 : index
    %column = arith.index_cast %j : index to i32
    // expected-warning@+2 {{arith.muli computes an offset that can wrap in i32}}
    // expected-note@+1 {{cure: compute it in index or i64, or bound its operands with mp.range or cf.assert}}
    %start = arith.muli %id, %width : i32
    %offset = arith.addi %start, %column : i32
    %position = arith.index_cast %offset : i32 to index
    %0 = tensor.extract %table[%position] : tensor<?xf16>
    linalg.yield %0 : f16
  } -> tensor<4x65536xf16>
  return %y : tensor<4x65536xf16>
}

// -----

// [255, 255] . [127, 127] wraps in one of these, and stops at 32767 in the other.
#k = affine_map<(k) -> (k)>
#none = affine_map<(k) -> ()>
#dot = {indexing_maps = [#k, #k, #none], iterator_types = ["reduction"]}
func.func @pairs(%a: tensor<2xi8>, %b: tensor<2xi8>, %short: tensor<i16>, %long: tensor<i32>)
    -> (tensor<i16>, tensor<i32>) {
  // expected-warning@+2 {{a sum of 2 terms can overflow i16: it ranges over [-65280, 64770] [accumulator-overflow]}}
  // expected-note@+1 {{cure: sum in i32}}
  %wraps = linalg.generic #dot ins(%a, %b : tensor<2xi8>, tensor<2xi8>) outs(%short : tensor<i16>) {
  ^bb0(%x: i8, %y: i8, %sum: i16):
    %0 = arith.extui %x : i8 to i16
    %1 = arith.extsi %y : i8 to i16
    %2 = arith.muli %0, %1 : i16
    %3 = arith.addi %sum, %2 : i16
    linalg.yield %3 : i16
  } -> tensor<i16>
  // expected-warning@+2 {{a sum of 2 terms can overflow i16: it ranges over [-65280, 64770]}}
  // expected-note@+1 {{cure: sum in i32}}
  %saturates = linalg.generic #dot ins(%a, %b : tensor<2xi8>, tensor<2xi8>) outs(%long : tensor<i32>) {
  ^bb0(%x: i8, %y: i8, %sum: i32):
    %most = arith.constant 32767 : i32
    %0 = arith.extui %x : i8 to i32
    %1 = arith.extsi %y : i8 to i32
    %2 = arith.muli %0, %1 : i32
    %3 = arith.addi %sum, %2 : i32
    %4 = arith.minsi %3, %most : i32
    linalg.yield %4 : i32
  } -> tensor<i32>
  return %wraps, %saturates : tensor<i16>, tensor<i32>
}

// -----

// 100 * 100 * 5 wraps to 80.
func.func @requantize(%a: tensor<1x1xi8>, %b: tensor<1x1xi8>, %scale: f32) -> tensor<1x1xi8> {
  %zeros = arith.constant dense<0> : tensor<1x1xi32>
  %sums = linalg.matmul {cast = #linalg.type_fn<cast_unsigned>}
      ins(%a, %b : tensor<1x1xi8>, tensor<1x1xi8>) outs(%zeros : tensor<1x1xi32>) -> tensor<1x1xi32>
  %y = linalg.map ins(%sums : tensor<1x1xi32>) outs(%a : tensor<1x1xi8>) (%sum: i32, %unused: i8) {
    %0 = arith.sitofp %sum : i32 to f32
    %1 = arith.mulf %0, %scale : f32
    %2 = math.roundeven %1 : f32
    %3 = arith.fptosi %2 : f32 to i32
    // expected-warning@+2 {{arith.trunci can overflow i8}}
    // expected-note@+1 {{cure: clamp it to the range of the type first, or use a wider type}}
    %4 = arith.trunci %3 : i32 to i8
    linalg.yield %4 : i8
  }
  return %y : tensor<1x1xi8>
}
