// Carries scalars and failed guards out of a launch, in a buffer of words.

#ifndef MP_LIB_CODEGEN_NVVM_HOST_STATUSBUFFER_H
#define MP_LIB_CODEGEN_NVVM_HOST_STATUSBUFFER_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::mp::nvvm {

bool fitsStatusBuffer(Type type);

/// Makes each value of a launch that is used outside it reach those uses, and
/// each guard in one fail on the host or, if the caller asks, on the device.
void connectLaunches(func::FuncOp kernel);

} // namespace mlir::mp::nvvm

#endif // MP_LIB_CODEGEN_NVVM_HOST_STATUSBUFFER_H
