// Bounds on the integers and floats of a program. docs/audit.md says what they
// follow from.

#ifndef MP_ANALYSIS_RANGEANALYSIS_H
#define MP_ANALYSIS_RANGEANALYSIS_H

#include "mp/Analysis/Range/Constants.h"

#include "mlir/Analysis/DataFlowFramework.h"

namespace mlir::mp {

class RangeQuery;

/// What the analysis assumes, besides the ranges that arguments declare. A
/// proof takes the defaults, which assume nothing.
struct RangeOptions {
  /// That a layer norm's result is bounded by its width, weight and bias alone.
  /// Rounding can break that where the mean of a row dwarfs its spread.
  bool ignoresCancellation = false;
  /// That no dynamic size is larger, nor a sum whose length is dynamic.
  std::optional<int64_t> maxDynamicSize = std::nullopt;
  /// That no float argument without a declared range has a larger magnitude.
  std::optional<double> maxMagnitude = std::nullopt;
};

/// Runs a sparse forward dataflow analysis on all that is nested in `root`. An
/// op without a rule may give any value of its type. The results hold until the
/// IR changes.
class RangeAnalysis {
public:
  explicit RangeAnalysis(Operation *root, const RangeOptions &options = {});

  /// The range of a scalar, or of all elements of a tensor or packed weights.
  /// At an op, it also reflects the asserts and branches that lead there.
  NumericRange lookup(Value value, Operation *at = nullptr) const;

  /// False if `op` is proved never to run.
  bool mayRun(Operation *op) const;

  const RangeOptions options;

private:
  friend RangeQuery;

  /// It makes program points on demand, even to look one up.
  mutable DataFlowSolver solver;
  mutable ConstantCache constants;
};

} // namespace mlir::mp

#endif // MP_ANALYSIS_RANGEANALYSIS_H
