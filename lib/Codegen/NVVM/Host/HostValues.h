// What the host can know without waiting for the device.

#ifndef MP_LIB_CODEGEN_NVVM_HOST_HOSTVALUES_H
#define MP_LIB_CODEGEN_NVVM_HOST_HOSTVALUES_H

#include "mlir/IR/Operation.h"

namespace mlir::mp::nvvm {

/// Whether `value` is an argument of a kernel that says `kHostAttr`.
bool isHostArgument(Value value);

/// Whether `op` itself reads or writes such an argument.
bool touchesHost(Operation *op);

/// False if the value follows from what is in the device's memory.
bool isKnownToHost(Value value);

} // namespace mlir::mp::nvvm

#endif // MP_LIB_CODEGEN_NVVM_HOST_HOSTVALUES_H
