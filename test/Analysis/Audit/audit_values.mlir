// Each finding stands beside the nearest code that is sound.
// RUN: mp-opt %s --mp-audit --split-input-file --verify-diagnostics -o /dev/null

!x = tensor<8xf32>
func.func @float_casts(%fits: !x {mp.range = [0, 65519]}, %over: !x {mp.range = [0, 65520]}, %any: !x) {
  %0 = arith.truncf %fits : !x to tensor<8xf16>
  // expected-warning@+2 {{arith.truncf can overflow f16, which ends at 65504: the value ranges over [0, 65520] [cast-overflow]}}
  // expected-note@+1 {{cure: use a wider type, or clamp or scale it first}}
  %1 = arith.truncf %over : !x to tensor<8xf16>
  %2 = arith.truncf %any : !x to tensor<8xf16>
  // expected-warning@+2 {{mp.cast can overflow f8E4M3FN, which ends at 448}}
  // expected-note@+1 {{cure: use a wider type, or say saturate}}
  %3 = mp.cast %fits rounding nearest_even : !x -> tensor<8xf8E4M3FN>
  %4 = mp.cast %fits rounding nearest_even saturate : !x -> tensor<8xf8E4M3FN>
  %p = mp.softmax %over axis 0 acc f32 : !x -> !x
  %5 = mp.cast %p rounding nearest_even : !x -> tensor<8xf8E4M3FN>
  %mask = arith.constant -1.0e9 : f32
  // expected-warning@+2 {{the value is -1000000000}}
  // expected-note@+1 {{cure}}
  %6 = arith.truncf %mask : f32 to f16
  %infinity = arith.constant 0xFF800000 : f32
  %7 = arith.truncf %infinity : f32 to f16
  %w = arith.constant dense<[[1.0, 70000.0]]> : tensor<1x2xf32>
  // expected-warning@+2 {{mp.pack_weights can overflow f16}}
  // expected-note@+1 {{cure}}
  %8 = mp.pack_weights %w : tensor<1x2xf32> -> !mp.packed<1x2xf16, panel16_v1>
  return
}

// -----

func.func @arithmetic(%x: f16 {mp.range = [-300, 300]}, %y: f16 {mp.range = [-200, 200]}, %a: i8, %z: i8) {
  // expected-warning@+2 {{arith.mulf can overflow f16, which ends at 65504: the value ranges over [0, 90000] [arithmetic-overflow]}}
  // expected-note@+1 {{cure: compute it in a wider type, or scale it down}}
  %0 = arith.mulf %x, %x : f16
  // One fault has one report.
  %1 = arith.addf %0, %y : f16
  %2 = arith.mulf %x, %y : f16
  // As in a softmax, the difference is never as large as its range says.
  %most = arith.maximumf %x, %y : f16
  %difference = arith.subf %x, %most : f16
  %3 = math.exp %difference : f16
  // expected-warning@+2 {{arith.subi can wrap in i8 before it is widened: the value ranges over [-255, 255] [arithmetic-overflow]}}
  // expected-note@+1 {{cure: widen the operands instead of the result}}
  %centered = arith.subi %a, %z : i8
  %4 = arith.extsi %centered : i8 to i32
  %c128 = arith.constant 128 : i8
  %flipped = arith.addi %a, %c128 : i8
  %5 = arith.extsi %flipped : i8 to i32
  return
}

// -----

func.func @integer_casts(%x: f32, %i: i64, %n: i64 {mp.range = [0, 5000000000]}, %word: i32) {
  // expected-warning@+2 {{arith.fptosi can overflow i8: the value has no known bound [cast-overflow]}}
  // expected-note@+1 {{cure}}
  %0 = arith.fptosi %x : f32 to i8
  %low = arith.constant 0.0 : f32
  %high = arith.constant 255.0 : f32
  %above = arith.maximumf %x, %low : f32
  %clamped = arith.minimumf %above, %high : f32
  %1 = arith.fptoui %clamped : f32 to i8
  // expected-warning@+2 {{arith.fptosi can overflow i8: the value is only known to be in [0, 255]}}
  // expected-note@+1 {{cure}}
  %2 = arith.fptosi %clamped : f32 to i8
  %wide = arith.fptosi %clamped : f32 to i32
  %3 = arith.trunci %wide : i32 to i8
  %4 = arith.fptosi %x : f32 to i32
  %5 = arith.trunci %i : i64 to i32
  // expected-warning@+2 {{arith.trunci can overflow i32: the value ranges over [0, 5000000000]}}
  // expected-note@+1 {{cure}}
  %6 = arith.trunci %n : i64 to i32
  %c8 = arith.constant 8 : i32
  %byte = arith.shrui %word, %c8 : i32
  %7 = arith.trunci %byte : i32 to i8
  return
}

// -----

func.func @rounding(%x: f64, %h: f16, %a: tensor<4x4xf32>) -> f32 {
  %once = arith.truncf %x : f64 to f32
  // expected-warning@+2 {{the value is rounded from f64 to f32, and then to bf16, which can miss the nearest bf16 [double-rounding]}}
  // expected-note@+1 {{cure: round from f64 to bf16 in one step}}
  %0 = arith.truncf %once : f32 to bf16
  %needed = arith.truncf %x : f64 to f32
  %1 = arith.truncf %needed : f32 to bf16
  %wide = arith.extf %h : f16 to f64
  %exact = arith.truncf %wide : f64 to f32
  %2 = arith.truncf %exact : f32 to bf16
  %narrow = mp.matmul %a, %a acc f32 : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xbf16>
  // expected-warning@+2 {{rounded from f32 to bf16, and then to f16}}
  // expected-note@+1 {{cure}}
  %3 = mp.cast %narrow rounding nearest_even : tensor<4x4xbf16> -> tensor<4x4xf16>
  %sums = mp.matmul %a, %a acc f32 : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
  %4 = mp.cast %sums rounding nearest_even : tensor<4x4xf32> -> tensor<4x4xf16>
  return %needed : f32
}

// -----

func.func @epsilon(%v: f16, %w: f32, %x: tensor<4xf32>) {
  %tiny = arith.constant 1.0e-12 : f32
  %lost = arith.truncf %tiny : f32 to f16
  // expected-warning@+2 {{the epsilon 1e-12 is zero in f16}}
  // expected-note@+1 {{cure}}
  %floor = arith.maximumf %v, %lost : f16
  %0 = arith.divf %v, %floor : f16
  %kept = arith.addf %w, %tiny : f32
  %1 = math.rsqrt %kept : f32
  // expected-warning@+2 {{the epsilon 1e-12 is zero in f16}}
  // expected-note@+1 {{cure}}
  %padded = arith.addf %w, %tiny : f32
  %late = arith.truncf %padded : f32 to f16
  %2 = math.log %late : f16
  %root = math.sqrt %kept : f32
  %enough = arith.truncf %root : f32 to f16
  %3 = arith.divf %v, %enough : f16
  %zero = arith.constant 0.0 : f32
  %clamped = arith.maximumf %w, %zero : f32
  %4 = math.rsqrt %clamped : f32
  // expected-warning@+2 {{the epsilon is zero in f32}}
  // expected-note@+1 {{cure: use at least 1.2e-38}}
  %5 = mp.rms_norm %x axis 0 epsilon 0.0 acc f32 : tensor<4xf32> -> tensor<4xf32>
  %none = arith.constant 0.0 : f64
  // expected-warning@+2 {{the epsilon is zero in f32}}
  // expected-note@+1 {{cure}}
  %6 = mp.rms_norm %x axis 0 epsilon %none acc f32 : tensor<4xf32> -> tensor<4xf32>
  %unknown = arith.extf %w : f32 to f64
  %7 = mp.rms_norm %x axis 0 epsilon %unknown acc f32 : tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @optimizer(%tables: memref<?xf32>, %m: memref<?xf32>, %grad: tensor<?x?xf32>, %d: index,
                     %layout: tensor<?x3xi64>, %features: tensor<?xi64>, %ids: tensor<?xi32>, %lr: f64) {
  %epsilon = arith.constant 1.0e-50 : f64
  // expected-warning@+2 {{the epsilon 1e-50 is zero in f32}}
  // expected-note@+1 {{cure}}
  mp.embedding_bag_update %tables, %grad max_width %d
      optimizer adagrad(%lr, %epsilon) state(%m : memref<?xf32>)
      bags(%layout, %features, %ids, %ids : tensor<?x3xi64>, tensor<?xi64>, tensor<?xi32>, tensor<?xi32>)
      pooling sum bounds error index i32 acc f32 : memref<?xf32>, tensor<?x?xf32>
  return
}

// -----

func.func @offsets(%table: memref<?xf32>, %small: memref<655360xf32>, %any: i32,
                   %fits: i32 {mp.range = [0, 32767]}, %over: i32 {mp.range = [0, 32768]},
                   %column: i32 {mp.range = [0, 65536]}, %long: i64) {
  %width = arith.constant 65536 : i32
  %a = arith.muli %fits, %width : i32
  %ia = arith.index_cast %a : i32 to index
  %0 = memref.load %table[%ia] : memref<?xf32>
  // expected-warning@+2 {{arith.muli computes an offset that can wrap in i32: it ranges over [0, 2147483648] [offset-wrap]}}
  // expected-note@+1 {{cure}}
  %b = arith.muli %over, %width : i32
  %ib = arith.index_cast %b : i32 to index
  memref.store %0, %table[%ib] : memref<?xf32>
  // expected-warning@+2 {{arith.addi computes an offset that can wrap in i32}}
  // expected-note@+1 {{cure}}
  %c = arith.addi %a, %column : i32
  %ic = arith.index_cast %c : i32 to index
  %1 = memref.load %table[%ic] : memref<?xf32>
  // expected-warning@+2 {{arith.trunci computes an offset that can wrap in i32}}
  // expected-note@+1 {{cure}}
  %d = arith.trunci %long : i64 to i32
  %id = arith.index_cast %d : i32 to index
  %2 = memref.load %table[%id] : memref<?xf32>

  // No valid position in a small table wraps, nor does the next one after any.
  %e = arith.muli %any, %width : i32
  %ie = arith.index_cast %e : i32 to index
  %3 = memref.load %small[%ie] : memref<655360xf32>
  %one = arith.constant 1 : i32
  %next = arith.addi %any, %one : i32
  %inext = arith.index_cast %next : i32 to index
  %4 = memref.load %table[%inext] : memref<?xf32>
  %hash = arith.remui %e, %column : i32
  %ihash = arith.index_castui %hash : i32 to index
  %5 = memref.load %table[%ihash] : memref<?xf32>

  %rows = arith.constant 1000 : i32
  %isValid = arith.cmpi ult, %any, %rows : i32
  cf.assert %isValid, "no such row"
  %f = arith.muli %any, %width : i32
  %if = arith.index_cast %f : i32 to index
  %6 = memref.load %table[%if] : memref<?xf32>
  return
}
