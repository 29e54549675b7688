// RUN: mp-opt %s --mp-widen-accumulators -o %t.once
// RUN: FileCheck %s < %t.once
// RUN: mp-opt %t.once --mp-widen-accumulators | diff - %t.once

!h = tensor<?x?xf16>
!b = tensor<?x?xbf16>
!f = tensor<?x?xf32>
#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>

// CHECK-LABEL: @own_ops
// CHECK: mp.matmul {{.*}} acc f32 {{.*}} -> tensor<?x?xf16>
// CHECK: mp.linear {{.*}} acc f32 {{.*}} -> tensor<?x?xbf16>
// CHECK: mp.matmul {{.*}} acc f64
func.func @own_ops(%h: !h, %b: !b, %w: !mp.packed<?x?xbf16, panel16_v1>) -> (!h, !b, !h) {
  %0 = mp.matmul %h, %h acc f16 : !h, !h -> !h
  %1 = mp.linear %b, %w acc bf16 : !b, !mp.packed<?x?xbf16, panel16_v1> -> !b
  %2 = mp.matmul %h, %h acc f64 : !h, !h -> !h
  return %0, %1, %2 : !h, !b, !h
}

// CHECK-LABEL: @bags
// CHECK: mp.embedding_bag {{.*}} acc f32 {{.*}} -> tensor<?x?xf16>
// CHECK: %[[SUMS:[a-z]+]] = mp.embedding_bag_rows_grad {{.*}} acc f32 {{.*}}, tensor<?x?xf32>
// CHECK: mp.cast %[[SUMS]] rounding nearest_even : tensor<?x?xf32> -> tensor<?x?xf16>
func.func @bags(%t: tensor<?xf16>, %g: !h, %l: tensor<?x3xi64>, %i: tensor<?xi64>, %d: index)
    -> (!h, !h) {
  %y = mp.embedding_bag %t columns %d
      bags(%l, %i, %i, %i : tensor<?x3xi64>, tensor<?xi64>, tensor<?xi64>, tensor<?xi64>)
      pooling sum bounds error index i64 acc f16 : tensor<?xf16> -> !h
  %n, %rows, %sums = mp.embedding_bag_rows_grad %g max_width %d
      bags(%l, %i, %i, %i : tensor<?x3xi64>, tensor<?xi64>, tensor<?xi64>, tensor<?xi64>)
      pooling sum bounds error index i64 acc f16 : !h -> tensor<?x2xi64>, !h
  return %y, %sums : !h, !h
}

// CHECK-LABEL: @named
// CHECK: %[[ZEROS:.*]] = linalg.fill ins(%{{.*}} : f32)
// CHECK: %[[SUM:.*]] = linalg.matmul ins(%arg0, %arg0 : {{.*}}) outs(%[[ZEROS]] : tensor<?x?xf32>)
// CHECK: %[[ROUNDED:.*]] = linalg.generic {{.*}} ins(%[[SUM]]
// CHECK: arith.truncf %{{.*}} : f32 to bf16
// CHECK: return %[[ROUNDED]]
func.func @named(%b: !b) -> !b {
  %zero = arith.constant 0.0 : bf16
  %zeros = linalg.fill ins(%zero : bf16) outs(%b : !b) -> !b
  %0 = linalg.matmul ins(%b, %b : !b, !b) outs(%zeros : !b) -> !b
  return %0 : !b
}

// CHECK-LABEL: @rounded_operands
// CHECK: "reduction"
// CHECK-COUNT-2: arith.truncf %{{.*}} : f32 to f16
// CHECK-COUNT-2: arith.extf
// CHECK-NEXT: arith.mulf {{.*}} : f32
// CHECK-NEXT: arith.addf {{.*}} : f32
func.func @rounded_operands(%f: !f, %h: !h) -> !h {
  %0 = linalg.matmul ins(%f, %f : !f, !f) outs(%h : !h) -> !h
  return %0 : !h
}

// CHECK-LABEL: @buffers
// CHECK: %[[WIDE:.*]] = memref.alloc({{.*}}) : memref<?xf32>
// CHECK: ins(%arg1 : memref<?xf16>) outs(%[[WIDE]]
// CHECK: linalg.conv_1d {{.*}} outs(%[[WIDE]]
// CHECK: ins(%[[WIDE]] : memref<?xf32>) outs(%arg1
// CHECK: memref.dealloc %[[WIDE]]
func.func @buffers(%x: memref<?xf16>, %y: memref<?xf16>) {
  linalg.conv_1d ins(%x, %x : memref<?xf16>, memref<?xf16>) outs(%y : memref<?xf16>)
  return
}

// CHECK-LABEL: @softmax
// CHECK: linalg.softmax dimension(1) ins(%{{.*}} : tensor<?x?xf32>) {{.*}} -> tensor<?x?xf32>
// CHECK: arith.truncf
func.func @softmax(%h: !h) -> !h {
  %0 = linalg.softmax dimension(1) ins(%h : !h) outs(%h : !h) -> !h
  return %0 : !h
}

// CHECK-LABEL: @sum_beside_maximum
// CHECK: outs(%{{.*}}, %arg1 : tensor<?xf32>, tensor<?xf16>)
// CHECK: arith.addf {{.*}} : f32
// CHECK: arith.maximumf {{.*}} : f16
func.func @sum_beside_maximum(%h: !h, %v: tensor<?xf16>) -> (tensor<?xf16>, tensor<?xf16>) {
  %0:2 = linalg.generic {indexing_maps = [#all, #row, #row],
                         iterator_types = ["parallel", "reduction"]}
      ins(%h : !h) outs(%v, %v : tensor<?xf16>, tensor<?xf16>) {
  ^bb0(%x: f16, %sum: f16, %max: f16):
    %more = arith.addf %x, %sum : f16
    %larger = arith.maximumf %x, %max : f16
    linalg.yield %more, %larger : f16, f16
  } -> (tensor<?xf16>, tensor<?xf16>)
  return %0#0, %0#1 : tensor<?xf16>, tensor<?xf16>
}

// CHECK-LABEL: @left_alone
// CHECK-NOT: arith.extf
// CHECK-NOT: tensor.empty
// CHECK: return
func.func @left_alone(%h: !h, %f: !f, %i: tensor<?x?xi16>, %v: tensor<?xf16>)
    -> (!f, tensor<?x?xi16>, !h, tensor<?xf16>) {
  %0 = linalg.matmul ins(%h, %h : !h, !h) outs(%f : !f) -> !f
  %1 = linalg.matmul ins(%i, %i : tensor<?x?xi16>, tensor<?x?xi16>)
      outs(%i : tensor<?x?xi16>) -> tensor<?x?xi16>
  %2 = linalg.add ins(%h, %h : !h, !h) outs(%h : !h) -> !h
  %3 = linalg.reduce ins(%h : !h) outs(%v : tensor<?xf16>) dimensions = [1] (%x: f16, %y: f16) {
    %scaled = arith.mulf %y, %x : f16
    %horner = arith.addf %scaled, %x : f16
    linalg.yield %horner : f16
  }
  return %0, %1, %2, %3 : !f, tensor<?x?xi16>, !h, tensor<?xf16>
}
