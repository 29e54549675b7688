#include "Rounding.h"

#include <array>
#include <cmath>
#include <cstring>

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::reference;

static_assert(std::numeric_limits<Real>::digits == 64, "Real must be an f80");
constexpr unsigned kRealBytes = 10;

Real reference::toReal(const APFloat &value) {
  // APFloat's conversions take several times as long as the CPU's.
  if (&value.getSemantics() == &APFloat::IEEEsingle())
    return value.bitcastToAPInt().bitsToFloat();
  if (&value.getSemantics() == &APFloat::IEEEdouble())
    return value.bitcastToAPInt().bitsToDouble();
  if (APFloat::semanticsSizeInBits(value.getSemantics()) < 32)
    return value.convertToDouble();
  APInt bits = roundTo(APFloat::x87DoubleExtended(), value).bitcastToAPInt();
  Real real = 0;
  std::memcpy(&real, bits.getRawData(), kRealBytes);
  return real;
}

APFloat reference::fromReal(const llvm::fltSemantics &type, Real value,
                            llvm::RoundingMode mode) {
  if (mode == APFloat::rmNearestTiesToEven && &type == &APFloat::IEEEsingle())
    return APFloat(static_cast<float>(value));
  std::array<uint64_t, 2> words = {};
  std::memcpy(words.data(), &value, kRealBytes);
  APFloat wide(APFloat::x87DoubleExtended(), APInt(8 * kRealBytes, words));
  return roundTo(type, wide, mode);
}

FloatLimits::FloatLimits(const llvm::fltSemantics &type)
    : epsilon(std::ldexp(
          Real(1), 1 - static_cast<int>(APFloat::semanticsPrecision(type)))),
      smallest(toReal(APFloat::getSmallest(type))),
      smallestNormal(toReal(APFloat::getSmallestNormalized(type))),
      largest(toReal(APFloat::getLargest(type))) {}

APFloat reference::roundTo(const llvm::fltSemantics &type, APFloat value,
                           llvm::RoundingMode mode) {
  if (!value.isFinite() && !APFloat::semanticsHasNaN(type))
    return APFloat::getLargest(type, value.isInfinity() && value.isNegative());
  // APFloat takes this NaN, which has no mantissa, for infinity.
  if (value.isNaN() && &value.getSemantics() == &APFloat::Float8E8M0FNU())
    return APFloat::getQNaN(type);
  bool inexact = false;
  value.convert(type, mode, &inexact);
  return value;
}

APFloat reference::roundStochastically(const llvm::fltSemantics &type,
                                       const APFloat &value, uint32_t draw) {
  if (!value.isFiniteNonZero())
    return roundTo(type, value);
  Real x = toReal(value);
  int exponent = std::max(std::ilogb(x), APFloat::semanticsMinExponent(type));
  int lastPlace =
      exponent + 1 - static_cast<int>(APFloat::semanticsPrecision(type));
  Real steps = 0;
  Real fraction = std::modf(std::ldexp(std::abs(x), -lastPlace), &steps);
  if (draw < std::floor(std::ldexp(fraction, 32)))
    ++steps;
  // This rounding changes the neighbour only if it overflows.
  Real neighbour = std::copysign(std::ldexp(steps, lastPlace), x);
  return roundTo(type, APFloat(static_cast<double>(neighbour)));
}

Element
reference::applyMonotonic(const Element &element,
                          function_ref<APFloat(const APFloat &)> function) {
  Element result{function(element.value)};
  if (element.allowance == kUnbounded)
    result.allowance = kUnbounded;
  if (element.allowance == 0 || element.allowance == kUnbounded ||
      !element.value.isFinite())
    return result;

  for (Real step : {-element.allowance, element.allowance}) {
    // A kernel's value has the element's type, so rounding an end to that type
    // leaves none out.
    APFloat image = function(
        fromReal(element.value.getSemantics(), toReal(element.value) + step));
    if (image.bitwiseIsEqual(result.value))
      continue;
    // A type without infinity overflows to NaN.
    if (image.isNaN() != result.value.isNaN())
      return {result.value, kUnbounded};
    if (image.isNaN())
      continue;
    // Zeros of two signs are no distance apart, and yet not the same bits.
    result.allowance =
        std::max({result.allowance,
                  std::abs(toReal(image) - toReal(result.value)), kEitherZero});
  }
  return result;
}

Element reference::narrow(const llvm::fltSemantics &type,
                          const Element &element) {
  return applyMonotonic(
      element, [&](const APFloat &value) { return roundTo(type, value); });
}

Element reference::allowFlushToZero(Element element) {
  Real magnitude = std::abs(toReal(element.value));
  if (magnitude - element.allowance <
      FloatLimits(element.value.getSemantics()).smallestNormal)
    element.allowance = std::max(element.allowance, magnitude);
  return element;
}
