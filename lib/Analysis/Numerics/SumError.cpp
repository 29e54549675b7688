#include "mp/Analysis/Numerics/SumError.h"

#include "mp/Analysis/Range/NumericRange.h"

#include <cmath>
#include <limits>

using namespace mlir;
using namespace mlir::mp;

FloatFormat::FloatFormat(Type type) {
  FloatLimits limits(type);
  unit = limits.unitRoundoff;
  precision = -std::ilogb(unit);
  smallest = limits.leastPositive;
  smallestNormal = limits.leastNormal;
  largest = limits.largest;
  underflow = std::max<long double>(smallest / 2,
                                    std::numeric_limits<double>::denorm_min());
}

Terms Terms::ofProducts(Type acc, Type lhs, Type rhs) {
  FloatFormat sum(acc), a(lhs), b(rhs);
  return {sum, /*areRounded=*/a.precision + b.precision > sum.precision,
          /*mayUnderflow=*/a.smallest * b.smallest < sum.smallest};
}

/// What one instruction can lose, as a share of the magnitudes that it adds.
static Formula getTensorCoreStepError(const FloatFormat &acc) {
  Formula ofCutting = Formula(12) * 0x1p-23L;
  return acc.precision < 24 ? ofCutting + 2 * acc.unit : ofCutting;
}

template <typename Get>
static Formula getWorst(ArrayRef<Summation> orders, Get get) {
  Formula worst = get(orders.front());
  for (const Summation &order : orders.drop_front())
    worst = max(worst, get(order));
  return worst;
}

// A rounding multiplies a term by at most exp(unit). Only a product can lose
// anything to underflow, since a sum that is subnormal is exact.
SumError SumError::get(const Terms &terms, ArrayRef<Summation> orders) {
  const FloatFormat &acc = terms.acc;
  Formula length = Formula::length();
  Formula exponent = getWorst(orders, [&](const Summation &order) {
    if (order.arithmetic == Arithmetic::TensorCores)
      return ceilDiv(length, kTensorCoreStep) * getTensorCoreStepError(acc) +
             (terms.hasAddend ? acc.unit : 0);
    int others = terms.areRounded + order.scalesParts + terms.hasAddend;
    return (order.getDepth() + others) * acc.unit;
  });

  SumError error;
  long double lostByTerm = terms.mayUnderflow ? acc.underflow : 0;
  for (const Summation &order : orders) {
    if (order.arithmetic == Arithmetic::TensorCores) {
      error.tensorCoreOperand = order.tensorCoreOperand;
      lostByTerm = std::max(lostByTerm, kTensorCoreStep * acc.smallest);
    } else if (order.arithmetic == Arithmetic::Flushing) {
      error.flushes = true;
      lostByTerm = std::max(lostByTerm, 2 * acc.smallestNormal);
    }
  }
  error.relative = expm1(exponent);
  error.absolute = length * lostByTerm * exp(exponent);
  return error;
}

Formula mp::getDepth(ArrayRef<Summation> orders) {
  return getWorst(orders, std::mem_fn(&Summation::getDepth));
}
