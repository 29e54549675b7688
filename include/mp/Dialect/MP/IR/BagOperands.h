// The operands and options that the embedding ops share.

#ifndef MP_DIALECT_MP_IR_BAGOPERANDS_H
#define MP_DIALECT_MP_IR_BAGOPERANDS_H

#include "mp/Dialect/MP/IR/MP.h"

namespace mlir::mp {

/// What an op lacks is null.
struct BagOperands {
  template <typename Op>
  explicit BagOperands(Op op)
      : op(op), layout(op.getLayout()), features(op.getFeatures()),
        indices(op.getIndices()), offsets(op.getOffsets()),
        bounds(op.getBounds()), allowsPruned(op.getAllowPruned()),
        indexType(op.getIndexType()), acc(cast<FloatType>(op.getAcc())) {
    if constexpr (requires { op.getTables(); })
      tables = op.getTables();
    if constexpr (requires { op.getFormat(); })
      format = op.getFormat();
    if constexpr (requires { op.getPooling(); }) {
      weights = op.getWeights();
      pooling = op.getPooling();
    }
    if constexpr (requires { op.getGrad(); }) {
      grad = op.getGrad();
      maxGradient = op.getMaxGradient();
    }
  }

  /// The type of the arithmetic that follows a sum.
  FloatType getWideType() const { return getRealType(acc); }

  /// B.
  SizeExpr getNumSamples() const;

  Operation *op;
  Value tables, layout, features, indices, offsets, weights, grad, maxGradient;
  std::optional<RowFormat> format;
  Pooling pooling = Pooling::Sum;
  BoundsMode bounds;
  bool allowsPruned;
  Type indexType;
  FloatType acc;
};

} // namespace mlir::mp

#endif // MP_DIALECT_MP_IR_BAGOPERANDS_H
