// Each constraint that the types leave open becomes one guard, and no other does.

// RUN: mp-opt %s --mp-to-linalg | FileCheck %s --implicit-check-not=cf.assert

!m = tensor<?x?xf32>
!v = tensor<?xf32>
!h = tensor<?x?x?xf32>

// CHECK-LABEL: @static(
func.func @static(%a: tensor<2x3xf32>, %b: tensor<3x4xf32>) -> !m {
  %c = mp.matmul %a, %b acc f32 : tensor<2x3xf32>, tensor<3x4xf32> -> !m
  return %c : !m
}

// The verifier learns that N is 4 from the bias, but a guard must still check it.
// CHECK-LABEL: @learned(
// CHECK: cf.assert {{.*}} "mp.matmul: dimension 0 of argument 2 must equal dimension 1 of argument 1"
// CHECK: cf.assert {{.*}} "mp.matmul: the operands must give the result its declared shape [2, 4]"
func.func @learned(%a: tensor<2x3xf32>, %b: tensor<3x?xf32>, %bias: tensor<4xf32>) -> tensor<2x4xf32> {
  %c = mp.matmul %a, %b, %bias acc f32 : tensor<2x3xf32>, tensor<3x?xf32>, tensor<4xf32> -> tensor<2x4xf32>
  return %c : tensor<2x4xf32>
}

// CHECK-LABEL: @norm(
// CHECK: cf.assert {{.*}} "mp.layer_norm: dimension 0 of 'bias' must equal dimension 1 of 'x'"
// CHECK: cf.assert {{.*}} "mp.layer_norm: dimension 1 of 'bias' must equal dimension 2 of 'x'"
// CHECK: cf.assert {{.*}} "mp.layer_norm: dimension 0 of 'flat' must equal the product of dimensions 1 to 2 of 'x'"
// CHECK: cf.assert {{.*}} "mp.layer_norm: 'eps' must be 0, or positive and finite in f32"
func.func @norm(%x: !h {mp.name = "x"}, %g: !v {mp.name = "flat"}, %b: !m {mp.name = "bias"},
                %eps: f64 {mp.name = "eps"}) -> !h {
  %y:3 = mp.layer_norm %x weight %g bias %b axis 1 epsilon %eps acc f32 : !h, !v, !m -> !h, !v, !v
  return %y#0 : !h
}

// CHECK-LABEL: @attention(
// CHECK: cf.assert {{.*}} "mp.attention: dimension 2 of 'k' must equal dimension 2 of 'q'"
// CHECK: cf.assert {{.*}} "mp.attention: dimension 0 of 'v' must equal dimension 0 of 'k'"
// CHECK: cf.assert {{.*}} "mp.attention: dimension 1 of 'v' must equal dimension 1 of 'k'"
// CHECK: cf.assert {{.*}} "mp.attention: dimension 0 of 'q' must be a multiple of dimension 0 of 'k'"
// CHECK: cf.assert {{.*}} "mp.attention: dimension 0 of 'mask' must equal dimension 1 of 'q', or 1"
// CHECK: cf.assert {{.*}} "mp.attention: dimension 1 of 'mask' must equal dimension 1 of 'k'"
// CHECK: cf.assert {{.*}} "mp.attention: 'scale' must be finite in f32"
func.func @attention(%q: !h {mp.name = "q"}, %k: !h {mp.name = "k"}, %v: !h {mp.name = "v"},
                     %m: !m {mp.name = "mask"}, %s: f64 {mp.name = "scale"}) -> !h {
  %y = mp.attention %q, %k, %v mask %m scale %s acc f32 : !h, !h, !h, !m -> !h
  return %y : !h
}

// CHECK-LABEL: @quantize(
// CHECK: cf.assert {{.*}} "mp.quantize: dimension 0 of argument 1 must equal dimension 1 of argument 0"
// CHECK: cf.assert {{.*}} "mp.quantize: argument 1 must be finite and not 0 in f32"
func.func @quantize(%x: !m, %s: !v) -> tensor<?x?xi8> {
  %q = mp.quantize %x scale(%s : !v) axis 1 : !m -> tensor<?x?xi8>
  return %q : tensor<?x?xi8>
}

// CHECK-LABEL: @read_slice(
// CHECK: cf.assert {{.*}} "mp.read_slice: a slice of ? from 0 on lies outside the ? of dimension 0 of argument 0"
// CHECK: cf.assert {{.*}} "mp.read_slice: the operands must give the result its declared shape [3, ?]"
func.func @read_slice(%cache: memref<?x?xf32>, %n: index) -> tensor<3x?xf32> {
  %x = mp.read_slice %cache axis 0 length %n : memref<?x?xf32> -> tensor<3x?xf32>
  return %x : tensor<3x?xf32>
}

// Sizes are checked before any contents are read.
// CHECK-LABEL: @bags(
// CHECK: cf.assert {{.*}} "mp.embedding_bag: the layout must have 3 columns, but has ?"
// CHECK: cf.assert {{.*}} "mp.embedding_bag: there must be at least one feature"
// CHECK: cf.assert {{.*}} "mp.embedding_bag: the number of offsets must be 1 more than a multiple of the ? feature(s), but is ?"
// CHECK: cf.assert {{.*}} "mp.embedding_bag: there must be a weight for each of the ? indices, but there are ?"
// CHECK: cf.assert {{.*}} "mp.embedding_bag: the operands must give the result its declared shape [?, 8]"
// CHECK: scf.for
// CHECK-COUNT-5: cf.assert
!l = tensor<?x?xi64>
!i = tensor<?xi64>
func.func @bags(%t: !v, %w: !v, %n: index, %l: !l, %f: !i, %i: !i, %o: !i) -> tensor<?x8xf32> {
  %r = mp.embedding_bag %t columns %n bags(%l, %f, %i, %o : !l, !i, !i, !i) weights(%w : !v)
      pooling sum bounds none index i64 acc f32 : !v -> tensor<?x8xf32>
  return %r : tensor<?x8xf32>
}
