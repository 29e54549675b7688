// RUN: mp-opt %s --mp-check-lowered --verify-diagnostics

llvm.func @leftover(%x: i64) {
  %i = builtin.unrealized_conversion_cast %x : i64 to index
  // expected-error @below {{cannot compile 'tensor.empty' for this target}}
  %0 = tensor.empty(%i) : tensor<?xf32>
  llvm.return
}
