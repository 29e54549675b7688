// RUN: mp-opt %s --mp-fuse-x86-multiply-adds=cpu=x86-64-v3 | FileCheck %s --check-prefixes=CHECK,FMA
// RUN: mp-opt %s --mp-fuse-x86-multiply-adds=cpu=x86-64 | FileCheck %s --check-prefixes=CHECK,SSE

#all = affine_map<(i) -> (i)>
!v = tensor<?xf32>

// The product that leaves the op is rounded, whoever adds it.
// CHECK-LABEL: @map
// CHECK:       arith.mulf %{{[a-z]+}}, %{{[a-z]+}} : f32
// FMA-NEXT:    math.fma
// SSE-NEXT:    arith.addf %{{[0-9]+}}, %{{[a-z]+}} : f32
func.func @map(%x: !v) -> (!v, !v) {
  %y:2 = linalg.generic {indexing_maps = [#all, #all, #all], iterator_types = ["parallel"]}
      ins(%x : !v) outs(%x, %x : !v, !v) {
  ^bb0(%a: f32, %b: f32, %c: f32):
    %product = arith.mulf %a, %a fastmath<contract> : f32
    %sum = arith.addf %product, %a fastmath<contract> : f32
    linalg.yield %product, %sum : f32, f32
  } -> (!v, !v)
  return %y#0, %y#1 : !v, !v
}

// CHECK-LABEL: @reduction
// CHECK:       arith.mulf {{.*}} fastmath<contract>
// CHECK-NEXT:  arith.addf {{.*}} fastmath<contract>
func.func @reduction(%x: !v, %init: tensor<f32>) -> tensor<f32> {
  %y = linalg.generic {indexing_maps = [#all, affine_map<(i) -> ()>], iterator_types = ["reduction"]}
      ins(%x : !v) outs(%init : tensor<f32>) {
  ^bb0(%a: f32, %sum: f32):
    %product = arith.mulf %a, %a fastmath<contract> : f32
    %next = arith.addf %sum, %product fastmath<contract> : f32
    linalg.yield %next : f32
  } -> tensor<f32>
  return %y : tensor<f32>
}
