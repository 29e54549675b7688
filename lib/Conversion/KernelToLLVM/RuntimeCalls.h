// Calls of functions with a portable body that the runtime stands in for.

#ifndef MP_LIB_CONVERSION_KERNELTOLLVM_RUNTIMECALLS_H
#define MP_LIB_CONVERSION_KERNELTOLLVM_RUNTIMECALLS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::mp {

/// Replaces `call` by the `mpk` op that `callee` stands for, if there is one.
LogicalResult replaceRuntimeCall(func::CallOp call, func::FuncOp callee);

} // namespace mlir::mp

#endif // MP_LIB_CONVERSION_KERNELTOLLVM_RUNTIMECALLS_H
