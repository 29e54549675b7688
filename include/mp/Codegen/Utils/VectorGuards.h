// Guards for the vector ops of a source.

#ifndef MP_CODEGEN_UTILS_VECTORGUARDS_H
#define MP_CODEGEN_UTILS_VECTORGUARDS_H

#include "mp/Support/Emitter.h"

namespace mlir::mp {

/// Whether every lane of `condition`, a vector of i1 or one i1, is true.
Value buildAllOf(Emitter &e, Value condition);

/// Asserts that each lane that `op` reads or writes exists.
void guardVectorOp(Operation *op);

} // namespace mlir::mp

#endif // MP_CODEGEN_UTILS_VECTORGUARDS_H
