// What comparisons say of a value, where their outcome is known.

#include "mp/Analysis/Range/Rules.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <cmath>

using namespace mlir;
using namespace mlir::mp;

/// The part of `x` for which `op` can give `truth`. `y` is the range of its
/// other operand, which is the left one if `isRight`.
static std::optional<NumericRange> constrain(arith::CmpIOp op, bool truth,
                                             const NumericRange &x,
                                             const NumericRange &y,
                                             bool isRight) {
  using enum arith::CmpIPredicate;
  arith::CmpIPredicate predicate =
      truth ? op.getPredicate() : arith::invertPredicate(op.getPredicate());
  auto isAny = [&](auto... cases) { return ((predicate == cases) || ...); };
  if (predicate == ne || !x.bits || !y.bits)
    return x;
  ConstantIntRanges allowed = *y.bits;
  if (predicate != eq) {
    bool isSigned = isAny(slt, sle, sgt, sge);
    unsigned width = allowed.smin().getBitWidth();
    APInt low = isSigned ? APInt::getSignedMinValue(width) : APInt(width, 0);
    APInt high = ~low;
    bool isStrict = isAny(slt, sgt, ult, ugt);
    if (isAny(slt, sle, ult, ule) != isRight) {
      const APInt &limit = isSigned ? allowed.smax() : allowed.umax();
      if (isStrict && limit == low)
        return std::nullopt;
      high = limit - isStrict;
    } else {
      const APInt &limit = isSigned ? allowed.smin() : allowed.umin();
      if (isStrict && limit == high)
        return std::nullopt;
      low = limit + isStrict;
    }
    allowed = ConstantIntRanges::range(low, high, isSigned);
  }
  ConstantIntRanges both = x.bits->intersection(allowed);
  if (both.smin().sgt(both.smax()) || both.umin().ugt(both.umax()))
    return std::nullopt;
  NumericRange range = NumericRange::ofBits(both, x.tightness);
  range.sources = x.sources;
  return range;
}

static std::optional<NumericRange> constrain(arith::CmpFOp op, bool truth,
                                             NumericRange x,
                                             const NumericRange &y,
                                             bool isRight) {
  // Whether `op` gives `truth` where `x - y` is `excess`.
  auto admits = [&](double excess) {
    return truth == arith::applyCmpPredicate(
                        op.getPredicate(), APFloat(isRight ? -excess : excess),
                        APFloat(0.0));
  };
  bool mayBeLess = admits(-1), mayBeMore = admits(1), mayBeNaN = admits(NAN);
  bool isImpossible = !mayBeLess && !mayBeMore && !mayBeNaN && !admits(0);
  if (isImpossible || (mayBeNaN && y.mayBeNaN))
    return x;
  x.mayBeNaN &= mayBeNaN;
  if (mayBeLess && !mayBeMore)
    x.hi = std::min(x.hi, y.hi);
  if (mayBeMore && !mayBeLess)
    x.lo = std::max(x.lo, y.lo);
  if (x.lo <= x.hi)
    return x;
  if (!x.mayBeNaN)
    return std::nullopt;
  return x.withEnds(x.lo, x.lo);
}

NumericRange RangeQuery::get(Value value) const {
  std::optional<NumericRange> range = lookup(value);
  hasMissed |= !range;
  return range ? *range : NumericRange::ofType(value.getType());
}

std::optional<NumericRange> RangeQuery::constrain(const NumericRange &range,
                                                  Value value,
                                                  Operation *compare,
                                                  bool truth) const {
  if (!isa<arith::CmpIOp, arith::CmpFOp>(compare) ||
      !llvm::is_contained(compare->getOperands(), value))
    return range;
  bool isRight = compare->getOperand(1) == value;
  NumericRange other = get(compare->getOperand(!isRight));
  if (auto op = dyn_cast<arith::CmpIOp>(compare))
    return ::constrain(op, truth, range, other, isRight);
  return ::constrain(cast<arith::CmpFOp>(compare), truth, range, other,
                     isRight);
}

/// The value that `condition` must have for `at` to run, if there is one.
static std::optional<bool> getRequired(Value condition, Operation *at) {
  for (Operation *user : condition.getUsers()) {
    if (auto branch = dyn_cast<scf::IfOp>(user);
        branch && branch->isProperAncestor(at))
      return branch.getThenRegion().isAncestor(at->getParentRegion());
    if (isa<cf::AssertOp>(user))
      if (Operation *later = user->getBlock()->findAncestorOpInBlock(*at);
          later && user->isBeforeInBlock(later))
        return true;
    if (isa<arith::AndIOp>(user) && getRequired(user->getResult(0), at) == true)
      return true;
  }
  return std::nullopt;
}

NumericRange RangeQuery::operator()(Value value) const {
  NumericRange range = get(value);
  if (!at || !value.getType().isIntOrIndexOrFloat() ||
      value.getDefiningOp<arith::ConstantOp>())
    return range;
  for (Operation *user : value.getUsers())
    if (isa<arith::CmpIOp, arith::CmpFOp>(user))
      if (std::optional<bool> truth = getRequired(user->getResult(0), at))
        range = constrain(range, value, user, *truth).value_or(range);
  return range;
}

NumericRange RangeQuery::getNumber(OpFoldResult number) const {
  auto value = dyn_cast<Value>(number);
  return value ? (*this)(value) : *constants.getRange(cast<Attribute>(number));
}

std::optional<NumericRange> RangeQuery::given(Value value, Value condition,
                                              bool truth) const {
  if (NumericRange known = (*this)(condition).read(/*isUnsigned=*/true);
      !known.contains(truth))
    return std::nullopt;
  Operation *compare = condition.getDefiningOp();
  NumericRange range = (*this)(value);
  return compare ? constrain(range, value, compare, truth) : range;
}

NumericRange RangeQuery::getSize(ArrayRef<int64_t> sizes) const {
  NumericRange size = NumericRange::exactly(1);
  for (int64_t factor : sizes)
    if (ShapedType::isStatic(factor))
      size = size * NumericRange::ofBits(
                        ConstantIntRanges::constant(APInt(64, factor)));
  if (ShapedType::isStaticShape(sizes))
    return size;
  if (std::optional<int64_t> assumed = options.maxDynamicSize)
    return NumericRange::between(
        0, std::max(size.hi, static_cast<double>(*assumed)), Tightness::Loose);
  NumericRange most = NumericRange::ofBits(
      ConstantIntRanges::fromSigned(APInt(64, 0), APInt(64, INT64_MAX)),
      Tightness::Loose);
  if (sizes.size() == 1)
    return most;
  for (int64_t factor : sizes)
    if (ShapedType::isDynamic(factor))
      size = size * most;
  return size;
}
