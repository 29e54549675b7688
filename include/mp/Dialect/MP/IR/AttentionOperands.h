// What mp.attention and its gradient have in common.

#ifndef MP_DIALECT_MP_IR_ATTENTIONOPERANDS_H
#define MP_DIALECT_MP_IR_ATTENTIONOPERANDS_H

#include "mp/Dialect/MP/IR/MP.h"

namespace mlir::mp {

struct AttentionOperands {
  template <typename Op>
  explicit AttentionOperands(Op op)
      : op(op), query(op.getQuery()), key(op.getKey()), value(op.getValue()),
        mask(op.getMask()), offset(op.getOffset()), causal(op.getCausal()),
        scale(op.getMixedScale()), acc(cast<FloatType>(op.getAcc())),
        rank(op.getQuery().getType().getRank()) {}

  bool hasHeads() const { return rank > 2; }
  /// The dimensions before the heads.
  int64_t getNumBatchDims() const { return hasHeads() ? rank - 3 : 0; }
  int64_t getHeadDim() const { return rank - 3; }
  /// L or S, and then D or E.
  int64_t getLengthDim() const { return rank - 2; }
  int64_t getWidthDim() const { return rank - 1; }

  Operation *op;
  /// The last two may be null.
  Value query, key, value, mask, offset;
  bool causal;
  /// An f64 attribute, an f64 value, or null for the default.
  OpFoldResult scale;
  FloatType acc;
  int64_t rank;
};

} // namespace mlir::mp

#endif // MP_DIALECT_MP_IR_ATTENTIONOPERANDS_H
