// Float sums of the general path. They take the row order, as those of row
// programs do, whichever loop the lanes run along.

#ifndef MP_LIB_CODEGEN_X86_GENERIC_NESTSUMS_H
#define MP_LIB_CODEGEN_X86_GENERIC_NESTSUMS_H

#include "Nest.h"

namespace mlir::mp {

/// What each iteration adds to each result. Empty unless all are such sums.
SmallVector<Value> matchSumTerms(const LinalgLoops &nest);

/// Computes the sums of `lanes` of results, from `start` on.
void emitSumsInLanes(const Nest &nest, const LockstepAnalysis &analysis,
                     const Point &start, const Lanes &lanes);

/// Computes the sums at `start`. With an `analysis` of the last serial loop,
/// their terms are computed on vectors, and otherwise one at a time.
void emitSumsOfLanes(const Nest &nest, const LockstepAnalysis *analysis,
                     const Point &start);

} // namespace mlir::mp

#endif // MP_LIB_CODEGEN_X86_GENERIC_NESTSUMS_H
