// How the norms and softmax see their tensors: as rows and columns.

#ifndef MP_DIALECT_MP_IR_ROWSIGNATURE_H
#define MP_DIALECT_MP_IR_ROWSIGNATURE_H

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/OpDefinition.h"

namespace mlir::mp {

class Constraints;

/// What a tensor has one value for.
enum class Per : unsigned { Op = 0, Row = 1, Column = 2, Element = 3 };

/// An operand or a result of a row op.
struct RowTensor {
  RankedTensorType getType() const {
    return cast<RankedTensorType>(value.getType());
  }

  StringRef name;
  Value value;
  Per per;
};

struct RowSignature {
  /// The operand whose shape the others follow.
  const RowTensor &getLeader() const { return operands.front(); }

  /// The first dimension that a row runs along. This and the methods below
  /// assume a valid axis.
  int64_t getFirstColumnDim() const;
  int64_t getNumColumnDims() const;
  /// The dimensions of the leader that a tensor has, unless it is flat.
  SmallVector<int64_t> getDims(Per per) const;

  /// Whether `tensor` has shape `[N]` in place of several column dimensions.
  bool isFlat(const RowTensor &tensor) const;

  /// The constraints of `op`, whose signature this is.
  LogicalResult describe(Operation *op, Constraints &c) const;

  /// Optional operands are left out if they are absent.
  SmallVector<RowTensor> operands;
  SmallVector<RowTensor> results;
  Type acc;
  int64_t axis;
  /// Whether a row also runs along every dimension after `axis`.
  bool spansTrailingDims;
  /// An f64 attribute or an f64 value. Null for softmax.
  OpFoldResult epsilon;
};

} // namespace mlir::mp

#endif // MP_DIALECT_MP_IR_ROWSIGNATURE_H
