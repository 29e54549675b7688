// Effects, result shapes and destinations of the embedding ops.

#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::mp;

using Effects = SmallVectorImpl<MemoryEffects::EffectInstance>;

static void addRead(OpOperand &tables, Effects &effects) {
  if (isa<MemRefType>(tables.get().getType()))
    effects.emplace_back(MemoryEffects::Read::get(), &tables);
}

void EmbeddingBagOp::getEffects(Effects &effects) {
  addRead(getTablesMutable(), effects);
}

void EmbeddingBagWeightsGradOp::getEffects(Effects &effects) {
  addRead(getTablesMutable(), effects);
}

MutableOperandRange EmbeddingBagUpdateOp::getDpsInitsMutable() {
  return {*this, 0, static_cast<unsigned>(1 + getState().size())};
}

/// B. Operands that the op will refuse give some size, and no trap.
static Value buildNumSamples(OpBuilder &builder, EmbeddingBagOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), builder);
  Value one = arith::ConstantIndexOp::create(b, 1);
  auto atLeastOne = [&](Value vector) {
    return b.createOrFold<arith::MaxUIOp>(
        b.createOrFold<tensor::DimOp>(vector, 0), one);
  };
  Value bags = b.createOrFold<arith::SubIOp>(atLeastOne(op.getOffsets()), one);
  return b.createOrFold<arith::DivUIOp>(bags, atLeastOne(op.getFeatures()));
}

LogicalResult
EmbeddingBagOp::reifyResultShapes(OpBuilder &builder,
                                  ReifiedRankedShapedTypeDims &shapes) {
  OpFoldResult rows =
      getPooling() == Pooling::None
          ? tensor::getMixedSize(builder, getLoc(), getIndices(), 0)
          : buildNumSamples(builder, *this);
  shapes.push_back(
      conformSizes(builder, getLoc(), getType(), {rows, getColumns()}));
  return success();
}

LogicalResult EmbeddingBagWeightsGradOp::reifyResultShapes(
    OpBuilder &builder, ReifiedRankedShapedTypeDims &shapes) {
  shapes.push_back(buildSizesLike(builder, getResult(), getIndices()));
  return success();
}

FailureOr<SmallVector<OpFoldResult>>
EmbeddingBagRowsGradOp::reifyShapeOfResult(OpBuilder &builder,
                                           int resultIndex) {
  Value result = getOperation()->getResult(resultIndex);
  if (result == getCount())
    return failure();
  OpFoldResult rows = tensor::getMixedSize(builder, getLoc(), getIndices(), 0);
  OpFoldResult columns = getMaxWidth();
  if (result == getRows())
    columns = builder.getIndexAttr(2);
  return conformSizes(builder, getLoc(),
                      cast<RankedTensorType>(result.getType()),
                      {rows, columns});
}

/// The list leaves out `count`, which has no shape.
LogicalResult
EmbeddingBagRowsGradOp::reifyResultShapes(OpBuilder &builder,
                                          ReifiedRankedShapedTypeDims &shapes) {
  for (int resultIndex : {1, 2})
    shapes.push_back(*reifyShapeOfResult(builder, resultIndex));
  return success();
}
