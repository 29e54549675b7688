// Guards for ops on tensors that are not linalg ops.

#ifndef MP_LIB_CODEGEN_LEGALIZE_TENSORGUARDS_H
#define MP_LIB_CODEGEN_LEGALIZE_TENSORGUARDS_H

#include "mp/Support/Emitter.h"

namespace mlir::mp {

/// Asserts what `op` assumes of dynamic sizes and indices, if anything.
void guardTensorOp(Operation *op);

/// Whether `sizes` are those of a tensor of `count` elements.
Value multiplyTo(Emitter &e, ArrayRef<Index> sizes, Index count);

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_LEGALIZE_TENSORGUARDS_H
