// RUN: mp-opt %s --mp-to-linalg --mp-form-contractions --mp-choose-nvvm-schedule -split-input-file -verify-diagnostics | FileCheck %s

!h = tensor<8x8xf16>
!f = tensor<8x8xf32>
// CHECK-LABEL: @kinds
func.func @kinds(%h: !h, %f: !f) -> (!f, !f, !f, !f, !f, !f) {
  // CHECK: block_m = 128, block_n = 128, few_rows = 8, min_blocks = 96, stages = 3, tile = "mma", warp_m = 64, warp_n = 64
  %0 = mp.matmul %h, %h acc f32 : !h, !h -> !f
  // CHECK: tile = "fma", warp_m = 32
  %1 = mp.matmul %f, %h acc f32 : !f, !h -> !f
  // CHECK: stages = 4, tile = "fma"
  %2 = mp.matmul %h, %h acc f32 {mp.schedule = {tile = "fma", stages = 4}} : !h, !h -> !f
  // CHECK: min_blocks = 160, stages = 3, tile = "fma", warp_m = 32
  %3 = mp.matmul %f, %f acc f32 : !f, !f -> !f
  // CHECK: block_m = 16,{{.*}} warp_m = 16
  %4 = mp.matmul %f, %f acc f32 {mp.schedule = {block_m = 16}} : !f, !f -> !f
  // CHECK: warp_m = 64, warp_n = 32
  %5 = mp.matmul %f, %f acc f32 {mp.schedule = {warp_n = 32}} : !f, !f -> !f
  return %0, %1, %2, %3, %4, %5 : !f, !f, !f, !f, !f, !f
}

// -----

!f = tensor<8x8xf32>
func.func @refused(%f: !f) -> (!f, !f, !f, !f, !f, !f) {
  // expected-error @+1 {{tensor cores, which cannot multiply these types exactly}}
  %2 = mp.matmul %f, %f acc f32 {mp.schedule = {tile = "mma"}} : !f, !f -> !f
  // expected-error @+1 {{mp.schedule: unknown entry 'lanes'; the entries are tile, block_m}}
  %3 = mp.matmul %f, %f acc f32 {mp.schedule = {lanes = 8}} : !f, !f -> !f
  // expected-error @+1 {{warp_n must be a power of 2 from 32 to 64, but is 48}}
  %5 = mp.matmul %f, %f acc f32 {mp.schedule = {warp_n = 48}} : !f, !f -> !f
  // expected-error @+1 {{stages must be from 2 to 8, but is 1}}
  %6 = mp.matmul %f, %f acc f32 {mp.schedule = {stages = 1}} : !f, !f -> !f
  // expected-error @+1 {{block has 16 warps, but may have 8}}
  %7 = mp.matmul %f, %f acc f32 {mp.schedule = {block_m = 256, warp_m = 32}} : !f, !f -> !f
  // expected-error @+1 {{block needs 131072 bytes of shared memory, but may have 101376}}
  %8 = mp.matmul %f, %f acc f32 {mp.schedule = {stages = 8}} : !f, !f -> !f
  return %2, %3, %5, %6, %7, %8 : !f, !f, !f, !f, !f, !f
}
