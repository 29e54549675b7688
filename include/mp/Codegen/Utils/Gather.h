// Recognises reads inside a linalg op whose position follows from its loops.

#ifndef MP_CODEGEN_UTILS_GATHER_H
#define MP_CODEGEN_UTILS_GATHER_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::mp {

/// Returns the position of `extract`, which stands in the body of `op`, in
/// terms of the op's loops. Each index must be a value from outside, or for a
/// loop `i` one of `i`, `i * outside`, `i / constant` and `i % constant`, in
/// any spelling. The values from outside are appended to `symbols`.
std::optional<SmallVector<AffineExpr>>
matchGather(linalg::LinalgOp op, tensor::ExtractOp extract,
            SmallVectorImpl<Value> &symbols);

} // namespace mlir::mp

#endif // MP_CODEGEN_UTILS_GATHER_H
