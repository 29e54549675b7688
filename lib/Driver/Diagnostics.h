// Turns MLIR's diagnostics into text of bounded length.

#ifndef MP_LIB_DRIVER_DIAGNOSTICS_H
#define MP_LIB_DRIVER_DIAGNOSTICS_H

#include "mp/Driver/Options.h"

#include "mlir/IR/MLIRContext.h"

namespace mlir::mp {

/// Returns `text` as valid UTF-8, without its middle if it is long.
std::string abridge(StringRef text);

/// Sends the diagnostics of `context` to the options' sink. They quote the
/// lines of `source`, of which only the quoted part is kept.
void routeDiagnostics(MLIRContext &context, StringRef source,
                      const CompileOptions &options);

} // namespace mlir::mp

#endif // MP_LIB_DRIVER_DIAGNOSTICS_H
