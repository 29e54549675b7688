// How far a float sum in any allowed order can be from the interpreter's.

#ifndef MP_LIB_REFERENCE_ARITHMETIC_SUMBOUNDS_H
#define MP_LIB_REFERENCE_ARITHMETIC_SUMBOUNDS_H

#include "Rounding.h"
#include "mp/Analysis/Numerics/SumError.h"

#include <climits>

namespace mlir::mp::reference {

/// What all sums of one op have in common.
struct SumModel {
  SumModel(FloatType acc, const Terms &terms, ArrayRef<Summation> orders);

  FloatLimits limits;
  /// As in the contract, and what it counts a subnormal factor as.
  SumError error;
  Real leastFactor = 0;
  /// Whether a kernel may split a factor, as into a code and its scale.
  bool hasHiddenFactors = false;
};

/// What the terms of one sum contribute to its error bound.
class TermBounds {
public:
  void addProduct(const Element &a, const Element &b, Real leastFactor);
  void add(const Element &term);

  /// The sum of `length` terms and at most one addend. `chain` is that sum in
  /// one of the orders, and is the value unless `isCentered`.
  Element bound(const APFloat &chain, int64_t length, const SumModel &model,
                bool isCentered = false) const;

private:
  void add(Real left, Real dx, Real right, Real dy, Real leastFactor);
  bool isExactInAnyOrder(const SumModel &model) const;

  /// The sum of the finite terms, in `Real`.
  Real total = 0;
  /// The most that the magnitudes of the finite terms add up to.
  Real magnitude = 0;
  /// The most that the operands' allowances move the exact sum.
  Real inherited = 0;
  /// Every finite term is a multiple of two to this power.
  int quantum = INT_MAX;
  /// Whether some term is NaN, or infinite, in every correct kernel.
  bool hasNaN = false, hasInfinity = false;
};

} // namespace mlir::mp::reference

#endif // MP_LIB_REFERENCE_ARITHMETIC_SUMBOUNDS_H
