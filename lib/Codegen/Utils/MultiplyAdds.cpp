#include "mp/Codegen/Utils/MultiplyAdds.h"

#include "mp/Codegen/Utils/FastMath.h"
#include "mp/Support/Emitter.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mp;
using arith::FastMathFlags;

template <typename Op>
static bool isFusable(Op op) {
  return op && bitEnumContainsAll(op.getFastmath(), FastMathFlags::contract);
}

void mp::fuseMultiplyAdd(arith::AddFOp sum) {
  if (!isFusable(sum) ||
      !isa<Float32Type, Float64Type>(getElementTypeOrSelf(sum.getType())))
    return;
  // The new term of a running sum is on the right.
  for (unsigned side : {1U, 0U}) {
    auto product = sum->getOperand(side).getDefiningOp<arith::MulFOp>();
    if (!isFusable(product))
      continue;
    Emitter e(sum);
    Value fused = math::FmaOp::create(e, product.getLhs(), product.getRhs(),
                                      sum->getOperand(1 - side));
    replaceOp(sum, fused);
    if (product->use_empty())
      product.erase();
    return;
  }
}

void mp::settleMultiplyAdds(Operation *root, bool hasFma) {
  if (hasFma)
    root->walk(fuseMultiplyAdd);
  root->walk([](Operation *op) {
    keepFastMath(op, ~(FastMathFlags::contract | FastMathFlags::reassoc));
  });
}
