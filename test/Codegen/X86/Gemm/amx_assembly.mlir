// AMX, whether or not this machine runs it. The functions of the library's
// self-check are left out.

// DEFINE: %{cpu} = sapphirerapids
// DEFINE: %{part} =
// DEFINE: %{check} = mp-compile %t/%{part}.mlir --target %{cpu} -o %t/out.s \
// DEFINE:   && sed '/^mp[.].*_probe[.].*:/,/^[.]Lfunc_end/d' %t/out.s \
// DEFINE:   | grep -E '^\s(ldtile|tile|tdp|vpdp|vdp|vfmadd)' | FileCheck %s
// RUN: split-file %s %t

//--- bf16.mlir
// REDEFINE: %{part} = bf16
// RUN: %{check}
// Each step loads four, and multiplies four times.
// CHECK-COUNT-4: tilezero
// CHECK-NEXT:    tileloaddt1 {{.*}}, %tmm4
// CHECK-NEXT:    tileloadd {{.*}}, %tmm6
// CHECK-NEXT:    tdpbf16ps %tmm6, %tmm4, %tmm0
// CHECK-NEXT:    tileloadd {{.*}}, %tmm7
// CHECK-NEXT:    tdpbf16ps %tmm7, %tmm4, %tmm1
// CHECK-NEXT:    tileloaddt1 {{.*}}, %tmm5
// CHECK-NEXT:    tdpbf16ps %tmm6, %tmm5, %tmm2
// CHECK-NEXT:    tdpbf16ps %tmm7, %tmm5, %tmm3

// RUN: %{check} --check-prefix=ONCE --implicit-check-not=ldtilecfg --implicit-check-not=tilerelease
// ONCE-DAG: ldtilecfg
// ONCE-DAG: tilerelease
func.func @bf16(%a: tensor<64x128xbf16>, %b: tensor<128x64xbf16>) -> tensor<64x64xf32> {
  %c = mp.matmul %a, %b acc f32 flush_subnormals
      : tensor<64x128xbf16>, tensor<128x64xbf16> -> tensor<64x64xf32>
  return %c : tensor<64x64xf32>
}

//--- exact.mlir
// This one may not flush.
// REDEFINE: %{part} = exact
// RUN: %{check} --check-prefix=FMA --implicit-check-not=tile --implicit-check-not=vdp
// FMA: vfmadd
func.func @exact(%a: tensor<64x128xbf16>, %b: tensor<128x64xbf16>) -> tensor<64x64xf32> {
  %c = mp.matmul %a, %b acc f32 : tensor<64x128xbf16>, tensor<128x64xbf16> -> tensor<64x64xf32>
  return %c : tensor<64x64xf32>
}

//--- bytes.mlir
// REDEFINE: %{part} = bytes
// RUN: %{check} --check-prefix=BYTES
// BYTES-COUNT-4: tdpbssd
!b = !mp.packed<64x128xi8, word16_v1>
func.func @bytes(%a: tensor<64x128xi8>, %b: !b) -> tensor<64x64xi32> {
  %c = mp.quantized_matmul %a, %b acc i32 : tensor<64x128xi8>, !b -> tensor<64x64xi32>
  return %c : tensor<64x64xi32>
}

// REDEFINE: %{cpu} = sapphirerapids:-amx-tile
// RUN: %{check} --check-prefix=VNNI --implicit-check-not=tile
// VNNI: vpdpbusd

//--- row.mlir
// REDEFINE: %{cpu} = sapphirerapids
// REDEFINE: %{part} = row
// RUN: %{check} --check-prefix=VNNI --implicit-check-not=tile
!b = !mp.packed<64x128xi8, word16_v1>
func.func @one_row(%a: tensor<1x128xi8>, %b: !b) -> tensor<1x64xi32> {
  %c = mp.quantized_matmul %a, %b acc i32 unsigned_a : tensor<1x128xi8>, !b -> tensor<1x64xi32>
  return %c : tensor<1x64xi32>
}
