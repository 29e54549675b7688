// The GEMV kernel, for a small M. Its time goes into reading the right operand.

#ifndef MP_LIB_CODEGEN_NVVM_GEMM_GEMV_H
#define MP_LIB_CODEGEN_NVVM_GEMM_GEMV_H

#include "Problem.h"
#include "mp/Analysis/Numerics/Summation.h"

namespace mlir::mp::nvvm {

Index countGemvBlocks(const Problem &problem);
Summation getGemvOrder(const Problem &problem);
void launchGemv(Emitter &e, const Problem &problem);

} // namespace mlir::mp::nvvm

#endif // MP_LIB_CODEGEN_NVVM_GEMM_GEMV_H
