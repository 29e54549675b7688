// The checked tables, features and bags of one embedding op.

#ifndef MP_LIB_CONVERSION_MPTOLINALG_EMBEDDING_BAGS_H
#define MP_LIB_CONVERSION_MPTOLINALG_EMBEDDING_BAGS_H

#include "RowLoops.h"
#include "mp/Dialect/MP/IR/BagOperands.h"

namespace mlir::mp {

/// A feature, with its table.
struct Feature {
  Index number, table, start, rows, width;
  /// Its first column in the pooled result.
  Index firstColumn;
  /// The rows of the tables before its own.
  Index firstRow;
};

struct Bag {
  Feature feature;
  Index sample;
  /// Its positions in `indices`.
  Index begin, end;
};

class Bags : public BagOperands {
public:
  /// Emits the checks of the contents of the layout, the features, the offsets
  /// and the indices. Their sizes must have been guarded.
  Bags(Emitter &e, const BagOperands &operands);

  /// Emits the checks of `max_gradient`, and of the `columns` of the pooled
  /// result or its gradient.
  void checkColumns(Index columns) const;
  /// Fails the kernel with a message that starts with the op's name.
  void require(Value condition, ArrayRef<MessagePart> message,
               MpStatus status = MP_ERROR_VALUE) const;

  /// The rows of the pooled result.
  Index getResultRows() const {
    return pooling == Pooling::None ? numIndices : numSamples;
  }
  /// The positions before this one belong to no bag.
  Index getFirstPosition() const { return loadIndex(e, offsets, e.index(0)); }
  Feature getFeature(Index number) const;
  /// From one row of a table to the next, in elements of `tables`.
  Index getPitch(Index width) const;

  /// A parallel loop. `cost` is that of one bag.
  void forEachBag(int64_t cost, function_ref<void(const Bag &)> body) const;

  /// The row that `position` reads, or any number if it is pruned.
  Index getRow(const Feature &feature, Index position) const;
  /// An i1, which is a constant if nothing can be pruned.
  Value isPruned(Index position) const;
  /// An element of the gradient in `acc`, after clamping.
  Float clampGradient(Value element) const;

  Emitter &e;
  Index numFeatures, numSamples, numIndices;
  /// Over all tables.
  Index numTableRows;
  /// Over the features.
  Index sumOfWidths, minWidth, maxWidth;

private:
  /// One of the `count` parts in which a feature is checked.
  struct Part {
    Index feature, number, count;

    std::pair<Index, Index> getShare(Index begin, Index end) const;
  };

  Value checkTables();
  Index checkFeatures(Value firstRows);
  void repairOffsets();
  void checkBags();
  Index sumOverParts(function_ref<Index(const Part &)> count) const;
  Index countOutside(const Part &part, bool onlyIfNoRows) const;
  Index countDecreases(const Part &part) const;
  void reportOffsets() const;
  void reportIndices() const;
  Value isOutside(Value index, Index rows) const;
  bool forgives() const {
    return bounds == BoundsMode::Warn || bounds == BoundsMode::Ignore;
  }

  /// A row for each feature, with the fields of `Feature` after `number`.
  Value records;
};

} // namespace mlir::mp

#endif // MP_LIB_CONVERSION_MPTOLINALG_EMBEDDING_BAGS_H
