// What the functions of the C API share.

#ifndef MP_LIB_CAPI_MODULE_H
#define MP_LIB_CAPI_MODULE_H

#include "mp/Driver/JIT/Compiler.h"
#include "mp/Driver/JIT/SharedLibrary.h"

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/StringMap.h"

#include <mutex>

namespace mlir::mp {

inline MpStatus refuseNull(const CompileOptions &options, StringRef function,
                           StringRef parameter) {
  options.emitError(function + ": '" + parameter + "' is null");
  return MP_ERROR_VALUE;
}

/// Fails, after a diagnostic, on bad options or a parameter that is not given.
inline std::optional<CompileOptions>
resolve(const MpCompileOptions *options, StringRef function,
        std::initializer_list<std::pair<StringRef, bool>> parameters) {
  std::optional<CompileOptions> resolved = CompileOptions::get(options);
  for (auto [name, isGiven] : parameters)
    if (resolved && !isGiven && refuseNull(*resolved, function, name))
      return std::nullopt;
  return resolved;
}

} // namespace mlir::mp

/// Has either `code` or a `library`.
struct MpModule : mlir::mp::JitModule {
  /// Sets `*module` only on success.
  static MpStatus compile(llvm::StringRef source,
                          const mlir::mp::CompileOptions &options,
                          MpModule **module);

  std::unique_ptr<mlir::mp::SharedLibrary> library;
  std::vector<std::string> remarks;

  /// Filled when the first is asked for.
  mutable llvm::StringMap<std::string> contractsByName;
  mutable std::once_flag hasReadContracts;
};

#endif // MP_LIB_CAPI_MODULE_H
