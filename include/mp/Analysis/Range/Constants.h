// What the analysis learns from the elements of constants.

#ifndef MP_ANALYSIS_RANGE_CONSTANTS_H
#define MP_ANALYSIS_RANGE_CONSTANTS_H

#include "mp/Analysis/Range/NumericRange.h"

#include "mlir/IR/BuiltinAttributes.h"

#include <map>

namespace mlir::mp {

/// A constant tensor that is one factor of a sum of products.
struct Weights {
  /// Finds the constant that `value` is made from by transposes, broadcasts,
  /// conversions and packing. The sum runs over the dimensions `reduced` of
  /// `value`, or over those loops if it is a scalar in a linalg op.
  static std::optional<Weights> find(Value value, ArrayRef<int64_t> reduced,
                                     bool isUnsigned = false);

  ElementsAttr elements;
  /// A bit for each dimension of `elements` that the sum runs over.
  uint64_t reduced = 0;
  bool isUnsigned = false;
  /// The types that the elements are rounded or packed to on their way.
  SmallVector<Type> roundings = {};
};

/// Reads each constant once, since real weights are large.
class ConstantCache {
public:
  /// Absent if the data is elided, or holds no numbers.
  std::optional<NumericRange> getRange(Attribute constant);

  /// The range of any partial sum of `weights` times values in `x`.
  std::optional<NumericRange> getSums(const Weights &weights,
                                      const NumericRange &x);

private:
  /// The sums of the positive and of the negative weights of one result.
  struct Row {
    double positive = 0, negative = 0;
  };

  DenseMap<Attribute, std::optional<NumericRange>> ranges;
  std::map<std::tuple<const void *, uint64_t, bool>, std::vector<Row>> rows;
};

/// The values of `weights` once they are packed as `type`.
NumericRange getPackedRange(const NumericRange &weights, Type type);

} // namespace mlir::mp

#endif // MP_ANALYSIS_RANGE_CONSTANTS_H
