// Lets the device report to the records of mp-c/Cuda.h, so that the host need
// not wait for it.

#ifndef MP_LIB_CODEGEN_NVVM_HOST_DEFERREDREPORTS_H
#define MP_LIB_CODEGEN_NVVM_HOST_DEFERREDREPORTS_H

#include "mp/Codegen/Utils/GuardFailure.h"
#include "mp/Dialect/Kernel/IR/KernelOps.h"
#include "mp/Support/Emitter.h"

namespace mlir::mp::nvvm {

/// For a count that a launch computes. The host then reads it only if the call
/// has a report, and no `MpCudaWarnings`.
void deferWarning(WarnOp warning);

/// Host code for the address of the call's `MpCudaFailure`, or 0.
Value getFailureRecord(Emitter &e);

/// Device code that fills `record`, unless an earlier failure has. It adds the
/// text to the module as a constant.
void recordFailure(Index record, const GuardFailure &failure);

} // namespace mlir::mp::nvvm

#endif // MP_LIB_CODEGEN_NVVM_HOST_DEFERREDREPORTS_H
