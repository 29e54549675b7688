// The model of summation that all float contractions share.

#ifndef MP_LIB_REFERENCE_ARITHMETIC_DOTPRODUCT_H
#define MP_LIB_REFERENCE_ARITHMETIC_DOTPRODUCT_H

#include "SumBounds.h"
#include "mp/Reference/Interpreter.h"

namespace mlir::mp::reference {

/// Computes `sum_k a[k] * b[k] + bias` in the accumulator type: an
/// `OrderedSum` of the products, and then the bias.
class DotProduct {
public:
  /// For the sums of `op`, whose orders the target knows.
  DotProduct(Operation *op, FloatType acc, const Terms &terms,
             const TargetModel &target, bool reassociate, bool flushSubnormals);

  /// Whether every kernel computes just that sum.
  bool isExact() const { return !mayReorder && !flushSubnormals; }

  /// A row or a column of an operand, in the accumulator type.
  struct Line {
    std::vector<Element> elements;
    bool hasAllowances = false;
  };

  Line load(const Tensor &tensor, int64_t start, int64_t stride,
            int64_t length) const;
  /// Element k is at `locate(k)`, or is zero if that is negative.
  Line load(const Tensor &tensor, int64_t length,
            function_ref<int64_t(int64_t)> locate) const;

  /// `bias` has one element, or none.
  Element operator()(const Line &a, const Line &b, const Line &bias) const;

private:
  FloatType acc;
  bool fused, mayReorder, flushSubnormals;
  /// Whether the result is there to judge a kernel's, and not for itself.
  bool judgesKernel;
  SumModel model;
};

} // namespace mlir::mp::reference

#endif // MP_LIB_REFERENCE_ARITHMETIC_DOTPRODUCT_H
