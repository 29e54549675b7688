// The constraints of attention and its gradient. The labels (C1) to (C8) are
// those of AttentionOps.td.

#include "mp/Dialect/MP/IR/AttentionOperands.h"
#include "mp/Dialect/MP/IR/Constraints.h"

using namespace mlir;
using namespace mlir::mp;

static ShapeExpr withLast(ShapeExpr shape, const SizeExpr &last) {
  shape.back() = last;
  return shape;
}

/// (C5).
static void describeMask(Constraints &c, NamedValue mask,
                         const ShapeExpr &scores) {
  Wording error = {"mask must broadcast to the scores' shape ", scores,
                   ", but has shape ", mask.getShape()};
  ArrayRef<int64_t> shape = getSizes(mask.value);
  if (shape.size() > scores.size())
    return c.shape(mask, scores, error, " or less");
  for (auto [dim, size] :
       llvm::enumerate(ArrayRef(scores).take_back(shape.size()))) {
    bool mayBroadcast = dim + 1 < shape.size() || shape[dim] == 1;
    c.require(mask[dim], mayBroadcast ? Relation::EqualOrOne : Relation::Equal,
              size, error);
  }
}

/// (C1) to (C6). Returns `[..., H, L, E]`.
template <typename Op>
static FailureOr<ShapeExpr> describeOperands(Op op, Constraints &c,
                                             NamedValue dy = {}) {
  AttentionOperands a(op);
  NamedValue query{"query", a.query}, key{"key", a.key};
  NamedValue value{"value", a.value}, mask{"mask", a.mask};
  // (C1)
  if (!a.acc.isF32() && !a.acc.isF64())
    return op.emitOpError("accumulator must be f32 or f64, but is ") << a.acc;
  if (failed(verifyAccumulator(op, a.acc, {dy, query, key, value, mask})))
    return failure();
  // (C2), (C3)
  ShapeExpr keys = key.getShape(), values = value.getShape();
  if (a.rank < 2 || std::ssize(keys) != a.rank || std::ssize(values) != a.rank)
    return op.emitOpError()
           << query.name << ", " << key.name << " and " << value.name
           << " must have one rank, 2 or more, but have ranks " << a.rank
           << ", " << keys.size() << " and " << values.size();
  ShapeExpr expected = query.getShape();
  for (int64_t dim = a.getNumBatchDims(); dim < a.getWidthDim(); ++dim)
    expected[dim] = key[dim];
  c.shape(key, expected);
  c.shape(value, withLast(keys, values.back()));
  // (C4)
  if (int64_t h = a.getHeadDim(); a.hasHeads())
    c.require(query[h], Relation::MultipleOf, key[h],
              {"the ", query[h], " heads of query must be a multiple of the ",
               key[h], " heads of key"});
  if (a.mask)
    describeMask(c, mask, withLast(query.getShape(), key[a.getLengthDim()]));
  // (C6). The generic form can spell any list of operands.
  ValueRange rest = op.getScalars().drop_front(a.offset ? 1 : 0);
  if (!rest.empty() &&
      (op.getScaleAttr() || rest.size() > 1 || !rest[0].getType().isF64()))
    return op.emitOpError("may have one offset and then one scale, which is a "
                          "number or an f64 operand");
  if (a.offset && !a.causal)
    return op.emitOpError("an offset needs 'causal'");
  c.numbers.push_back({"scale", a.scale, a.acc});
  return withLast(query.getShape(), values.back());
}

LogicalResult AttentionOp::describe(Constraints &c) {
  FailureOr<ShapeExpr> shape = describeOperands(*this, c);
  if (failed(shape))
    return failure();
  // (C7)
  c.result({"result", getResult()}, *shape);
  // (C8)
  NamedValue logsumexp{"logsumexp", getLogsumexp()};
  shape->pop_back();
  c.result(logsumexp, *shape);
  return verifyHasAccumulatorType(*this, getAcc(), logsumexp);
}

LogicalResult AttentionGradOp::describe(Constraints &c) {
  NamedValue dy{"dy", getDy()};
  FailureOr<ShapeExpr> shape = describeOperands(*this, c, dy);
  if (failed(shape))
    return failure();
  // (C7)
  c.shape(dy, *shape);
  // (C8)
  c.result({"dquery", getDquery()}, NamedValue{"query", getQuery()}.getShape());
  c.result({"dkey", getDkey()}, NamedValue{"key", getKey()}.getShape());
  c.result({"dvalue", getDvalue()}, NamedValue{"value", getValue()}.getShape());
  return success();
}
