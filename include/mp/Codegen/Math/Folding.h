// Upstream folds a math function of a constant with the libm of the machine
// that compiles. Its bits differ between machines, and from those that a kernel
// gives for the same number at run time. Any operand may turn out to be a
// constant, as a static size does, so each is hidden until the op is expanded:
//
//   math.exp %x    becomes    math.exp (math.fma %x, 1.0, -0.0)
//
// That is %x exactly, and upstream has no folder for it.

#ifndef MP_CODEGEN_MATH_FOLDING_H
#define MP_CODEGEN_MATH_FOLDING_H

#include "mlir/IR/Operation.h"

namespace mlir::mp {

/// Returns false, and does nothing, unless `op` is on scalars or vectors and
/// upstream may fold it inexactly.
bool hideFromFolding(Operation *op);
/// Erases `op` if it is what `hideFromFolding` adds.
void eraseIfHiding(Operation *op);

} // namespace mlir::mp

#endif // MP_CODEGEN_MATH_FOLDING_H
