// Gives every float sum of linalg the one form that the kernel families match.

#ifndef MP_LIB_CONVERSION_LINALGTOKERNEL_PLAINSUMS_H
#define MP_LIB_CONVERSION_LINALGTOKERNEL_PLAINSUMS_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::mp {

/// Rewrites each sum in f32 or f64 that `op` has as `acc + term`, and moves it
/// to an op of its own if there are other results. May erase `op`.
void makeSumsPlain(linalg::LinalgOp op);

} // namespace mlir::mp

#endif // MP_LIB_CONVERSION_LINALGTOKERNEL_PLAINSUMS_H
