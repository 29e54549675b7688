// RUN: mp-opt %s --mp-to-linalg --cse | FileCheck %s

!x = tensor<8x4xf32>

// A dynamic size that turns out to be 1 is read with a stride of 0.
// CHECK-LABEL: @boolean(
// CHECK-SAME:    %[[MASK:[^:]+]]: tensor<?x8xi1>
// CHECK:       %[[IS_ONE:.+]] = arith.cmpi eq, %dim, %c1
// CHECK:       %[[STRIDE:.+]] = arith.select %[[IS_ONE]], %c0, %c1
// CHECK:       tensor.extract_slice %[[MASK]]{{.*}} [%[[STRIDE]], 1]
// CHECK:       ^bb0(%{{.+}}: f32, %[[SHOWN:.+]]: i1,
// CHECK:         %[[HIDDEN:.+]] = arith.constant 0xFF800000
// CHECK:         arith.select %[[SHOWN]], %{{.+}}, %[[HIDDEN]]
// If the first row is not finite, each row is summed again without its hidden keys.
// CHECK:       math.absf
// CHECK:       %[[ROWS:.+]] = arith.select %{{.+}}, %c0, %c8
// CHECK:       scf.forall (%{{.+}}) in (%[[ROWS]])
// CHECK:         %[[SEEN:.+]] = tensor.extract %[[MASK]]
// CHECK:         %[[COLUMNS:.+]] = arith.select %[[SEEN]], %c4, %c0
// CHECK:         scf.for %{{.+}} = %c0 to %[[COLUMNS]]
// CHECK:           arith.mulf {{.*}} fastmath<contract>
// CHECK-NEXT:      arith.addf {{.*}} fastmath<contract>
func.func @boolean(%m: tensor<?x8xi1>, %q: !x, %k: !x, %v: !x) -> !x {
  %y = mp.attention %q, %k, %v mask %m acc f32 : !x, !x, !x, tensor<?x8xi1> -> !x
  return %y : !x
}

// A float mask is added after scaling. It hides nothing, so nothing is redone.
// CHECK-LABEL: @additive(
// CHECK:       ^bb0(%[[PRODUCT:.+]]: f32, %[[BIAS:.+]]: f16,
// CHECK-DAG:     %[[SCALED:.+]] = arith.mulf %[[PRODUCT]],
// CHECK-DAG:     %[[WIDE:.+]] = arith.extf %[[BIAS]]
// CHECK:         arith.addf %[[SCALED]], %[[WIDE]] : f32
// CHECK-NOT:   math.absf
func.func @additive(%m: tensor<8xf16>, %q: !x, %k: !x, %v: !x) -> !x {
  %y = mp.attention %q, %k, %v mask %m acc f32 : !x, !x, !x, tensor<8xf16> -> !x
  return %y : !x
}
