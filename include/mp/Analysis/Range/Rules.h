// The rules that give the range of a result from those of other values.
//
// To add one for an mp op, write an `infer` overload in MPRules.cpp, and list
// the op at the end of that file. If the op sums in an accumulator, list it in
// `getAccumulation` too, and the audit checks that sum.

#ifndef MP_ANALYSIS_RANGE_RULES_H
#define MP_ANALYSIS_RANGE_RULES_H

#include "mp/Analysis/RangeAnalysis.h"

namespace mlir::mp {

/// What is known at one op, while the analysis runs or after it.
class RangeQuery {
public:
  /// Gives nothing for a value that the analysis has not come to.
  using Lookup = std::function<std::optional<NumericRange>(Value)>;

  RangeQuery(Operation *at, const RangeAnalysis &analysis, Lookup lookup)
      : options(analysis.options), constants(analysis.constants), at(at),
        lookup(std::move(lookup)) {}
  RangeQuery(Operation *at, const RangeAnalysis &analysis);

  NumericRange operator()(Value value) const;
  /// The range of an operand that the op may lack.
  NumericRange operator()(Value value, double ifAbsent) const {
    return value ? (*this)(value) : NumericRange::exactly(ifAbsent);
  }
  /// The range of a number that may be an attribute.
  NumericRange getNumber(OpFoldResult number) const;
  /// The range of `value` where `condition` is `truth`. Absent if it never is.
  std::optional<NumericRange> given(Value value, Value condition,
                                    bool truth) const;

  /// The same for a part of `range`, where the op `compare` gives `truth`.
  std::optional<NumericRange> constrain(const NumericRange &range, Value value,
                                        Operation *compare, bool truth) const;

  /// For a value that depends on the one being inferred, which cannot wait.
  std::optional<NumericRange> soFar(Value value) const { return lookup(value); }
  /// Whether every other range that was asked for was known.
  bool isComplete() const { return !hasMissed; }

  /// The product of `sizes`, which may be dynamic.
  NumericRange getSize(ArrayRef<int64_t> sizes) const;

  const RangeOptions &options;
  ConstantCache &constants;

private:
  NumericRange get(Value value) const;

  Operation *at;
  Lookup lookup;
  mutable bool hasMissed = false;
};

/// The values of `result` before they are rounded to its type, if there is a
/// rule for them.
std::optional<NumericRange> inferUnrounded(OpResult result,
                                           const RangeQuery &range);

/// The parts of that.
std::optional<NumericRange> inferFloat(Operation *op, const RangeQuery &range);
std::optional<NumericRange> inferInteger(OpResult result,
                                         const RangeQuery &range);
std::optional<NumericRange> inferMP(OpResult result, const RangeQuery &range);

/// For an argument of a region that no branch passes a value to.
std::optional<NumericRange> inferArgument(BlockArgument argument,
                                          const RangeQuery &range);

/// The range of `a * b`, which is a square if they are the same number.
NumericRange multiply(Value a, Value b, const RangeQuery &range);

} // namespace mlir::mp

#endif // MP_ANALYSIS_RANGE_RULES_H
