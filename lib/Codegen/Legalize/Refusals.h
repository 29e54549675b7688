// Valid ops that no target compiles, and on which a later pass would crash, or
// fail in its own terms.

#ifndef MP_LIB_CODEGEN_LEGALIZE_REFUSALS_H
#define MP_LIB_CODEGEN_LEGALIZE_REFUSALS_H

#include "mlir/IR/Operation.h"

namespace mlir::mp {

/// Emits an error at `op` if it is one of those.
LogicalResult checkCompilable(Operation *op);

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_LEGALIZE_REFUSALS_H
