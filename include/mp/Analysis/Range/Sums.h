// Sums in an accumulator, whichever op spells them.

#ifndef MP_ANALYSIS_RANGE_SUMS_H
#define MP_ANALYSIS_RANGE_SUMS_H

#include "mp/Analysis/Range/Rules.h"

namespace mlir::mp {

struct Accumulation {
  /// The values of the accumulator, with its rounding errors or its wrapping.
  NumericRange getComputed() const;

  Type acc;
  /// The number of terms: its low end is sure to be met.
  NumericRange length;
  /// The range of every partial sum of the terms, on the real numbers.
  NumericRange terms;
  /// What they are added to.
  NumericRange start = NumericRange::exactly(0);
  /// Whether the terms may form one chain, so that each adds a rounding.
  bool isChain = true;
};

/// The range of every partial sum of `length` values in `term`.
NumericRange sumOf(const NumericRange &term, const NumericRange &length);

/// The range of every partial sum of the products of `x` and `w`. It is much
/// smaller if `w` are constant `weights`.
NumericRange sumOfProducts(const NumericRange &x, const NumericRange &w,
                           const std::optional<Weights> &weights,
                           const NumericRange &length, const RangeQuery &range);

/// A value that a linalg op or an `scf.for` carries, and only adds to.
struct LoopSum {
  /// The sum whose next value `op` gives to the terminator of its loop.
  static std::optional<LoopSum> endingAt(Operation *op);

  Accumulation accumulate(const RangeQuery &range) const;

  /// Innermost first: the tiles of a reduction are one sum.
  SmallVector<Operation *> loops;
  /// The operand of the outermost that the sum starts from, and the one of the
  /// innermost that it is carried in.
  OpOperand *start, *carrier;
  /// The ops that the sum passes through, last first, each by the operand that
  /// takes it.
  SmallVector<OpOperand *> steps;
  /// The narrowest type on the way.
  Type acc;
  /// Whether it is also clamped, or passes through other integer types.
  bool saturates = false;
};

/// The main sum of an mp op or a `linalg.softmax`.
std::optional<Accumulation> getAccumulation(Operation *op,
                                            const RangeQuery &range);

} // namespace mlir::mp

#endif // MP_ANALYSIS_RANGE_SUMS_H
