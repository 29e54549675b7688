// RUN: mp-opt %s --mp-to-linalg | FileCheck %s --implicit-check-not='= mp.'
// RUN: mp-opt %s --mp-to-linalg=tile-attention=false \
// RUN:   | FileCheck %s --check-prefix=WHOLE --implicit-check-not=scf.forall
// RUN: mp-opt %s --mp-decompose | FileCheck %s --check-prefix=DECOMPOSED \
// RUN:   --implicit-check-not='= mp.'

!q = tensor<8x?x64xbf16>
!k = tensor<2x?x64xbf16>

// CHECK-LABEL: @causal(
// CHECK-SAME:    %[[Q:[^:]+]]: tensor<8x?x64xbf16>, %[[K:[^:]+]]: tensor<2x?x64xbf16>, %[[V:[^:]+]]:
// CHECK:       cf.assert {{.+}} "mp.attention: dimension 1 of argument 2 must equal dimension 1 of argument 1"
// CHECK:       scf.forall
// CHECK:         %[[END:.+]] = arith.minsi %{{.+}}, %dim
// CHECK:         scf.for %[[J:.+]] = %{{.+}} to %[[END]] step %c512
// The four heads that share a head of keys are in one tile.
// CHECK:           tensor.extract_slice %[[Q]]{{.+}} to tensor<4x?x64xbf16>
// CHECK:           tensor.extract_slice %[[K]][%{{.+}}, %[[J]], 0] {{.+}} to tensor<1x?x64xbf16>
// CHECK-NOT:       arith.truncf
// CHECK:           math.exp
// CHECK-NOT:       arith.truncf
// CHECK:           tensor.extract_slice %[[V]][%{{.+}}, %[[J]], 0]
// CHECK-NOT:       arith.truncf
// Rows are redone only if the first is not finite.
// CHECK:           arith.cmpf olt
// CHECK:           %[[ROWS:.+]] = arith.select %{{.+}}, %c0
// CHECK:           scf.forall (%{{.+}}) in (%[[ROWS]])
// CHECK:           bufferization.materialize_in_destination
// CHECK:           scf.yield
// CHECK:         arith.divf
// CHECK:         arith.truncf %{{.+}} : f32 to bf16
// CHECK:         tensor.parallel_insert_slice

// WHOLE-LABEL: @causal(
// WHOLE:         math.exp

// DECOMPOSED-LABEL: @causal(
// DECOMPOSED:         mp.matmul {{.+}} acc f32 transpose_b {{.+}} -> tensor<8x?x?xf32>
// DECOMPOSED:         arith.maxnumf
// DECOMPOSED:         math.exp
// DECOMPOSED:         arith.select {{.+}} : bf16
// DECOMPOSED:         mp.matmul {{.+}} acc f32 : tensor<8x?x?xf32>, {{.+}} -> tensor<8x?x64xf32>
// DECOMPOSED:         linalg.generic
// DECOMPOSED:           scf.for
func.func @causal(%q: !q, %k: !k, %v: !k) -> !q {
  %y = mp.attention %q, %k, %v causal acc f32 : !q, !k, !k -> !q
  return %y : !q
}

// CHECK-LABEL: @gradient(
// CHECK-NOT:     scf.forall
// DECOMPOSED-LABEL: @gradient(
// DECOMPOSED-COUNT-5: mp.matmul
func.func @gradient(%dy: !q, %q: !q, %k: !k, %v: !k) -> (!q, !k, !k) {
  %0:3 = mp.attention_grad %dy, %q, %k, %v acc f32 : !q, !q, !k, !k -> !q, !k, !k
  return %0#0, %0#1, %0#2 : !q, !k, !k
}

// One query sees all that is left of the cache, so nothing needs repair.
// DECOMPOSED-LABEL: @decode(
// DECOMPOSED-SAME:    %{{[^:]+}}: {{[^%]+}}%[[CACHE:[^:]+]]:
// DECOMPOSED:         %[[K:.+]] = tensor.extract_slice %[[CACHE]][0, 0] [%[[END:.+]], 64]
// DECOMPOSED:         %[[V:.+]] = tensor.extract_slice %[[CACHE]][0, 0] [%[[END]], 64]
// DECOMPOSED:         mp.matmul %{{.+}}, %[[K]] acc
// DECOMPOSED:         mp.matmul %{{.+}}, %[[V]] acc
// DECOMPOSED-NOT:     scf.for
// CHECK-LABEL: @decode(
!one = tensor<1x64xf32>
!cache = tensor<4096x64xf32>
func.func @decode(%q: !one, %cache: !cache, %at: index) -> !one {
  %y = mp.attention %q, %cache, %cache causal offset %at acc f32 : !one, !cache, !cache -> !one
  return %y : !one
}

// A GPU would have to wait for a size that comes from a tensor.
// DECOMPOSED-LABEL: @position_in_a_tensor(
// DECOMPOSED-NOT:     tensor.extract_slice
// DECOMPOSED-COUNT-2: mp.matmul {{.+}} tensor<4096x64xf32> ->
// DECOMPOSED:         scf.for
func.func @position_in_a_tensor(%q: !one, %cache: !cache, %position: tensor<index>) -> !one {
  %at = tensor.extract %position[] : tensor<index>
  %y = mp.attention %q, %cache, %cache causal offset %at acc f32 : !one, !cache, !cache -> !one
  return %y : !one
}
