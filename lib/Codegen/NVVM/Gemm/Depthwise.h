// The direct kernel for a convolution that reuses no element of its image.

#ifndef MP_LIB_CODEGEN_NVVM_GEMM_DEPTHWISE_H
#define MP_LIB_CODEGEN_NVVM_GEMM_DEPTHWISE_H

#include "Problem.h"

namespace mlir::mp::nvvm {

/// Whether `op` is depthwise, or has one filter for each group.
bool takesDirectKernel(ContractOp op);

/// A thread computes one result, and neighbours in a warp write neighbours in
/// memory. The L1 cache serves the overlap of their windows.
void launchDirectKernel(Emitter &e, const Problem &problem);

} // namespace mlir::mp::nvvm

#endif // MP_LIB_CODEGEN_NVVM_GEMM_DEPTHWISE_H
