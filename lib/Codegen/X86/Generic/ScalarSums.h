// Float sums in linalg on memrefs whose terms must be computed one at a time,
// such as those of a gather. They take the row order like any other.

#ifndef MP_LIB_CODEGEN_X86_GENERIC_SCALARSUMS_H
#define MP_LIB_CODEGEN_X86_GENERIC_SCALARSUMS_H

#include "mp/Codegen/X86/Target.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::mp {

/// Replaces `op` if each of its outputs is such a sum.
void lowerScalarSums(linalg::LinalgOp op, const X86Target &target);

/// Memory on the stack of the thread that runs `op`, made outside all loops.
Value allocateOnStack(Operation *op, ArrayRef<int64_t> shape, Type element);

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_X86_GENERIC_SCALARSUMS_H
