// The third stage: the LLVM dialect to optimized LLVM IR, and on to x86 code.

#ifndef MP_DRIVER_EMIT_H
#define MP_DRIVER_EMIT_H

#include "mp/Codegen/X86/Target.h"
#include "mp/Driver/LargeConstants.h"

#include "mlir/IR/BuiltinOps.h"

#include <memory>

namespace llvm {
class LLVMContext;
class Module;
class TargetMachine;
} // namespace llvm

namespace mlir::mp {

enum class OutputFormat { LLVMIR, Assembly, Object };

/// Optimized LLVM IR for one target. Its diagnostics go to the context of the
/// MLIR module that it came from, which must outlive it.
class CodeGenerator {
public:
  static FailureOr<std::unique_ptr<CodeGenerator>>
  create(ModuleOp module, const X86Target &target);
  ~CodeGenerator();

  /// Returns the bytes of a file. An object is position-independent ELF.
  /// Fails in silence once `isCancelled`, which it asks between functions.
  FailureOr<std::string> emit(OutputFormat format,
                              function_ref<bool()> isCancelled = nullptr);

  llvm::Module &getModule() { return *llvmModule; }
  LargeConstants &getConstants() { return constants; }

private:
  explicit CodeGenerator(Location location);

  Location location;
  LargeConstants constants;
  std::unique_ptr<llvm::TargetMachine> machine;
  std::unique_ptr<llvm::LLVMContext> llvmContext;
  std::unique_ptr<llvm::Module> llvmModule;
};

} // namespace mlir::mp

#endif // MP_DRIVER_EMIT_H
