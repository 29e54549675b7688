// RUN: mp-opt %s --mp-keep-runtime-calls | FileCheck %s

// CHECK: @detail({{.*}}no_inline
func.func private @detail(i1, i64, i64) -> i1 attributes {mp.runtime = "detail"}
// CHECK: @warn({{.*}}no_inline
func.func private @warn(i64) attributes {mp.warning = "index"}

// CHECK-NOT: no_inline
func.func private @wrong_type(i1, i32) -> i1 attributes {mp.runtime = "detail"}
func.func private @unknown(i64) attributes {mp.runtime = "shuffle"}
