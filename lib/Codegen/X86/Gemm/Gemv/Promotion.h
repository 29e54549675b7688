// Runs a prologue with its narrow integers in lanes of i32.
//
// Codes that come out of transposed words lie in such lanes already. LLVM would
// pack them into bytes for each shift, and widen them again.

#ifndef MP_LIB_CODEGEN_X86_GEMM_GEMV_PROMOTION_H
#define MP_LIB_CODEGEN_X86_GEMM_GEMV_PROMOTION_H

#include "mp/Support/Emitter.h"

namespace mlir::mp {

/// Like `emitOnVectors`. An argument of a narrow integer type may instead be a
/// vector of i32, whose high bits are ignored.
Value emitPromoted(Emitter &e, Block &body, ValueRange arguments);

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_X86_GEMM_GEMV_PROMOTION_H
