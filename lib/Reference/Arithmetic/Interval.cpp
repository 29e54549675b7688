#include "Interval.h"

#include <array>
#include <functional>

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::reference;

/// The error of a kernel's `exp`, in units in the last place.
static constexpr Real kExpError = 2;

Precision::Precision(const llvm::fltSemantics &type)
    : type(type), limits(type),
      unit(limits.epsilon / 2 + 2 * std::numeric_limits<Real>::epsilon()) {}

Real Precision::getGrowth(int64_t count) const {
  return std::expm1(static_cast<Real>(count) * std::log1p(unit));
}

Real Precision::getGrowthOfSum(int64_t count, int64_t roundings) const {
  return getGrowth(roundings) +
         static_cast<Real>(count) * std::numeric_limits<Real>::epsilon();
}

static Interval makeUnbounded(const Precision &precision, Real value) {
  return {&precision, value, -kUnbounded, kUnbounded};
}

/// Tells the two zeros apart, and takes one NaN for any other.
static bool isSame(Real a, Real b) {
  return std::isnan(a) ? std::isnan(b)
                       : a == b && std::signbit(a) == std::signbit(b);
}

Interval Interval::around(const Precision &precision, Real value, Real radius) {
  if (radius == kUnbounded)
    return makeUnbounded(precision, value);
  if (radius == 0)
    return exactly(precision, value);
  return {&precision, value, value - radius, value + radius};
}

Interval Interval::load(const Precision &precision, const Tensor &tensor,
                        int64_t position) {
  Element element = Element::load(tensor, position);
  return around(precision, toReal(element.value), element.allowance);
}

void Interval::store(Tensor &tensor, int64_t position) const {
  Element element{
      roundTo(precision->type, APFloat(static_cast<double>(value)))};
  Real center = toReal(element.value);
  if (isUnbounded())
    element.allowance = kUnbounded;
  else if (!isSame(low, high))
    element.allowance = std::max(center - low, high - center);
  narrow(tensor.getSemantics(), element).store(tensor, position);
}

Interval Interval::rounded() const {
  if (isUnbounded() || (isSame(low, high) && (low == 0 || !std::isfinite(low))))
    return *this;
  const FloatLimits &limits = precision->limits;
  auto getError = [&](Real end) {
    return precision->unit * std::abs(end) + limits.smallest / 2;
  };
  Interval result{precision, value, low - getError(low), high + getError(high)};
  if (result.getMagnitude() > limits.largest)
    return makeUnbounded(*precision, value);
  return result;
}

/// Applies an operation that is monotonic in each operand, and rounds.
template <typename Operation>
static Interval combine(const Interval &a, const Interval &b,
                        Operation operation) {
  const Precision &precision = *a.precision;
  Real value = operation(a.value, b.value);
  if (a.isNaN() || b.isNaN())
    return Interval::exactly(precision, value);
  if (a.isUnbounded() || b.isUnbounded())
    return makeUnbounded(precision, value);

  std::array corners = {operation(a.low, b.low), operation(a.low, b.high),
                        operation(a.high, b.low), operation(a.high, b.high)};
  if (llvm::all_of(corners, [&](Real end) { return isSame(end, value); }))
    return Interval::exactly(precision, value).rounded();
  if (!llvm::all_of(corners, [](Real end) { return std::isfinite(end); }))
    return makeUnbounded(precision, value);
  auto [low, high] = std::ranges::minmax(corners);
  if (low == 0 && high == 0)
    return {&precision, value, -precision.limits.smallest,
            precision.limits.smallest};
  return Interval{&precision, value, low, high}.rounded();
}

Interval reference::operator+(const Interval &a, const Interval &b) {
  return combine(a, b, std::plus());
}

Interval reference::operator-(const Interval &a, const Interval &b) {
  return combine(a, b, std::minus());
}

Interval reference::operator*(const Interval &a, const Interval &b) {
  return combine(a, b, std::multiplies());
}

Interval reference::operator/(const Interval &a, const Interval &b) {
  if (!a.isNaN() && b.low < b.high && b.low <= 0 && b.high >= 0)
    return makeUnbounded(*a.precision, a.value / b.value);
  return combine(a, b, std::divides());
}

Interval reference::squareRoot(const Interval &a) {
  return combine(a, Interval::exactly(*a.precision, 0),
                 [](Real x, Real) { return std::sqrt(x); });
}

Interval reference::greaterOf(const Interval &a, const Interval &b) {
  Real value = std::fmax(a.value, b.value);
  if (a.isUnbounded() || b.isUnbounded())
    return makeUnbounded(*a.precision, value);
  return {a.precision, value, std::fmax(a.low, b.low),
          std::fmax(a.high, b.high)};
}

Interval reference::expOfDifference(const Interval &a, const Interval &b) {
  const Precision &precision = *a.precision;
  Real difference = a.value - b.value, value = std::exp(difference);
  if (!a.isNaN() && (a.isUnbounded() || b.isUnbounded()))
    return makeUnbounded(precision, value);
  if (!std::isfinite(difference))
    return Interval::exactly(precision, value);

  Real low = std::exp((a.low - b.high) * (1 + precision.unit));
  Real high =
      std::exp(std::min<Real>(a.high - b.low, 0) * (1 - precision.unit));
  // A unit in the last place is at most two roundings' worth. An approximation
  // may also give zero for a result below the normal range.
  Real error = 2 * kExpError * precision.unit;
  Real underflow = precision.limits.smallestNormal;
  return {&precision, value, std::max<Real>(low * (1 - error) - underflow, 0),
          high * (1 + error) + underflow};
}

void IntervalSum::add(const Interval &term) {
  ++count;
  total.value += term.value;
  total.low += term.low;
  total.high += term.high;
  hasNaN |= term.isNaN();
  hasUnbounded |= term.isUnbounded();
  if (std::isfinite(term.low))
    magnitude += term.getMagnitude();
}

// In any order, a term passes through fewer than `count` additions that round.
// An addition loses nothing to underflow.
Interval IntervalSum::getTotal() const {
  const Precision &precision = *total.precision;
  if (hasNaN)
    return Interval::exactly(precision, total.value);
  Real error =
      precision.getGrowthOfSum(count, std::min(count, depth)) * magnitude;
  if (hasUnbounded || magnitude + error > precision.limits.largest)
    return makeUnbounded(precision, total.value);
  return {&precision, total.value, total.low - error, total.high + error};
}

Interval IntervalSum::getAverage() const {
  auto divisor = Interval::exactly(*total.precision, static_cast<Real>(count));
  return getTotal() / divisor.rounded();
}
