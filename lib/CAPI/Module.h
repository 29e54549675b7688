// What an `MpModule` is.

#ifndef MP_LIB_CAPI_MODULE_H
#define MP_LIB_CAPI_MODULE_H

#include "mp/Driver/JIT/Compiler.h"
#include "mp/Driver/JIT/SharedLibrary.h"

#include "llvm/ADT/StringMap.h"

#include <mutex>

/// Has either `code` or a `library`.
struct MpModule : mlir::mp::JitModule {
  /// Sets `*module` only on success.
  static MpStatus compile(llvm::StringRef source,
                          const mlir::mp::CompileOptions &options,
                          MpModule **module);

  std::unique_ptr<mlir::mp::SharedLibrary> library;

  /// Filled when the first is asked for.
  mutable llvm::StringMap<std::string> contractsByName;
  mutable std::once_flag hasReadContracts;
};

#endif // MP_LIB_CAPI_MODULE_H
