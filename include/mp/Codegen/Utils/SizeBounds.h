// Sizes of temporaries, in terms that the plan of a kernel can compute.

#ifndef MP_CODEGEN_UTILS_SIZEBOUNDS_H
#define MP_CODEGEN_UTILS_SIZEBOUNDS_H

#include "mp/Support/Emitter.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::mp {

/// If `dim` asks for a size of a reshaped memref, builds it from the operands
/// of the reshape.
Value resolveReshapedSize(memref::DimOp dim);

/// Builds a value that `size` does not exceed, from values that are `known`:
/// 4 for `min(4, m - i)`. Returns null if it finds none. It takes all values
/// for sizes, which are not negative, so the result needs a guard.
Value buildUpperBound(Emitter &e, Value size, function_ref<bool(Value)> known);

} // namespace mlir::mp

#endif // MP_CODEGEN_UTILS_SIZEBOUNDS_H
