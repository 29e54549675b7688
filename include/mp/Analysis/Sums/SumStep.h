// Recognises the ways in which the body of a reduction spells a float sum.

#ifndef MP_ANALYSIS_SUMS_SUMSTEP_H
#define MP_ANALYSIS_SUMS_SUMSTEP_H

#include "mlir/IR/Value.h"

#include <optional>

namespace mlir::mp {

/// The two operands of `term` if it is a product, and else `term` itself.
SmallVector<Value, 2> splitProduct(Value term);

/// `acc + x`, `acc - x` or `fma(a, b, acc)`, or a `select` between one of them
/// and `acc`. Nothing else uses `acc` or what is computed from it.
struct SumStep {
  /// Matches a body that yields `next` in the place of `acc`. Only `acc + x`
  /// counts for a type other than f32 and f64.
  static std::optional<SumStep> match(Value acc, Value next);

  /// The `arith.addf`, `arith.subf` or `math.fma`.
  Operation *op = nullptr;
  /// The term, or the two operands whose product it is.
  SmallVector<Value, 2> factors;
  bool subtracts = false;
  /// If not null, the term counts only where this equals `countsIf`.
  Value condition;
  bool countsIf = true;
};

} // namespace mlir::mp

#endif // MP_ANALYSIS_SUMS_SUMSTEP_H
