// Words the verifier's findings for someone who never saw the IR.

#ifndef MP_DRIVER_SOURCE_EXPLAIN_H
#define MP_DRIVER_SOURCE_EXPLAIN_H

#include "mp/Driver/Options.h"

namespace mlir::mp {

/// See `mpExplain`.
MpStatus explain(llvm::StringRef source, const CompileOptions &options);

} // namespace mlir::mp

#endif // MP_DRIVER_SOURCE_EXPLAIN_H
