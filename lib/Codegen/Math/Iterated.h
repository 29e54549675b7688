// Exact functions that take a loop, on scalars or vectors. A vector loops until
// its last lane is done.

#ifndef MP_LIB_CODEGEN_MATH_ITERATED_H
#define MP_LIB_CODEGEN_MATH_ITERATED_H

#include "mp/Support/Emitter.h"

namespace mlir::mp {

/// C's `fmod` of f32 or f64. It needs FMA.
Value buildRemainder(Emitter &e, Value x, Value y);

/// `math.ipowi`, which wraps. A negative power of 0 gives 0.
Value buildIntegerPower(Emitter &e, Value base, Value power);

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_MATH_ITERATED_H
