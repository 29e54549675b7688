// Sorting of keys that are packed into words.

#ifndef MP_LIB_CONVERSION_MPTOLINALG_EMBEDDING_SORT_H
#define MP_LIB_CONVERSION_MPTOLINALG_EMBEDDING_SORT_H

#include "mp/Support/Emitter.h"

namespace mlir::mp {

Index shiftLeft(Index word, Index bits);
Index shiftRight(Index word, Index bits);
Index getLowBits(Index word, Index bits);

/// Sorts a `memref<?xi64>` stably by the bits from `low` up to `high`, by a
/// call to the function of `kSortService`.
void emitSort(Emitter &e, Value words, Index low, Index high);

} // namespace mlir::mp

#endif // MP_LIB_CONVERSION_MPTOLINALG_EMBEDDING_SORT_H
