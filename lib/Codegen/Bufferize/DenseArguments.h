// Reshapes an argument or a result without a copy, in the calls in which it has
// no gaps.

#ifndef MP_LIB_CODEGEN_BUFFERIZE_DENSEARGUMENTS_H
#define MP_LIB_CODEGEN_BUFFERIZE_DENSEARGUMENTS_H

#include "mp/Support/Emitter.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::mp {

/// Whether `memref` is row-major without gaps.
Value isDense(Emitter &e, Value memref);

/// A dense `memref` as one of `type`, which has the identity layout, and as
/// many elements in the given `sizes`.
Value viewDense(Emitter &e, Value memref, MemRefType type,
                ArrayRef<Index> sizes);

/// An argument may have any outer strides, so upstream would always copy it
/// before joining its dimensions. This leaves the choice to the call.
void collapseArgumentInPlace(tensor::CollapseShapeOp op);

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_BUFFERIZE_DENSEARGUMENTS_H
