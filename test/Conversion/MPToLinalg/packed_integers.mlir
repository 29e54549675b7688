// RUN: mp-opt %s --mp-to-linalg --cse | FileCheck %s

!i8 = !mp.packed<2x5xi8, word16_v1>
!i4 = !mp.packed<?x?xi4, word16_v1, group 32>
!one = !mp.packed<1x3xi4, word16_v1, per_channel>

// Four consecutive k share an i32, the lowest bits first, and the padding is zero.
// Row 0 is 0x04030201 and 5. Row 1 is 0x000000FF and 0x80.
// CHECK-LABEL: @constant(
// CHECK:       arith.constant dense<{{\[\[\[}}67305985, 255{{(, 0){14}], \[}}5, 128{{(, 0){14}]]]}}> : tensor<1x2x16xi32>
// CHECK-NOT:   linalg
func.func @constant() -> !i8 {
  %p = mp.packed_constant dense<[[1, 2, 3, 4, 5], [-1, 0, 0, 0, -128]]> : tensor<2x5xi8> -> !i8
  return %p : !i8
}

// The scale is 14 / 7, and ties go to even: the nibbles are 7, -2 and 0, or 0x0E7.
// CHECK-LABEL: @quantized_constant(
// CHECK:       arith.constant dense<{{\[\[\[}}231{{(, 0){15}]]]}}> : tensor<1x1x16xi32>
// CHECK:       arith.constant dense<{{\[\[\[}}2.000000e+00, 0.000000e+00,{{.*}}> : tensor<1x1x16xf32>
func.func @quantized_constant() -> !one {
  %p = mp.packed_constant dense<[[14.0, -3.0, 1.0]]> : tensor<1x3xf32> -> !one
  return %p : !one
}

// A scale is the largest magnitude of its group over 7, cut to 16 significant bits.
// CHECK-LABEL: @pack(
// CHECK:       cf.assert {{.*}} must be finite in f32 to be stored as integers
// CHECK:       %[[SCALES:.+]] = linalg.generic {{.*}} tensor<?x?x16xf32>
// CHECK:         scf.for
// CHECK:           math.absf
// CHECK:           arith.maxsi
// CHECK:         %[[SEVEN:.+]] = arith.constant 7.000000e+00
// CHECK:         arith.divf %{{.+}}, %[[SEVEN]]
// CHECK:         arith.andi %{{.+}}, %c-256_i32
// CHECK:       linalg.generic {{.*}} tensor<?x?x16xi32>
// CHECK:         tensor.extract %[[SCALES]]
// CHECK-COUNT-7: arith.extui %{{.+}} : i4 to i32
// CHECK:         arith.shli %{{.+}}, %c28_i32
// CHECK-NOT:     arith.shli
// CHECK:         linalg.yield
func.func @pack(%w: tensor<?x?xf32>) -> !i4 {
  %p = mp.pack_weights %w : tensor<?x?xf32> -> !i4
  return %p : !i4
}

// CHECK-LABEL: @unpack(
// CHECK-SAME:    %[[PANELS:[^:]+]]: tensor<?x?x16xi32>{{.*}}, %[[SCALES:[^:]+]]: tensor<?x?x16xf32>
// CHECK:       cf.assert {{.*}} "K of argument 0 must match its number of words"
// CHECK:       cf.assert {{.*}} "the scales of argument 0 must match its N and K"
// CHECK:       %[[K:.+]] = linalg.index 1
// CHECK:       %[[STEP:.+]] = arith.divui %[[K]], %c8
// CHECK:       %[[PACKED:.+]] = tensor.extract %[[PANELS]][%[[PANEL:[^,]+]], %[[STEP]], %[[LANE:[^ ]+]]]
// CHECK:       %[[SHIFTED:.+]] = arith.shrui %[[PACKED]],
// CHECK:       %[[Q:.+]] = arith.trunci %[[SHIFTED]] : i32 to i4
// CHECK:       %[[GROUP:.+]] = arith.divui %[[K]], %c32
// CHECK:       %[[SCALE:.+]] = tensor.extract %[[SCALES]][%[[PANEL]], %[[GROUP]], %[[LANE]]]
// CHECK:       %[[X:.+]] = arith.sitofp %[[Q]] : i4 to f32
// CHECK:       arith.mulf %[[X]], %[[SCALE]] fastmath<reassoc>
func.func @unpack(%p: !i4) -> tensor<?x?xf32> {
  %w = mp.unpack_weights %p : !i4 -> tensor<?x?xf32>
  return %w : tensor<?x?xf32>
}
