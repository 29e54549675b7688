// Powers and roots.

#include "Functions.h"

#include <cmath>

namespace mlir::mp::approx {

// The estimates of x86 differ between vendors, and flush subnormals.
Float rsqrt(Float x) { return 1 / sqrt(x); }

Float cbrt(Float x) {
  auto [high, low] = x.getFormat().twoThirds;
  return flipSign(preciseExp(preciseLog(abs(x)) * Pair{high / 2, low / 2}), x);
}

Float powInteger(Float x, Float y, Mask isOdd) {
  Float a = abs(x);
  Pair logarithm = preciseLog(a);
  Pair exponent = exactProduct(y, logarithm.high);
  exponent.low = mulAdd(y, logarithm.low, exponent.low);
  Float power = preciseExp(exponent);
  // These are 1 even if the other operand is infinite or NaN.
  power = select(equal(a, 1), 1, power);
  power = select(equal(y, 0), 1, power);
  return flipSign(power, select(isOdd, x, 0));
}

/// Infinity counts as an integer, and NaN does not.
static Mask isInteger(Float x) {
  double allIntegers = std::ldexp(1, x.getFormat().fractionBits);
  Float a = atMost(abs(x), allIntegers);
  return equal(a + allIntegers - allIntegers, a);
}

Float pow(Float x, Float y) {
  Mask integer = isInteger(y);
  Float power = powInteger(x, y, integer & !isInteger(y * 0.5));
  Mask isNegative = x < 0;
  Mask isFiniteNegative = isNegative & (x > -kInfinity);
  return select(isFiniteNegative & !integer, kNan, power);
}

std::optional<Float> powConstant(Float x, double y) {
  auto square = [](Float a) { return a * a; };
  if (std::abs(y) == 0.5) {
    // Unlike sqrt, pow takes -0 to +0 and -inf to +inf.
    Float root = abs(sqrt(select(equal(x, -kInfinity), kInfinity, x)));
    return y > 0 ? root : 1 / root;
  }
  // The square of x could leave the range while the result is within it.
  if (y == -2)
    return square(1 / x);
  if (y == -1)
    return 1 / x;
  if (y == 0)
    return constant(*x.context, 1);
  if (y == 1)
    return x;
  if (y == 2)
    return square(x);
  if (y == 3)
    return square(x) * x;
  if (y == 4)
    return square(square(x));
  return std::nullopt;
}

} // namespace mlir::mp::approx
