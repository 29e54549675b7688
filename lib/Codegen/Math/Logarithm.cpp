// Logarithms. All of them write their argument as `2^k (1 + f)`, with 1 + f
// between sqrt(1/2) and sqrt(2). With `s = f / (2 + f)`,
//
//   log(1 + f) = 2 atanh(s) = 2 s + 2/3 s^3 + 2/5 s^5 + ...

#include "Functions.h"

#include <cmath>
#include <numbers>

namespace mlir::mp::approx {

namespace {
struct Decomposed {
  Float k, f;
};
} // namespace

/// For a positive, finite `x`.
static Decomposed decompose(Float x) {
  const Format &format = x.getFormat();
  Mask isSubnormal = x < std::ldexp(1, 1 - format.bias);
  Float normal = x * select(isSubnormal, std::ldexp(1, format.width), 1);
  Float bias = select(isSubnormal, format.bias + format.width, format.bias);

  // This addition carries into the exponent if the significand is over sqrt(2).
  uint64_t unit = uint64_t(1) << format.fractionBits;
  auto toCarry = static_cast<uint64_t>((2 - std::numbers::sqrt2) * unit);
  Bits bits = asBits(normal) + toCarry;
  Float k = toFloat(bits >> format.fractionBits) - bias;
  return {k, asFloat((bits & (unit - 1)) + (format.bias * unit - toCarry)) - 1};
}

/// `y` if `x` is positive and finite, and otherwise the logarithm of `x`.
static Float withSpecialCases(Float x, Float y) {
  y = select(x < kInfinity, y, x);
  y = select(x < 0, kNan, y);
  return select(equal(x, 0), -kInfinity, y);
}

/// `log(x) + small`.
static Float logPlus(Float x, std::optional<Float> small) {
  const Format &format = x.getFormat();
  auto [k, f] = decompose(x);
  Float s = f / (f + 2);
  Float z = s * s;
  // As 2 s = f - s f, the rounding of s reaches only the smaller term.
  Float slope = mulAdd(polynomial(z, format.log), z, -f);
  Float low = small ? mulAdd(k, format.ln2[1], *small) : k * format.ln2[1];
  low = mulAdd(s, slope, low);
  return withSpecialCases(x, mulAdd(k, format.ln2[0], f + low));
}

Float log(Float x) { return logPlus(x, std::nullopt); }

Float log1p(Float x) {
  Float sum = x + 1;
  Float y = logPlus(sum, (x - (sum - 1)) / sum);
  return select(equal(x, 0), x, y);
}

/// `log1p(t)`, or `log(2 a)` for an `a` whose square, in `t`, could overflow.
static Float log1pOrLogOfTwice(Float t, Float a) {
  Mask isLarge = a > std::ldexp(1, a.getFormat().width);
  Float y = log1p(select(isLarge, a, t));
  return y + select(isLarge, std::numbers::ln2, 0);
}

Float asinh(Float x) {
  Float a = abs(x);
  Float square = a * a;
  return flipSign(log1pOrLogOfTwice(a + square / (sqrt(square + 1) + 1), a), x);
}

Float acosh(Float x) {
  Float t = x - 1;
  Float y = log1pOrLogOfTwice(t + sqrt(mulAdd(t, t, t + t)), x);
  return select(x < 1, kNan, y);
}

Float atanh(Float x) {
  Float a = abs(x);
  Float ratio = a / (1 - a);
  return flipSign(log1p(ratio + ratio) * 0.5, x);
}

Pair preciseLog(Float x) {
  const Format &format = x.getFormat();
  auto [k, f] = decompose(x);
  Pair divisor = exactOrderedSum(2, f);
  Float s = f / divisor.high;
  Pair back = exactProduct(s, divisor.high);
  Float sLow = mulAdd(-s, divisor.low, f - back.high - back.low) / divisor.high;

  Pair square = exactProduct(s, s);
  Float z = square.high;
  Pair cube = exactProduct(z, s);
  cube.low = mulAdd(square.low, s, cube.low);
  Pair cubic = cube * exactOrderedSum(format.twoThirds[0],
                                      mulAdd(polynomial(z, format.preciseLog),
                                             z, format.twoThirds[1]));

  Pair series = exactOrderedSum(s + s, cubic.high);
  Pair sum = exactOrderedSum(k * format.ln2[0], series.high);
  // The derivative of the series is 2 / (1 - z).
  Float low = mulAdd(sLow, polynomial(z, {2, 2, 2}), cubic.low);
  low = mulAdd(k, format.ln2[1], low + series.low + sum.low);
  sum = exactOrderedSum(sum.high, low);
  return {withSpecialCases(x, sum.high), sum.low};
}

/// Precise, so that each power of the base gives its exponent exactly.
static Float scaledLog(Float x, std::array<double, 2> factor) {
  Pair y = preciseLog(x) * Pair{factor[0], factor[1]};
  return withSpecialCases(x, y.high + y.low);
}

Float log2(Float x) { return scaledLog(x, x.getFormat().log2e); }
Float log10(Float x) { return scaledLog(x, x.getFormat().log10e); }

} // namespace mlir::mp::approx
