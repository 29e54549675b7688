// Operators that let the expansion of a math function read like its formula.

#ifndef MP_LIB_CODEGEN_MATH_ARITHMETIC_H
#define MP_LIB_CODEGEN_MATH_ARITHMETIC_H

#include "Format.h"
#include "mp/Support/Emitter.h"

#include <limits>

namespace mlir::mp::approx {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// What all the terms of one expansion share.
struct Context {
  /// `type` is f32 or f64, or a vector of either.
  Context(Emitter &e, Type type, bool hasFma);

  Emitter &e;
  /// The same shape and width, as floats and as integers.
  Type floatType, intType;
  const Format &format;
  bool hasFma;
};

/// A value in the IR being built, or a literal, which becomes a constant when
/// it meets one. Each operation needs one operand that is not a literal.
template <typename Literal>
struct Term {
  Term(Literal literal) : literal(literal) {}
  Term(const Context &context, Value value) : context(&context), value(value) {}

  const Format &getFormat() const { return context->format; }

  const Context *context = nullptr;
  Value value;
  Literal literal = 0;
};

using Float = Term<double>;
/// Unsigned integers as wide as the floats.
using Bits = Term<uint64_t>;

/// The result of a comparison, which is false if either side is NaN.
struct Mask {
  const Context *context;
  Value value;
};

Float operator+(Float a, Float b);
Float operator-(Float a, Float b);
Float operator*(Float a, Float b);
Float operator/(Float a, Float b);
Float operator-(Float a);
Mask operator<(Float a, Float b);
Mask operator>(Float a, Float b);
Mask equal(Float a, Float b);
Float select(Mask mask, Float a, Float b);
Float constant(const Context &context, double value);
Float abs(Float x);
Float sqrt(Float x);
/// These two keep NaN, and are one instruction on x86.
Float atMost(Float x, double limit);
Float atLeast(Float x, double limit);
/// `a * b + c`, rounded once with FMA and twice without.
Float mulAdd(Float a, Float b, Float c);
/// `coefficients` begin with the constant term.
Float polynomial(Float x, ArrayRef<double> coefficients);

Bits asBits(Float x);
Float asFloat(Bits x);
Bits operator+(Bits a, Bits b);
Bits operator-(Bits a, Bits b);
Bits operator&(Bits a, Bits b);
Bits operator|(Bits a, Bits b);
Bits operator^(Bits a, Bits b);
Bits operator<<(Bits a, Bits b);
Bits operator>>(Bits a, Bits b);
/// The low word of the product, and then the high one.
std::pair<Bits, Bits> multiplyWide(Bits a, Bits b);
/// The low word of the sum, and then the carry.
std::pair<Bits, Bits> addWide(Bits a, Bits b);
Mask hasAny(Bits x, uint64_t bits);
Bits selectBits(Mask mask, Bits a, Bits b);
/// Converts an integer below `2^fractionBits`. AVX2 has no instruction that
/// converts i64.
Float toFloat(Bits small);
/// `x`, negated if `sign` has its sign bit set.
Float flipSign(Float x, Float sign);

Mask operator&(Mask a, Mask b);
Mask operator|(Mask a, Mask b);
Mask operator!(Mask a);

/// The integer nearest to a number of magnitude below `2^(fractionBits - 1)`.
struct Rounded {
  Float value;
  /// The lowest `fractionBits - 1` bits hold `value + offset`.
  Bits bits;
};
Rounded roundProduct(Float x, double factor, int offset = 0);

/// The unevaluated sum `high + low`, which has twice the precision.
struct Pair {
  Float high, low;
};
Pair exactSum(Float a, Float b);
/// Cheaper, for an `a` that is zero or at least as large as `b` in magnitude.
Pair exactOrderedSum(Float a, Float b);
Pair exactProduct(Float a, Float b);
Pair operator*(Pair a, Pair b);

} // namespace mlir::mp::approx

#endif // MP_LIB_CODEGEN_MATH_ARITHMETIC_H
