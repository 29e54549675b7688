// The values that a scalar, or any element of a tensor, may have.

#ifndef MP_ANALYSIS_RANGE_NUMERICRANGE_H
#define MP_ANALYSIS_RANGE_NUMERICRANGE_H

#include "mlir/IR/Types.h"
#include "mlir/Interfaces/InferIntRangeInterface.h"

#include <limits>
#include <optional>
#include <string>

namespace mlir::mp {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// Whether some input comes near the ends of a range. This is an estimate, by
/// which the audit tells a fault from a lack of proof. No proof rests on it.
enum class Tightness {
  /// Each element can take any of the values, whatever the others are.
  Free,
  /// Some element can come near each end, but not all of them at once.
  Reached,
  /// The range is only a bound.
  Loose,
};

/// A closed interval. The operators compute on the real numbers, rounding
/// outward, and `convertTo` then makes values of a type.
struct NumericRange {
  static NumericRange between(double lo, double hi,
                              Tightness tightness = Tightness::Free);
  static NumericRange exactly(double value) { return between(value, value); }
  static NumericRange ofBits(const ConstantIntRanges &bits,
                             Tightness tightness = Tightness::Free);
  /// All values of `type`, or of its elements.
  static NumericRange ofType(Type type);

  /// The largest absolute value.
  double getMagnitude() const { return std::max(-lo, hi); }
  /// Whether both ends are. There may still be a NaN.
  bool isFinite() const { return getMagnitude() < kInfinity; }
  bool isConstant() const { return lo == hi && !mayBeNaN; }
  bool isReached() const { return tightness != Tightness::Loose; }
  bool contains(double value) const { return lo <= value && value <= hi; }
  /// Whether integers of this width hold all the values.
  bool fits(unsigned width, bool isUnsigned = false) const;

  /// An integer as a number. `lo` and `hi` themselves read its bits as signed.
  NumericRange read(bool isUnsigned) const;
  /// Other ends, that follow from these.
  NumericRange withEnds(double lo, double hi) const;
  NumericRange noTighterThan(Tightness limit) const;
  /// Allows for an error of `relative * |x| + absolute`, which keeps the sign.
  NumericRange withError(double relative, double absolute = 0) const;
  /// The values once they are rounded in any way, or wrapped, to `type` or its
  /// elements.
  NumericRange convertTo(Type type) const;

  /// `[-1, 65504]`.
  std::string str() const;
  bool operator==(const NumericRange &) const = default;

  /// An infinite end includes that infinity. A zero may have either sign.
  double lo = -kInfinity, hi = kInfinity;
  bool mayBeNaN = true;
  /// For a value of an integer type: its exact bounds.
  std::optional<ConstantIntRanges> bits = std::nullopt;
  Tightness tightness = Tightness::Loose;
  /// A bit for each argument that the values depend on, modulo 64. Combining
  /// two ranges that share one, as `x - max(x)` does, gives a loose range.
  uint64_t sources = 0;
};

/// The values of either.
NumericRange join(const NumericRange &a, const NumericRange &b);

NumericRange operator-(const NumericRange &a);
NumericRange operator+(const NumericRange &a, const NumericRange &b);
NumericRange operator-(const NumericRange &a, const NumericRange &b);
NumericRange operator*(const NumericRange &a, const NumericRange &b);
NumericRange operator/(const NumericRange &a, const NumericRange &b);
/// These all pass a NaN on.
NumericRange minimum(const NumericRange &a, const NumericRange &b);
NumericRange maximum(const NumericRange &a, const NumericRange &b);
NumericRange clamp(const NumericRange &a, double lo, double hi);
NumericRange withZero(const NumericRange &a);
NumericRange absolute(const NumericRange &a);
NumericRange square(const NumericRange &a);

/// Gives `result` the tightness and the sources of a function of both.
NumericRange dependOn(NumericRange result, const NumericRange &a,
                      const NumericRange &b);

/// What the analyses need to know of a float type.
struct FloatLimits {
  explicit FloatLimits(Type type);

  double largest, leastNormal, leastPositive;
  /// The largest relative error of a rounding to nearest.
  double unitRoundoff;
};

} // namespace mlir::mp

#endif // MP_ANALYSIS_RANGE_NUMERICRANGE_H
