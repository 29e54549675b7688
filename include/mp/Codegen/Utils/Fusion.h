// What the passes that gather linalg ops into kernels share.

#ifndef MP_CODEGEN_UTILS_FUSION_H
#define MP_CODEGEN_UTILS_FUSION_H

#include "mp/Support/Linalg.h"

namespace mlir::mp {

/// Whether a vector of `type` has the layout of as many elements in memory.
bool isVectorizable(Type type);

/// Whether `op` works on scalars and would on vectors, spare lanes included.
bool worksOnVectors(Operation &op);

/// A linalg body of the form `yield combine(init, value)`.
struct Reduction {
  arith::AtomicRMWKind kind;
  Value value;
  Operation *combiner;
};
std::optional<Reduction> matchReduction(linalg::LinalgOp op);

/// Rewrites each question for a tensor's size in terms of the tensors that it
/// is made from. Such a question would count as a use, and keep the tensor from
/// being fused or erased. Also erases dead ops.
void resolveSizes(Operation *root);
void populateSizeResolutionPatterns(RewritePatternSet &patterns);

} // namespace mlir::mp

#endif // MP_CODEGEN_UTILS_FUSION_H
