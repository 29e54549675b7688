// Gives a variant the probes of the unproven paths that it takes.

#ifndef MP_LIB_DRIVER_AOT_PROBES_H
#define MP_LIB_DRIVER_AOT_PROBES_H

#include "../SelfCheck/Paths.h"
#include "Variant.h"

#include "llvm/Support/Error.h"

namespace llvm {
class Module;
} // namespace llvm

namespace mlir::mp::aot {

/// Compiles the probe of `path` for `target` into `library`, and runs it as
/// portable code. The message of an error continues a sentence.
llvm::Expected<Probe> addProbe(llvm::Module &library, const UnprovenPath &path,
                               StringRef target, StringRef cacheDirectory);

} // namespace mlir::mp::aot

#endif // MP_LIB_DRIVER_AOT_PROBES_H
