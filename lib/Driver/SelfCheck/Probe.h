// Compiles and runs a probe, as mp/Runtime/Core/Probe.h describes them. An
// error says nothing of the probe's path, and its message continues a sentence.

#ifndef MP_LIB_DRIVER_SELFCHECK_PROBE_H
#define MP_LIB_DRIVER_SELFCHECK_PROBE_H

#include "mp/Driver/Options.h"

#include "llvm/Support/Error.h"

namespace mlir::mp {

/// Options that keep an error in `problem`, and are silent otherwise.
CompileOptions getProbeOptions(std::string &problem);
llvm::Error failedToCompile(llvm::StringRef problem);

/// What the kernels of `source` give on baseline x86-64.
llvm::Expected<uint64_t> getPortableDigest(llvm::StringRef source,
                                           llvm::StringRef cacheDirectory);

/// Whether they give the same on `target`.
llvm::Expected<bool> matchesPortableCode(llvm::StringRef source,
                                         llvm::StringRef target,
                                         llvm::StringRef cacheDirectory);

} // namespace mlir::mp

#endif // MP_LIB_DRIVER_SELFCHECK_PROBE_H
