// Math functions as arithmetic. The description of mp-expand-math states their
// accuracy. Zeros, infinities and NaN give what they give in C.

#ifndef MP_LIB_CODEGEN_MATH_FUNCTIONS_H
#define MP_LIB_CODEGEN_MATH_FUNCTIONS_H

#include "Arithmetic.h"

namespace mlir::mp::approx {

// Exponential.cpp

Float exp(Float x);
Float exp2(Float x);
Float expm1(Float x);
Float sinh(Float x);
Float cosh(Float x);
Float tanh(Float x);
Float erf(Float x);
Float erfc(Float x);
/// Little more than the last rounding is lost. `x.low` is ignored, and may be
/// NaN, where the result is far out of range.
Float preciseExp(Pair x);

// Logarithm.cpp

Float log(Float x);
Float log1p(Float x);
Float log2(Float x);
Float log10(Float x);
Float asinh(Float x);
Float acosh(Float x);
Float atanh(Float x);
/// With at least ten more bits than the type has. `low` means nothing where
/// `high` is not finite.
Pair preciseLog(Float x);

// Power.cpp

Float rsqrt(Float x);
Float cbrt(Float x);
Float pow(Float x, Float y);
/// For an integer `y`, whose parity may have been lost in its conversion.
Float powInteger(Float x, Float y, Mask isOdd);
/// A few products, a quotient or a root, if those are accurate enough for `y`.
std::optional<Float> powConstant(Float x, double y);

// Trigonometric.cpp

struct SinCos {
  Float sin, cos;
};
SinCos sinCos(Float x);
Float sin(Float x);
Float cos(Float x);
Float tan(Float x);
Float asin(Float x);
Float acos(Float x);
Float atan(Float x);
Float atan2(Float y, Float x);

} // namespace mlir::mp::approx

#endif // MP_LIB_CODEGEN_MATH_FUNCTIONS_H
