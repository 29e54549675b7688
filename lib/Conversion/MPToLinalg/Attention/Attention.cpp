// Replaces attention and its gradient by their guards and one of two forms.

#include "Steps.h"

#include "mp/Support/Walk.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::mp;

static SmallVector<Value> build(Emitter &e, Operation *op, bool tiled) {
  if (auto gradient = dyn_cast<AttentionGradOp>(op))
    return buildDecomposed(e, gradient, /*mayBranch=*/tiled);
  auto attention = cast<AttentionOp>(op);
  return tiled && llvm::none_of(op->getOperands(), isStaticallyEmpty)
             ? buildTiled(e, attention)
             : buildDecomposed(e, attention, /*mayBranch=*/tiled);
}

void mp::lowerAttentionOps(Operation *root, bool tiled) {
  for (Operation *op :
       collect(root, llvm::IsaPred<AttentionOp, AttentionGradOp>)) {
    insertGuards(op);
    Emitter e(op);
    for (auto [result, built] :
         llvm::zip_equal(op->getResults(), build(e, op, tiled)))
      result.replaceAllUsesWith(
          e.createOrFold<tensor::CastOp>(result.getType(), built));
    op->erase();
  }
}
