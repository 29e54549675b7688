// RUN: mp-opt %s --mp-raise-from-linalg -o %t.once
// RUN: FileCheck %s --check-prefixes=CHECK,WRAP < %t.once
// RUN: mp-opt %t.once --mp-raise-from-linalg | diff - %t.once
// RUN: mp-opt %s --mp-raise-from-linalg=refuse-overflow | FileCheck %s --check-prefixes=CHECK,REFUSE

!h = tensor<8x8xf16>
!f = tensor<8x8xf32>
!q = tensor<8x8xi8>
!i = tensor<8x8xi32>
#a = affine_map<(m, n, k) -> (m, k)>
#b = affine_map<(m, n, k) -> (k, n)>
#c = affine_map<(m, n, k) -> (m, n)>

// CHECK-LABEL: @around
// CHECK-NEXT: %[[C:.*]] = mp.matmul %arg0, %arg1 acc f32 transpose_b : {{.*}} -> tensor<8x8xf16>
// CHECK-NEXT: return %[[C]]
func.func @around(%a: !h, %b: !h) -> !h {
  %zeros = arith.constant dense<0.0> : !f
  %x = arith.extf %a : !h to !f
  %t = linalg.transpose ins(%b : !h) outs(%a : !h) permutation = [1, 0]
  %y = linalg.copy ins(%t : !h) outs(%zeros : !f) -> !f
  %c = linalg.matmul ins(%x, %y : !f, !f) outs(%zeros : !f) -> !f
  %0 = arith.truncf %c : !f to !h
  return %0 : !h
}

// CHECK-LABEL: @bias_first
// CHECK-NEXT: mp.matmul %arg0, %arg0, %arg1 acc f32 : {{.*}} -> tensor<8x8xf32>
func.func @bias_first(%a: !h, %bias: tensor<8xf16>, %dest: !f) -> !f {
  %wide = arith.extf %bias : tensor<8xf16> to tensor<8xf32>
  %rows = linalg.broadcast ins(%wide : tensor<8xf32>) outs(%dest : !f) dimensions = [0]
  %0 = linalg.matmul ins(%a, %a : !h, !h) outs(%rows : !f) -> !f
  return %0 : !f
}

// CHECK-LABEL: @roundings_stay
// CHECK-NEXT: mp.matmul %arg0, %arg0 acc f32 : {{.*}} -> tensor<8x8xf16>
// CHECK-NEXT: arith.addf
// CHECK-NEXT: mp.matmul %arg0, %arg0 acc f32 : {{.*}} -> tensor<8x8xf32>
// CHECK-NEXT: arith.truncf %{{.*}} toward_zero
// CHECK-COUNT-2: mp.cast %arg1 rounding nearest_even
// CHECK-NEXT: mp.matmul %{{.*}} acc f16
func.func @roundings_stay(%a: !h, %wide: !f) -> (!h, !h, !h) {
  %zeros = arith.constant dense<0.0> : !f
  %halves = arith.constant dense<0.0> : !h
  %c = linalg.matmul ins(%a, %a : !h, !h) outs(%zeros : !f) -> !f
  %rounded = arith.truncf %c : !f to !h
  %0 = arith.addf %rounded, %a : !h
  %d = linalg.matmul ins(%a, %a : !h, !h) outs(%zeros : !f) -> !f
  %1 = arith.truncf %d toward_zero : !f to !h
  %2 = linalg.matmul ins(%wide, %wide : !f, !f) outs(%halves : !h) -> !h
  return %0, %1, %2 : !h, !h, !h
}

// CHECK-LABEL: @left_alone
// CHECK-NOT: mp.
// CHECK: return
func.func @left_alone(%a: !h, %f: !f, %i: !i) -> (!h, !f, !i) {
  %0 = linalg.matmul ins(%a, %a : !h, !h) outs(%a : !h) -> !h
  %1 = linalg.generic {indexing_maps = [#a, #b, #c],
                       iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %a : !h, !h) outs(%f : !f) {
  ^bb0(%x: f16, %y: f16, %sum: f32):
    %rounded = arith.mulf %x, %y : f16
    %term = arith.extf %rounded : f16 to f32
    %next = arith.addf %sum, %term : f32
    linalg.yield %next : f32
  } -> !f
  %2 = linalg.matmul ins(%i, %i : !i, !i) outs(%i : !i) -> !i
  return %0, %1, %2 : !h, !f, !i
}

// CHECK-LABEL: @zero_points
// CHECK: %[[ZA:.*]] = arith.constant -3 : i8
// CHECK: %[[C:.*]] = mp.quantized_matmul %arg0, %arg0 acc i32
// CHECK-SAME: a_zero_point(%[[ZA]] : i8) b_zero_point(%arg1 : i8)
// CHECK-NEXT: return %[[C]]
func.func @zero_points(%a: !q, %z: i8) -> !i {
  %zeros = arith.constant dense<0> : !i
  %za = arith.constant -3 : i32
  %zb = arith.extsi %z : i8 to i32
  %0 = linalg.quantized_matmul ins(%a, %a, %za, %zb : !q, !q, i32, i32) outs(%zeros : !i) -> !i
  return %0 : !i
}

// CHECK-LABEL: @dynamic_depth
// WRAP: mp.quantized_matmul %arg0, %arg1 acc i64 unsigned_a unsigned_b
// WRAP: arith.trunci
// REFUSE: mp.quantized_matmul %arg0, %arg1 acc i32 unsigned_a unsigned_b
func.func @dynamic_depth(%a: tensor<8x?xi8>, %b: tensor<?x8xi8>) -> !i {
  %zeros = arith.constant dense<0> : !i
  %0 = linalg.matmul {cast = #linalg.type_fn<cast_unsigned>}
      ins(%a, %b : tensor<8x?xi8>, tensor<?x8xi8>) outs(%zeros : !i) -> !i
  return %0 : !i
}
