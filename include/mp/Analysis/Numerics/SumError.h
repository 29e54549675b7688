// How far a float sum can be from the exact one. docs/numerics.md derives it.

#ifndef MP_ANALYSIS_NUMERICS_SUMERROR_H
#define MP_ANALYSIS_NUMERICS_SUMERROR_H

#include "mp/Analysis/Numerics/Summation.h"

namespace mlir::mp {

/// The constants of a float type that bounds are made of.
struct FloatFormat {
  explicit FloatFormat(Type type);

  int precision;
  /// The relative error of rounding to nearest.
  long double unit;
  /// The absolute error of that below the normal range. For f64 it is twice as
  /// much, so that a double can hold it.
  long double underflow;
  long double smallest, smallestNormal, largest;
};

/// What a sum adds up.
struct Terms {
  /// Values that `acc` holds.
  static Terms ofValues(Type acc) { return {FloatFormat(acc)}; }
  static Terms ofProducts(Type acc, Type lhs, Type rhs);

  FloatFormat acc;
  /// Whether a product can have more digits than `acc`, or lie below its range.
  bool areRounded = false, mayUnderflow = false;
  /// Whether one more value, such as a bias, is added to the K terms.
  bool hasAddend = false;
};

/// Without overflow, `|computed - exact| <= relative * S + absolute + F`, where
/// S is the sum of the magnitudes of the terms.
struct SumError {
  /// The worst of `orders`.
  static SumError get(const Terms &terms, ArrayRef<Summation> orders);

  Formula relative, absolute;
  /// If set, a factor that is not zero counts in S as at least the smallest
  /// normal number of this type.
  FloatType tensorCoreOperand;
  /// If set, F is the part of S whose products have a factor that is subnormal
  /// in the accumulator type. Otherwise it is zero.
  bool flushes = false;
};

/// No smooth activation is steeper: the two gelus reach 1.129 and silu 1.100.
inline constexpr long double kMaxActivationSlope = 1.13L;

/// The worst `getDepth` of `orders`.
Formula getDepth(ArrayRef<Summation> orders);

} // namespace mlir::mp

#endif // MP_ANALYSIS_NUMERICS_SUMERROR_H
