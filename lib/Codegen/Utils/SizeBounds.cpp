#include "mp/Codegen/Utils/SizeBounds.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::mp;

Value mp::resolveReshapedSize(memref::DimOp dim) {
  std::optional<int64_t> position = dim.getConstantIndex();
  if (!position)
    return nullptr;
  Emitter e(dim);
  if (auto expand = dim.getSource().getDefiningOp<memref::ExpandShapeOp>())
    return e.index(expand.getMixedOutputShape()[*position]);
  auto collapse = dim.getSource().getDefiningOp<memref::CollapseShapeOp>();
  if (!collapse)
    return nullptr;
  auto groups = collapse.getReassociationIndices();
  Index size = e.index(1);
  for (int64_t joined : groups[*position])
    size = size * e.dim(collapse.getSrc(), joined);
  return size;
}

namespace {
class Bounds {
public:
  Bounds(Emitter &e, function_ref<bool(Value)> known) : e(e), known(known) {}

  Value get(Value value) {
    if (known(value))
      return value;
    if (auto found = bounds.find(value); found != bounds.end())
      return found->second;
    Operation *op = value.getDefiningOp();
    Value bound = op && value.getType().isIndex() ? derive(op) : nullptr;
    return bounds[value] = bound;
  }

private:
  Value derive(Operation *op) {
    if (auto dim = dyn_cast<memref::DimOp>(op)) {
      Value size = resolveReshapedSize(dim);
      return size ? get(size) : nullptr;
    }
    if (isa<arith::MinSIOp, arith::MinUIOp>(op))
      return getLeast(op->getOperands());
    if (isa<affine::AffineMinOp, affine::AffineMaxOp, affine::AffineApplyOp>(
            op)) {
      auto results = affine::expandAffineMap(
          e, e.getLoc(), op->getAttrOfType<AffineMapAttr>("map").getValue(),
          op->getOperands());
      if (!results)
        return nullptr;
      return isa<affine::AffineMaxOp>(op) ? getGreatest(*results)
                                          : getLeast(*results);
    }
    if (Value dividend = matchRounding(op))
      return get(dividend);
    if (isa<arith::AddIOp, arith::MulIOp, arith::MaxSIOp, arith::MaxUIOp,
            arith::SelectOp>(op)) {
      OperandRange operands = op->getOperands().take_back(2);
      Value a = get(operands[0]), b = get(operands[1]);
      if (!a || !b)
        return nullptr;
      if (isa<arith::AddIOp>(op))
        return e.index(a) + e.index(b);
      return isa<arith::MulIOp>(op) ? e.index(a) * e.index(b)
                                    : max(e.index(a), e.index(b));
    }
    if (!isa<arith::SubIOp, arith::DivUIOp, arith::DivSIOp, arith::CeilDivUIOp,
             arith::CeilDivSIOp, arith::RemUIOp, arith::RemSIOp>(op))
      return nullptr;
    // None of these exceeds its left operand.
    Value left = get(op->getOperand(0));
    if (!left || !known(op->getOperand(1)) ||
        isa<arith::RemUIOp, arith::RemSIOp>(op))
      return left;
    Operation *same = e.clone(*op);
    same->setOperand(0, left);
    return same->getResult(0);
  }

  /// The `a` of `a / b * b` or of `(a + (b - 1)) / b`, if `b` varies. Neither
  /// exceeds it, which bounds on each step would not show.
  Value matchRounding(Operation *op) {
    if (!isa<arith::MulIOp, arith::DivUIOp>(op) || known(op->getOperand(1)))
      return nullptr;
    Value a;
    auto anyA = matchers::m_Any(&a);
    auto b = matchers::m_Val(op->getOperand(1));
    auto raised = m_Op<arith::AddIOp>(anyA, m_Op<arith::SubIOp>(b, m_One()));
    bool matches =
        matchPattern(op,
                     m_Op<arith::MulIOp>(m_Op<arith::DivUIOp>(anyA, b), b)) ||
        matchPattern(op, m_Op<arith::DivUIOp>(raised, b));
    return matches ? a : nullptr;
  }

  Value getLeast(ValueRange values) {
    Value least;
    for (Value value : values)
      if (Value bound = get(value))
        least = least ? Value(min(e.index(least), e.index(bound))) : bound;
    return least;
  }

  Value getGreatest(ValueRange values) {
    Index greatest = e.index(0);
    for (Value value : values) {
      Value bound = get(value);
      if (!bound)
        return nullptr;
      greatest = max(greatest, e.index(bound));
    }
    return greatest;
  }

  Emitter &e;
  function_ref<bool(Value)> known;
  DenseMap<Value, Value> bounds;
};
} // namespace

Value mp::buildUpperBound(Emitter &e, Value size,
                          function_ref<bool(Value)> known) {
  return Bounds(e, known).get(size);
}
