// Searches among nested ops.

#ifndef MP_SUPPORT_WALK_H
#define MP_SUPPORT_WALK_H

#include "mlir/IR/Operation.h"

namespace mlir::mp {

/// Whether `root`, an op or a block, is or holds an op that is `wanted`.
bool contains(auto *root, function_ref<bool(Operation *)> wanted) {
  auto visit = [&](Operation *op) -> WalkResult { return failure(wanted(op)); };
  return root->walk(visit).wasInterrupted();
}

/// The `wanted` ops in `root`, in post-order, for rewrites that a walk would
/// not survive.
template <typename Op = Operation *>
SmallVector<Op> collect(Operation *root, auto wanted) {
  SmallVector<Op> ops;
  root->walk([&](Op op) {
    if (wanted(op))
      ops.push_back(op);
  });
  return ops;
}

} // namespace mlir::mp

#endif // MP_SUPPORT_WALK_H
