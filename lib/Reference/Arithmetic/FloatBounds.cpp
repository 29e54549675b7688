#include "FloatBounds.h"

#include <array>
#include <cmath>

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::reference;

/// Covers a rounding of `Real` itself.
constexpr Real kSlack = std::numeric_limits<Real>::epsilon();

static Ends addSlack(Ends ends) {
  return {ends.low * (ends.low < 0 ? 1 + kSlack : 1 - kSlack),
          ends.high * (ends.high < 0 ? 1 - kSlack : 1 + kSlack)};
}

static bool isFinerThanReal(const APFloat &value) {
  return APFloat::semanticsPrecision(value.getSemantics()) >
         std::numeric_limits<Real>::digits;
}

Ends Ends::ofUnrounded(const Element &element) {
  Real x = toReal(element.value);
  if (!std::isfinite(x) ||
      (element.allowance == 0 && !isFinerThanReal(element.value)))
    return {x, x};
  if (x == 0 && element.allowance == kEitherZero)
    return {-0.0L, 0.0L};
  Real radius = element.allowance;
  if (isFinerThanReal(element.value))
    radius += std::abs(x) * kSlack;
  return addSlack({x - radius, x + radius});
}

Ends Ends::of(const Element &element) {
  Ends ends = ofUnrounded(element);
  if (element.allowance == 0 || !element.value.isFinite())
    return ends;
  // The kernel's value has the type, so rounding the ends leaves none out.
  const llvm::fltSemantics &type = element.value.getSemantics();
  auto round = [&](Real end) {
    APFloat rounded = fromReal(type, end);
    return toReal(rounded.isFinite() ? rounded
                                     : APFloat::getLargest(type, end < 0));
  };
  return {round(ends.low), round(ends.high)};
}

static bool isBelow(Real a, Real b) {
  return a < b || (a == b && std::signbit(a) && !std::signbit(b));
}

std::optional<Ends> reference::getImage(RealFunction function,
                                        ArrayRef<Ends> operands) {
  std::array<SmallVector<Real, 6>, 3> samples;
  for (auto [points, ends] : llvm::zip(samples, operands)) {
    points.push_back(ends.low);
    if (isBelow(ends.low, ends.high))
      points.push_back(ends.high);
    for (Real turn : {-1.0L, -0.0L, 0.0L, 1.0L})
      if (isBelow(ends.low, turn) && isBelow(turn, ends.high))
        points.push_back(turn);
  }
  for (auto &unused : llvm::drop_begin(samples, operands.size()))
    unused.push_back(0);

  Ends image{kUnbounded, -kUnbounded};
  bool hasNaN = false, hasNumber = false;
  for (Real a : samples[0]) {
    for (Real b : samples[1]) {
      for (Real c : samples[2]) {
        Real y = function(std::array{a, b, c}.data());
        (std::isnan(y) ? hasNaN : hasNumber) = true;
        image = {isBelow(y, image.low) ? y : image.low,
                 isBelow(image.high, y) ? y : image.high};
      }
    }
  }
  if (hasNaN && hasNumber)
    return std::nullopt;
  return hasNaN ? Ends{NAN, NAN} : image;
}

bool reference::staysOnTooth(RealFunction function, Ends x, Real period) {
  return x.low == x.high || (x.high - x.low < std::abs(period) / 2 &&
                             function(std::array{x.low, period}.data()) <=
                                 function(std::array{x.high, period}.data()));
}

Ends reference::widen(Ends ends, const llvm::fltSemantics &type, Real ulps) {
  auto getError = [&](Real end) -> Real {
    if (end == 0 || !std::isfinite(end))
      return 0;
    int exponent =
        std::max(std::ilogb(end), APFloat::semanticsMinExponent(type));
    int digits = static_cast<int>(APFloat::semanticsPrecision(type));
    // The C library's functions of `Real` have errors of their own.
    return std::ldexp(ulps, exponent + 1 - digits) + 8 * kSlack * std::abs(end);
  };
  // Subtracting both times keeps the sign of a zero.
  return {ends.low - getError(ends.low), -(-ends.high - getError(ends.high))};
}

Real reference::getAllowance(const APFloat &value, std::optional<Ends> exact,
                             llvm::RoundingMode mode) {
  if (!exact)
    return kUnbounded;
  Ends ends = addSlack(*exact);
  APFloat low = fromReal(value.getSemantics(), ends.low, mode);
  APFloat high = fromReal(value.getSemantics(), ends.high, mode);
  if (low.bitwiseIsEqual(value) && high.bitwiseIsEqual(value))
    return 0;
  // A type without infinity overflows to NaN, at both ends.
  if (value.isNaN() && low.isNaN() && high.isNaN() &&
      !(ends.low < 0 && ends.high > 0))
    return 0;
  if (!value.isFinite() || !low.isFinite() || !high.isFinite())
    return kUnbounded;
  Real x = toReal(value);
  Real distance = std::max(x - toReal(low), toReal(high) - x);
  return std::max(distance * (1 + kSlack), kEitherZero);
}

Scalar reference::join(Type type, const Scalar &taken, const Scalar &other) {
  if (taken.bits == other.bits)
    return {taken.bits, std::max(taken.allowance, other.allowance)};
  auto real = dyn_cast<FloatType>(type);
  if (!real)
    return {taken.bits, kUnbounded};
  Real distance =
      std::abs(toReal(APFloat(real.getFloatSemantics(), taken.bits)) -
               toReal(APFloat(real.getFloatSemantics(), other.bits)));
  if (!std::isfinite(distance))
    return {taken.bits, kUnbounded};
  if (distance == 0)
    return {taken.bits,
            std::max({taken.allowance, other.allowance, kEitherZero})};
  return {taken.bits, std::max(taken.allowance,
                               (distance + other.allowance) * (1 + kSlack))};
}
