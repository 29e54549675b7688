// What the passes that gather linalg ops into kernels share.

#ifndef MP_CODEGEN_UTILS_FUSION_H
#define MP_CODEGEN_UTILS_FUSION_H

#include "mp/Support/Linalg.h"

namespace mlir::mp {

/// Fusion looks this many ops ahead and back, so that its cost for each kernel
/// does not grow with the function.
constexpr int64_t kFusionReach = 4096;

/// Whether a vector of `type` has the layout of as many elements in memory.
bool isVectorizable(Type type);

/// Whether `op` works on scalars and would on vectors, spare lanes included.
bool worksOnVectors(Operation &op);

/// What `combiner` does, if it is a sum or gives the same in any order.
std::optional<arith::AtomicRMWKind> getCombiningKind(Operation *combiner);

/// A linalg body of the form `yield combine(init, value)`.
struct Reduction {
  arith::AtomicRMWKind kind;
  Value value;
  Operation *combiner;
};
std::optional<Reduction> matchReduction(linalg::LinalgOp op);

/// Whether an operand of `op` is indexed by a sum that has `loop` in it.
bool isWindowLoop(linalg::LinalgOp op, unsigned loop);

/// Rewrites each `tensor.dim` in terms of the tensors that its source is made
/// from. Otherwise it would count as a use, and keep that source from being
/// fused or erased. Also erases dead ops.
void resolveSizes(Operation *root);
void populateSizeResolutionPatterns(RewritePatternSet &patterns);

} // namespace mlir::mp

#endif // MP_CODEGEN_UTILS_FUSION_H
