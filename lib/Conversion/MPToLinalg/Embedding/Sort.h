// A radix sort of i64 entries, each of which packs a key with its payload.

#ifndef MP_LIB_CONVERSION_MPTOLINALG_EMBEDDING_SORT_H
#define MP_LIB_CONVERSION_MPTOLINALG_EMBEDDING_SORT_H

#include "mp/Support/Emitter.h"

namespace mlir::mp {

Index getLowBits(Index entry, Index bits);

/// Sorts a `memref<?xi64>` stably by the bits from `low` up to `high`, by a
/// call to the function of `kSortService`.
void emitSort(Emitter &e, Value entries, Index low, Index high);

} // namespace mlir::mp

#endif // MP_LIB_CONVERSION_MPTOLINALG_EMBEDDING_SORT_H
