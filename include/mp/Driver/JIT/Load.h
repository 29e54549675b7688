// The last stage: an object file to kernels that this process can call.

#ifndef MP_DRIVER_JIT_LOAD_H
#define MP_DRIVER_JIT_LOAD_H

#include "mp-c/Kernel.h"

#include "llvm/ADT/StringRef.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Error.h"

#include <memory>

namespace llvm::orc {
class ExecutionSession;
class ObjectLinkingLayer;
} // namespace llvm::orc

namespace mlir::mp {

/// Owns the memory of a module's kernels.
class LoadedObject {
public:
  /// Links `object` against the runtime, libc, libm and libgcc.
  static llvm::Expected<std::unique_ptr<LoadedObject>>
  load(llvm::StringRef object);
  ~LoadedObject();

  const MpKernelTable &getKernels() const { return *kernels; }

private:
  LoadedObject() = default;

  std::unique_ptr<llvm::orc::ExecutionSession> session;
  std::unique_ptr<llvm::orc::ObjectLinkingLayer> linker;
  const MpKernelTable *kernels = nullptr;
};

/// Whether libc, libm or libgcc defines `name`.
bool isSystemSymbol(llvm::StringRef name);

/// Fails if `object`, which holds its own runtime, needs a symbol that a C
/// compiler would not link. `ofRuntime` are those that the runtime needs.
llvm::Error checkImports(llvm::StringRef object,
                         const llvm::StringSet<> &ofRuntime);

} // namespace mlir::mp

#endif // MP_DRIVER_JIT_LOAD_H
