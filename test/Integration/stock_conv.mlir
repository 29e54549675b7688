// A lowered convolution runs on stock MLIR, with no part of mp.

// RUN: mp-opt %s --mp-to-linalg \
// RUN: | mlir-opt --one-shot-bufferize=bufferize-function-boundaries --convert-linalg-to-loops \
// RUN:     --convert-scf-to-cf --expand-strided-metadata --lower-affine --convert-to-llvm \
// RUN:     --reconcile-unrealized-casts \
// RUN: | mlir-runner --entry-point-result=void \
// RUN:     --shared-libs=%llvm_lib_dir/libmlir_runner_utils.so,%llvm_lib_dir/libmlir_c_runner_utils.so \
// RUN: | FileCheck %s

!q = tensor<?x?x?xi8>
!y = tensor<?x?x?xi32>
!w = !mp.packed<?x?xi8, word16_v1>

func.func private @printMemrefI32(tensor<*xi32>)

func.func private @layer(%x: !q, %w: !q, %z: i8) {
  %m = mp.flatten_filter %w : !q -> tensor<?x?xi8>
  %p = mp.pack_weights %m : tensor<?x?xi8> -> !w
  %y = mp.conv %x, %p acc i32 kernel [2] stride [2] padding [1, 0] groups 2
      input_zero_point(%z : i8) : !q, !w -> !y
  %any = tensor.cast %y : !y to tensor<*xi32>
  call @printMemrefI32(%any) : (tensor<*xi32>) -> ()
  return
}

// Less their zero point, the channels are 1 2 3, 4 5 6, 0 0 1 and -1 -1 -1.
// CHECK: {{\[\[\[}}410, 567],
// CHECK-NEXT: [-4, -5]]]
func.func @main() {
  %x = arith.constant dense<[[[11, 12, 13], [14, 15, 16], [10, 10, 11], [9, 9, 9]]]> : tensor<1x4x3xi8>
  %w = arith.constant dense<[[[1, 10], [-13, 100]], [[1, 2], [3, 4]]]> : tensor<2x2x2xi8>
  %z = arith.constant 10 : i8
  %dx = tensor.cast %x : tensor<1x4x3xi8> to !q
  %dw = tensor.cast %w : tensor<2x2x2xi8> to !q
  call @layer(%dx, %dw, %z) : (!q, !q, i8) -> ()
  return
}
