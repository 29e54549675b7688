#include "mp/Analysis/Range/NumericRange.h"

#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/APSInt.h"
#include "llvm/Support/Format.h"

#include <cmath>

using namespace mlir;
using namespace mlir::mp;

static constexpr auto kDown = APFloat::rmTowardNegative;
static constexpr auto kUp = APFloat::rmTowardPositive;

static double toDouble(APFloat value, APFloat::roundingMode mode) {
  bool isInexact;
  value.convert(APFloat::IEEEdouble(), mode, &isInexact);
  return value.convertToDouble();
}

static double toDouble(const APInt &bits, bool isUnsigned,
                       APFloat::roundingMode mode) {
  APFloat value(APFloat::IEEEdouble());
  value.convertFromAPInt(bits, !isUnsigned, mode);
  return value.convertToDouble();
}

static Type getNumberType(Type type) {
  auto packed = dyn_cast<PackedType>(type);
  return packed ? packed.getValueType() : getElementTypeOrSelf(type);
}

FloatLimits::FloatLimits(Type type) {
  const llvm::fltSemantics &semantics =
      cast<FloatType>(getNumberType(type)).getFloatSemantics();
  largest = toDouble(APFloat::getLargest(semantics), kDown);
  leastNormal = toDouble(APFloat::getSmallestNormalized(semantics), kUp);
  leastPositive = toDouble(APFloat::getSmallest(semantics), kUp);
  unitRoundoff = std::ldexp(
      1.0, -static_cast<int>(APFloat::semanticsPrecision(semantics)));
}

//===----------------------------------------------------------------------===//
// Making and reading ranges
//===----------------------------------------------------------------------===//

NumericRange NumericRange::between(double lo, double hi, Tightness tightness) {
  return {.lo = lo, .hi = hi, .mayBeNaN = false, .tightness = tightness};
}

NumericRange NumericRange::ofBits(const ConstantIntRanges &bits,
                                  Tightness tightness) {
  NumericRange range = between(toDouble(bits.smin(), false, kDown),
                               toDouble(bits.smax(), false, kUp), tightness);
  range.bits = bits;
  return range;
}

NumericRange NumericRange::ofType(Type type) {
  type = getNumberType(type);
  if (isa<FloatType>(type))
    return NumericRange().convertTo(type);
  if (!type.isIntOrIndex() || type.isInteger(0))
    return {};
  return ofBits(
      ConstantIntRanges::maxRange(ConstantIntRanges::getStorageBitwidth(type)),
      Tightness::Loose);
}

bool NumericRange::fits(unsigned width, bool isUnsigned) const {
  double limit = std::ldexp(1.0, static_cast<int>(width) - !isUnsigned);
  return !mayBeNaN && lo >= (isUnsigned ? 0 : -limit) && hi < limit;
}

NumericRange NumericRange::read(bool isUnsigned) const {
  if (!bits || !isUnsigned)
    return withEnds(lo, hi);
  return withEnds(toDouble(bits->umin(), true, kDown),
                  toDouble(bits->umax(), true, kUp));
}

NumericRange NumericRange::withEnds(double lo, double hi) const {
  return {lo, hi, mayBeNaN, std::nullopt, tightness, sources};
}

NumericRange NumericRange::noTighterThan(Tightness limit) const {
  NumericRange range = *this;
  range.tightness = std::max(tightness, limit);
  return range;
}

NumericRange NumericRange::withError(double relative, double absolute) const {
  auto raise = [&](double end) {
    if (end == 0 || std::isinf(end))
      return end;
    NumericRange error =
        exactly(std::abs(end)) * exactly(relative) + exactly(absolute);
    return std::min((exactly(end) + error).hi, end < 0 ? 0 : kInfinity);
  };
  return withEnds(-raise(-lo), raise(hi));
}

static NumericRange roundOutward(const NumericRange &x, FloatType type) {
  const llvm::fltSemantics &semantics = type.getFloatSemantics();
  // Nothing is known of a type that does not round as IEEE's do.
  if (!APFloat::semanticsHasZero(semantics) ||
      !APFloat::isRepresentableBy(semantics, APFloat::IEEEdouble()))
    return {};
  double largest = FloatLimits(type).largest;
  bool hasInfinity = APFloat::semanticsHasInf(semantics);
  auto raise = [&](double end) {
    if (end > largest)
      return hasInfinity ? kInfinity : largest;
    if (end < -largest)
      return hasInfinity && std::isinf(end) ? end : -largest;
    APFloat value(end);
    bool isInexact;
    value.convert(semantics, kUp, &isInexact);
    return value.convertToDouble();
  };
  NumericRange range = x.withEnds(-raise(-x.lo), raise(x.hi));
  if (x.getMagnitude() > largest) {
    range.mayBeNaN |= !hasInfinity;
    // What follows an overflow is not worth a second report.
    range.tightness = Tightness::Loose;
  }
  return range;
}

NumericRange NumericRange::convertTo(Type type) const {
  type = getNumberType(type);
  if (auto real = dyn_cast<FloatType>(type))
    return roundOutward(*this, real);

  NumericRange range = ofType(type);
  if (!range.bits)
    return range;
  unsigned width = range.bits->smin().getBitWidth();
  if (bits && bits->smin().getBitWidth() == width)
    return *this;
  if (bool isUnsigned = !fits(width); fits(width, isUnsigned)) {
    auto toBits = [&](double end, APFloat::roundingMode mode) {
      APSInt integer(width, isUnsigned);
      bool isExact;
      APFloat(end).convertToInteger(integer, mode, &isExact);
      return integer;
    };
    range = ofBits(ConstantIntRanges::range(toBits(lo, kDown), toBits(hi, kUp),
                                            !isUnsigned),
                   tightness);
  }
  range.sources = sources;
  return range;
}

std::string NumericRange::str() const {
  std::string text;
  llvm::raw_string_ostream os(text);
  auto print = [&](double end) {
    bool isInteger = std::abs(end) < 1e15 && end == std::trunc(end);
    os << llvm::format(isInteger ? "%.0f" : "%.6g", end + 0.0);
  };
  os << "[";
  print(lo);
  os << ", ";
  print(hi);
  os << "]";
  return text;
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

NumericRange mp::join(const NumericRange &a, const NumericRange &b) {
  NumericRange range = {std::min(a.lo, b.lo),
                        std::max(a.hi, b.hi),
                        a.mayBeNaN || b.mayBeNaN,
                        std::nullopt,
                        std::max(a.tightness, b.tightness),
                        a.sources | b.sources};
  if (a.bits && b.bits &&
      a.bits->smin().getBitWidth() == b.bits->smin().getBitWidth())
    range.bits = a.bits->rangeUnion(*b.bits);
  return range;
}

NumericRange mp::dependOn(NumericRange result, const NumericRange &a,
                          const NumericRange &b) {
  result.tightness = a.sources & b.sources ? Tightness::Loose
                                           : std::max(a.tightness, b.tightness);
  result.sources = a.sources | b.sources;
  return result;
}

/// For an operation that has its extremes where both operands are at an end.
/// `inPlaceOfNaN` stands for the values near a corner that is undefined.
static NumericRange
combineEnds(const NumericRange &a, const NumericRange &b,
            APFloat::opStatus (APFloat::*operation)(const APFloat &,
                                                    APFloat::roundingMode),
            const NumericRange &inPlaceOfNaN) {
  NumericRange range = {kInfinity, -kInfinity, a.mayBeNaN || b.mayBeNaN};
  for (double x : {a.lo, a.hi}) {
    for (double y : {b.lo, b.hi}) {
      APFloat low(x), high(x);
      (low.*operation)(APFloat(y), kDown);
      (high.*operation)(APFloat(y), kUp);
      range.mayBeNaN |= low.isNaN();
      range.lo = std::min(range.lo, low.isNaN() ? inPlaceOfNaN.lo
                                                : low.convertToDouble());
      range.hi = std::max(range.hi, low.isNaN() ? inPlaceOfNaN.hi
                                                : high.convertToDouble());
    }
  }
  return dependOn(range, a, b);
}

NumericRange mp::operator-(const NumericRange &a) {
  return a.withEnds(-a.hi, -a.lo);
}

NumericRange mp::operator+(const NumericRange &a, const NumericRange &b) {
  return combineEnds(a, b, &APFloat::add, NumericRange());
}

NumericRange mp::operator-(const NumericRange &a, const NumericRange &b) {
  return a + -b;
}

NumericRange mp::operator*(const NumericRange &a, const NumericRange &b) {
  NumericRange range =
      combineEnds(a, b, &APFloat::multiply, NumericRange::exactly(0));
  range.mayBeNaN |=
      (a.contains(0) && !b.isFinite()) || (b.contains(0) && !a.isFinite());
  return range;
}

NumericRange mp::operator/(const NumericRange &a, const NumericRange &b) {
  if (!b.contains(0))
    return combineEnds(a, b, &APFloat::divide, NumericRange::exactly(0));
  return dependOn({}, a, b).noTighterThan(Tightness::Loose);
}

NumericRange mp::maximum(const NumericRange &a, const NumericRange &b) {
  return dependOn(
      {std::max(a.lo, b.lo), std::max(a.hi, b.hi), a.mayBeNaN || b.mayBeNaN}, a,
      b);
}

NumericRange mp::minimum(const NumericRange &a, const NumericRange &b) {
  return -maximum(-a, -b);
}

NumericRange mp::clamp(const NumericRange &a, double lo, double hi) {
  return a.withEnds(std::clamp(a.lo, lo, hi), std::clamp(a.hi, lo, hi));
}

NumericRange mp::withZero(const NumericRange &a) {
  return join(a, NumericRange::exactly(0));
}

NumericRange mp::absolute(const NumericRange &a) {
  return a.withEnds(std::max({a.lo, -a.hi, 0.0}), a.getMagnitude());
}

NumericRange mp::square(const NumericRange &a) {
  NumericRange product = absolute(a) * absolute(a);
  return a.withEnds(product.lo, product.hi);
}
