// RUN: mp-opt %s --mp-audit 2>&1 >%t | FileCheck %s --implicit-check-not=warning:
// RUN: mp-opt %s | diff - %t
// CHECK: audit_options.mlir:[[#@LINE+38]]:8: warning: {{.*}} [narrow-accumulator]
// CHECK: note: cure: use acc f32

// RUN: not mp-opt %s --mp-audit=errors 2>&1 | FileCheck %s --check-prefix=ERRORS
// ERRORS: error: {{.*}} [narrow-accumulator]

// RUN: mp-opt %s --mp-audit="errors ignore=zero-epsilon,narrow-accumulator"
// RUN: mp-opt %s --mp-audit="errors max-dynamic-size=128 max-magnitude=20"

// RUN: mp-opt %s --mp-audit="max-magnitude=1e5" 2>&1 | FileCheck %s --check-prefix=MAGNITUDE
// MAGNITUDE: arith.truncf can overflow f16, {{.*}} ranges over [-100000, 100000]

// RUN: mp-opt %s --mp-audit=strict 2>&1 | FileCheck %s --check-prefix=STRICT
// STRICT: can overflow f16: it has no known bound [accumulator-overflow]
// STRICT: cure: declare ranges with mp.range
// STRICT: arith.truncf can overflow f16, {{.*}} has no known bound [cast-overflow]

// RUN: not mp-opt %s --mp-audit=ignore=typo 2>&1 | FileCheck %s --check-prefix=NAME
// RUN: sed 's/\["narrow-accumulator"/["typo"/' %s | not mp-opt --mp-audit 2>&1 | FileCheck %s --check-prefix=NAME
// NAME: error: mp-audit has no finding 'typo': the findings are accumulator-overflow, narrow-
// RUN: sed 's/\["narrow-accumulator"]/1/' %s | not mp-opt --mp-audit 2>&1 | FileCheck %s --check-prefix=LIST
// LIST: error: 'mp.audit_ignore' must be a list of strings
// RUN: not mp-opt %s --mp-audit=max-dynamic-size=0 2>&1 | FileCheck %s --check-prefix=SIZE
// SIZE: error: max-dynamic-size must be at least 1
// RUN: not mp-opt %s --mp-audit=max-magnitude=-1 2>&1 | FileCheck %s --check-prefix=SIGN
// SIGN: error: max-magnitude must not be negative

// The example is sound, before and after its ops are lowered.
// RUN: mp-opt %S/../../../examples/transformer_block.mlir --mp-audit=errors --mp-to-linalg --mp-audit=errors -o /dev/null
// RUN: mp-opt %S/../../../examples/transformer_block.mlir --mp-decompose --mp-audit=errors -o /dev/null

func.func @meant(%a: tensor<?xbf16>) -> tensor<bf16>
    attributes {mp.audit_ignore = ["narrow-accumulator"]} {
  %0 = mp.matmul %a, %a acc bf16 : tensor<?xbf16>, tensor<?xbf16> -> tensor<bf16>
  return %0 : tensor<bf16>
}

func.func @f(%a: tensor<?xf16>, %x: f32) -> (tensor<f16>, f16) {
  %0 = mp.matmul %a, %a acc f16 : tensor<?xf16>, tensor<?xf16> -> tensor<f16>
  %1 = arith.truncf %x : f32 to f16
  return %0, %1 : tensor<f16>, f16
}
