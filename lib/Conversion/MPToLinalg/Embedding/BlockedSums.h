// The parts of the blocked order, for one column in the body of a row op.

#ifndef MP_LIB_CONVERSION_MPTOLINALG_EMBEDDING_BLOCKEDSUMS_H
#define MP_LIB_CONVERSION_MPTOLINALG_EMBEDDING_BLOCKEDSUMS_H

#include "RowLoops.h"
#include "mp/Support/SumTree.h"

namespace mlir::mp {

/// Gives `sum` plus item number `i`.
using AddItem = function_ref<Value(Float sum, Index i)>;

/// The chain from +0 of the items from `begin` up to `end`.
Float sumChain(Emitter &e, Type acc, Index begin, Index end, AddItem add);
/// The chain of the blocks of those items, which are at most one group.
Float sumBlocks(Emitter &e, Type acc, Index begin, Index end, AddItem add);

/// The `SumTree` of one sum's groups. Its slots are the rows of `buffer` from
/// `firstRow` on.
struct GroupTree : SumTree {
  Value buffer;
  Index firstRow;

  /// The sum of a group's column, after it has taken those that wait for it.
  Float addWaiting(Index group, Index column, Float sum) const;
  /// Merges the first `count` groups, of which `sumGroup` gives a column each.
  void addGroups(Index count, Index width,
                 function_ref<Float(Index group, Index column)> sumGroup) const;
};

} // namespace mlir::mp

#endif // MP_LIB_CONVERSION_MPTOLINALG_EMBEDDING_BLOCKEDSUMS_H
