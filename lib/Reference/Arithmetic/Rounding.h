// Floats with an allowance, and the roundings that every op ends with.

#ifndef MP_LIB_REFERENCE_ARITHMETIC_ROUNDING_H
#define MP_LIB_REFERENCE_ARITHMETIC_ROUNDING_H

#include "mp/Reference/Tensor.h"

namespace mlir::mp::reference {

/// The allowance of a zero that may have either sign.
inline constexpr Real kEitherZero = std::numeric_limits<Real>::min();

/// One element of a float tensor.
struct Element {
  APFloat value;
  Real allowance = 0;

  static Element of(const llvm::fltSemantics &type, const Scalar &scalar) {
    return {APFloat(type, scalar.bits), scalar.allowance};
  }
  Scalar toScalar() const { return {value.bitcastToAPInt(), allowance}; }

  static Element load(const Tensor &tensor, int64_t position) {
    return {tensor.getFloat(position), tensor.getAllowance(position)};
  }
  void store(Tensor &tensor, int64_t position) const {
    tensor.setFloat(position, value);
    tensor.setAllowance(position, allowance);
  }
};

/// Exact for every type up to f80.
Real toReal(const APFloat &value);
APFloat fromReal(const llvm::fltSemantics &type, Real value,
                 llvm::RoundingMode mode = APFloat::rmNearestTiesToEven);

/// The constants of a float type that error bounds are made of.
struct FloatLimits {
  explicit FloatLimits(const llvm::fltSemantics &type);

  /// The distance from 1 to the next value.
  Real epsilon;
  Real smallest, smallestNormal, largest;
};

/// Exact if `type` is wider. A type without NaN saturates, and has its largest
/// value for one.
APFloat roundTo(const llvm::fltSemantics &type, APFloat value,
                llvm::RoundingMode mode = APFloat::rmNearestTiesToEven);

/// The `stochastic` rounding of `mp.cast`.
APFloat roundStochastically(const llvm::fltSemantics &type,
                            const APFloat &value, uint32_t draw);

/// Applies a function that never decreases. A kernel's result lies between the
/// images of the ends of the allowed range, which often coincide: a rounding
/// can absorb an allowance entirely.
Element applyMonotonic(const Element &element,
                       function_ref<APFloat(const APFloat &)> function);

/// The `narrow` of the ops' formulas.
Element narrow(const llvm::fltSemantics &type, const Element &element);

/// Also allows zero, if the element may be below the normal range of its type.
Element allowFlushToZero(Element element);

} // namespace mlir::mp::reference

#endif // MP_LIB_REFERENCE_ARITHMETIC_ROUNDING_H
