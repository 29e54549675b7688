// Joins vectors of bf16 in pairs.

#ifndef MP_LIB_CODEGEN_X86_GEMM_MICROKERNEL_PAIRS_H
#define MP_LIB_CODEGEN_X86_GEMM_MICROKERNEL_PAIRS_H

#include "mp/Support/Emitter.h"

namespace mlir::mp {

/// Packs two vectors of 16 bits into the low and high halves of i32.
Value interleaveHalves(Emitter &e, Value low, Value high);

/// Puts lanes of bf16 that hold the even columns and then the odd in the order
/// of the columns.
Value joinPairs(Emitter &e, Value halves);

/// The f32 that `value` rounds to the nearest bf16, if that is the result of
/// arithmetic, and so is never a signalling NaN. Else null.
Value matchQuietRounding(Value value);

/// Rounds and joins such lanes of f32, in 9 instructions instead of 15.
Value roundPairs(Emitter &e, Value floats);

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_X86_GEMM_MICROKERNEL_PAIRS_H
