// Turns MLIR's diagnostics into text of bounded length.

#ifndef MP_LIB_DRIVER_DIAGNOSTICS_H
#define MP_LIB_DRIVER_DIAGNOSTICS_H

#include "mp/Driver/Options.h"

#include "mlir/IR/MLIRContext.h"
#include "llvm/Support/SourceMgr.h"

namespace mlir::mp {

/// Returns `text` as valid UTF-8, without its middle if it is long.
std::string abridge(StringRef text);

/// Sends the diagnostics of `context` to the options' sink. They quote the main
/// buffer of `sourceMgr`, which must outlive the context.
void routeDiagnostics(MLIRContext &context, const llvm::SourceMgr &sourceMgr,
                      const CompileOptions &options);

} // namespace mlir::mp

#endif // MP_LIB_DRIVER_DIAGNOSTICS_H
