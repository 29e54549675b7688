// exp, and the functions that are built on it. All of them write their argument
// as `n ln 2 + r`, with |r| <= ln 2 / 2, so that `exp(x) = 2^n exp(r)`.

#include "Functions.h"

#include <cmath>
#include <numbers>

namespace mlir::mp::approx {
using std::numbers::ln2, std::numbers::log2e;

/// `(exp(r) - 1 - r) / r^2`.
static Float expTail(Float r) { return polynomial(r, r.getFormat().exp); }

static Float expNearZero(Float r) {
  return mulAdd(mulAdd(expTail(r), r, 1), r, 1);
}

static Float expm1NearZero(Float r) {
  Float tail = expTail(r);
  return mulAdd(tail, r * r, r);
}

/// `x + low - n ln 2`. The first step is exact.
static Float reduce(Float x, Float n, std::optional<Float> low = {}) {
  auto [ln2High, ln2Low] = x.getFormat().ln2;
  Float r = mulAdd(n, -ln2High, x);
  return low ? r + mulAdd(n, -ln2Low, *low) : mulAdd(n, -ln2Low, r);
}

/// The power of two whose exponent field is in the lowest bits of `biased`.
static Float powerOfTwo(Bits biased) {
  return asFloat(biased << biased.getFormat().fractionBits);
}

/// Finds n for `scale`, where `unit` is the argument that doubles the result.
static Rounded roundForScale(Float x, double unit) {
  return roundProduct(x, 1 / unit, 2 * x.getFormat().bias);
}

/// `y 2^n`. Two factors reach the subnormals and infinity in one rounding.
static Float scale(Float y, Rounded n) {
  Bits half = n.bits >> 1;
  Float partly = y * powerOfTwo(half);
  return partly * powerOfTwo(n.bits - half);
}

/// An argument that just overflows.
static double getOverflow(const Format &format, double unit) {
  return (format.bias + 1.25) * unit;
}

/// Brings `x` into the range of `scale`. An argument whose result rounds to
/// zero moves to where both factors are zero. So a mask of -inf or -1e9 never
/// underflows, which would cost some CPUs a hundred cycles.
static Float clampForScale(Float x, double unit) {
  const Format &format = x.getFormat();
  Mask vanishes = x < -(format.bias + format.fractionBits) * unit;
  return select(vanishes, -2 * format.bias * unit,
                atMost(x, getOverflow(format, unit)));
}

Float exp(Float x) {
  x = clampForScale(x, ln2);
  Rounded n = roundForScale(x, ln2);
  return scale(expNearZero(reduce(x, n.value)), n);
}

Float exp2(Float x) {
  x = clampForScale(x, 1);
  Rounded n = roundForScale(x, 1);
  return scale(expNearZero((x - n.value) * ln2), n);
}

Float preciseExp(Pair x) {
  auto [ln2High, ln2Low] = x.high.getFormat().ln2;
  Float high = clampForScale(x.high, ln2);
  Float low = select(equal(high, x.high), x.low, 0);
  Rounded n = roundForScale(high, ln2);
  high = mulAdd(n.value, -ln2High, high);
  Pair r = exactSum(high, mulAdd(n.value, -ln2Low, low));
  Pair linear = exactOrderedSum(1, r.high);
  Float rest = mulAdd(r.low, linear.high, linear.low);
  Float tail = expTail(r.high);
  return scale(linear.high + mulAdd(tail, r.high * r.high, rest), n);
}

/// `2^shift expm1(x)`, for `2^(n + shift)` in the normal range.
static Float scaledExpm1(Float x, int shift) {
  Rounded n = roundProduct(x, log2e, x.getFormat().bias + shift);
  Float fraction = expm1NearZero(reduce(x, n.value));
  Float power = powerOfTwo(n.bits);
  return mulAdd(fraction, power, power - std::ldexp(1, shift));
}

/// `y`, or `x` itself where it is too small for the next term of the series to
/// count. Scaling down would have cost a subnormal its last bits.
static Float keepTiny(Float x, Float y) {
  return select(abs(x) < std::ldexp(1, -x.getFormat().width), x, y);
}

Float expm1(Float x) {
  const Format &format = x.getFormat();
  Float clamped =
      atLeast(atMost(x, getOverflow(format, ln2)), -format.fractionBits);
  // 2^n overflows a little before the result does, so this computes half of it.
  Float half = scaledExpm1(clamped, -1);
  return keepTiny(x, half + half);
}

/// `expm1(|x|) / 4`. sinh and cosh overflow an octave after exp does.
static Float quarterExpm1(Float x) {
  return scaledExpm1(atMost(abs(x), getOverflow(x.getFormat(), ln2) + ln2), -2);
}

// With E = expm1(x), 2 sinh(x) = E + E / (E + 1), where nothing cancels.
Float sinh(Float x) {
  Float q = quarterExpm1(x);
  return keepTiny(x, flipSign(mulAdd(q / (q + 0.25), 0.5, q + q), x));
}

// Likewise, 2 cosh(x) = 2 + E^2 / (E + 1).
Float cosh(Float x) {
  Float q = quarterExpm1(x);
  return mulAdd(q / (q + 0.25), q + q, 1);
}

Float tanh(Float x) {
  // The limit is past the point where adding 2 changes nothing.
  Float a = atMost(abs(x), x.getFormat().fractionBits / 2.0);
  Float grown = scaledExpm1(a + a, 0);
  return flipSign(grown / (grown + 2), x);
}

Float erf(Float x) {
  const Format &format = x.getFormat();
  Float a = atMost(abs(x), format.erfLimit);
  Float near = mulAdd(a, polynomial(a * a, format.erfNear), a);

  Float log2Erfc = polynomial(a - 1, format.erfFar);
  Rounded n = roundProduct(log2Erfc, 1, format.bias);
  Float fraction = -expNearZero((log2Erfc - n.value) * ln2);
  Float far = mulAdd(fraction, powerOfTwo(n.bits), 1);
  return flipSign(select(a > 1, far, near), x);
}

// erfc(a) = exp(-a^2) / (1 + a R), where R only rises from 1.13 to 1.77.
Float erfc(Float x) {
  const Format &format = x.getFormat();
  // The lower limit spares a result of 2 the subnormals on its way.
  Float a = abs(atLeast(atMost(x, format.width), -format.erfLimit));
  Float u = a / (a + format.erfcCenter) - 0.5;
  Float divisor = mulAdd(a, polynomial(u, format.erfc), 1);

  // exp would multiply the rounding error of the square by the square.
  Pair exponent = exactProduct(-a, a);
  Float high = clampForScale(exponent.high, ln2);
  Rounded n = roundForScale(high, ln2);
  Float tail =
      scale(expNearZero(reduce(high, n.value, exponent.low)) / divisor, n);
  Mask isNegative = x < 0;
  return select(isNegative, 2 - tail, tail);
}

} // namespace mlir::mp::approx
