// Gives an outlined region its own copies of the values from outside.

#ifndef MP_CODEGEN_UTILS_REMAP_H
#define MP_CODEGEN_UTILS_REMAP_H

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Operation.h"

namespace mlir::mp {

/// Replaces each operand in `region` that `copies` maps. Following the uses of
/// each value would be quadratic, as a constant has some in every other region.
inline void remapOperands(Region &region, const IRMapping &copies) {
  region.walk([&](Operation *op) {
    for (OpOperand &operand : op->getOpOperands())
      if (Value copy = copies.lookupOrNull(operand.get()))
        operand.set(copy);
  });
}

} // namespace mlir::mp

#endif // MP_CODEGEN_UTILS_REMAP_H
