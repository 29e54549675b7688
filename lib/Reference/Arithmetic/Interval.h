// Exact arithmetic that also tracks where a kernel's rounded value can lie.

#ifndef MP_LIB_REFERENCE_ARITHMETIC_INTERVAL_H
#define MP_LIB_REFERENCE_ARITHMETIC_INTERVAL_H

#include "Rounding.h"

#include <algorithm>
#include <cmath>

namespace mlir::mp::reference {

/// The accumulator type, and the errors of arithmetic in it.
struct Precision {
  explicit Precision(const llvm::fltSemantics &type);

  /// The relative error of `count` roundings in a row.
  Real getGrowth(int64_t count) const;
  /// The same for a sum of `count` terms, with room for that of `Real` itself.
  Real getGrowthOfSum(int64_t count, int64_t roundings) const;

  const llvm::fltSemantics &type;
  FloatLimits limits;
  /// The relative error of one rounding, with room for those of `Real` itself.
  Real unit;
};

/// One step of a formula. `value` is its result without roundings, and every
/// correct kernel has something from `low` to `high`. An interval is one of:
///
/// - finite;
/// - an infinity or a NaN, which every kernel has;
/// - unbounded, because roundings decide whether it overflows.
///
/// Each operation allows for one rounding, and so also for a fused one.
struct Interval {
  static Interval exactly(const Precision &precision, Real value) {
    return {&precision, value, value, value};
  }
  static Interval around(const Precision &precision, Real value, Real radius);
  static Interval load(const Precision &precision, const Tensor &tensor,
                       int64_t position);

  /// Stores `narrow` of the value, with the allowance that the ends give.
  void store(Tensor &tensor, int64_t position) const;

  bool isUnbounded() const { return low == -kUnbounded && high == kUnbounded; }
  bool isNaN() const { return std::isnan(low); }
  Real getMagnitude() const { return std::max(std::abs(low), std::abs(high)); }
  Real getRadius() const { return std::max(value - low, high - value); }

  /// Allows for one rounding to the accumulator type.
  Interval rounded() const;

  const Precision *precision;
  Real value, low, high;
};

Interval operator+(const Interval &a, const Interval &b);
Interval operator-(const Interval &a, const Interval &b);
Interval operator*(const Interval &a, const Interval &b);
Interval operator/(const Interval &a, const Interval &b);
Interval squareRoot(const Interval &a);

/// The greater of the two, which is exact. A NaN loses.
Interval greaterOf(const Interval &a, const Interval &b);

/// `exp(a - b)` for an `a` that is at most `b`. It is one step because the
/// difference may overflow without harm.
Interval expOfDifference(const Interval &a, const Interval &b);

/// A sum from +0, in which at most `depth` additions round any one term.
class IntervalSum {
public:
  explicit IntervalSum(const Precision &precision, int64_t depth = INT64_MAX)
      : total(Interval::exactly(precision, 0)), depth(depth) {}

  void add(const Interval &term);
  Interval getTotal() const;
  Interval getAverage() const;

private:
  Interval total;
  int64_t depth;
  /// The sum of the magnitudes of the finite terms.
  Real magnitude = 0;
  int64_t count = 0;
  bool hasNaN = false, hasUnbounded = false;
};

} // namespace mlir::mp::reference

#endif // MP_LIB_REFERENCE_ARITHMETIC_INTERVAL_H
