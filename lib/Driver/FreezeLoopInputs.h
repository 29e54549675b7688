// Spares LLVM's loop strength reduction work that gains nothing.

#ifndef MP_LIB_DRIVER_FREEZELOOPINPUTS_H
#define MP_LIB_DRIVER_FREEZELOOPINPUTS_H

#include "llvm/IR/Function.h"

namespace mlir::mp {

/// Hides how the addresses that enter innermost loops were computed. Strength
/// reduction would try each way to regroup their terms, which takes a fifth of
/// a compilation. It still sees constant offsets, so addresses share a base.
void freezeLoopInputs(llvm::Function &function);

} // namespace mlir::mp

#endif // MP_LIB_DRIVER_FREEZELOOPINPUTS_H
