// A fault is found however its formula is arranged.
// RUN: mp-opt %s --mp-audit --split-input-file --verify-diagnostics -o /dev/null

!x = tensor<64xf32>
!s = tensor<f32>
func.func @variance(%x: !x) {
  %zero = arith.constant dense<0.0> : !s
  %n = arith.constant dense<64.0> : !s
  %sum = linalg.reduce {arith.addf} ins(%x : !x) outs(%zero : !s) dimensions = [0]
  %dot = linalg.dot ins(%x, %x : !x, !x) outs(%zero : !s) -> !s
  %mean = arith.divf %sum, %n : !s
  %squares = arith.divf %dot, %n : !s
  %square = arith.mulf %mean, %mean : !s

  %negated = arith.negf %square : !s
  // expected-warning@+2 {{[one-pass-variance]}}
  // expected-note@+1 {{cure}}
  %0 = arith.addf %squares, %negated : !s
  %minus_mean = arith.negf %mean : !s
  // expected-warning@+2 {{[one-pass-variance]}}
  // expected-note@+1 {{cure}}
  %1 = math.fma %minus_mean, %mean, %squares : !s
  %minus_one = arith.constant dense<-1.0> : !s
  %scaled = arith.mulf %square, %minus_one : !s
  // expected-warning@+2 {{[one-pass-variance]}}
  // expected-note@+1 {{cure}}
  %2 = arith.addf %scaled, %squares : !s
  %epsilon = arith.constant dense<1.0e-5> : !s
  %padded = arith.addf %squares, %epsilon : !s
  // expected-warning@+2 {{[one-pass-variance]}}
  // expected-note@+1 {{cure}}
  %3 = arith.subf %padded, %square : !s

  // Terms of one sign do not cancel.
  %4 = arith.addf %squares, %square : !s
  %5 = arith.subf %squares, %negated : !s
  %6 = math.fma %minus_mean, %minus_mean, %squares : !s
  return
}

// -----

!row = tensor<8xbf16>
func.func @row_by_row(%x: tensor<1600x8xbf16>, %start: !row) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c1600 = arith.constant 1600 : index
  %0:3 = scf.for %i = %c0 to %c1600 step %c1 iter_args(%a = %start, %b = %start, %c = %start)
      -> (!row, !row, !row) {
    %row = tensor.extract_slice %x[%i, 0] [1, 8] [1, 1] : tensor<1600x8xbf16> to !row
    // expected-warning@+2 {{a sum of 1600 terms is too long for bf16}}
    // expected-note-re@+1 {{cure: sum in f32{{$}}}}
    %as_input = linalg.add ins(%row, %a : !row, !row) outs(%start : !row) -> !row
    // expected-warning@+2 {{a sum of 1600 terms is too long for bf16}}
    // expected-note@+1 {{cure}}
    %in_place = linalg.generic {indexing_maps = [affine_map<(j) -> (j)>, affine_map<(j) -> (j)>],
                                iterator_types = ["parallel"]} ins(%row : !row) outs(%b : !row) {
    ^bb0(%term: bf16, %sum: bf16):
      %next = arith.addf %sum, %term : bf16
      linalg.yield %next : bf16
    } -> !row
    %overwritten = linalg.add ins(%row, %start : !row, !row) outs(%c : !row) -> !row
    scf.yield %as_input, %in_place, %overwritten : !row, !row, !row
  }
  return
}

// -----

func.func @epsilon(%v: f16, %n: f16, %large: f16 {mp.range = [1, 2]}) {
  %tiny = arith.constant 1.0e-12 : f64
  %lost = arith.truncf %tiny : f64 to f16
  %one = arith.constant 1 : i64
  %alpha = arith.sitofp %one : i64 to f16
  %scaled = arith.mulf %lost, %alpha : f16
  // expected-warning@+2 {{the epsilon 1e-12 is zero in f16}}
  // expected-note@+1 {{cure}}
  %sum = arith.addf %v, %scaled : f16
  %0 = math.rsqrt %sum : f16
  // expected-warning@+2 {{the epsilon 1e-12 is zero in f16}}
  // expected-note@+1 {{cure}}
  %fused = math.fma %v, %n, %lost : f16
  %1 = math.rsqrt %fused : f16
  %safe = math.fma %large, %large, %lost : f16
  %2 = math.rsqrt %safe : f16
  return
}

// -----

func.func @offsets(%table: tensor<?xf32>, %row: i32, %column: i32, %rows: tensor<4x1xi32>, %end: index) {
  %c16 = arith.constant 16 : i32
  // expected-warning@+2 {{arith.shli computes an offset that can wrap in i32}}
  // expected-note@+1 {{cure}}
  %high = arith.shli %row, %c16 : i32
  %both = arith.ori %high, %column : i32
  %position = arith.index_cast %both : i32 to index
  %0 = tensor.extract %table[%position] : tensor<?xf32>

  // expected-warning@+2 {{arith.muli computes an offset that can wrap in i32}}
  // expected-note@+1 {{cure}}
  %first = arith.muli %row, %c16 : i32
  %begin = arith.index_cast %first : i32 to index
  %c1 = arith.constant 1 : index
  scf.for %i = %begin to %end step %c1 {
    %1 = tensor.extract %table[%i] : tensor<?xf32>
  }

  %width = arith.constant dense<65536> : tensor<4x1xi32>
  // expected-warning@+2 {{arith.muli computes an offset that can wrap in i32}}
  // expected-note@+1 {{cure}}
  %starts = arith.muli %rows, %width : tensor<4x1xi32>
  %2 = tensor.gather %table[%starts] gather_dims([0]) : (tensor<?xf32>, tensor<4x1xi32>) -> tensor<4xf32>
  return
}

// -----

// A ReLU is only half a clamp.
func.func @clamps(%x: f32, %high: f32, %a: i32, %limit: i32) {
  %zero = arith.constant 0.0 : f32
  %relu = arith.maximumf %x, %zero : f32
  // expected-warning@+2 {{arith.fptoui can overflow i8}}
  // expected-note@+1 {{cure}}
  %0 = arith.fptoui %relu : f32 to i8
  %both = arith.minimumf %relu, %high : f32
  %1 = arith.fptoui %both : f32 to i8

  %c0 = arith.constant 0 : i32
  %product = arith.muli %a, %a : i32
  %positive = arith.maxsi %product, %c0 : i32
  // expected-warning@+2 {{arith.trunci can overflow i8}}
  // expected-note@+1 {{cure}}
  %2 = arith.trunci %positive : i32 to i8
  %below = arith.minsi %product, %limit : i32
  %between = arith.maxsi %below, %c0 : i32
  %3 = arith.trunci %between : i32 to i8
  return
}
