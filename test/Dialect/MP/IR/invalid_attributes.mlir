// RUN: mp-opt %s --split-input-file --verify-diagnostics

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

// expected-error @below {{'mp.message' must be a list of strings}}
func.func private @f() attributes {mp.message = ["a", 1]}

// -----

// expected-error @below {{'mp.range' belongs on an argument of a function}}
func.func private @f() -> (f32 {mp.range = [0.0, 1.0]})

// -----

// expected-error @below {{'mp.unsigned' belongs on an argument or a result of a function}}
func.func private @f() attributes {mp.unsigned}

// -----

// expected-error @below {{'mp.schedule' belongs on an op}}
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
func.func private @f() attributes {mp.schedule = #mp.schedule<"x68">}

// -----

// expected-error @below {{unknown entry 'warp_m'; the entries are lanes, dot_k}}
func.func private @f() attributes {mp.schedule = #mp.schedule<"x86", warp_m = 32>}

// -----

// expected-error @below {{unknown entry 'lanes'; the entries are tile, block_m}}
func.func private @f() attributes {mp.schedule = #mp.schedule<"sm_90", lanes = 8>}

// -----

// expected-error @below {{'tile_m' must be an integer from 1 to 16}}
func.func private @f() attributes {mp.schedule = #mp.schedule<"haswell", tile_m = 17>}

// -----

// expected-error @below {{'tile_m' is given twice}}
func.func private @f() attributes {mp.schedule = #mp.schedule<"x86", tile_m = 2, tile_m = 4>}

// -----

// expected-error @below {{mp.schedule: unknown entry 'tile_mm'}}
func.func private @f() attributes {mp.schedule = {tile_mm = 4}}

// -----

// expected-error @below {{mp.schedule: 'few_rows' must be an integer from 0 up}}
func.func private @f() attributes {mp.schedule = {few_rows = -1}}

// -----

// expected-error @below {{mp.schedule: 'tile' must be "mma" or "fma"}}
func.func private @f() attributes {mp.schedule = {tile = "wgmma"}}

// -----

// expected-error @below {{mp.schedule: unknown entry 'tile_m'}}
func.func private @f() attributes {mp.schedule = {target = "nvvm", tile_m = 4}}

// -----

// expected-error @below {{mp.schedule: two schedules have the same target}}
func.func private @f() attributes {mp.schedule = [#mp.schedule<"x86">, {target = "x86"}]}

// -----

// Release 0.1.0 wrote this one.
func.func private @f() attributes {mp.along_row}
