// RUN: mp-opt %s --mp-to-linalg --cse | FileCheck %s --implicit-check-not=linalg.transpose

!heads = tensor<2x8x4xf32>
!tokens = tensor<8x2x4xf32>

// Tiles are read and written where the transposes would put them.
// CHECK-LABEL: @tokens_first(
// CHECK-SAME:    %[[Q:[^:]+]]: tensor<8x2x4xf32>
// CHECK:       %[[Y:.+]] = scf.forall {{.*}} shared_outs(%[[OUT:[^ ]+]] = {{.*}} -> (tensor<8x2x4xf32>)
// CHECK:         tensor.extract_slice %[[Q]][0, %[[HEAD:[^,]+]], 0] [8, 1, 4]
// CHECK:         tensor.parallel_insert_slice %{{.+}} into %[[OUT]][0, %[[HEAD]], 0] [8, 1, 4]
// CHECK:       return %[[Y]]
func.func @tokens_first(%q: !tokens, %k: !heads, %v: !heads) -> !tokens {
  %0 = tensor.empty() : !heads
  %1 = linalg.transpose ins(%q : !tokens) outs(%0 : !heads) permutation = [1, 0, 2]
  %2 = mp.attention %1, %k, %v acc f32 : !heads, !heads, !heads -> !heads
  %3 = tensor.empty() : !tokens
  %4 = linalg.transpose ins(%2 : !heads) outs(%3 : !tokens) permutation = [1, 0, 2]
  return %4 : !tokens
}
