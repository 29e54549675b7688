// RUN: mp-opt %s --mp-report-x86-library-calls=cpu=x86-64 --verify-diagnostics
// RUN: mp-opt %s --mp-report-x86-library-calls=cpu=x86-64-v3 --mlir-print-op-on-diagnostic=false \
// RUN:   -o %t 2>&1 | FileCheck %s --implicit-check-not=remark:

func.func @on_every_level(%x: vector<8xf32>) {
  // CHECK: remark: 'arith.remf' calls libm for each element on x86-64-v3
  // expected-remark @below {{'arith.remf' calls libm for each element on x86-64}}
  %0 = arith.remf %x, %x : vector<8xf32>
  %1 = math.sqrt %x : vector<8xf32>
  return
}

func.func @without_the_instruction(%x: f64) {
  // expected-remark @below {{'math.floor' calls libm}}
  %0 = math.floor %x : f64
  // expected-remark @below {{'math.fma' calls libm}}
  %1 = math.fma %x, %x, %x : f64
  return
}

// CHECK: remark: {{.*}}'arith.remf'
// expected-remark @unknown {{'arith.remf' calls libm}}
func.func @once_for_all_copies(%x: f32) {
  %0 = arith.remf %x, %x : f32 loc(unknown)
  %1 = arith.remf %0, %x : f32 loc(unknown)
  return
}
