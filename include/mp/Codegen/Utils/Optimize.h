// Runs LLVM's own passes, for any target.

#ifndef MP_CODEGEN_UTILS_OPTIMIZE_H
#define MP_CODEGEN_UTILS_OPTIMIZE_H

#include "mlir/IR/Location.h"

namespace llvm {
class LLVMContext;
class Module;
class TargetMachine;
} // namespace llvm

namespace mlir::mp {

/// `pipeline` is in the syntax of `opt -passes`, and must be valid.
void optimize(llvm::Module &module, llvm::TargetMachine &machine,
              StringRef pipeline);

/// Reports LLVM's errors and warnings at `location`. Without a handler, LLVM
/// prints an error and ends the process.
void forwardDiagnostics(llvm::LLVMContext &context, Location location);

} // namespace mlir::mp

#endif // MP_CODEGEN_UTILS_OPTIMIZE_H
