// The ahead-of-time compiler: MLIR to a library that needs libc and libm alone.

#ifndef MP_DRIVER_AOT_AOT_H
#define MP_DRIVER_AOT_AOT_H

#include "mp/Driver/Options.h"

#include <vector>

namespace mlir::mp {

enum class AotFormat { Object, Archive, SharedLibrary, Assembly, LLVMIR, Ptx };

struct AotOptions {
  AotFormat format = AotFormat::Object;
  /// The library holds code for each, and runs the best that its CPU can. If
  /// there are none, the target is that of the `CompileOptions`.
  std::vector<std::string> targets;
  /// A C identifier that starts every symbol. By default it is made from the
  /// source's name.
  std::string prefix;
  /// Never looks for OpenMP. The pool of a context is still used.
  bool singleThreaded = false;
};

/// The contents of three files.
struct AotOutput {
  std::string code;
  /// C99 and C++, with no need of mp's own headers.
  std::string header;
  /// JSON.
  std::string report;
};

/// Returns nothing after a diagnostic. A shared library is linked by the C
/// compiler: $CC, else `cc`.
std::optional<AotOutput> compileAheadOfTime(llvm::StringRef source,
                                            const CompileOptions &options,
                                            const AotOptions &aotOptions);

} // namespace mlir::mp

#endif // MP_DRIVER_AOT_AOT_H
