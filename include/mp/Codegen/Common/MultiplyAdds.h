// Where `contract` is set, LLVM and ptxas fuse a sum with a product as they
// like: by the target, the product's other uses and the block that it ends up
// in. Two forms of one kernel could then round differently, so the choice is
// made here.

#ifndef MP_CODEGEN_COMMON_MULTIPLYADDS_H
#define MP_CODEGEN_COMMON_MULTIPLYADDS_H

#include "mlir/IR/Operation.h"

namespace mlir::mp {

/// If the target `hasFma`, makes one of each f32 or f64 sum of a product where
/// both say `contract`. Takes `contract` and `reassoc` from all ops in `root`.
void settleMultiplyAdds(Operation *root, bool hasFma);

} // namespace mlir::mp

#endif // MP_CODEGEN_COMMON_MULTIPLYADDS_H
