// The embedding ops that read the tables bag by bag.

#ifndef MP_LIB_CONVERSION_MPTOLINALG_EMBEDDING_LOOKUP_H
#define MP_LIB_CONVERSION_MPTOLINALG_EMBEDDING_LOOKUP_H

#include "Bags.h"

namespace mlir::mp {

/// Each fills the memref `result`.
void emitLookup(const Bags &bags, Value result);
void emitWeightsGradient(const Bags &bags, Value result);

} // namespace mlir::mp

#endif // MP_LIB_CONVERSION_MPTOLINALG_EMBEDDING_LOOKUP_H
