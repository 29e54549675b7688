// Tensors that differ only by a cast, or by a reshape of dimensions of size 1.

#ifndef MP_LIB_CONVERSION_LINALGTOKERNEL_ALIASES_H
#define MP_LIB_CONVERSION_LINALGTOKERNEL_ALIASES_H

#include "mlir/IR/Value.h"

namespace mlir::mp {

/// The tensor of which `tensor` is such an alias, or else itself.
Value stripAliases(Value tensor);

/// Appends the uses of `tensor` and of its aliases.
void collectUses(Value tensor, SmallVectorImpl<OpOperand *> &uses);

} // namespace mlir::mp

#endif // MP_LIB_CONVERSION_LINALGTOKERNEL_ALIASES_H
