// One source has a schedule for each target. They print and parse, in text and
// in bytecode, and reach the back ends through linalg that stock MLIR reads.

// RUN: mp-opt %s --emit-bytecode | mp-opt | mp-opt | FileCheck %s --check-prefix=SOURCE
// RUN: mp-opt %s --mp-to-linalg | mlir-opt > %t
// DEFINE: %{choose} = mp-opt %t --mp-form-contractions
// RUN: %{choose} --mp-choose-x86-schedule=cpu=x86-64-v3 | FileCheck %s --check-prefix=V3
// RUN: %{choose} --mp-choose-x86-schedule=cpu=x86-64-v4 | FileCheck %s --check-prefix=V4
// RUN: %{choose} --mp-choose-nvvm-schedule | FileCheck %s --check-prefix=SM80
// RUN: %{choose} --mp-choose-nvvm-schedule=chip=sm_90 | FileCheck %s --check-prefix=SM90

!t = tensor<64x64xf16>

// SOURCE: mp.schedule = [#mp.schedule<"x86", block_k = 48, tile_m = 3>, #mp.schedule<"x86-64-v4", tile_m = 5>, #mp.schedule<"nvvm", tile = "fma">, {stages = 2 : i64, target = "sm_90"}]
// V3:     #mp.schedule<"x86", block_k = 48,{{.*}} tile_m = 3,
// V4:     #mp.schedule<"x86", block_k = 512,{{.*}} tile_m = 5,
// SM80:   #mp.schedule<"nvvm",{{.*}} stages = 3, tile = "fma"
// SM90:   #mp.schedule<"nvvm",{{.*}} stages = 2, tile = "mma"
func.func @each(%a: !t) -> !t {
  %c = mp.matmul %a, %a acc f32 {mp.schedule = [
    #mp.schedule<"x86", tile_m = 3, block_k = 48>,
    #mp.schedule<"x86-64-v4", tile_m = 5>,
    #mp.schedule<"nvvm", tile = "fma">,
    {target = "sm_90", stages = 2}]} : !t, !t -> !t
  return %c : !t
}

// A schedule for another back end changes nothing, and one without a target
// serves the rest.
// V3:   @others
// V3:   tile_m = 6,
// V3:   tile_m = 2,
// SM80: @others
// SM80: stages = 2,
// SM80: stages = 2,
func.func @others(%a: !t, %b: !t) -> (!t, !t) {
  %c = mp.matmul %a, %a acc f32 {mp.schedule = #mp.schedule<"nvvm", stages = 2>} : !t, !t -> !t
  %d = mp.matmul %b, %b acc f32 {mp.schedule = [{tile_m = 2}, #mp.schedule<"nvvm", stages = 2>]} : !t, !t -> !t
  return %c, %d : !t, !t
}
