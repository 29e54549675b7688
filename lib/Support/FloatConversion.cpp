// A conversion widens exactly to f32 or f64, and rounds once from there. The
// "code" of a float is its bits without the sign; codes grow with magnitudes,
// so a carry out of the mantissa is a correct rounding.

#include "mp/Support/FloatConversion.h"

#include "mp/Support/Bits.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>

using namespace mlir;
using namespace mlir::mp;

static const llvm::fltSemantics &getSemantics(Type type) {
  return cast<FloatType>(type).getFloatSemantics();
}

namespace {
/// How a float type lays out its bits.
struct Format {
  explicit Format(Type type) : type(type) {}

  Type type;
  const llvm::fltSemantics &semantics = getSemantics(type);
  int width = APFloat::getSizeInBits(semantics);
  int mantissa = APFloat::semanticsPrecision(semantics) - 1;
  int bias = 1 - APFloat::semanticsMinExponent(semantics);
  bool hasInfinity = APFloat::semanticsHasInf(semantics);
  bool hasNaN = APFloat::semanticsHasNaN(semantics);

  uint64_t sign = uint64_t{1} << (width - 1);
  uint64_t largest =
      APFloat::getLargest(semantics).bitcastToAPInt().getZExtValue();
  /// Infinity, or NaN in a format without it. One without either saturates.
  uint64_t overflow = largest + hasNaN;
  uint64_t nan =
      hasNaN ? APFloat::getQNaN(semantics).bitcastToAPInt().getZExtValue()
             : largest;
  /// The FNUZ formats have their NaN in its place.
  bool hasNegativeZero = nan != sign;

  /// The code with this exponent field and a mantissa of zero.
  uint64_t withExponent(uint64_t field) const { return field << mantissa; }
};
} // namespace

//===----------------------------------------------------------------------===//
// Widening
//===----------------------------------------------------------------------===//

/// Widens a format with a sign to f32.
static Value extendBits(Emitter &e, Value x) {
  Format narrow(getElementTypeOrSelf(x)), wide(e.getF32Type());
  Bits bits = Bits(e, x).zeroExtend(wide.width);
  int shift = wide.mantissa - narrow.mantissa;
  if (narrow.bias == wide.bias)
    return (bits << shift).as(wide.type);

  uint64_t rebias = wide.withExponent(wide.bias - narrow.bias);
  uint64_t one = wide.withExponent(1), beyond = narrow.overflow << shift;
  Bits moved = (bits & (narrow.sign - 1)) << shift;
  Bits normal =
      moved + (narrow.hasInfinity ? moved.constant(rebias).where(
                                        moved < beyond, wide.overflow - beyond)
                                  : moved.constant(rebias));
  // A subnormal is what remains when it is given a leading 1, and that is
  // subtracted. No operand is subnormal itself, which would be slow.
  Value raised = (moved + (rebias + one)).as(wide.type);
  Value leading =
      e.floatConstant(raised.getType(), std::ldexp(1, 1 - narrow.bias));
  Bits subnormal(e, arith::SubFOp::create(e, raised, leading));
  Bits code = subnormal.where(moved < one, normal);
  if (!narrow.hasNegativeZero)
    code = code.where(e.isNonZero(bits ^ narrow.nan), wide.nan);
  return (code | ((bits & narrow.sign) << (wide.width - narrow.width)))
      .as(wide.type);
}

/// An f8E8M0FNU is the exponent of an f32, but its ends are 2^-127 and NaN.
static Value extendExponent(Emitter &e, Value x) {
  Format wide(e.getF32Type());
  Bits exponent = Bits(e, x).zeroExtend(wide.width);
  Bits power = exponent << wide.mantissa;
  Value isInside = e.isNonZero((exponent + 1) & 0xFE);
  return power.where(isInside, power | wide.withExponent(1) / 2).as(wide.type);
}

/// Moves the fields of an 8-bit float to those of an f16, which CPUs widen in
/// one step. The value is then too small by the difference of the two biases.
static Value moveToF16(Emitter &e, Value x) {
  Format narrow(getElementTypeOrSelf(x)), half(e.getF16Type());
  int shift = half.mantissa - narrow.mantissa;
  Bits moved = Bits(e, x).signExtend(half.width) << shift;
  if (narrow.hasInfinity)
    return moved.as(half.type);
  // The exponent has one more bit. Only the code of NaN carries into it.
  uint64_t top = narrow.sign << shift;
  moved = moved & ~top;
  return (moved | ((moved + (1 << shift)) & top)).as(half.type);
}

static bool isNative(const FloatConversion &how, Type type) {
  return type.isF64() || type.isF32() || (type.isF16() && how.hasF16) ||
         (type.isBF16() && how.hasBF16);
}

/// Gives an f32, unless `x` is an f64.
static Value widen(Emitter &e, const FloatConversion &how, Value x) {
  Format format(getElementTypeOrSelf(x));
  if (format.width >= 32)
    return x;
  if (format.width == 16)
    return isNative(how, format.type) ? e.convertFloat(x, e.getF32Type())
                                      : extendBits(e, x);
  if (isa<Float8E8M0FNUType>(format.type))
    return extendExponent(e, x);
  if (!isStorageFloat(format.type))
    return extendBits(e, x);
  Value scaled = widen(e, how, moveToF16(e, x));
  int exponent = Format(e.getF16Type()).bias - format.bias;
  if (exponent == 0)
    return scaled;
  return arith::MulFOp::create(
      e, scaled, e.floatConstant(scaled.getType(), std::ldexp(1, exponent)));
}

//===----------------------------------------------------------------------===//
// Rounding
//===----------------------------------------------------------------------===//

/// Drops the `count` lowest bits, to nearest with ties to even.
static Bits roundOff(Bits bits, int count) {
  Bits odd = (bits >> count) & 1;
  return (bits + ((uint64_t{1} << (count - 1)) - 1) + odd) >> count;
}

namespace {

/// Rounds an f32 or an f64 to a format with fewer digits.
class Narrower {
public:
  Narrower(Emitter &e, Value x, Type to)
      : e(e), x(x), wide(getElementTypeOrSelf(x)), narrow(to), bits(e, x) {}

  Value toNearest() {
    if (narrow.bias == wide.bias)
      return toNearestOfSameRange();
    Bits code = getCode();
    Bits normal = roundOff(code - wide.withExponent(lowest - 1), dropped);
    // Adding a number whose last place is that of the narrow subnormals has the
    // CPU do their rounding.
    Bits anchor = code.constant(wide.withExponent(lowest + dropped));
    Value magnitude = code.as(wide.type);
    Bits sum(e, arith::AddFOp::create(e, magnitude, anchor.as(wide.type)));
    Bits subnormal = sum - anchor;
    Bits rounded = subnormal.where(code < wide.withExponent(lowest), normal);
    return finish(code, rounded.min(narrow.overflow));
  }

  Value towardZero() {
    Bits code = getCode();
    Bits finite = getWhole(toFixedPoint(code)).min(narrow.largest);
    return finish(code, finite.where(code < wide.overflow, narrow.overflow));
  }

  Value stochastically(Bits draw) {
    Bits code = getCode();
    FixedPoint exact = toFixedPoint(code);
    Bits away(e, draw.isBelowUnsigned(getFraction(exact)));
    Bits rounded = getWhole(exact) + away.zeroExtend(wide.width);
    return finish(code, rounded.min(narrow.overflow));
  }

private:
  /// A narrow code with a fraction: `digits / 2^point`.
  struct FixedPoint {
    Bits digits, point;
  };

  Bits getCode() { return bits & (wide.sign - 1); }

  FixedPoint toFixedPoint(Bits code) {
    // Below the narrow normals, all that stays of the exponent is a leading 1.
    Bits exponent = (code >> wide.mantissa).max(1).min(lowest);
    Bits digits = code - ((exponent - 1) << wide.mantissa);
    return {digits, code.constant(lowest + dropped) - exponent};
  }

  Bits getWhole(FixedPoint number) {
    return number.digits >> number.point.min(wide.width - 1);
  }

  /// The first 32 bits after the point.
  Bits getFraction(FixedPoint number) {
    Bits excess = number.point - wide.width;
    Bits raised = number.digits << (excess.constant(0) - excess).max(0);
    Bits aligned = raised >> excess.max(0).min(wide.width - 1);
    return (aligned >> (wide.width - 32)).truncate(32);
  }

  /// Adds the sign to `rounded`, and NaN where `code` is one.
  Value finish(Bits code, Bits rounded) {
    Bits result = rounded.where(code < wide.overflow + 1, narrow.nan);
    Bits sign = (bits >> (wide.width - narrow.width)) & narrow.sign;
    if (!narrow.hasNegativeZero)
      sign = sign.where(e.isNonZero(result), 0);
    return toNarrow(result | sign);
  }

  /// Subnormals, overflow and the sign then take care of themselves.
  Value toNearestOfSameRange() {
    Value isNan = e.isNaN(x);
    Bits nan = bits.constant(narrow.nan);
    return toNarrow(nan.where(isNan, roundOff(bits, dropped)));
  }

  Value toNarrow(Bits result) {
    return result.truncate(narrow.width).as(narrow.type);
  }

  Emitter &e;
  Value x;
  Format wide, narrow;
  Bits bits;
  int dropped = wide.mantissa - narrow.mantissa;
  /// The wide exponent field of the smallest narrow normal.
  int lowest = wide.bias - narrow.bias + 1;
};

} // namespace

static Value buildLargest(Emitter &e, Type type, Type storage) {
  return e.floatConstant(
      type, APFloat::getLargest(getSemantics(storage)).convertToDouble());
}

Value mp::buildIsOutOfRange(Emitter &e, Value x, Type storage) {
  Value magnitude = math::AbsFOp::create(e, x);
  return e.compare(arith::CmpFPredicate::OGT, magnitude,
                   buildLargest(e, x.getType(), storage));
}

Value mp::buildClampToRange(Emitter &e, Value x, Type storage) {
  Value limit =
      math::CopySignOp::create(e, buildLargest(e, x.getType(), storage), x);
  return e.where(buildIsOutOfRange(e, x, storage), limit, x);
}

Value FloatConversion::emit(Emitter &e, Value x, Type to) const {
  if (getElementTypeOrSelf(x) == to && !saturate)
    return x;
  x = widen(e, *this, x);
  if (to.isF64())
    x = e.convertFloat(x, to);
  if (saturate)
    x = buildClampToRange(e, x, to);

  Type wide = getElementTypeOrSelf(x);
  if (wide == to)
    return x;
  switch (rounding) {
  case FloatRounding::NearestEven:
    if (isNative(*this, to) && (wide.isF32() || to.isF32()))
      return e.convertFloat(x, to);
    return Narrower(e, x, to).toNearest();
  case FloatRounding::TowardZero:
    return Narrower(e, x, to).towardZero();
  case FloatRounding::Stochastic:
    return Narrower(e, x, to).stochastically(Bits(e, draw));
  }
  llvm_unreachable("unknown rounding");
}
