// The rules for ops that give integers. Upstream has most of them.

#include "mp/Analysis/Range/Rules.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/Utils/InferIntRangeCommon.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

using namespace mlir;
using namespace mlir::mp;

static NumericRange toInteger(const NumericRange &x, Type type,
                              bool isUnsigned) {
  NumericRange whole = x.withEnds(std::trunc(x.lo), std::trunc(x.hi));
  return whole.fits(getElementTypeOrSelf(type).getIntOrFloatBitWidth(),
                    isUnsigned)
             ? whole
             : NumericRange::ofType(type);
}

/// Floats without a sign are ordered as their bits are.
static std::optional<NumericRange> toBits(Value value,
                                          const RangeQuery &range) {
  auto type = dyn_cast<FloatType>(getElementTypeOrSelf(value));
  NumericRange x = range(value);
  if (!type || x.mayBeNaN || type.getWidth() > 64 ||
      (x.lo <= 0 && !value.getDefiningOp<math::AbsFOp>()))
    return std::nullopt;
  auto encode = [&](double end) {
    return FloatAttr::get(type, std::abs(end)).getValue().bitcastToAPInt();
  };
  return NumericRange::ofBits(
      ConstantIntRanges::fromUnsigned(encode(x.lo), encode(x.hi)),
      Tightness::Loose);
}

static NumericRange compare(arith::CmpFOp op, const RangeQuery &range) {
  auto mayBe = [&](bool truth) {
    return range.constrain(range(op.getRhs()), op.getRhs(), op, truth)
        .has_value();
  };
  bool mayHold = mayBe(true);
  return NumericRange::between(mayHold && !mayBe(false), mayHold);
}

/// Whether `op` can wrap, which leaves its range no more than a bound.
static bool mayWrap(Operation *op, const NumericRange &result) {
  return isa<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::ShLIOp,
             arith::TruncIOp>(op) &&
         result.bits ==
             ConstantIntRanges::maxRange(result.bits->smin().getBitWidth());
}

/// Upstream would trust `nsw` and `nuw`, but these ops wrap all the same.
static std::optional<ConstantIntRanges>
inferWrapping(Operation *op, ArrayRef<ConstantIntRanges> operands) {
  return TypeSwitch<Operation *, std::optional<ConstantIntRanges>>(op)
      .Case([&](arith::AddIOp) { return intrange::inferAdd(operands); })
      .Case([&](arith::SubIOp) { return intrange::inferSub(operands); })
      .Case([&](arith::MulIOp) { return intrange::inferMul(operands); })
      .Case([&](arith::ShLIOp) { return intrange::inferShl(operands); })
      .Default(std::nullopt);
}

static std::optional<NumericRange> askUpstream(OpResult result,
                                               const RangeQuery &range) {
  auto op = dyn_cast<InferIntRangeInterface>(result.getOwner());
  if (!op || !isa<arith::ArithDialect>(op->getDialect()))
    return std::nullopt;
  SmallVector<ConstantIntRanges> operands;
  NumericRange origin = NumericRange::exactly(0);
  for (Value operand : op->getOperands()) {
    NumericRange x = range(operand);
    if (!x.bits)
      return std::nullopt;
    operands.push_back(*x.bits);
    origin = dependOn(origin, origin, x);
  }
  // Upstream gives the wrong sign to the quotient of the least integer.
  if (isa<arith::CeilDivSIOp>(op) && operands[0].smin().isMinSignedValue())
    return std::nullopt;
  std::optional<NumericRange> found;
  auto take = [&](Value value, const ConstantIntRanges &bits) {
    if (value == result)
      found = NumericRange::ofBits(bits, origin.tightness);
  };
  if (std::optional<ConstantIntRanges> bits = inferWrapping(op, operands))
    take(result, *bits);
  else
    op.inferResultRanges(operands, take);
  if (!found)
    return std::nullopt;
  found->sources = origin.sources;
  if (mayWrap(op, *found) || isa<arith::XOrIOp, arith::OrIOp>(op))
    found->tightness = Tightness::Loose;
  return found;
}

std::optional<NumericRange> mp::inferInteger(OpResult result,
                                             const RangeQuery &range) {
  Operation *op = result.getOwner();
  if (isa<arith::FPToSIOp, arith::FPToUIOp>(op))
    return toInteger(range(op->getOperand(0)), result.getType(),
                     isa<arith::FPToUIOp>(op));
  if (isa<arith::BitcastOp>(op))
    return toBits(op->getOperand(0), range);
  if (auto comparison = dyn_cast<arith::CmpFOp>(op))
    return compare(comparison, range);
  if (isa<math::AbsIOp>(op))
    return absolute(range(op->getOperand(0)));

  std::optional<NumericRange> found = askUpstream(result, range);
  // Quantized values are assumed to fill their type, wherever they come from.
  if (found && isa<arith::ExtSIOp, arith::ExtUIOp>(op) &&
      found->tightness == Tightness::Loose &&
      getElementTypeOrSelf(op->getOperand(0)).getIntOrFloatBitWidth() <= 16)
    found->tightness = Tightness::Free;
  return found;
}
