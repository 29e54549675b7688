// What the lowerings of float and integer products share. Their loops are the
// dimensions of the result, and then those of K.

#ifndef MP_LIB_CONVERSION_MPTOLINALG_PRODUCTS_CONTRACTIONS_H
#define MP_LIB_CONVERSION_MPTOLINALG_PRODUCTS_CONTRACTIONS_H

#include "../Lowering.h"

namespace mlir::mp {

enum class Side { Lhs, Rhs };

/// Where the loops of a product read its operands, and what they compute.
struct Contraction {
  Operation *op;
  Operand lhs, rhs;
  /// Reads a value for each row of the left side or each column of the right
  /// one: a tensor, a scalar, or null.
  std::function<Operand(Side, Value)> readAlong;
  /// Of the result.
  RankedTensorType type;
  SmallVector<Index> sizes;
  unsigned numReductions = 1;
};

/// Where the loops of a matmul read its operands.
class MatmulLoops {
public:
  MatmulLoops(Emitter &e, const MatmulOperands &operands);

  /// The product of `op`, whose right operand is the tensor `rhs`. It refers to
  /// this object.
  Contraction describe(Operation *op, Value rhs) const;

private:
  /// Reads a tensor that has the shape of one side.
  Operand readOperand(Side side, Value value) const;
  /// A tensor has the shape `[..., M]` or `[..., N]`.
  Operand readAlong(Side side, Value value) const;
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

/// The clauses of a product of floats.
struct FloatClauses {
  template <typename Op>
  FloatClauses(Op op, std::optional<Activation> activation)
      : acc(op.getAcc()), bias(op.getBias()), activation(activation),
        reassociate(op.getReassociate()),
        flushSubnormals(op.getFlushSubnormals()) {}

  Type acc;
  Value bias;
  std::optional<Activation> activation;
  bool reassociate, flushSubnormals;
};

/// Each builds a sum, and the epilogue if there is one.
Value buildFloatProduct(Emitter &e, const Contraction &c,
                        const FloatClauses &clauses);
Value buildIntegerProduct(Emitter &e, const Contraction &c,
                          const ProductParameters &p);

/// Sums from zero in `acc`. `add` gets the elements of `inputs` and then the
/// accumulator.
Value buildSum(Emitter &e, const Contraction &c, Type acc,
               ArrayRef<Operand> inputs, function_ref<Value(ValueRange)> add);

/// For an f32 or f64 `x`.
Value buildActivation(Emitter &e, Activation activation, Float x);

} // namespace mlir::mp

#endif // MP_LIB_CONVERSION_MPTOLINALG_PRODUCTS_CONTRACTIONS_H
