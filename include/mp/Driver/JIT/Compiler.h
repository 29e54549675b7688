// The just-in-time compiler: the four stages, behind the cache.

#ifndef MP_DRIVER_JIT_COMPILER_H
#define MP_DRIVER_JIT_COMPILER_H

#include "mp/Driver/JIT/Load.h"
#include "mp/Driver/Lower.h"
#include "mp/Driver/Options.h"

namespace mlir::mp {

struct JitModule {
  std::unique_ptr<LoadedObject> code;
  /// A JSON array, with the contract of each kernel.
  std::string contracts;
  bool wasCached = false;
  PathSet paths = 0;
};

/// What `mpCompile` does, with the same statuses.
MpStatus compileAndLoad(llvm::StringRef source, const CompileOptions &options,
                        JitModule &module);

/// The same for just the target that is named. The caller answers for the
/// module's `paths`, and for any permission that they need.
MpStatus compileUnchecked(llvm::StringRef source, const CompileOptions &options,
                          JitModule &module);

} // namespace mlir::mp

#endif // MP_DRIVER_JIT_COMPILER_H
