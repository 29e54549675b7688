// RUN: mp-opt %s --mp-keep-runtime-calls --inline=default-pipeline=cse | FileCheck %s

// CHECK-LABEL: @services(
// CHECK-NEXT:  %[[OK:.*]] = mpk.detail %arg0[%arg1]
// CHECK-NEXT:  cf.assert %[[OK]]
// CHECK-NEXT:  mpk.warn 0, %arg1
// CHECK-NEXT:  mpk.num_threads
// CHECK:       mpk.sort %arg2, %arg3, %arg4, %arg4
// CHECK-NEXT:  call @unmarked(%arg1)
func.func @services(%ok: i1, %n: i64, %a: memref<?xi64>, %b: memref<?xi64>, %bit: index) {
  %0 = call @detail(%ok, %n) : (i1, i64) -> i1
  cf.assert %0, "bad"
  call @inner(%n) : (i64) -> ()
  call @sort(%a, %b, %bit, %bit) : (memref<?xi64>, memref<?xi64>, index, index) -> ()
  call @unmarked(%n) : (i64) -> ()
  return
}

// The ops can be inlined.
func.func private @inner(%n: i64) {
  call @warn(%n) : (i64) -> ()
  return
}

func.func private @detail(i1, i64) -> i1 attributes {mp.runtime = "detail"}
func.func private @warn(i64) attributes {mp.warning = "clamped"}
func.func private @sort(memref<?xi64>, memref<?xi64>, index, index) attributes {mp.runtime = "sort"}
func.func private @unmarked(i64)
