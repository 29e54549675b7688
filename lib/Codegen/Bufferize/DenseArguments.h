// Reshapes an argument without a copy, in the calls in which it has no gaps.

#ifndef MP_LIB_CODEGEN_BUFFERIZE_DENSEARGUMENTS_H
#define MP_LIB_CODEGEN_BUFFERIZE_DENSEARGUMENTS_H

#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::mp {

/// An argument may have any outer strides, so upstream would always copy it
/// before joining its dimensions. This leaves the choice to the call.
void collapseArgumentInPlace(tensor::CollapseShapeOp op);

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_BUFFERIZE_DENSEARGUMENTS_H
