// RUN: mp-opt %s --split-input-file --verify-diagnostics

// Also in bytecode that has no op of the dialect.
// RUN: echo 'func.func private @f(f32 {mp.rnge})' | mlir-opt --emit-bytecode | not mp-opt 2>&1 | FileCheck %s
// CHECK: 'mp.rnge' is no attribute of the mp dialect

// expected-error @below {{'mp.shedule' is no attribute of the mp dialect; did you mean 'mp.schedule'?}}
func.func private @f() attributes {mp.shedule = {tile_m = 4}}

// -----

// expected-error @below {{'mp.ragne' is no attribute of the mp dialect; did you mean 'mp.range'?}}
func.func private @f(f32 {mp.ragne = [0.0, 1.0]})

// -----

// expected-error @below {{'mp.anything' is no attribute of the mp dialect}}
func.func private @f() -> (f32 {mp.anything})

// -----

// expected-error @below {{'mp.unsigned' must be a flag, without a value}}
func.func private @f(i8 {mp.unsigned = false})

// -----

// expected-error @below {{'mp.name' must be a string}}
func.func private @f(i8 {mp.name = 1})

// -----

// expected-error @below {{'mp.cost' must be an integer}}
func.func private @f() attributes {mp.cost = "much"}

// -----

// expected-error @below {{'mp.audit_ignore' must be a list of strings}}
func.func private @f() attributes {mp.audit_ignore = ["a", 1]}

// -----

// expected-error @below {{'mp.range' belongs on an argument of a function}}
func.func private @f() -> (f32 {mp.range = [0.0, 1.0]})

// -----

// expected-error @below {{'mp.unsigned' belongs on an argument or a result of a function}}
func.func private @f() attributes {mp.unsigned}

// -----

// expected-error @below {{'mp.schedule' belongs on a contraction}}
func.func private @f(f32 {mp.schedule = {}})

// -----

// expected-error @below {{'mp.runtime' cannot be 'shuffle'}}
func.func private @f() attributes {mp.runtime = "shuffle"}

// -----

// expected-error @below {{'mp.warning' cannot be 'late'}}
func.func private @f() attributes {mp.warning = "late"}

// -----

// expected-error @below {{a function whose 'mp.runtime' is 'detail' must have the type '(i1, i64) -> i1'}}
func.func private @f(i1, i32) -> i1 attributes {mp.runtime = "detail"}

// -----

// expected-error @below {{unknown target 'x68'}}
%0 = arith.constant {mp.schedule = #mp.schedule<"x68">} 0 : i32

// -----

// expected-error @below {{unknown entry 'warp_m'; the entries are lanes, dot_k}}
%0 = arith.constant {mp.schedule = #mp.schedule<"x86", warp_m = 32>} 0 : i32

// -----

// expected-error @below {{unknown entry 'lanes'; the entries are tile, block_m}}
%0 = arith.constant {mp.schedule = #mp.schedule<"sm_90", lanes = 8>} 0 : i32

// -----

// expected-error @below {{'tile_m' must be an integer from 1 to 16}}
%0 = arith.constant {mp.schedule = #mp.schedule<"haswell", tile_m = 17>} 0 : i32

// -----

// expected-error @below {{'tile_m' is given twice}}
%0 = arith.constant {mp.schedule = #mp.schedule<"x86", tile_m = 2, tile_m = 4>} 0 : i32

// -----

// expected-error @below {{mp.schedule: unknown entry 'tile_mm'}}
%0 = arith.constant {mp.schedule = {tile_mm = 4}} 0 : i32

// -----

// expected-error @below {{mp.schedule: 'few_rows' must be an integer from 0 up}}
%0 = arith.constant {mp.schedule = {few_rows = -1}} 0 : i32

// -----

// expected-error @below {{mp.schedule: 'tile' must be "mma" or "fma"}}
%0 = arith.constant {mp.schedule = {tile = "wgmma"}} 0 : i32

// -----

// expected-error @below {{mp.schedule: unknown entry 'tile_m'}}
%0 = arith.constant {mp.schedule = {target = "nvvm", tile_m = 4}} 0 : i32

// -----

// expected-error @below {{mp.schedule: each schedule of a list needs a target of its own}}
%0 = arith.constant {mp.schedule = [#mp.schedule<"x86">, {target = "x86"}]} 0 : i32

// -----

// expected-error @below {{'mp.schedule' belongs on a contraction}}
func.func private @f() attributes {mp.schedule = {tile_m = 4}}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @below {{'mp.schedule' belongs on a contraction}}
  %0 = mp.softmax %x axis 0 acc f32 {mp.schedule = {}} : tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xbf16>) {
  // expected-error @below {{'mp.flush_subnormals' belongs on a linalg contraction}}
  %0 = mp.matmul %x, %x acc f32 {mp.flush_subnormals} : tensor<4xbf16>, tensor<4xbf16> -> tensor<f32>
  return
}

// -----

// expected-error @below {{'mp.status' belongs on a 'cf.assert'}}
%0 = arith.constant {mp.status = 1} 0 : i32

// -----

// expected-error @below {{unknown target 'sm_9'}}
%0 = arith.constant {mp.schedule = #mp.schedule<"sm_9">} 0 : i32

// -----

// expected-error @below {{mp.schedule: 'target' must be a name}}
%0 = arith.constant {mp.schedule = {target = 3}} 0 : i32

// -----

// Release 0.1.0 wrote this one.
func.func private @f() attributes {mp.along_row}
