// Trigonometric functions and their inverses. Both write an angle as
// `n pi/2 + r`, with |r| about pi/4 at most.

#include "Functions.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <cmath>
#include <numbers>

namespace mlir::mp::approx {

namespace {
struct Angle {
  /// Only the two lowest bits count.
  Bits n;
  Pair r;
};
} // namespace

/// Subtracts the multiple of pi/2 part by part (Cody and Waite).
static Angle reduceSmall(Float a) {
  const std::array<double, 3> &halfPi = a.getFormat().halfPi;
  Rounded n = roundProduct(a, 2 / std::numbers::pi);
  Pair first = exactProduct(n.value, -halfPi[0]);
  Pair second = exactProduct(n.value, -halfPi[1]);
  Pair r = exactSum(a + first.high + first.low, second.high);
  return {n.bits, {r.high, r.low + mulAdd(n.value, -halfPi[2], second.low)}};
}

/// Three words of 2/pi from bit `position` on. Selects do the work of a gather,
/// one bit of the index at a time, so that the module needs no table.
static SmallVector<Bits> getTwoOverPi(Bits position) {
  const Format &format = position.getFormat();
  constexpr size_t kWords = 3;
  SmallVector<Bits> words(format.twoOverPi.begin(), format.twoOverPi.end());
  for (size_t step = llvm::bit_floor(words.size() - kWords - 1); step > 0;
       step /= 2) {
    Mask skips = hasAny(position, step * format.width);
    for (size_t i = 0; i < kWords + step && i + step < words.size(); ++i)
      words[i] = selectBits(skips, words[i + step], words[i]);
    words.truncate(kWords + step);
  }
  Bits left = position & (format.width - 1);
  Bits right = left ^ (format.width - 1);
  for (size_t i = 0; i < kWords; ++i) {
    Bits upper = words[i] << left;
    words[i] = upper | words[i + 1] >> 1 >> right;
  }
  words.truncate(kWords);
  return words;
}

/// Multiplies by 2/pi in fixed point, modulo 4 (Payne and Hanek). Earlier bits
/// of 2/pi add only whole turns, and later ones are too small to matter even to
/// the float that is nearest to a multiple of pi/2.
static Angle reduceLarge(Float a) {
  const Format &format = a.getFormat();
  int point = format.width - 2, halfWidth = format.width / 2;
  uint64_t unit = uint64_t(1) << format.fractionBits;
  Bits bits = asBits(a);
  Bits significand = (bits & (unit - 1)) | unit;
  SmallVector<Bits> words =
      getTwoOverPi((bits >> format.fractionBits) -
                   (format.bias + format.fractionBits - point));

  auto [middleLow, middleHigh] = multiplyWide(significand, words[1]);
  auto [low, carry] =
      addWide(middleLow, multiplyWide(significand, words[2]).second);
  Bits high = multiplyWide(significand, words[0]).first + middleHigh + carry;

  // With a half added, the integer part is the nearest n. Half words convert
  // exactly, and the largest come first so that what cancels does so exactly.
  high = high + (uint64_t(1) << (point - 1));
  Bits fraction = high & ((uint64_t(1) << point) - 1);
  uint64_t halfMask = (uint64_t(1) << halfWidth) - 1;
  Bits digits[] = {fraction >> halfWidth, fraction & halfMask, low >> halfWidth,
                   low & halfMask};
  Pair sum = {-0.5, 0};
  int exponent = halfWidth - point;
  for (Bits digit : digits) {
    Pair next = exactSum(sum.high, toFloat(digit) * std::ldexp(1, exponent));
    sum = {next.high, sum.low + next.low};
    exponent -= halfWidth;
  }
  return {high >> point, sum * Pair{format.halfPi[0], format.halfPi[1]}};
}

static Value anyLane(Mask mask) {
  Emitter &e = mask.context->e;
  auto type = dyn_cast<VectorType>(mask.value.getType());
  if (!type)
    return mask.value;
  Value flat = e.createOrFold<vector::ShapeCastOp>(
      VectorType::get(type.getNumElements(), e.getI1Type()), mask.value);
  return vector::ReductionOp::create(e, vector::CombiningKind::OR, flat);
}

/// Large angles are rare, so they are behind a branch. No lane's result depends
/// on whether another lane took it.
static Angle reduce(Float a) {
  const Context &c = *a.context;
  Angle small = reduceSmall(a);
  Mask isFinite = a < kInfinity;
  Mask isLarge = isFinite & (a > c.format.angleLimit);
  SmallVector<Value> angle = c.e.choose(
      anyLane(isLarge), {c.intType, c.floatType, c.floatType},
      [&]() -> SmallVector<Value> {
        Angle large = reduceLarge(a);
        return {selectBits(isLarge, large.n, small.n).value,
                select(isLarge, large.r.high, small.r.high).value,
                select(isLarge, large.r.low, small.r.low).value};
      },
      [&]() -> SmallVector<Value> {
        return {small.n.value, small.r.high.value, small.r.low.value};
      });
  return {{c, angle[0]}, {{c, angle[1]}, {c, angle[2]}}};
}

SinCos sinCos(Float x) {
  const Format &format = x.getFormat();
  auto [n, r] = reduce(abs(x));
  Float z = r.high * r.high;
  Float cube = r.high * z;
  Float sine = r.high + mulAdd(polynomial(z, format.sin), cube, r.low);
  Float cross = -r.high * r.low;
  Float cosine = 1 + mulAdd(polynomial(z, format.cos), z, cross);

  // Each quarter turn takes (sin, cos) to (cos, -sin).
  Mask isOdd = hasAny(n, 1);
  auto negateInLowerHalf = [&](Float y, Bits quarters) {
    return flipSign(y, asFloat(quarters << (format.width - 2)));
  };
  Float sinOfAbs = negateInLowerHalf(select(isOdd, cosine, sine), n);
  Float swapped = select(isOdd, sine, cosine);
  return {flipSign(sinOfAbs, x), negateInLowerHalf(swapped, n + 1)};
}

Float sin(Float x) { return sinCos(x).sin; }
Float cos(Float x) { return sinCos(x).cos; }

Float tan(Float x) {
  auto [sine, cosine] = sinCos(x);
  return sine / cosine;
}

Float atan2(Float y, Float x) {
  const Format &format = y.getFormat();
  Float up = abs(y), across = abs(x);
  Mask isSteep = up > across;
  Float smaller = select(isSteep, across, up);
  Float t = smaller / select(isSteep, up, across);
  Float z = t * t;
  Float slope = polynomial(z, format.atan) * z;
  Float r = mulAdd(slope, t, t);
  // Two zeros, or two infinities, still have an angle.
  r = select(equal(up, across), select(up > 0, std::numbers::pi / 4, 0), r);

  Mask isLeft = hasAny(asBits(x), uint64_t(1) << (format.width - 1));
  r = flipSign(select(isSteep, -r, r), x);
  Float n = select(isSteep, 1, select(isLeft, 2, 0));
  return flipSign(mulAdd(n, format.halfPi[0], mulAdd(n, format.halfPi[1], r)),
                  y);
}

Float atan(Float x) { return atan2(x, constant(*x.context, 1)); }

/// `sqrt(1 - x^2)`, without cancellation near 1.
static Float getOtherLeg(Float x) {
  Pair square = exactProduct(x, x);
  return sqrt(1 - square.high - square.low);
}

Float asin(Float x) { return atan2(x, getOtherLeg(x)); }
Float acos(Float x) { return atan2(getOtherLeg(x), x); }

} // namespace mlir::mp::approx
