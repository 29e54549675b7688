// Tells the contract in which order a contraction sums.

#ifndef MP_LIB_CODEGEN_X86_GEMM_ORDERS_H
#define MP_LIB_CODEGEN_X86_GEMM_ORDERS_H

#include "Blocks.h"

namespace mlir::mp {

/// In the blocked order, or as one chain. The cache blocks of K do not show.
void recordChain(const Blocks &blocks);
/// The same, in the kernels for small products.
void recordSmallProduct(const Problem &problem);
/// As dot products, whose lanes run along K.
void recordDots(const Blocks &blocks);
/// With AMX. Blocks of K are whole AMX tiles, so they do not show.
void recordAmx(const Blocks &blocks);

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_X86_GEMM_ORDERS_H
