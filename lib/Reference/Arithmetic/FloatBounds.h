// Carries allowances through functions of floats.

#ifndef MP_LIB_REFERENCE_ARITHMETIC_FLOATBOUNDS_H
#define MP_LIB_REFERENCE_ARITHMETIC_FLOATBOUNDS_H

#include "Rounding.h"

namespace mlir::mp::reference {

/// The least and the greatest value that a correct kernel can have, where -0 is
/// less than +0. They are the same for an infinity and for a NaN.
struct Ends {
  /// Of an element whose allowance is bounded.
  static Ends of(const Element &element);
  /// The same, if the kernel may have more digits than the type: an addend that
  /// it takes from a product without rounding it.
  static Ends ofUnrounded(const Element &element);

  Real low, high;
};

/// A function of up to three numbers, in exact arithmetic.
using RealFunction = Real (*)(const Real *);

/// The range of `function`, which is monotonic in each operand between -1, -0,
/// +0 and 1. Fails if only some operands give NaN.
std::optional<Ends> getImage(RealFunction function, ArrayRef<Ends> operands);

/// Whether the ends lie on one tooth of `function`, which rises but for a jump
/// in each `period`.
bool staysOnTooth(RealFunction function, Ends x, Real period);

/// `ends`, moved apart by `ulps` units in the last place of `type`. Zeros and
/// infinities are exact.
Ends widen(Ends ends, const llvm::fltSemantics &type, Real ulps);

/// The allowance of `value`, if a kernel rounds a number of `exact` to get it.
Real getAllowance(const APFloat &value, std::optional<Ends> exact,
                  llvm::RoundingMode mode = APFloat::rmNearestTiesToEven);

/// `taken`, with an allowance that also admits `other`. Both are of `type`.
Scalar join(Type type, const Scalar &taken, const Scalar &other);

} // namespace mlir::mp::reference

#endif // MP_LIB_REFERENCE_ARITHMETIC_FLOATBOUNDS_H
