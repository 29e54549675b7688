// The sizes of a result are found without computing it.

// RUN: mp-opt %s --resolve-ranked-shaped-type-result-dims --canonicalize --cse \
// RUN:   | FileCheck %s --implicit-check-not mp.matmul --implicit-check-not mp.linear \
// RUN:       --implicit-check-not mp.unpack_weights

!matrix = tensor<?x?xf32>

// CHECK-LABEL: @matmul
// CHECK-DAG: %[[M:.*]] = tensor.dim %arg0, %c0
// CHECK-DAG: %[[N:.*]] = tensor.dim %arg1, %c1
// CHECK-DAG: %[[MT:.*]] = tensor.dim %arg0, %c1
// CHECK-DAG: %[[NT:.*]] = tensor.dim %arg1, %c0
// CHECK: return %[[M]], %[[N]], %[[MT]], %[[NT]]
func.func @matmul(%a: !matrix, %b: !matrix) -> (index, index, index, index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %plain = mp.matmul %a, %b acc f32 : !matrix, !matrix -> !matrix
  %flipped = mp.matmul %a, %b acc f32 transpose_a transpose_b : !matrix, !matrix -> !matrix
  %0 = tensor.dim %plain, %c0 : !matrix
  %1 = tensor.dim %plain, %c1 : !matrix
  %2 = tensor.dim %flipped, %c0 : !matrix
  %3 = tensor.dim %flipped, %c1 : !matrix
  return %0, %1, %2, %3 : index, index, index, index
}

// CHECK-LABEL: @matmul_vector
// CHECK-DAG: %[[M:.*]] = tensor.dim %arg0, %c0
// CHECK-DAG: %[[N:.*]] = tensor.dim %arg0, %c1
// CHECK: return %[[M]], %[[N]]
func.func @matmul_vector(%a: !matrix, %v: tensor<?xf32>) -> (index, index) {
  %c0 = arith.constant 0 : index
  %column = mp.matmul %a, %v acc f32 : !matrix, tensor<?xf32> -> tensor<?xf32>
  %row = mp.matmul %v, %a acc f32 : tensor<?xf32>, !matrix -> tensor<?xf32>
  %0 = tensor.dim %column, %c0 : tensor<?xf32>
  %1 = tensor.dim %row, %c0 : tensor<?xf32>
  return %0, %1 : index, index
}

// A batch size that only one operand has, one against 1, one against a static
// size, and one of two dynamic sizes. The last is no maximum: 1 and 0 give 0.
// CHECK-LABEL: @matmul_batch
// CHECK-DAG: %[[A0:.*]] = tensor.dim %arg0, %c0
// CHECK-DAG: %[[B0:.*]] = tensor.dim %arg1, %c0
// CHECK-DAG: %[[A3:.*]] = tensor.dim %arg0, %c3
// CHECK-DAG: %[[B2:.*]] = tensor.dim %arg1, %c2
// CHECK-DAG: %[[IS_ONE:.*]] = arith.cmpi eq, %[[A3]], %c1
// CHECK-DAG: %[[EITHER:.*]] = arith.select %[[IS_ONE]], %[[B2]], %[[A3]]
// CHECK: return %[[A0]], %[[B0]], %c7, %[[EITHER]]
!batches = tensor<?x?x?x?x4x4xf32>
func.func @matmul_batch(%a: tensor<?x1x?x?x4x4xf32>, %b: tensor<?x7x?x4x4xf32>)
    -> (index, index, index, index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c = mp.matmul %a, %b acc f32 : tensor<?x1x?x?x4x4xf32>, tensor<?x7x?x4x4xf32> -> !batches
  %0 = tensor.dim %c, %c0 : !batches
  %1 = tensor.dim %c, %c1 : !batches
  %2 = tensor.dim %c, %c2 : !batches
  %3 = tensor.dim %c, %c3 : !batches
  return %0, %1, %2, %3 : index, index, index, index
}

!weights = !mp.packed<?x8xf16, panel16_v1>

// CHECK-LABEL: @linear
// CHECK-DAG: %[[M:.*]] = tensor.dim %arg0, %c0
// CHECK-DAG: %[[N:.*]] = mp.packed_dim %arg1, 0
// CHECK: return %[[M]], %[[N]]
func.func @linear(%x: !matrix, %w: !weights) -> (index, index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %y = mp.linear %x, %w acc f32 : !matrix, !weights -> !matrix
  %0 = tensor.dim %y, %c0 : !matrix
  %1 = tensor.dim %y, %c1 : !matrix
  return %0, %1 : index, index
}

// CHECK-LABEL: @unpack_weights
// CHECK: %[[N:.*]] = mp.packed_dim %arg0, 0
// CHECK: return %[[N]], %c8
func.func @unpack_weights(%w: !weights) -> (index, index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %u = mp.unpack_weights %w : !weights -> tensor<?x?xf16>
  %0 = tensor.dim %u, %c0 : tensor<?x?xf16>
  %1 = tensor.dim %u, %c1 : tensor<?x?xf16>
  return %0, %1 : index, index
}

// CHECK-LABEL: @lookup_weights
// CHECK: %[[COUNT:.*]] = tensor.dim %arg1
// CHECK: return %[[COUNT]], %c8
func.func @lookup_weights(%w: !weights, %ids: tensor<?xi64>) -> (index, index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %e = mp.lookup_weights %w, %ids index i64 : !weights, tensor<?xi64> -> !matrix
  %0 = tensor.dim %e, %c0 : !matrix
  %1 = tensor.dim %e, %c1 : !matrix
  return %0, %1 : index, index
}

// CHECK-LABEL: @attention(
// CHECK-SAME:    %[[Q:[^:]+]]: tensor<?x8xf32>, %[[CACHE:[^:]+]]: memref<?x?xf32>, %[[N:[^:]+]]: index
// CHECK-DAG:     %[[L:.+]] = tensor.dim %[[Q]], %c0
// CHECK-DAG:     %[[E:.+]] = memref.dim %[[CACHE]], %c1
// CHECK:         return %{{.+}}, %[[E]], %{{.+}}, %[[N]]
func.func @attention(%q: tensor<?x8xf32>, %cache: memref<?x?xf32>, %n: index)
    -> (index, index, index, index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %k = mp.read_slice %cache axis 0 length %n : memref<?x?xf32> -> tensor<?x?xf32>
  %y, %lse = mp.attention %q, %k, %k acc f32
      : tensor<?x8xf32>, tensor<?x?xf32>, tensor<?x?xf32> -> tensor<?x?xf32>, tensor<?xf32>
  %d:3 = mp.attention_grad %y, %q, %k, %k acc f32
      : tensor<?x?xf32>, tensor<?x8xf32>, tensor<?x?xf32>, tensor<?x?xf32>
      -> tensor<?x8xf32>, tensor<?x?xf32>, tensor<?x?xf32>
  %0 = tensor.dim %y, %c0 : tensor<?x?xf32>
  %1 = tensor.dim %y, %c1 : tensor<?x?xf32>
  %2 = tensor.dim %lse, %c0 : tensor<?xf32>
  %3 = tensor.dim %d#1, %c0 : tensor<?x?xf32>
  return %0, %1, %2, %3 : index, index, index, index
}
