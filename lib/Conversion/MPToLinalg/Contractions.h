// What the lowerings of float and integer products share. Their loops are the
// dimensions of the result, and then K.

#ifndef MP_LIB_CONVERSION_MPTOLINALG_CONTRACTIONS_H
#define MP_LIB_CONVERSION_MPTOLINALG_CONTRACTIONS_H

#include "Lowering.h"

namespace mlir::mp {

enum class Side { Lhs, Rhs };

/// Where the loops of a matmul read its operands.
class MatmulLoops {
public:
  MatmulLoops(Emitter &e, const MatmulOperands &operands);

  ArrayRef<Index> getResultSizes() const { return sizes; }

  /// Reads a tensor that has the shape of one side.
  Operand readOperand(Side side, Value value) const;
  /// Reads a value for each row of the left side or each column of the right
  /// one: a tensor of shape `[..., M]` or `[..., N]`, a scalar, or null.
  Operand readAlong(Side side, Value value) const;

private:
  const MatmulOperandDims &getDims(Side side) const {
    return side == Side::Lhs ? operands.a : operands.b;
  }
  /// Fills in the position of the `ownBatch` leading dimensions only.
  Operand read(Side side, Value value, int64_t ownBatch) const;
  AffineExpr getFreeLoop(Side side) const;

  Emitter &e;
  MatmulOperands operands;
  int64_t numBatch;
  SmallVector<Index> sizes;
};

/// Sums from zero in `acc`, into the shape of the result of `op`. `add` gets
/// the elements of `inputs` and then the accumulator.
Value buildSum(Emitter &e, Operation *op, Type acc, ArrayRef<Index> sizes,
               ArrayRef<Operand> inputs, function_ref<Value(ValueRange)> add);

} // namespace mlir::mp

#endif // MP_LIB_CONVERSION_MPTOLINALG_CONTRACTIONS_H
