// The verifier, shape and folding of mp.cast. The labels (C1) and (C2) are
// those of CastOps.td.

#include "mp/Dialect/MP/IR/MP.h"

using namespace mlir;
using namespace mlir::mp;

LogicalResult CastOp::verify() {
  // (C1)
  if (failed(verifyInferredShape(*this)))
    return failure();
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

LogicalResult CastOp::inferReturnTypeComponents(
    MLIRContext *, std::optional<Location>, Adaptor adaptor,
    SmallVectorImpl<ShapedTypeComponents> &results) {
  results.emplace_back(getSizes(adaptor.getInput()));
  return success();
}

LogicalResult CastOp::reifyResultShapes(OpBuilder &builder,
                                        ReifiedRankedShapedTypeDims &shapes) {
  shapes.push_back(buildSizesLike(builder, getResult(), getInput()));
  return success();
}

OpFoldResult CastOp::fold(FoldAdaptor) {
  if (getInput().getType() != getType() || getSaturate())
    return {};
  return getInput();
}
