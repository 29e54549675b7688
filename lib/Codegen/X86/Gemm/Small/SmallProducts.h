// The kernels for products whose M and N are too small for the microkernel.

#ifndef MP_LIB_CODEGEN_X86_GEMM_SMALL_SMALLPRODUCTS_H
#define MP_LIB_CODEGEN_X86_GEMM_SMALL_SMALLPRODUCTS_H

#include "../Problem.h"

namespace mlir::mp {

// Each emits its kernel for the calls that it can take and is fastest for, and
// `otherwise` for the rest. The problem has at most one loop of rows, its maps
// are linear, and its steps take one k.

/// Each lane computes a product of its own.
void emitLaneProducts(const Problem &problem, function_ref<void()> otherwise);
/// Lanes run along N, and K is one block.
void emitShortProducts(const Problem &problem, function_ref<void()> otherwise);

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_X86_GEMM_SMALL_SMALLPRODUCTS_H
