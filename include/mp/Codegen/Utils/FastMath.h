// Takes fast-math flags away before upstream or LLVM can act on them.

#ifndef MP_CODEGEN_UTILS_FASTMATH_H
#define MP_CODEGEN_UTILS_FASTMATH_H

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::mp {

/// Clears every flag of `op` that is not among `kept`.
inline void keepFastMath(Operation *op, arith::FastMathFlags kept) {
  if (auto flagged = dyn_cast<arith::ArithFastMathInterface>(op);
      flagged && flagged.getFastMathFlagsAttr())
    op->setAttr(flagged.getFastMathAttrName(),
                arith::FastMathFlagsAttr::get(
                    op->getContext(),
                    flagged.getFastMathFlagsAttr().getValue() & kept));
}

} // namespace mlir::mp

#endif // MP_CODEGEN_UTILS_FASTMATH_H
