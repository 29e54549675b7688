// A call that fails leaves its results as they were, so nothing may write one
// before the last guard that the plan cannot check.

#ifndef MP_LIB_CODEGEN_BUFFERIZE_LATEGUARDS_H
#define MP_LIB_CODEGEN_BUFFERIZE_LATEGUARDS_H

#include "mlir/IR/Block.h"

namespace mlir::mp {

/// The last op of `body` at which a call that has started can still fail.
Operation *findLastLateGuard(Block &body);

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_BUFFERIZE_LATEGUARDS_H
