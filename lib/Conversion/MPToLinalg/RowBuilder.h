// Builds linalg from formulas over the rows of a tensor.

#ifndef MP_LIB_CONVERSION_MPTOLINALG_ROWBUILDER_H
#define MP_LIB_CONVERSION_MPTOLINALG_ROWBUILDER_H

#include "Lowering.h"

#include <deque>

namespace mlir::mp {

class RowBuilder;

/// A value for each element, row or column, or one for the whole op. Operators
/// broadcast. An expression is a recipe until something needs it as a tensor.
class RowExpr {
public:
  RowExpr operator+(RowExpr other) const;
  RowExpr operator-(RowExpr other) const;
  RowExpr operator*(RowExpr other) const;
  RowExpr operator/(RowExpr other) const;
  RowExpr operator-() const;

private:
  friend RowBuilder;
  struct Node;
  RowExpr(RowBuilder &builder, Node &node) : builder(&builder), node(&node) {}

  RowBuilder *builder;
  Node *node;
};

struct RowExpr::Node {
  Per per;
  Type elementType;
  /// The tensor that holds the values, once there is one. With `Per::Op`, a
  /// scalar.
  Value stored;
  SmallVector<RowExpr, 2> operands;
  /// Emits one scalar op on the operands' values.
  std::function<Value(ValueRange)> emit;
};

/// The loops of each op that it builds are the dimensions of the leader, with
/// those of a row collapsed into one. So the order of a sum over a row cannot
/// depend on the row's shape.
class RowBuilder {
public:
  RowBuilder(Emitter &e, RowSignature signature, RowForm form);

  /// An operand of the op, widened to the accumulator type.
  RowExpr load(Value operand, Per per);
  /// Narrows `expr` and gives it the type of `result`, a result of the op.
  Value store(RowExpr expr, Value result);
  /// Computes `expr` once, however many later steps use it.
  RowExpr keep(RowExpr expr);

  RowExpr constant(double value);
  RowExpr getEpsilon();
  RowExpr getNumColumns();

  /// Applies an elementwise op of arith or math.
  template <typename Op>
  RowExpr apply(ArrayRef<RowExpr> operands) {
    return apply(operands, signature.acc, [this](ValueRange values) -> Value {
      return Op::create(e, values);
    });
  }

  /// `a * b + c`. Only here, and in a sum of products, may a target skip the
  /// rounding of a product.
  RowExpr multiplyAdd(RowExpr a, RowExpr b, RowExpr c);

  /// The sum of `a`, or of `a * b`, for each row or for each column.
  RowExpr sum(Per per, RowExpr a);
  RowExpr sum(Per per, RowExpr a, RowExpr b);
  /// The greatest value of each row that is not NaN, or else -inf.
  RowExpr rowMax(RowExpr a);

private:
  using Node = RowExpr::Node;
  using Combiner = function_ref<Value(Value total, Value term)>;

  RowExpr wrap(Per per, Value stored);
  RowExpr apply(ArrayRef<RowExpr> operands, Type elementType,
                std::function<Value(ValueRange)> emit);
  RowExpr convert(RowExpr expr, Type elementType);
  RowExpr fusableProduct(RowExpr a, RowExpr b);
  RowExpr reduce(Per per, RowExpr terms, double neutral, Combiner combine);

  /// One `linalg.generic` that evaluates `expr` and combines it into `init`.
  Value buildLoops(RowExpr expr, Per per, Value init, Combiner combine);
  Value buildEmpty(Per per, Type elementType);
  SmallVector<unsigned> getLoops(Per per) const;
  /// How a tensor's own dimensions form its loops. Empty if one forms each.
  SmallVector<ReassociationIndices> getGroups(const RowTensor &tensor) const;

  Emitter &e;
  RowSignature signature;
  RowForm form;
  /// What allows a product and a sum to fuse.
  arith::FastMathFlags fusable;
  /// The size of each loop, as a type has it and as a value.
  SmallVector<int64_t> shape;
  SmallVector<Index> sizes;
  std::deque<Node> nodes;
};

} // namespace mlir::mp

#endif // MP_LIB_CONVERSION_MPTOLINALG_ROWBUILDER_H
