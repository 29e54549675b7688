// The embedding ops that work on each distinct row.

#ifndef MP_LIB_CONVERSION_MPTOLINALG_EMBEDDING_UPDATE_H
#define MP_LIB_CONVERSION_MPTOLINALG_EMBEDDING_UPDATE_H

#include "Bags.h"

namespace mlir::mp {

void emitUpdate(const Bags &bags, EmbeddingBagUpdateOp op);

/// Fills the memrefs `rows` and `sums`, and returns the count.
Index emitRowsGradient(const Bags &bags, Index maxWidth, Value rows,
                       Value sums);

} // namespace mlir::mp

#endif // MP_LIB_CONVERSION_MPTOLINALG_EMBEDDING_UPDATE_H
