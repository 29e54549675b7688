// Where `contract` is set, LLVM and ptxas fuse a sum with a product as they
// like: by the target, the product's other uses and the block that it ends up
// in. Two forms of one kernel could then round differently, so the choice is
// made here.

#ifndef MP_CODEGEN_UTILS_MULTIPLYADDS_H
#define MP_CODEGEN_UTILS_MULTIPLYADDS_H

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::mp {

/// Makes an FMA of an f32 or f64 sum of a product where both say `contract`.
void fuseMultiplyAdd(arith::AddFOp sum);

/// Does so throughout `root` if the target `hasFma`, and takes `contract` and
/// `reassoc` from all its ops.
void settleMultiplyAdds(Operation *root, bool hasFma);

} // namespace mlir::mp

#endif // MP_CODEGEN_UTILS_MULTIPLYADDS_H
