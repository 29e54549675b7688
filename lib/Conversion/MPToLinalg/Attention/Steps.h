// The steps of attention between its products, on all scores or on a tile.

#ifndef MP_LIB_CONVERSION_MPTOLINALG_ATTENTION_STEPS_H
#define MP_LIB_CONVERSION_MPTOLINALG_ATTENTION_STEPS_H

#include "../Lowering.h"
#include "mp/Dialect/MP/IR/AttentionOperands.h"

namespace mlir::mp {

/// Consecutive positions in one dimension.
struct Extent {
  Index first, size;
};

/// A tensor of `sizes`, which is static where they are numbers.
Value buildEmpty(Emitter &e, Type elementType, ArrayRef<Index> sizes);

/// A slice of a tensor whose type says that it is empty would not verify.
inline bool isStaticallyEmpty(Value value) {
  return isa<TensorType>(value.getType()) &&
         llvm::is_contained(getSizes(value), 0);
}

/// The element of `operand` where the loops stand at `point`.
Value buildElement(Emitter &e, const Operand &operand, ArrayRef<Index> point);

/// What `causal` compares: a key is hidden if its element of `keys` exceeds the
/// query's of `queries` by more than `limit`. All are null for any other op.
struct Positions {
  Value queries, keys, limit;
};

/// The linalg ops of a softmax over some of the scores. The loops are the
/// dimensions of the scores, and a row is one query of one head.
class AttentionSteps {
public:
  using Body = function_ref<Value(ValueRange)>;

  AttentionSteps(Emitter &e, const AttentionOperands &operands, Value scale,
                 ArrayRef<Extent> extents);

  /// The scale of the scores, and the causal offset, which is clamped so that
  /// adding a position cannot overflow.
  static Value buildScale(Emitter &e, const AttentionOperands &operands);
  static Index buildOffset(Emitter &e, const AttentionOperands &operands);

  /// Scales and masks `products`.
  Value buildScores(Value products, const Positions &positions);

  /// Whether a boolean mask, or that or `causal`, may hide a key from a query.
  bool hasBooleanMask() const;
  bool mayHide() const { return operands.causal || hasBooleanMask(); }
  /// Whether neither hides the pair at a position among these scores.
  Value buildIsSeen(ArrayRef<Index> position);
  /// `x`, with zeros for the hidden pairs.
  Value buildSeen(Value x, const Positions &positions);

  /// For each row, the least finite value. A maximum that starts there, and not
  /// at -inf, can be subtracted from -inf.
  Value buildLeast();
  /// For each row, the greatest of that and the scores that are not NaN.
  Value buildMax(Value scores);
  /// `exp(a - b)`, for a `b` that has a value for each row.
  Value buildExp(Value a, Value b);
  /// The sum of each row of `a`, or of `a * b`.
  Value buildSum(Value a, Value b = nullptr);
  /// Sets `init` to `x / total`, or to zeros in a row whose total is 0. `map`
  /// says where the loops write it.
  Value buildQuotient(Value x, Value total, Value init, AffineMap map = {});
  /// The same for one element, which is rounded to `type`.
  Value divide(Value x, Value total, Type type);
  Value buildLogSumExp(Value greatest, Value total);

  /// A tensor of the accumulator type with the shape of the first input. Inputs
  /// of a lower rank are repeated along the last dimension.
  Value map(ArrayRef<Value> inputs, Body body);
  /// The same in place of `init`, whose element `body` gets last.
  Value update(Value init, ArrayRef<Value> inputs, Body body);
  /// Combines the last dimension of the inputs into `init`.
  Value reduce(ArrayRef<Value> inputs, Value init, Body body);
  /// A product of `shape`, summed over the loop after those of its dimensions.
  Value multiply(const Operand &lhs, const Operand &rhs, ArrayRef<Index> shape);
  Value fill(ArrayRef<Index> shape, double number);

  ArrayRef<Index> getScoreSizes() const { return sizes; }
  ArrayRef<Index> getRowSizes() const { return ArrayRef(sizes).drop_back(); }

private:
  Operand readMask();
  /// `shown(x, mask)` for the pairs that are seen, and `hidden` for the others.
  Value hide(Value x, Operand mask, const Positions &positions, double hidden,
             function_ref<Value(Value, Value)> shown);

  Emitter &e;
  const AttentionOperands &operands;
  Value scale;
  SmallVector<Extent> extents;
  SmallVector<Index> sizes;
};

/// Each gives the results of its op, in types that may differ in what is
/// static. `mayBranch` allows control flow on the data outside of linalg ops.
SmallVector<Value> buildDecomposed(Emitter &e, AttentionOp op, bool mayBranch);
SmallVector<Value> buildDecomposed(Emitter &e, AttentionGradOp op,
                                   bool mayBranch);
SmallVector<Value> buildTiled(Emitter &e, AttentionOp op);

} // namespace mlir::mp

#endif // MP_LIB_CONVERSION_MPTOLINALG_ATTENTION_STEPS_H
