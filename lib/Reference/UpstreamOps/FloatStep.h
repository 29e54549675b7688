// What the elementwise ops on floats share.

#ifndef MP_LIB_REFERENCE_UPSTREAMOPS_FLOATSTEP_H
#define MP_LIB_REFERENCE_UPSTREAMOPS_FLOATSTEP_H

#include "../Arithmetic/FloatBounds.h"
#include "../OpTable.h"

namespace mlir::mp::reference {

using Evaluator = OpTable::ScalarEvaluator;
using Floats = const APFloat *;
using Reals = const Real *;

inline constexpr llvm::RoundingMode kNearest = APFloat::rmNearestTiesToEven;

inline const llvm::fltSemantics &getSemantics(Type type) {
  return cast<FloatType>(type).getFloatSemantics();
}

/// The operands of a step, which are floats of one type.
struct Operands {
  explicit Operands(const Step &step, size_t count = 3)
      : scalars(step.in.take_front(count)) {
    const llvm::fltSemantics &type = getSemantics(step.getOperandType());
    for (const Scalar &scalar : scalars) {
      values.emplace_back(type, scalar.bits);
      isInDoubt |= scalar.isInDoubt();
      isUnbounded |= scalar.allowance == kUnbounded;
    }
  }

  SmallVector<Ends, 3> getEnds(Ends (*of)(const Element &) = Ends::of) const {
    SmallVector<Ends, 3> ends;
    for (auto [value, scalar] : llvm::zip(values, scalars))
      ends.push_back(of({value, scalar.allowance}));
    return ends;
  }

  std::optional<Ends> getImage(RealFunction function) const {
    return isUnbounded ? std::nullopt
                       : reference::getImage(function, getEnds());
  }

  ArrayRef<Scalar> scalars;
  SmallVector<APFloat, 3> values;
  bool isInDoubt = false, isUnbounded = false;
};

inline LogicalResult define(const Step &step, const APFloat &value,
                            Real allowance, unsigned result = 0) {
  step.out[result] = Element{value, allowance}.toScalar();
  return success();
}

/// With `contract` or `reassoc`, the op that uses `value` may take the exact
/// result instead.
Real allowContraction(const Step &step, const Operands &x,
                      RealFunction function, const APFloat &value);

} // namespace mlir::mp::reference

#endif // MP_LIB_REFERENCE_UPSTREAMOPS_FLOATSTEP_H
