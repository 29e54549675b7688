// RUN: mp-opt %s --mp-report-ranges --split-input-file --verify-diagnostics --allow-unregistered-dialect -o /dev/null

func.func @declared(
    // expected-remark@+1 {{is in [-1, 2.5]}}
    %x: tensor<?xf16> {mp.range = [-1, 2.5]},
    // expected-remark@+1 {{is in [3, 200]}}
    %u: tensor<?xi8> {mp.range = [3, 200], mp.unsigned},
    // expected-remark@+1 {{is in [-128, 127]}}
    %i: i8,
    // expected-remark@+1 {{is in [-inf, inf] or NaN}}
    %f: f32,
    // expected-remark@+1 {{is in [-448, 448] or NaN}}
    %e: tensor<4xf8E4M3FN>)
    -> (tensor<?xf16>, tensor<?xi8> {mp.unsigned}, i8, f32, tensor<4xf8E4M3FN>) {
  return %x, %u, %i, %f, %e : tensor<?xf16>, tensor<?xi8>, i8, f32, tensor<4xf8E4M3FN>
}

// -----

func.func @constants() -> (tensor<2xf32>, tensor<3xi16>, tensor<2xf32>, tensor<2xbf16>) {
  // expected-remark@+1 {{is in [-2, 1]}}
  %0 = arith.constant dense_resource<blob> : tensor<2xf32>
  // expected-remark@+1 {{is in [-7, 300]}}
  %1 = arith.constant dense<[5, -7, 300]> : tensor<3xi16>
  // expected-remark@+1 {{is in [-inf, inf] or NaN}}
  %2 = arith.constant dense_resource<__elided__> : tensor<2xf32>
  // expected-remark@+1 {{is in [1, 1] or NaN}}
  %3 = arith.constant dense<[1.0, 0x7FC0]> : tensor<2xbf16>
  return %0, %1, %2, %3 : tensor<2xf32>, tensor<3xi16>, tensor<2xf32>, tensor<2xbf16>
}
{-# dialect_resources: {builtin: {blob: "0x040000000000803F000000C0"}} #-}

// -----

// Each result has its own row of weights: 3 * 127 * 128 would be far too much.
func.func @weights(%x: tensor<?x3xi8>, %empty: tensor<?x2xi32>) -> tensor<?x2xi32> {
  %w = arith.constant dense<[[127, 0, -1], [1, 2, 3]]> : tensor<2x3xi8>
  %new = tensor.empty() : tensor<3x2xi8>
  %t = linalg.transpose ins(%w : tensor<2x3xi8>) outs(%new : tensor<3x2xi8>) permutation = [1, 0]
  %zero = arith.constant 0 : i32
  %zeros = linalg.fill ins(%zero : i32) outs(%empty : tensor<?x2xi32>) -> tensor<?x2xi32>
  // expected-remark@+1 {{is in [-16383, 16257]}}
  %y = linalg.matmul ins(%x, %t : tensor<?x3xi8>, tensor<3x2xi8>)
      outs(%zeros : tensor<?x2xi32>) -> tensor<?x2xi32>
  return %y : tensor<?x2xi32>
}

// -----

!x = tensor<?x64xf16>
func.func @implied(%x: !x, %g: tensor<64xf16> {mp.range = [0, 2]},
                   %b: tensor<64xf16> {mp.range = [1, 1]},
                   %w: !mp.packed<9x64xf16, panel16_v1> {mp.range = [-3, 4]}, %ids: tensor<?xi32>)
    -> (!x, !x, !x, !x) {
  // expected-remark@+1 {{is in [0, 1] or NaN}}
  %p = mp.softmax %x axis -1 acc f32 : !x -> !x
  // Elements as large as 65504 may lose their variance to rounding.
  // expected-remark@+1 {{is in [-26.796875, 28.796875] or NaN}}
  %y, %mean, %variance = mp.layer_norm %x weight %g bias %b axis -1 epsilon 1.0e-5 acc f32
      : !x, tensor<64xf16>, tensor<64xf16> -> !x, tensor<?xf32>, tensor<?xf32>
  // expected-remark@+1 {{is in [-8.0078125, 8.0078125] or NaN}}
  %r = mp.rms_norm %x axis -1 epsilon 1.0e-5 acc f32 : !x -> !x
  // expected-remark@+1 {{is in [-3, 4]}}
  %e = mp.lookup_weights %w, %ids index i32 : !mp.packed<9x64xf16, panel16_v1>, tensor<?xi32> -> !x
  return %p, %y, %r, %e : !x, !x, !x, !x
}

// -----

func.func @loops(%x: tensor<100xi8>, %n: index, %start: f32 {mp.range = [1, 2]})
    -> (i32, i32, f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c100 = arith.constant 100 : index
  %zero = arith.constant 0 : i32
  // expected-remark@+1 {{is in [-12800, 12700]}}
  %bounded = scf.for %i = %c0 to %c100 step %c1 iter_args(%sum = %zero) -> i32 {
    %e = tensor.extract %x[%i] : tensor<100xi8>
    %wide = arith.extsi %e : i8 to i32
    %next = arith.addi %sum, %wide : i32
    scf.yield %next : i32
  }
  // expected-remark@+2 {{result 1 of @loops is in [-2147483648, 2147483647]}}
  // expected-remark@+1 {{result 2 of @loops is in [1, inf]}}
  %count, %power = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %zero, %p = %start)
      -> (i32, f32) {
    %one = arith.constant 1 : i32
    %next = arith.addi %sum, %one : i32
    %more = arith.mulf %p, %start : f32
    scf.yield %next, %more : i32, f32
  }
  return %bounded, %count, %power : i32, i32, f32
}

// -----

// What these loops give does not pass through their terminators.
func.func @parallel(%x: tensor<1xi8>) -> (tensor<4xi8>, i8) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %one = arith.constant 1 : i8
  %zeros = arith.constant dense<0> : tensor<4xi8>
  // expected-remark@+1 {{is in [-128, 127]}}
  %copies = scf.forall (%i) in (4) shared_outs(%out = %zeros) -> tensor<4xi8> {
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %x into %out[%i] [1] [1] : tensor<1xi8> into tensor<4xi8>
    }
  }
  // expected-remark@+1 {{is in [-128, 127]}}
  %sum = scf.parallel (%i) = (%c0) to (%c4) step (%c1) init (%one) -> i8 {
    scf.reduce(%one : i8) {
    ^bb0(%a: i8, %b: i8):
      %c = arith.addi %a, %b : i8
      scf.reduce.return %c : i8
    }
  }
  return %copies, %sum : tensor<4xi8>, i8
}

// -----

// A reduction that may have no terms may leave its destination as it is.
func.func @empty(%x: tensor<?xf32> {mp.range = [1, 2]}, %y: tensor<3xf32> {mp.range = [1, 2]})
    -> (tensor<f32>, tensor<f32>) {
  %start = arith.constant dense<-5.0> : tensor<f32>
  // expected-remark@+1 {{is in [-5, 2]}}
  %a = linalg.reduce {arith.maximumf} ins(%x : tensor<?xf32>) outs(%start : tensor<f32>)
      dimensions = [0]
  // expected-remark@+1 {{is in [1, 2]}}
  %b = linalg.reduce {arith.maximumf} ins(%y : tensor<3xf32>) outs(%start : tensor<f32>)
      dimensions = [0]
  return %a, %b : tensor<f32>, tensor<f32>
}

// -----

func.func @conditions(%i: i32, %x: f32) -> (i32, i32, f32, f32) {
  %ten = arith.constant 10 : i32
  // expected-remark@+1 {{is in [-2147483648, 2147483647]}}
  %before = arith.muli %i, %ten : i32
  %isSmall = arith.cmpi ult, %i, %ten : i32
  cf.assert %isSmall, "too large"
  // expected-remark@+1 {{is in [0, 90]}}
  %after = arith.muli %i, %ten : i32
  %six = arith.constant 6.0 : f32
  %isBelow = arith.cmpf olt, %x, %six : f32
  // expected-remark@+1 {{is in [-inf, 6]}}
  %dropsNaN = arith.select %isBelow, %x, %six : f32
  %isAbove = arith.cmpf ogt, %six, %x : f32
  // expected-remark@+1 {{is in [6, inf] or NaN}}
  %keepsNaN = arith.select %isAbove, %six, %x : f32
  return %before, %after, %dropsNaN, %keepsNaN : i32, i32, f32, f32
}

// -----

func.func @unknown(%x: i8 {mp.range = [0, 1]}, %read: memref<i8> {mp.range = [0, 1]},
                   %written: memref<i8> {mp.range = [0, 1]}, %any: i8) -> (i8, i8, i8) {
  // expected-remark@+1 {{is in [-128, 127]}}
  %y = "other.op"(%x) : (i8) -> i8
  // expected-remark@+1 {{is in [0, 1]}}
  %a = memref.load %read[] : memref<i8>
  memref.store %any, %written[] : memref<i8>
  // expected-remark@+1 {{is in [-128, 127]}}
  %b = memref.load %written[] : memref<i8>
  return %y, %a, %b : i8, i8, i8
}

// -----

func.func private @double(%x: i32) -> i32 {
  // expected-remark@+1 {{of @double is in [2, 10]}}
  %y = arith.addi %x, %x : i32
  return %y : i32
}
func.func @calls(%x: i32 {mp.range = [1, 5]}) -> i32 {
  // expected-remark@+1 {{of @calls is in [2, 10]}}
  %y = call @double(%x) : (i32) -> i32
  return %y : i32
}

// -----

!x = tensor<16x64xf16>
func.func @attention(%q: !x {mp.range = [-2, 2]}, %v: !x {mp.range = [1, 3]}, %any: !x)
    -> (!x, tensor<16xf32>, !x) {
  // expected-remark@+2 {{is in [0, 3.001953125]}}
  // expected-remark@+1 {{is in [-32.00025558, 35.52661896]}}
  %y, %lse = mp.attention %q, %q, %v causal acc f32 : !x, !x, !x -> !x, tensor<16xf32>
  // expected-remark@+1 {{is in [0, 3.001953125] or NaN}}
  %z = mp.attention %any, %q, %v acc f32 : !x, !x, !x -> !x
  return %y, %lse, %z : !x, tensor<16xf32>, !x
}

// -----

// An epsilon that may be zero bounds nothing, and any scale may overflow.
!x = tensor<4x64xf16>
func.func @run_time_numbers(%x: !x {mp.range = [0, 1]}, %small: f64 {mp.range = [1.0e-6, 1.0]},
                            %any: f64) -> (!x, !x, !x, !x) {
  // expected-remark@+1 {{is in [-8.0078125, 8.0078125]}}
  %0 = mp.rms_norm %x axis -1 epsilon %small acc f32 : !x -> !x
  // expected-remark@+1 {{is in [-inf, inf] or NaN}}
  %1 = mp.rms_norm %x axis -1 epsilon %any acc f32 : !x -> !x
  // expected-remark-re@+1 {{is in [{{[^N]+$}}}}
  %2 = mp.attention %x, %x, %x scale %small acc f32 : !x, !x, !x -> !x
  // expected-remark@+1 {{or NaN}}
  %3 = mp.attention %x, %x, %x scale %any acc f32 : !x, !x, !x -> !x
  return %0, %1, %2, %3 : !x, !x, !x, !x
}
