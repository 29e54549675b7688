// What the expansions of math functions know of f32 and of f64.

#ifndef MP_LIB_CODEGEN_MATH_FORMAT_H
#define MP_LIB_CODEGEN_MATH_FORMAT_H

#include <array>
#include <cstdint>
#include <initializer_list>

namespace mlir::mp::approx {

/// scripts/fit_math.py computes the values, and says what each polynomial fits.
struct Format {
  int width, fractionBits, bias;

  /// Sums of parts. The first part of `ln2` is short, so that its product with
  /// any exponent is exact.
  std::array<double, 2> ln2, log2e, log10e, twoThirds;
  std::array<double, 3> halfPi;
  /// The bits of 2/pi in words of `width` bits, from the integer part on.
  std::initializer_list<uint64_t> twoOverPi;

  /// From here on, erf rounds to 1.
  double erfLimit;
  /// The value that the variable of the `erfc` polynomial maps to zero.
  double erfcCenter;
  /// Up to here, `halfPi` has enough digits to reduce an angle.
  double angleLimit;

  std::initializer_list<double> exp, erfNear, erfFar, erfc, log, preciseLog,
      sin, cos, atan;
};

extern const Format kF32, kF64;

} // namespace mlir::mp::approx

#endif // MP_LIB_CODEGEN_MATH_FORMAT_H
