// Adds any number of partial sums in a binary tree, as they are computed.

#ifndef MP_SUPPORT_SUMTREE_H
#define MP_SUPPORT_SUMTREE_H

#include "mp/Support/Emitter.h"

namespace mlir::mp {

/// The left subtree of each node has the largest power of two of its leaves
/// that leaves some for the right: five are `((0 + 1) + (2 + 3)) + 4`. So
/// threads may sum aligned runs of 2^p leaves, and a tree over their results is
/// the same tree. Zeros after the last leaf change nothing either.
///
/// Sums wait on a stack, which is the caller's memory. A leaf is written to its
/// slot and then merged, and the last one leaves the root in slot 0.
struct SumTree {
  /// At least 1.
  Index leaves;

  /// The height of the stack: one more than log2 of `leaves`, rounded down.
  Index countSlots() const;
  static Index getSlot(Index leaf);
  /// How many slots are added to the one below, from the top, after `leaf`.
  Index countMerges(Index leaf) const;
  /// Calls `add(slot)` for each slot that is now to be added to the one below.
  void merge(Index leaf, function_ref<void(Index slot)> add) const;
  /// For a leaf that stays in registers until it is merged. Passes its `sums`
  /// through `add` for each slot that waits for them.
  SmallVector<Value>
  merge(Index leaf, ValueRange sums,
        function_ref<SmallVector<Value>(Index slot, ValueRange)> add) const;
  /// The slot that holds the leaf after its merge.
  Index getMergedSlot(Index leaf) const {
    return getSlot(leaf) - countMerges(leaf);
  }
};

/// The greatest power of two up to `x`, or 1.
Index floorToPowerOfTwo(Index x);

} // namespace mlir::mp

#endif // MP_SUPPORT_SUMTREE_H
