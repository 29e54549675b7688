// The constraints and folding of mp.cast. The labels (C1) and (C2) are those of
// CastOps.td.

#include "mp/Dialect/MP/IR/Constraints.h"

using namespace mlir;
using namespace mlir::mp;

LogicalResult CastOp::describe(Constraints &c) {
  // (C1)
  c.result({"result", getResult()}, NamedValue{"input", getInput()}.getShape());
  // (C2)
  bool isStochastic = getRounding() == FloatRounding::Stochastic;
  if (isStochastic && !getSeed())
    return emitOpError("stochastic rounding needs a seed: add 'seed' and an "
                       "i64 value");
  if (!isStochastic && getSeed())
    return emitOpError("rounding ") << stringifyFloatRounding(getRounding())
                                    << " takes no seed: remove 'seed'";
  return success();
}

OpFoldResult CastOp::fold(FoldAdaptor) {
  if (getInput().getType() != getType() || getSaturate())
    return {};
  return getInput();
}
