#include "SumBounds.h"

#include <bit>
#include <cmath>

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::reference;

SumModel::SumModel(FloatType acc, const Terms &terms,
                   ArrayRef<Summation> orders)
    : limits(acc.getFloatSemantics()), error(SumError::get(terms, orders)) {
  if (error.tensorCoreOperand)
    leastFactor = FloatFormat(error.tensorCoreOperand).smallestNormal;
}

/// The exponent of the last bit that is set in `x`, which is above zero.
static int getLastBit(Real x) {
  int exponent = 0;
  auto digits = static_cast<uint64_t>(std::frexp(x, &exponent) * 0x1p64L);
  return exponent - 64 + std::countr_zero(digits);
}

void TermBounds::add(Real left, Real dx, Real right, Real dy,
                     Real leastFactor) {
  Real x = std::abs(left), y = std::abs(right);
  if ((std::isnan(x) && dx != kUnbounded) ||
      (std::isnan(y) && dy != kUnbounded)) {
    hasNaN = true;
  } else if (dx == kUnbounded || dy == kUnbounded) {
    inherited = kUnbounded;
  } else if (std::isinf(x) || std::isinf(y)) {
    hasInfinity = true;
    // The other factor could be zero, or have either sign.
    if ((dx != 0 && dx >= x) || (dy != 0 && dy >= y))
      inherited = kUnbounded;
  } else if ((x != 0 || dx > kEitherZero) && (y != 0 || dy > kEitherZero)) {
    total += left * right;
    magnitude += std::max(x + dx, leastFactor) * std::max(y + dy, leastFactor);
    inherited += x * dy + dx * y + dx * dy;
    if (inherited == 0)
      quantum = std::min(quantum, getLastBit(x) + getLastBit(y));
  }
}

void TermBounds::addProduct(const Element &a, const Element &b,
                            Real leastFactor) {
  add(toReal(a.value), a.allowance, toReal(b.value), b.allowance, leastFactor);
}

void TermBounds::add(const Element &term) {
  add(toReal(term.value), term.allowance, 1, 0, 0);
}

// Then the accumulator holds each product and each partial sum as a normal
// number, so that nothing rounds or is flushed.
bool TermBounds::isExactInAnyOrder(const SumModel &model) const {
  if (inherited != 0 || model.hasHiddenFactors)
    return false;
  if (magnitude == 0)
    return true;
  Real step = std::ldexp(Real(1), quantum);
  return step >= model.limits.smallestNormal &&
         magnitude * model.limits.epsilon < 2 * step &&
         magnitude <= model.limits.largest;
}

Element TermBounds::bound(const APFloat &chain, int64_t length,
                          const SumModel &model, bool isCentered) const {
  if (hasNaN)
    return {chain};
  if (isExactInAnyOrder(model))
    return {chain, chain.isZero() ? kEitherZero : 0};

  Real ownError =
      static_cast<Real>(length + 1) * std::numeric_limits<Real>::epsilon() / 2;
  Real rounding =
      (model.error.relative.evaluate(length) + ownError) * magnitude +
      model.error.absolute.evaluate(length);
  bool cannotOverflow = magnitude + rounding <= model.limits.largest;
  if (!cannotOverflow || inherited == kUnbounded ||
      (!chain.isFinite() && !hasInfinity))
    return {chain, kUnbounded};
  if (hasInfinity)
    return {chain};
  // The bound is around the exact sum, and an allowance is around the value.
  APFloat value = isCentered ? fromReal(chain.getSemantics(), total) : chain;
  Real distance = std::abs(toReal(value) - total);
  return {value, std::max(inherited + rounding + distance, kEitherZero)};
}
