// What comparisons say of a value, where their outcome is known.

#include "mp/Analysis/Range/Rules.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::mp;

static arith::CmpIPredicate invert(arith::CmpIPredicate predicate) {
  return arith::invertPredicate(predicate);
}

static arith::CmpFPredicate invert(arith::CmpFPredicate predicate) {
  using enum arith::CmpFPredicate;
  for (auto [a, b] : {std::pair(OEQ, UNE),
                      {OGT, ULE},
                      {OGE, ULT},
                      {OLT, UGE},
                      {OLE, UGT},
                      {ONE, UEQ},
                      {ORD, UNO}})
    if (predicate == a || predicate == b)
      return predicate == a ? b : a;
  return predicate == AlwaysTrue ? AlwaysFalse : AlwaysTrue;
}

/// The part of `x` for which `x predicate y` can hold, or `y predicate x` if
/// `isRight`.
static std::optional<NumericRange> constrain(const NumericRange &x,
                                             arith::CmpIPredicate predicate,
                                             const NumericRange &y,
                                             bool isRight) {
  using enum arith::CmpIPredicate;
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

static std::optional<NumericRange> constrain(NumericRange x,
                                             arith::CmpFPredicate predicate,
                                             const NumericRange &y,
                                             bool isRight) {
  using enum arith::CmpFPredicate;
  auto isAny = [&](auto... cases) { return ((predicate == cases) || ...); };
  if (isAny(OEQ, ONE, OLT, OLE, OGT, OGE, ORD))
    x.mayBeNaN = false;
  else if (y.mayBeNaN)
    return x;
  bool isLess = isAny(OLT, OLE, ULT, ULE), isMore = isAny(OGT, OGE, UGT, UGE);
  if (isRight ? isMore : isLess)
    x.hi = std::min(x.hi, y.hi);
  if (isRight ? isLess : isMore)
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
  return TypeSwitch<Operation *, std::optional<NumericRange>>(compare)
      .Case<arith::CmpIOp, arith::CmpFOp>(
          [&](auto op) -> std::optional<NumericRange> {
            bool isRight = op.getRhs() == value;
            if (!isRight && op.getLhs() != value)
              return range;
            auto predicate = op.getPredicate();
            return ::constrain(range, truth ? predicate : invert(predicate),
                               get(op->getOperand(!isRight)), isRight);
          })
      .Default([&](Operation *) { return range; });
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
