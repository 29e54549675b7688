// Conversions from and to floats, and their comparisons.

#include "../Frame.h"
#include "FloatStep.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/APSInt.h"

#include <cmath>

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::reference;

static llvm::RoundingMode getRoundingMode(arith::TruncFOp op) {
  switch (op.getRoundingmode().value_or(arith::RoundingMode::to_nearest_even)) {
  case arith::RoundingMode::to_nearest_even:
    return kNearest;
  case arith::RoundingMode::to_nearest_away:
    return APFloat::rmNearestTiesToAway;
  case arith::RoundingMode::downward:
    return APFloat::rmTowardNegative;
  case arith::RoundingMode::upward:
    return APFloat::rmTowardPositive;
  case arith::RoundingMode::toward_zero:
    return APFloat::rmTowardZero;
  }
  llvm_unreachable("unknown rounding mode");
}

static LogicalResult evaluateExtension(const Step &step) {
  return define(
      step,
      roundTo(getSemantics(step.getResultType()), Operands(step).values[0]),
      step.in[0].allowance);
}

static LogicalResult evaluateTruncation(const Step &step) {
  if (isa<Float8E8M0FNUType>(step.getResultType()))
    return step.frame.fail(step.op, MP_ERROR_UNSUPPORTED)
           << "cannot round to " << step.getResultType();
  Operands x(step);
  RealFunction same = [](Reals v) { return v[0]; };
  llvm::RoundingMode mode = getRoundingMode(cast<arith::TruncFOp>(step.op));
  APFloat value =
      roundTo(getSemantics(step.getResultType()), x.values[0], mode);
  Real allowance =
      x.isInDoubt ? getAllowance(value, x.getImage(same), mode) : 0;
  return define(step, value,
                std::max(allowance, allowContraction(step, x, same, value)));
}

static LogicalResult evaluateFromInteger(const Step &step) {
  bool isSigned = isa<arith::SIToFPOp>(step.op);
  auto convert = [&](const APInt &integer) {
    APFloat value(getSemantics(step.getResultType()));
    value.convertFromAPInt(integer, isSigned, kNearest);
    return value;
  };
  APFloat value = convert(step.in[0].bits);
  if (!step.in[0].isInDoubt())
    return define(step, value, 0);
  unsigned width = step.in[0].bits.getBitWidth();
  Ends any{toReal(convert(APSInt::getMinValue(width, !isSigned))),
           toReal(convert(APSInt::getMaxValue(width, !isSigned)))};
  return define(step, value,
                std::isfinite(any.high) ? getAllowance(value, any)
                                        : kUnbounded);
}

/// Evaluates `function`, which gives integers and is monotonic on each side of
/// zero. The result is in doubt unless it is the same for all allowed operands.
static LogicalResult decide(const Step &step,
                            function_ref<APInt(const APFloat &)> function) {
  Operands x(step);
  const llvm::fltSemantics &type = x.values[0].getSemantics();
  Scalar &result = step.out[0];
  result = {function(x.values[0]), x.isUnbounded ? kUnbounded : 0};
  if (!x.isInDoubt || x.isUnbounded || x.values[0].isNaN())
    return success();
  auto [low, high] = x.getEnds()[0];
  for (Real point : {low, high, std::clamp<Real>(0, low, high)})
    if (function(fromReal(type, point)) != result.bits)
      result.allowance = kUnbounded;
  return success();
}

/// APFloat saturates, and gives 0 for NaN. A narrow type takes the low bits of
/// an i32.
static LogicalResult evaluateToInteger(const Step &step) {
  unsigned width = getBitWidth(step.getResultType());
  LogicalResult decided = decide(step, [&](const APFloat &x) -> APInt {
    APSInt integer(std::max(width, 32U),
                   /*isUnsigned=*/width >= 32 && isa<arith::FPToUIOp>(step.op));
    bool isExact = false;
    x.convertToInteger(integer, APFloat::rmTowardZero, &isExact);
    return integer;
  });
  step.out[0].bits = step.out[0].bits.trunc(width);
  return decided;
}

static Evaluator classify(bool (APFloat::*test)() const) {
  return [test](const Step &step) {
    return decide(step,
                  [&](const APFloat &x) { return APInt(1, (x.*test)()); });
  };
}

static LogicalResult evaluateCompare(const Step &step) {
  auto op = cast<arith::CmpFOp>(step.op);
  Operands x(step);
  bool holds =
      arith::applyCmpPredicate(op.getPredicate(), x.values[0], x.values[1]);
  step.out[0] = {APInt(1, holds), x.isUnbounded ? kUnbounded : 0};
  if (!x.isInDoubt || x.isUnbounded || op.getLhs() == op.getRhs())
    return success();
  SmallVector<Ends, 3> ends = x.getEnds();
  Ends a = ends[0], b = ends[1];
  // Whether the first can be less than, equal to or greater than the second.
  std::array possible = {a.low < b.high, a.low <= b.high && b.low <= a.high,
                         a.high > b.low};
  for (auto [order, isPossible] : llvm::enumerate(possible))
    if (isPossible &&
        holds != arith::applyCmpPredicate(op.getPredicate(),
                                          APFloat(static_cast<float>(order)),
                                          APFloat(1.0F)))
      step.out[0].allowance = kUnbounded;
  return success();
}

void reference::addFloatConversionOps(OpTable &table) {
  table.addElementwise<arith::ExtFOp>(evaluateExtension);
  table.addElementwise<arith::TruncFOp>(evaluateTruncation);
  table.addElementwise<arith::SIToFPOp, arith::UIToFPOp>(evaluateFromInteger);
  table.addElementwise<arith::FPToSIOp, arith::FPToUIOp>(evaluateToInteger);
  table.addElementwise<arith::CmpFOp>(evaluateCompare);
  table.addElementwise<math::IsNaNOp>(classify(&APFloat::isNaN));
  table.addElementwise<math::IsInfOp>(classify(&APFloat::isInfinity));
  table.addElementwise<math::IsFiniteOp>(classify(&APFloat::isFinite));
  table.addElementwise<math::IsNormalOp>(classify(&APFloat::isNormal));
}
