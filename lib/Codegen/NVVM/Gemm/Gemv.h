// The kernel for a product of few rows, whose time goes into reading the right
// operand once.

#ifndef MP_LIB_CODEGEN_NVVM_GEMM_GEMV_H
#define MP_LIB_CODEGEN_NVVM_GEMM_GEMV_H

#include "Problem.h"
#include "mp/Analysis/Numerics/Summation.h"

namespace mlir::mp::nvvm {

Index countFewRowsBlocks(const Product &product);
Summation getFewRowsOrder(const Product &product);
void launchFewRows(Emitter &e, const Product &product);

} // namespace mlir::mp::nvvm

#endif // MP_LIB_CODEGEN_NVVM_GEMM_GEMV_H
